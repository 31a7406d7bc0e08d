# SPDX-License-Identifier: MIT
"""origin and taint on one recording of data_routes.c, held to its output and to the manuals."""
import json
import re

import pytest

from harness import succeeded, tiptoe
from harness.arch import X86_64
from harness.data_flow import ask, find, ties
from harness.guest import Kind

# A byte gives its offset away, up to a multiple of this.
PERIOD = 251
recordings = {}


class Routes:
    def __init__(self, guest):
        (guest.dir / "in").write_bytes(bytes(at % PERIOD for at in range(20000)))
        names = succeeded(guest.run(["tiptoe", "record", "--", "data_routes", "in"])).stdout.split()
        self.path, self.answers = guest.dir / "trace.bin", {}
        self.arch, self.cpu = guest.arch, guest.cpu
        listing = succeeded(tiptoe("dump", self.path, "--json")).stdout
        calls = map(json.loads, re.findall(r'^{"type":"syscall".*', listing, re.M))
        writes = [call for call in calls if call["name"] == "write" and call["args"][0] != "0x1"]
        output = (guest.dir / "out").read_bytes()
        assert len(names) == len(writes) == len(output) // 32
        self.slots = [(name, call, output[32 * i:32 * i + 32])
                      for i, (name, call) in enumerate(zip(names, writes))]

    def origin(self, call, *options):
        question = (call["n"], call["args"][1] + "/32", *options)
        if question not in self.answers:
            self.answers[question] = ask("origin", self.path, *question)
        return self.answers[question]

    def call(self, name):
        return next(call for other, call, _ in self.slots if other == name)


@pytest.fixture
def routes(guest):
    if guest not in recordings:
        recordings[guest] = Routes(guest)
    return recordings[guest]


def copies(*offsets):
    return {at: {offset} for at, offset in enumerate(offsets) if offset is not None}


def run_of(start, count=8):
    return range(start, start + count)


