# SPDX-License-Identifier: MIT
"""diff, on crafted pairs and on recordings."""
import json
import struct

import pytest

from harness import succeeded, tiptoe
from harness.crafted import BASE, DATA, LOAD, START, Trace, entry, header, sanitized
from harness.recording import Recorder
from harness.viewers import export, read_perfetto, read_x64dbg

TBZ_X0_BIT_12_PLUS_8, PACIASP, READ_COUNTER = 0x36600040, 0xd503233f, 0xd53be040
GETRANDOM, READ, MMAP = 278, 63, 222


def diff(*args, run=tiptoe):
    """The last line of each type."""
    result = run("diff", "--json", *args)
    lines = {line["type"]: line for line in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == (0 if lines["summary"]["same"] else 1), result.stderr
    return lines


@pytest.fixture
def compare(tmp_path):
    def saved(name, trace):
        (tmp_path / name).mkdir(exist_ok=True)
        return trace.save(tmp_path / name)

    return lambda a, b, *options: diff(saved("a", a), saved("b", b), *options, run=sanitized)


def load(trace, value, addr=DATA):
    return trace.inst(LOAD, regs={0: value}, entries=[entry(1, addr, value.to_bytes(8, "little"))])


def branch_on_bit_12(trace, value):
    trace.inst(TBZ_X0_BIT_12_PLUS_8)
    if value & 0x1000:
        trace.inst()
    else:
        trace.pcs[trace.tid] += 4
    return trace.inst()


def test_tags_and_signatures_do_not_count_but_other_high_bits_do(compare):
    def pointing(high, low):
        trace = Trace().anchor(regs={30: START}).inst(PACIASP, regs={30: high << 48 | START})
        return load(trace, high << 56 | low)

    assert list(compare(pointing(1, DATA), pointing(2, DATA), "--strict")) == ["summary"]
    data = compare(pointing(1, 0), pointing(2, 0))["data"]
    assert (data["n"], data["op"], data["b"]["value"]) == (1, "read", "0000000000000002")


def test_pointers_must_point_to_one_place(compare):
    assert compare(load(Trace(), BASE + 8), load(Trace(), BASE + 16))["data"]["n"] == 0


@pytest.mark.parametrize("call, cause", [(READ, "input"), (GETRANDOM, "chance"),
                                         (MMAP, "addresses"), (None, "chance")])
def test_a_parting_has_its_cause(compare, call, cause):
    def running(value):
        trace = Trace().syscall(call, result=value) if call else \
            Trace().inst(READ_COUNTER, regs={0: value})
        return branch_on_bit_12(trace, value)

    lines = compare(running(0x1000), running(0x2000))
    assert ("data" in lines, "flow" in lines) == (cause == "input", cause != "addresses")
    assert lines["summary"]["detours"] == (cause == "addresses")
    flow = compare(running(0x1000), running(0x2000), "--strict")["flow"]
    assert (flow["n"], flow["cause"]) == (1, cause)
    assert [flow[side]["next"]["loc"] for side in "ab"] == ["demo+0x1008", "demo+0x100c"]


def test_input_is_found_after_a_detour_and_beyond_an_instructions_record(compare):
    def running(addr, last):
        trace = branch_on_bit_12(Trace().syscall(MMAP, result=addr), addr)
        trace.syscall(READ, result=5000)
        return trace.event("write", by=trace.n - 1, addr=hex(addr), value="00" * 4999 + last).inst()

    data = compare(running(0x11000, "41"), running(0x12000, "42"))["data"]
    assert (data["a"]["n"], data["b"]["n"], data["a"]["syscall"]) == (4, 3, "read")
    assert (data["a"]["addr"], data["b"]["value"]) == (hex(0x11000 + 4992), "00" * 7 + "42")


def test_darwin_s_system_calls_are_not_taken_for_linux_s(tmp_path):
    pread, os_at, darwin = 153, 312, 1  # Linux has times() there, whose result is by chance.
    head = bytearray(header())
    head[os_at] = darwin
    paths = []
    for result in 1, 2:
        (directory := tmp_path / str(result)).mkdir()
        paths.append(Trace().syscall(pread, result=result).save(directory, meta=False, head=head))
    data = diff(*paths, run=sanitized)["data"]
    assert data["cause"] == "input" and "syscall" not in data["a"]


def test_a_run_that_ends_first_has_parted_unless_count_stops_both(compare):
    short, long = Trace().inst(), Trace().inst().inst()
    flow = compare(short, long)["flow"]
    assert (flow["a"]["next"], flow["b"]["next"]["n"]) == (None, 1)
    assert compare(short, long, "--count", 1)["summary"]["same"]


def test_threads_are_paired_whatever_their_ids_and_turns(compare):
    a = load(load(Trace().inst().thread(2), 5).thread(3), 6).thread(1).inst()
    b = load(load(Trace().inst().inst().thread(9), 7).thread(8), 5)
    data = compare(a, b)["data"]
    assert (data["a"]["tid"], data["b"]["tid"]) == (3, 9)
    assert compare(a, b, "--tid", 2)["summary"]["same"]
    assert not compare(a, b, "--tid", 2, "--tid", 9)["summary"]["same"]
    assert compare(a, Trace().inst().inst())["summary"]["threads"] == {"a": 3, "b": 1}


def relocated(source, path, changed_at=None):
    """The program and its stack are elsewhere, and rcx may be different at one instruction."""
    def move(value):
        return value + 0x7650000 * (value >> 16 == 0x14000) + 0x2f0040 * (value >> 16 == 0x13)

    head = b'{"ver":1,"arch":"x64","compression":""}'
    data = [b"TRAC", struct.pack("<I", len(head)), head]
    for n, block in enumerate(read_x64dbg(source)[1]):
        words, count = [*map(move, block.words)], len(block.entries)
        words[1] += n == changed_at
        data += [struct.pack("<4BI", 0, 172, count, 0x80 | len(block.code), 1), block.code,
                 bytes(172), struct.pack("<172Q", *words), bytes(count),
                 *(struct.pack(f"<{count}Q", *map(move, column)) for column in zip(*block.entries))]
    path.write_bytes(b"".join(data))
    return path


def test_x64dbg_recordings_at_other_addresses(reference, tmp_path):
    source = reference / "samples" / "boombox.trace64"
    summary = diff(source, relocated(source, tmp_path / "moved"), run=sanitized)["summary"]
    assert summary["same"] and summary["compared"] == 2163
    data = diff(source, relocated(source, tmp_path / "changed", changed_at=4))["data"]
    assert (data["n"], data["reg"]) == (3, "rcx")


def test_x64dbg_and_trouble(reference, tmp_path):
    source = reference / "samples" / "vmp3.trace32"
    export(source, "x64dbg", tmp_path / "part", "--count", 5000)
    assert diff(source, tmp_path / "part", run=sanitized)["flow"]["n"] == 4999
    for other, cause in (Trace().inst().save(tmp_path), "arm64"), (tmp_path / "none", "No such"):
        result = tiptoe("diff", source, other)
        assert result.returncode == 2 and cause in result.stderr


@pytest.mark.stepped
def test_recordings_at_other_addresses(guest, tmp_path):
    recorder = Recorder(guest, "auto")
    for name, word in ("good", "password"), ("again", "password"), ("bad", "passw0rd"):
        (tmp_path / "word").write_text(word)
        assert recorder.run(["two_runs", "word"], "-o", name).returncode == (name == "bad")
    good, again, bad = (tmp_path / name for name in ("good", "again", "bad"))

    summary = diff(good, again)["summary"]
    assert summary["same"] and summary["detours"] and summary["compared"] > 50_000
    assert not diff(good, again, "--strict")["summary"]["same"]
    lines = diff(good, bad)
    data, flow = lines["data"], lines["flow"]
    assert data["a"]["syscall"] == "read" and data["a"]["addr"] != data["b"]["addr"]
    assert [bytes.fromhex(data[side]["value"]) for side in "ab"] == [b"password", b"passw0rd"]
    assert flow["cause"] == "input" and flow["a"]["symbol"].startswith("judge+")
    assert diff(good, bad, "--module", "two_runs")["data"]["a"]["symbol"].startswith("main+")
    assert '"passw0rd"' in tiptoe("diff", good, bad).stdout

    # The exports share the recording.
    export(good, "qbdt", tmp_path / "cut", "--module", "two_runs", "--qbdt-version", 8)
    succeeded(tiptoe("verify", tmp_path / "cut"))
    export(good, "perfetto", tmp_path / "calls")
    stacks = [names for _, names, *_ in read_perfetto(tmp_path / "calls")]
    assert ("main", "judge") in [names[-2:] for names in stacks]
    assert ("read", "read") in [names[-2:] for names in stacks if "main" in names]
