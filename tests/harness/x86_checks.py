# SPDX-License-Identifier: MIT
"""What the tests of x86-64 share."""
from harness.arch import X86_64

TRAP_FLAG = 0x100
# After `cmp eax, eax`.
FLAGS = 0x246


def offsets(trace, routine):
    return [int(line["symbol"].partition("+")[2] or "0", 16)
            for line in trace.instructions_in(routine)]


def gaps(trace):
    return [line for line in trace.meta("resume") if "unstepped" in line["causes"]]


def assert_whole(trace, program, routine):
    """The routine ran once, straight through, and each of its instructions has one record."""
    assert offsets(trace, routine) == X86_64.offsets_in(program, routine)
    assert not gaps(trace)


def assert_whole_or_marked(trace, program, routine):
    """Wherever the routine's instructions are missing, the trace says so."""
    expected = X86_64.offsets_in(program, routine)
    marked = {line["n"] for line in gaps(trace)}
    places = [expected.index(offset) for offset in offsets(trace, routine)]
    assert places == sorted(set(places))
    assert places[0] == 0 or trace.instructions_in(routine)[0]["n"] in marked
    for line, place, following in zip(trace.instructions_in(routine), places,
                                      places[1:] + [len(expected)]):
        assert following == place + 1 or line["n"] + 1 in marked, line
    assert marked <= {line["n"] for line in trace.meta("clobber") if line["cause"] == "unrecorded"}
