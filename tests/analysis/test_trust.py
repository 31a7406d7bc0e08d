# SPDX-License-Identifier: MIT
"""On crafted traces, what origin and taint state is true, and they say what they do not know."""
import struct

import pytest

from harness.crafted import BASE, DATA, START, STORE, Trace, entry
from harness.data_flow import NUMBER, WORD, ask, from_file, kinds, loaded, opened, ties

DUP, FCNTL, IOCTL, LSEEK, READ, WRITE, SENDFILE, SPLICE = 23, 25, 29, 62, 63, 64, 71, 76
MREMAP, CLONE, MMAP, RECVMMSG, COPY_FILE_RANGE, IO_URING_ENTER = 216, 220, 222, 243, 285, 426
O_APPEND, SIGCHLD, PRIVATE_ANONYMOUS = 0o2000, 17, 0x22
MOV_X2_X0, MOV_X0_5, MOV_X1_SP = 0xaa0003e2, 0xd28000a0, 0x910003e1
ADD_X0_X0_5, ADD_X3_X2_X0, SUB_X0_X3_X2 = 0x91001400, 0x8b000043, 0xcb020060
SUB_SP_SP_X0, EOR_X2_X2_X0, LOAD_BYTE, STORE_BYTE = 0xcb2063ff, 0xca000042, 0x39400020, 0x39000020
CLZ_X0_X0 = 0xdac01000
GLOBAL, OTHER, STACK = BASE + 0x20010, DATA + 0x100000, 0x7ffd00000000


def last_source(trace, directory, value="x0"):
    source, = ask("origin", trace.inst().save(directory), trace.n - 1, value)["source"]
    return source


def program(regs=None):
    trace = Trace(anchored=False).anchor(START, regs)
    trace.lines[1]["end"] = hex(BASE + 0x30000)
    return trace


def mapped(trace, addr=DATA, size=4096):
    trace.syscall(MMAP, 0, size, 3, PRIVATE_ANONYMOUS, -1, result=addr)
    return trace.event("clobber", addr=hex(addr), size=size, cause="mapping")


@pytest.mark.parametrize("make, kind", [
    (program, "image"),
    (lambda: program({30: START}), "initial"),
    (lambda: program().event("hit", number=1), "initial"),
    (lambda: program().inst().event("clobber", addr="0x0", size=2**56, cause="unrecorded"),
     "unrecorded"),
    (lambda: program().syscall(IOCTL, undescribed=True), "unrecorded"),
    (lambda: program().event("unrecorded_threads"), "unrecorded"),
], ids=["from exec", "attached", "triggered", "gap", "undescribed", "other threads"])
def test_memory_is_the_image_s_only_if_nothing_can_have_written_it(tmp_path, make, kind):
    assert last_source(loaded(make(), addr=GLOBAL), tmp_path)["kind"] == kind


@pytest.mark.parametrize("happen, kind, cause", [
    (lambda trace: trace, "mapping", None),
    (lambda trace: trace.syscall(RECVMMSG, undescribed=True), "unrecorded", "gap"),
    (lambda trace: trace.syscall(IOCTL).event("clobber", addr=hex(DATA), size=64, cause="syscall"),
     "unrecorded", "syscall"),
    *[(lambda trace, cause=cause: trace.event("volatile", addr=hex(DATA), size=4096, cause=cause),
       "unrecorded", "stale") for cause in ("shared", "kernel", "freed", "file")],
])
def test_memory_is_a_mapping_s_only_if_nothing_can_have_written_it(tmp_path, happen, kind, cause):
    source = last_source(loaded(happen(mapped(Trace()))), tmp_path)
    assert (source["kind"], source.get("cause")) == (kind, cause)


