# SPDX-License-Identifier: MIT
"""tiptoe at, and through it the replay of memory."""
import struct

import pytest

from harness import objects, succeeded, tiptoe
from harness.crafted import (DATA, EFFECTS, HAS_FPR, MEMIMG, START, STORE, Trace, entry, header,
                             sanitized)


def memory(path, n, size=4, addr=DATA):
    (interval,) = objects("at", path, n, "--mem", f"{addr:#x}/{size}")[0]["mem"]
    return interval["value"], interval.get("last_seen")


def test_registers_are_those_before_the_instruction(tmp_path):
    trace = Trace().inst(regs={0: 7}, nzcv=6, v0=9).symbol("main", 0x1000)
    path = trace.thread(2).inst(regs={0: 1}).thread(1).inst(regs={0: 8}).save(tmp_path)
    assert objects("at", path, 0)[0]["regs"]["x0"] == "0x0"
    for options in [2], [1, "--tid", 1]:
        (state,) = objects("at", path, *options)
        assert (state["n"], state["tid"], state["symbol"]) == (2, 1, "main+0x4")
        assert (state["regs"]["x0"], state["vregs"]["v0"], state["nzcv"]) == ("0x7", "0x9", "0x6")
    assert "x0=0x7" in succeeded(sanitized("at", path, 2)).stdout


def test_registers_agree_with_the_listing_of_each_vector(reference):
    for path in sorted((reference / "vectors").glob("*.bin")):
        listed = objects("dump", path, "--state", "--from=1200", "--count=1")[0]
        assert objects("at", path, "1.2k")[0]["regs"] == listed["state"]["regs"]


def test_memory_is_learnt_from_reads_writes_the_kernel_and_code(tmp_path):
    trace = Trace().load(b"ab").store(b"X", DATA + 1 | 0xb4 << 56).store(1)
    trace.syscall(63, entries=[entry(2, DATA + 2, b"k")])
    path = trace.event("write", by=3, addr=hex(DATA + 3), value="ff").inst().save(tmp_path)
    assert [memory(path, n)[0] for n in range(5)] == [
        "6162????", "6162????", "6158????", "??58????", "??586bff"]
    assert memory(path, 2, addr=START + 4)[0] == struct.pack("<I", STORE).hex()
    text = succeeded(sanitized("at", path, 4, "--mem", f"{DATA:#x}/4")).stdout
    assert "?? 58 6b ff" in text and "?Xk." in text


DOUBTS = {
    "undescribed call": lambda trace: trace.syscall(29, undescribed=True),
    "undecoded": lambda trace: trace.event("undecoded").inst(),
    "untraced call": lambda trace: trace.inst().leave().enter().anchor(),
    "unrecorded": lambda trace: trace.inst().event("clobber", addr="0x0", size=2**56,
                                                   cause="unrecorded"),
}


@pytest.mark.parametrize("happen", DOUBTS.values(), ids=DOUBTS)
def test_what_may_have_changed_is_unknown_but_was_last_seen(tmp_path, happen):
    path = happen(Trace().store(b"abc")).load(b"z").inst().save(tmp_path)
    assert memory(path, 1) == ("616263??", None)
    assert memory(path, 2) == memory(path, 3) == ("7a??????", "7a6263??")
    assert "last seen as" in tiptoe("at", path, 3, "--mem", hex(DATA)).stdout


@pytest.mark.parametrize("happen", DOUBTS.values(), ids=DOUBTS)
def test_a_later_read_shows_nothing_of_the_time_before_a_gap_or_a_write(tmp_path, happen):
    path = happen(Trace().inst()).load(b"z").store(b"y", DATA + 1).load(b"zy").save(tmp_path)
    assert [memory(path, n, 2)[0] for n in range(5)] == ["????", "????", "7a??", "7a??", "7a79"]


def test_memory_stays_known_across_a_call_that_was_followed(tmp_path):
    trace = Trace().store(b"abc").event("write", by=0, addr=hex(DATA), value="21")
    trace.lines[0]["outside"] = "follow"
    assert memory(trace.leave().enter().anchor().inst().save(tmp_path), 1) == (
        "216263??", None)


def test_clobbered_and_volatile_bytes_are_unknown(tmp_path):
    trace = Trace().store(b"abcd").event("clobber", addr=hex(DATA), size=1, cause="mapping")
    trace.event("volatile", addr=hex(DATA + 3), size=1, cause="shared").load(b"e", DATA + 3)
    assert memory(trace.inst().save(tmp_path), 2) == ("??6263??", "??626365")


def test_a_snapshot_lies_under_later_writes(tmp_path):
    trace, image = Trace(), bytes(range(200))
    trace.records = struct.pack("<BxHIQI4x", 9, 224, 0, DATA - 3, 200) + image + trace.records
    path = trace.store(b"\xff").inst().save(tmp_path, head=header(9, EFFECTS | HAS_FPR | MEMIMG))
    assert memory(path, 0, 198)[0] == image[3:].hex() + "??"
    assert memory(path, 1, 2)[0] == "ff04"