# For each byte of a route's slot, the bytes of the file that it depends on.
EXPECTED = {
    "cmp": copies(*run_of(0, 16)),
    "signed": copies(128, 129, 130, *[131] * 5),
    "unchanged": copies(*run_of(251)),
    "cas": copies(*run_of(8), *run_of(0)),
    "cas_fails": copies(*run_of(0), *run_of(0)),
    "swap": copies(*run_of(8), *run_of(0)),
    "add": {at: {*run_of(0, at + 1), *run_of(4, at + 1)} for at in range(4)},
    "constant": copies(0, 1, None, None, 4, 5, 6, 7),
    "reversed": copies(11, 12, 13, 14, 15, 7, 6, 5),
    "xor": {at: {at, at + 4} for at in range(4)},
    "and": {1: {9}},
    "shift": {0: {1, 2}, 1: {2, 3}, 2: {3}},
    "select": copies(4, 5, 6, 7),
    "set": {0: {9}},
    "shuffle": copies(35, 35, 35, 35),
    "lookup": copies(107),
    "memset": copies(*[77] * 32),
    "qsort": copies(*range(32, 0, -1)),
    "resolver": copies(*run_of(50)),
    "long_read": copies(*run_of(19500, 32)),
    "readv": copies(*run_of(1012, 20), *run_of(1000, 12)),
    "pread": copies(*run_of(7000, 16), *run_of(1032, 16)),
    "mmap": copies(*run_of(3000, 32)),
    "mremap": copies(*run_of(5000, 32)),
    "signal": copies(*run_of(40), *[None] * 8, *run_of(60, 16)),
}
ON_ARM64 = {
    "writeback": copies(*run_of(8), *run_of(8)),
    "stxr": copies(*run_of(0)),
    "bfi": copies(0, 1, 8, 9, 10, 5, 6, 7),
    "lane": copies(15, *run_of(1, 7), *run_of(64, 4), *run_of(12, 4)),
    "xtn2": copies(*run_of(0), *range(16, 32, 2)),
    "fcvtn2": {**copies(*run_of(0)), **{at: set(run_of(at // 4 * 8)) for at in run_of(8)}},
}
ON_X86_64 = {
    "count": {0: {9}},
    "ymm": copies(*run_of(1, 32)),
    "ymm_cleared": copies(*run_of(1, 16)),
    "ymm_masked": copies(*[None] * 20, *run_of(21, 12)),
    "xsave": copies(*run_of(1, 32)),
}


@pytest.mark.stepped
def test_each_byte_is_followed_to_its_place_in_the_file(routes):
    expected = EXPECTED | routes.arch.pick(arm64=ON_ARM64, x86_64=ON_X86_64)
    assert routes.cpu != "max" or expected.keys() <= {name for name, _, _ in routes.slots}
    for name, call, output in routes.slots:
        answer = routes.origin(call)
        tied = ties(answer["source"], "offset")
        assert answer["value"][0]["value"] in (output.hex(), None)
        assert {source["file"] for source in answer["source"] if "offset" in source} == {"in"}
        if name in expected:
            assert tied == expected[name], name
        elif name == "strlen":
            vector = routes.arch.pick(arm64=run_of(240, 16), x86_64=run_of(245, 32))
            assert set(range(245, 252)) <= tied[0] <= set(vector) and len(tied) == 1
        else:
            # Copies: the output itself says where each byte is from.
            assert {at: {offset % PERIOD for offset in offsets} for at, offsets in tied.items()
                    if output[at]} == {at: {byte} for at, byte in enumerate(output) if byte}, name


def test_the_copies_went_through_registers_that_the_trace_lacks(routes):
    wide = routes.arch.pick(arm64=("ld1b", "cpy"), x86_64="vmovdqu ymm")
    assert any(step["text"].startswith(wide) for name, call, _ in routes.slots if name == "memcpy"
               for step in routes.origin(call)["step"]) == (routes.cpu == "max")


@pytest.mark.arch("x86_64")
def test_the_loader_s_saving_of_the_registers_is_followed(routes):
    steps = [step["text"].split()[0] for step in routes.origin(routes.call("resolver"))["step"]]
    assert any("xsave" in step for step in steps) and any("xrstor" in step for step in steps)


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("guest", [
    Kind(X86_64, "6.12", "max"),
    pytest.param(Kind(X86_64, "6.12", "Nehalem"), marks=[pytest.mark.slow, pytest.mark.matrix])],
    indirect=True, ids="-".join)
def test_an_instruction_is_named_as_this_processor_ran_it(routes):
    call, output = next(slot[1:] for slot in routes.slots if slot[0] == "count")
    assert output[0] == (28 if routes.cpu == "max" else 3)
    assert {28: "lzcnt eax, eax", 3: "bsr eax, eax"}[output[0]] in \
        [step["text"] for step in routes.origin(call)["step"]]


def test_a_constant_is_named_by_its_instruction(routes):
    source, = [source for source in routes.origin(routes.call("constant"))["source"]
               if source["bytes"] == [[2, 3]]]
    assert (source["kind"], source["copied"]) == ("constant", True)
    assert source["text"] == routes.arch.pick(arm64="movk x2, #0x4141, lsl #16",
                                              x86_64="mov word ptr [rdi + 2], 0x4141")


def test_an_index_is_followed_only_on_request(routes):
    sources = routes.origin(routes.call("lookup"), "--addresses", "--limit", "1k")["source"]
    assert ties([source for source in sources if source.get("file") == "in"], "offset")[0] == \
        {7, 107}


def test_every_register_that_changed_is_in_a_write_set(routes):
    assert ask("taint", routes.path, 0, "0x10/1")["summary"]["unmodelled"] == 0


def test_taint_reaches_just_the_writes_whose_origin_it_is(routes):
    read = next(line for line in find(routes.path, "--bytes", "05060708090a0b0c")
                if line.get("syscall") == "read")
    addr = int(read["addr"], 16) + 4
    sinks = ask("taint", routes.path, read["n"], f"{addr:#x}/1", "--after", "--limit", 100)["sink"]
    reached = {sink["n"] for sink in sinks if sink["kind"] == "syscall"}
    assert reached == {call["n"] for _, call, _ in routes.slots
                       if any(9 in offsets for offsets in
                              ties(routes.origin(call)["source"], "offset").values())}
    assert len(reached) > 10 and any(sink["kind"] == "branch" for sink in sinks)