def test_a_call_that_may_have_written_is_named(tmp_path, tiptoe):
    trace = from_file().syscall(IOCTL).event("clobber", addr=hex(DATA), size=2, cause="syscall")
    path = loaded(trace).inst().save(tmp_path)
    assert [(source["kind"], source["syscall"], source["bytes"])
            for source in ask("origin", path, 4, "x0")["source"]] == \
        [("syscall", "read", [[2, 7]]), ("unrecorded", "ioctl", [[0, 1]])]
    for question in (("origin", path, 4, "x0"), ("taint", path, 1, hex(DATA), "--after")):
        assert "a system call may have written: ioctl at 2" in tiptoe(*question).stdout


def test_a_trail_across_a_gap_is_uncertain(tmp_path, tiptoe):
    assert not last_source(loaded(from_file()), tmp_path)["uncertain"]
    source = last_source(loaded(from_file().syscall(IOCTL, undescribed=True)), tmp_path)
    assert (source["syscall"], source["uncertain"]) == ("read", True)
    assert "unless rewritten" in tiptoe("origin", tmp_path / "trace.bin", 4, "x0").stdout


def test_a_later_read_shows_that_memory_had_changed(tmp_path):
    path = loaded(from_file().inst(), b"replaced").save(tmp_path)
    answer = ask("origin", path, 2, hex(DATA))
    assert answer["value"][0]["value"] is None
    assert [(source.get("cause"), source["bytes"], source["uncertain"])
            for source in answer["source"]] == \
        [(None, [[7, 7]], True), ("changed", [[0, 6]], False)]


def test_memory_keeps_its_history_when_mremap_moves_it(tmp_path):
    trace = from_file().syscall(MREMAP, DATA, 4096, 8192, 1, result=OTHER)
    trace.event("clobber", addr=hex(OTHER), size=8192, cause="mapping")
    assert last_source(loaded(trace, addr=OTHER), tmp_path)["file"] == "key"
    assert last_source(loaded(trace, bytes(8), OTHER + 8), tmp_path)["kind"] == "initial"


@pytest.mark.parametrize("before, kind", [(mapped, "mapping"), (lambda trace: trace, "unrecorded")])
def test_what_mremap_adds_is_known_only_if_the_mapping_is(tmp_path, before, kind):
    """One that the trace has not seen made may be a file's."""
    trace = before(from_file()).syscall(MREMAP, DATA, 4096, 8192, 1, result=OTHER)
    trace.event("clobber", addr=hex(OTHER), size=8192, cause="mapping")
    assert last_source(loaded(trace, bytes(8), OTHER + 4096), tmp_path)["kind"] == kind


def offset_of_next_read(trace, directory, fd=3, **keys):
    trace.syscall(READ, fd, DATA, 8, result=8, entries=[entry(2, DATA, WORD)], **keys)
    return last_source(trace, directory, hex(DATA)).get("offset")


@pytest.mark.parametrize("calls, offset", [
    ([], 8),
    ([(SENDFILE, 1, 3, 0, 7, 7)], 15),
    ([(SENDFILE, 1, 3, OTHER, 7, 7)], 8),
    ([(SPLICE, 3, 0, 1, 0, 9, 9)], 17),
    ([(COPY_FILE_RANGE, 0, 0, 3, 0, 11, 11)], 19),
    ([(DUP, 3, 4), (LSEEK, 4, 0, 2, 500)], 500),
    ([(WRITE, 3, OTHER, 5, 5)], 13),
    ([(FCNTL, 3, 4, O_APPEND, 0), (WRITE, 3, OTHER, 5, 5)], None),
    ([(CLONE, SIGCHLD, 99)], None),
    ([(CLONE, SIGCHLD, 99), (LSEEK, 3, 40, 0, 40)], None),
    ([(IO_URING_ENTER, 5, 1, 1)], None),
    ([(LSEEK, 3, 0, 1, -29)], None),
])
def test_an_offset_that_was_not_recorded_is_right_or_absent(tmp_path, calls, offset):
    trace = from_file()
    for *call, result in calls:
        trace.syscall(*call, result=result)
    assert offset_of_next_read(trace, tmp_path) == offset