def test_raw_bytes_are_saved_with_a_count_of_the_unknown(tmp_path):
    path = Trace().store(b"key").inst(regs={31: DATA - 1}).inst().save(tmp_path)
    result = succeeded(sanitized("at", path, 2, "--mem", "SP+1/5", "--mem", "sp/2", "-o",
                                 tmp_path / "raw"))
    assert (tmp_path / "raw").read_bytes() == b"key\0\0\0k" and "3 bytes are unk" in result.stderr
    assert tiptoe("at", path, 2, "--mem", "sp+1/3", "-o", "-").stdout == "key"


@pytest.mark.parametrize("arguments, cause", [
    ([], "FILE N"), ([1], "no instruction 1"), (["x"], "whole number"), ([0, 0], "too many"),
    ([0, "--tid=9"], "of that thread"), ([0, "-o", "raw"], "--mem"),
    ([0, "--mem=0/1G"], "from 1 to"), ([0, "--mem=0/64M", "--mem=0/1"], "64 MiB"),
    ([0, "--mem=0xg"], "not an address"), ([0, "--mem=/4"], "missing")])
def test_bad_arguments_are_explained(tmp_path, arguments, cause):
    result = tiptoe("at", Trace().inst().save(tmp_path), *arguments)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_a_byte_that_the_next_read_contradicts_is_unknown(tmp_path):
    path = Trace().store(b"abcd").inst().store(b"X").load(b"XbZ").inst().save(tmp_path)
    assert memory(path, 1) == ("6162??64", "61626364")
    assert memory(path, 3) == ("5862??64", "58626364")
    assert memory(path, 4) == ("58625a64", None)


def test_code_that_runs_is_a_read_too(tmp_path):
    path = Trace().store(b"abcd", START + 8).inst().inst().save(tmp_path)
    assert memory(path, 1, addr=START + 8) == ("????????", "61626364")


def test_a_byte_that_concurrent_chunks_both_wrote_is_unknown_until_it_is_read(tmp_path):
    trace = Trace().store(b"ab").thread(2, since=0, count=1).store(b"XY", DATA + 1)
    path = trace.thread(1).inst().load(b"b", DATA + 1).inst().save(tmp_path)
    assert memory(path, 2) == ("61??59??", "615859??")
    assert memory(path, 4) == ("616259??", None)


def test_what_a_concurrent_chunk_wrote_is_unknown_within_the_other(tmp_path):
    trace = Trace().store(b"abcd").store(b"X").inst()
    path = trace.thread(2, since=1, count=3).inst().store(b"Y", DATA + 1).inst().thread(1).inst() \
        .save(tmp_path)
    assert [memory(path, n)[0] for n in (2, 3, 5, 6)] == [
        "58??6364", "??626364", "??596364", "58596364"]


def test_a_read_that_races_a_write_settles_nothing(tmp_path):
    trace = Trace().store(b"a").store(b"b").thread(2, since=1, count=1).load(b"a")
    assert memory(trace.thread(1).inst().save(tmp_path), 3, 1)[0] == "??"


def test_what_a_call_writes_is_unknown_while_other_threads_run_during_it(tmp_path):
    trace = Trace().store(b"abcd").thread(2).inst().load(b"aX").thread(1)
    path = trace.syscall(63, entries=[entry(2, DATA + 1, b"X")], since=1).inst().save(tmp_path)
    assert [memory(path, n)[0] for n in (1, 4)] == ["61??6364", "61586364"]
    assert objects("verify", path)[0]["rules"]["memory"]["excused"] == 1


def test_memory_is_unknown_while_unrecorded_threads_run(tmp_path):
    trace = Trace().store(b"ab").inst().event("unrecorded_threads").store(b"c", DATA + 2).inst()
    path = trace.event("unrecorded_threads_end").load(b"a").inst().save(tmp_path)
    assert [memory(path, n) for n in (1, 3, 5)] == [
        ("6162????", None), ("????????", "616263??"), ("61??????", "616263??")]


@pytest.mark.parametrize("reason, value", [("exit", "61"), ("max-insns", "??")])
def test_a_limit_may_have_cut_off_a_concurrent_chunk(tmp_path, reason, value):
    trace = Trace().inst().thread(2, since=0).store(b"a").inst()
    assert memory(trace.save(tmp_path, reason=reason), 2, 1)[0] == value


def test_freed_pages_can_turn_to_zeros_until_they_are_written(tmp_path):
    trace = Trace().event("volatile", addr=hex(DATA), size=8192, cause="freed").load(b"a")
    trace.store(b"b", DATA + 1).load(b"c", DATA + 2).load(b"d", DATA + 4096)
    path = trace.inst().save(tmp_path)
    assert (memory(path, 4)[0], memory(path, 4, 1, DATA + 4096)[0]) == ("??6263??", "??")


def test_a_link_to_a_trace_leads_to_its_meta(tmp_path):
    path = Trace().symbol("main", 0x1000).inst().save(tmp_path)
    (tmp_path / "link").symlink_to(path.name)
    assert objects("at", tmp_path / "link", 0)[0]["symbol"] == "main"
