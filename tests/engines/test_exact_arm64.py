# SPDX-License-Identifier: MIT
"""An arm64 trace says what the CPU did."""
import itertools
import re

import pytest

from harness.exactness import Run, describe

# What each program is there for, as mnemonics that both of its builds must run.
PROGRAMS = {
    "integer": "blr udiv umulh rbit clz",
    "floating": "fdiv fsqrt fcvt fcmp scvtf",
    "neon": "ld3 st4 ld2 tbl fmla",
    "crypto": "aese aesd sha1c sha256h pmull crc32cw",
    "exclusive": "ldaxrb stlxrh ldxr stxr ldaxp stxp clrex",
    "lse": "ldadd swpal casal casp ldsminb stsmax ldapr",
    "addressing": "ldrsb ldur ldtr ldpsw stnp ld4r st3 dc prfm",
    "sve": "ld1w st4d ld1rqw ldff1b ldnf1h stnt1d",
}
NEEDS = {"lse": "LSE atomics", "unknown": "LSE atomics", "sve": "SVE"}

# start.S takes this many instructions to replace the flags and sp that the loader gave it.
INHERITED_FOR = {"nzcv": 1, "sp": 3}

# Of an instruction's text. Store-exclusives and predicated accesses may touch nothing.
ALWAYS_READS = re.compile(r"(ld|cas|swp)(?!.*, p\d)")
ALWAYS_WRITES = re.compile(r"(st(?!l?x)|swp|dc zva)(?!.*, p\d)")

pytestmark = [pytest.mark.stepped, pytest.mark.arch("arm64")]


def check(recorder, name, level):
    """Returns the instructions, after holding them to QEMU's log and the program's output."""
    if name in NEEDS and recorder.guest.cpu == "cortex-a72":
        pytest.skip(f"cortex-a72 has no {NEEDS[name]}")
    run = Run(recorder, name, level, "max" if name == "sve" else "neoverse-n1")
    run.compare_states({register: -1 for register, count in INHERITED_FOR.items() if n < count}
                       for n in itertools.count())
    assert run.output == run.emulated_output
    for inst in run.insts:
        for op, pattern in ("read", ALWAYS_READS), ("write", ALWAYS_WRITES):
            if pattern.match(inst["text"]):
                assert any(a["op"] == op for a in inst["mem"]), f"no {op} by {describe(inst)}"
    run.check_memory()
    return run.insts


def check_program(recorder, name, level):
    insts = check(recorder, name, level)
    assert len(insts) >= 5000
    assert set(PROGRAMS[name].split()) <= {inst["text"].split()[0] for inst in insts}


@pytest.mark.parametrize("level", [pytest.param("O0", marks=pytest.mark.slow),
                                   pytest.param("O3", marks=pytest.mark.debug(step=False))])
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "exclusive"])
def test_registers_and_accesses_are_exact(recorder, name, level):
    check_program(recorder, name, level)


@pytest.mark.matrix
@pytest.mark.parametrize("level", ["O0", "O3"])
def test_emulated_exclusives_are_exact(recorder, level):
    check_program(recorder, "exclusive", level)


def test_what_no_register_shows_is_marked(recorder):
    insts = check(recorder, "unknown", "O0")
    assert sum(inst.get("undecoded", False) for inst in insts) == 1