def test_an_inherited_descriptor_has_an_offset_only_if_it_was_recorded(tmp_path, tiptoe):
    assert offset_of_next_read(Trace(), tmp_path, fd=0, offset=300) == 300
    assert offset_of_next_read(Trace(), tmp_path, fd=0) is None
    assert "bytes 0-7 of what one call got from descriptor 0" in \
        tiptoe("origin", tmp_path / "trace.bin", 1, hex(DATA)).stdout


def test_a_recorder_that_gives_offsets_is_not_second_guessed(tmp_path):
    trace = opened()
    assert offset_of_next_read(trace, tmp_path, offset=64) == 64
    assert offset_of_next_read(trace, tmp_path) is None


def test_the_base_cancels_in_the_difference_of_two_pointers(tmp_path):
    pointer = struct.pack("<Q", DATA)
    trace = loaded(from_file().store(pointer, OTHER), pointer, OTHER)
    trace.inst(MOV_X2_X0, regs={2: DATA})
    trace.inst(LOAD_BYTE, regs={0: WORD[3]}, entries=[entry(1, DATA + 3, WORD[3:4])])
    trace.inst(ADD_X3_X2_X0, regs={3: DATA + WORD[3]}).inst(SUB_X0_X3_X2)
    path = trace.inst().save(tmp_path)
    assert [(source["n"], source["offset"]) for source in ask("origin", path, 8, "x0")["source"]] \
        == [(1, 3)]
    assert len(ask("origin", path, 8, "x3")["source"]) > 1


def test_nothing_spreads_through_the_stack_pointer(tmp_path):
    trace = from_file().anchor(regs={31: STACK})
    trace.inst(LOAD_BYTE, regs={0: WORD[0]}, entries=[entry(1, DATA, WORD[:1])])
    trace.inst(SUB_SP_SP_X0, regs={31: STACK - WORD[0]}).inst(MOV_X0_5, regs={0: 5})
    path = trace.inst(MOV_X1_SP, regs={1: STACK - WORD[0]}).syscall(WRITE, result=5).save(tmp_path)
    assert [(sink["kind"], sink.get("n")) for sink in ask("taint", path, 2, hex(DATA))["sink"]] == \
        [("stack", 3), ("end", None)]
    assert "syscall" not in kinds(path, 6, "x1")
    assert "syscall" in kinds(path, 6, "sp")


@pytest.mark.parametrize("word, result", [
    (0xca000000, 0), (0xcb000000, 0), (0x8a200000, 0), (0xaa200000, 2**64 - 1),
    (0xca200000, 2**64 - 1), (0x8a1f0000, 0), (0x9b1f7c00, 0),
], ids="eor sub bic orn eon and-xzr mul-xzr".split())
def test_a_result_that_cannot_depend_on_its_input_is_a_constant(tmp_path, word, result):
    assert last_source(loaded(from_file()).inst(word, regs={0: result}), tmp_path)["kind"] == \
        "constant"


def test_a_search_owes_nothing_to_the_bytes_past_its_match(tmp_path):
    trace = opened().syscall(READ, 3, DATA, 8, result=8, entries=[entry(2, DATA, b"junk!\1\0\0")])
    source = last_source(loaded(trace, b"junk!\1\0\0").inst(CLZ_X0_X0, regs={0: 23}), tmp_path,
                         "x0:1")
    assert (source["offset"], source["size"]) == (5, 3)


@pytest.mark.parametrize("call, result, reached", [
    ((206, 4, OTHER, 1, 0, DATA, 4), 1, [0, 3]),
    ((208, 4, 279, 1, DATA + 1, 4), 0, [1, 4]),
    ((7, 4, OTHER, DATA + 2, 2), 0, [2, 3]),
    ((269, 4, OTHER, 1), 1, [3, 5]),
    ((271, 99, OTHER + 64, 1), 2, [3, 4]),
    ((221, OTHER, OTHER + 128), -2, [6, 7]),
], ids="sendto setsockopt fsetxattr sendmmsg process_vm_writev execve".split())
def test_the_memory_that_a_call_reads_is_reached(tmp_path, call, result, reached):
    trace = from_file().store(b"\0", DATA + 8).store(struct.pack("<2Q", OTHER + 64, 1), OTHER + 16)
    trace.store(struct.pack("<2Q", DATA + 3, 3), OTHER + 64)
    trace.store(struct.pack("<2Q", DATA + 6, 0), OTHER + 128)
    sinks = ask("taint", trace.syscall(*call, result=result).save(tmp_path), 2, hex(DATA))["sink"]
    assert [sink["bytes"] for sink in sinks if sink["kind"] == "syscall"] == [[reached]]


def scattered(offsets, size):
    """Reads a file, and writes out these bytes of it, XORed together."""
    trace = opened().syscall(READ, 3, DATA, size, result=size)
    trace.event("write", by=1, addr=hex(DATA), value="00" * size)
    trace.inst(LOAD_BYTE, regs={0: 0}, entries=[entry(1, OTHER, b"\0")]).inst(MOV_X2_X0)
    for offset in offsets:
        trace.inst(LOAD_BYTE, entries=[entry(1, DATA + offset, b"\0")]).inst(EOR_X2_X2_X0)
    trace.inst(STORE_BYTE + 2, entries=[entry(2, OTHER, b"\0")])
    return trace.syscall(WRITE, 1, OTHER, 1, result=1)


@pytest.mark.parametrize("offsets, size", [([5], 100), ([5, 77, 78], 100), ([3, 70001], 100000)])
def test_the_bytes_that_reach_a_call_are_exact(tmp_path, offsets, size):
    path = scattered(offsets, size).save(tmp_path)
    sink = ask("taint", path, 1, f"{DATA:#x}/{size}", "--after")["sink"][0]
    assert (sink["syscall"], sink["inexact"]) == ("write", False)
    assert sorted(ties([sink], "addr")) == offsets


def test_bytes_that_are_too_scattered_to_list_are_said_to_be_inexact(tmp_path, tiptoe):
    question = "taint", scattered(range(0, 400, 2), 400).save(tmp_path), 1, f"{DATA:#x}/400"
    sink = ask(*question, "--after")["sink"][0]
    assert sink["inexact"] and set(ties([sink], "addr")) >= set(range(0, 400, 2))
    assert "some of bytes" in tiptoe(*question, "--after").stdout


def test_inputs_come_first_and_constants_are_summed_up(tmp_path, tiptoe):
    trace = loaded(from_file()).inst(MOV_X2_X0, regs={2: NUMBER})
    for _ in range(100):
        trace.inst(MOV_X0_5, regs={0: 5}).inst(EOR_X2_X2_X0)
    question = "origin", trace.inst().save(tmp_path), trace.n - 1, "x2"
    text = tiptoe(*question).stdout
    first, second, *_ = text.partition("It comes from:\n")[2].splitlines()
    assert '"key"' in first and "100 constants" in second and len(text.splitlines()) <= 36
    assert tiptoe(*question, "--all").stdout.count("from a constant") == 100


def test_copies_come_before_what_was_computed_and_the_nearest_first(tmp_path):
    trace = opened()
    for i in range(3):
        trace.syscall(READ, 3, DATA + 8 * i, 8, result=8, entries=[entry(2, DATA + 8 * i, WORD)])
    loaded(trace, addr=DATA + 16).inst(ADD_X0_X0_5, regs={0: NUMBER + 5})
    trace.inst(STORE, entries=[entry(2, DATA + 16, struct.pack("<Q", NUMBER + 5))])
    sources = ask("origin", trace.inst().save(tmp_path), trace.n - 1, f"{DATA:#x}/24")["source"]
    assert [(source["n"], source["copied"]) for source in sources[:3]] == \
        [(2, True), (1, True), (3, False)]
