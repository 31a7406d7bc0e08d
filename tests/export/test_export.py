# SPDX-License-Identifier: MIT
"""export to other tools' formats, and what it does to files."""
import os
import resource
import struct
from pathlib import Path

import pytest

from harness import objects, succeeded, tiptoe
from harness.crafted import (BASE, BL_PLUS_256, DATA, RET, START, Trace, busy_trace, entry, header,
                             meta_of, sanitized)
from harness.viewers import export, read_drcov, read_perfetto, read_tenet, read_x64dbg

FORMATS = ["tenet-text", "drcov", "perfetto", "qbdt"]
RIP = 16


def calling_trace():
    trace = Trace().symbol("main", 0x1000).symbol('say "hi"', 0x1104).inst(regs={29: 7})
    trace.inst(BL_PLUS_256, regs={30: START + 8}).inst(pc=START + 0x104)
    trace.syscall(56, -100, DATA, result=-2, strings=[{"arg": 1, "text": "/etc/none"}])
    return trace.inst(RET).inst(pc=START + 8).store(b"last", addr=0x5a << 56 | DATA)


def x86_64_file(directory, *instructions):
    """Each is (tid, code, entries), and starts from an anchor whose slots hold their numbers."""
    data = header(arch=2, slots=18)
    for n, (tid, code, entries) in enumerate(instructions):
        data += struct.pack("<B7xQB7xQ18Q", 2, tid, 1, START + n, *range(16), START + n, 0x841)
        data += struct.pack("<64Q", *range(100, 164))
        data += struct.pack("<BB6xQ", 6, len(code), START + n) + code
        data += struct.pack("<4B4xQ8x", 0, 0, 0, len(entries), START + n) + b"".join(entries)
    (directory / "x86.bin").write_bytes(data)
    return directory / "x86.bin"


def test_tenet_of_the_sample_is_the_log_that_it_was_made_from(reference, tmp_path):
    source = reference / "samples" / "boombox.trace64"
    export(source, "tenet-text", tmp_path / "out")
    ours = read_tenet(tmp_path / "out")
    theirs = read_tenet(reference / "samples" / "boombox.tenet.log")
    assert len(ours) == len(theirs) == 2163 and len(ours[0][0]) == 17
    for block, (regs, memory), (their_regs, their_memory) in zip(read_x64dbg(source)[1], ours[1:],
                                                                 theirs[1:]):
        assert regs == dict.fromkeys(regs, 0) | their_regs
        assert {addr for _, addr, _ in memory} == {addr for _, addr, _ in their_memory}
        # Where a library takes over, the log has what the library's last instructions did.
        if not block.code.hex().startswith(("ff15", "ff25", "48ff25", "c3")):
            assert set(memory) == set(their_memory)


@pytest.mark.parametrize("dialect, first, names", [
    ([], f"slide={BASE:#x}", {"fp", "lr"}),
    (["--dialect", "IDA9"], f"# SO: demo @ {BASE:#x}", {"x29", "x30"}),
    (["--dialect", "miaouplop"], None, set()),
])
def test_tenet_dialects(tmp_path, dialect, first, names):
    out = tmp_path / "out"
    export(calling_trace().save(tmp_path), "tenet-text", out, *dialect)
    assert not first or out.read_text().startswith(first + "\n")
    lines = read_tenet(out, skip=bool(first))
    assert set(lines[0][0]) == {f"x{i}" for i in range(29)} | {"sp", "pc"} | names
    assert [regs["pc"] - START for regs, _ in lines] == [0, 4, 0x104, 0x108, 0x10c, 8, 12, 16]
    assert [lines[2][0][name] for name in sorted(names)] == [7, START + 8][:len(names)]
    assert [memory for _, memory in lines] == [[]] * 7 + [[("mw", DATA, b"last")]]


def test_tenet_has_a_file_for_each_thread_and_the_kernels_writes(tmp_path):
    trace, contents = Trace().syscall(63, 0, DATA, 5000, result=5000), os.urandom(5000)
    trace.event("write", by=0, addr=hex(DATA), value=contents.hex())
    trace.thread(2).load(4).thread(1).inst()
    summary = export(trace.save(tmp_path), "tenet-text", tmp_path / "out.log")
    assert summary["files"] == [str(tmp_path / "out.log"), str(tmp_path / "out.2.log")]
    assert summary["accesses_left_out"] == 1
    _, (regs, memory) = read_tenet(tmp_path / "out.log", skip=1)
    assert regs["x0"] == 5000 and b"".join(data for _, _, data in sorted(memory)) == contents
    assert len(read_tenet(tmp_path / "out.2.log", skip=1)) == 1


def test_drcov_blocks_end_at_branches_and_fit_a_signed_length(tmp_path):
    trace = calling_trace()
    trace.line(type="module", id=1, name="a,b.so", path="/lib/a,b.so", base="0x10000", slide="0x0")
    trace.event("map", start="0x11000", end="0x20000", module=1).anchor(0x11000)
    for _ in range(9000):
        trace.inst()
    summary = export(trace.anchor(0x30000).inst().save(tmp_path), "drcov", tmp_path / "out")
    assert summary["instructions_without_module"] == 1
    assert read_drcov(tmp_path / "out") == (
        [(BASE, BASE + 0x10000, "/bin/demo"), (0x10000, 0x20000, "/lib/a_b.so"),
         (0, 0x31000, "[unknown]@0x0")],
        [(0, 0x1000, 8), (0, 0x1008, 8), (0, 0x1104, 8), (0, 0x110c, 4), (1, 0x1000, 32764),
         (1, 0x1000 + 32764, 36000 - 32764), (2, 0x30000, 4)])


def test_drcov_of_the_sample_covers_what_ran(reference, tmp_path):
    source = reference / "samples" / "boombox.trace64"
    export(source, "drcov", tmp_path / "out", "--base", "140000000")
    ((base, _, name),), blocks = read_drcov(tmp_path / "out")
    assert name == "derived"
    assert {base + offset + i for _, offset, length in blocks for i in range(length)} == {
        block.words[RIP] + i for block in read_x64dbg(source)[1] for i in range(len(block.code))}


@pytest.mark.parametrize("name, words", [("boombox.trace64", 18), ("vmp3.trace32", 10)])
def test_x64dbg_samples_come_out_as_they_went_in(reference, tmp_path, name, words):
    def essence(blocks):
        return [(block.tid, block.code, block.words[:words], block.entries) for block in blocks]

    source = reference / "samples" / name
    assert export(source, "x64dbg", tmp_path / "out", "--from", 100)["filled_in"] == 0
    blocks = read_x64dbg(tmp_path / "out")[1]
    assert essence(blocks) == essence(read_x64dbg(source)[1][100:])
    assert all(block.is_full == (n % 512 == 0) for n, block in enumerate(blocks))


def test_x64dbg_sample_survives_qbdt(reference, tmp_path):
    source, middle = reference / "samples" / "boombox.trace64", tmp_path / "middle.bin"
    export(source, "qbdt", middle)
    succeeded(tiptoe("verify", middle))
    assert export(middle, "x64dbg", tmp_path / "out")["filled_in"] > 0
    for ours, theirs in zip(read_x64dbg(tmp_path / "out")[1], read_x64dbg(source)[1], strict=True):
        assert (ours.code, ours.words[:18]) == (theirs.code, theirs.words[:18])
        assert {(addr, after & 255) for addr, _, after in ours.entries} == {
            (addr, after & 255) for addr, _, after in theirs.entries}


def test_x64dbg_words_come_from_memory_or_are_counted(tmp_path):
    source = x86_64_file(
        tmp_path, (5, b"\x90", [entry(2, DATA, b"AAAAAAAABBBBBBBB")]),
        (5, b"\x90", [entry(1, DATA + 7, b"A"), entry(2, DATA + 7, b"C")]),
        (6, b"\x90", [entry(1, DATA + 15, b"B")]), (6, b"\x90", [entry(2, 0, 8 * 33)]))
    result = succeeded(tiptoe("export", source, "--format", "x64dbg", "-o", tmp_path / "out"))
    assert "filled in: 35\n" in result.stderr and "only 32: 1\n" in result.stderr
    blocks = read_x64dbg(tmp_path / "out")[1]
    assert [block.tid for block in blocks] == [5, 5, 6, 6]
    assert blocks[0].entries == [(DATA, 0, 0x4141414141414141), (DATA + 8, 0, 0x4242424242424242)]
    assert blocks[1].entries == [(DATA + 7, 0x4242424242424241, 0x4242424242424243)]
    assert blocks[2].entries == [(DATA + 15, 0x42, 0x42)]
    words = blocks[1].words
    assert words[:18] == (0, 2, 3, 1, 15, 14, *range(4, 14), START + 1, 0x841)
    assert words[42:44] == words[76:78] == (101, 133) and words[136:138] == (0x01000001, 1)


def test_perfetto_nests_calls_and_system_calls(tmp_path):
    export(calling_trace().thread(2).inst().save(tmp_path), "perfetto", tmp_path / "out")
    slices = read_perfetto(tmp_path / "out")
    assert sorted(each[:4] for each in slices) == [
        (1, ("main",), 0, 7), (1, ("main", 'say "hi"'), 2, 3),
        (1, ("main", 'say "hi"', "openat"), 3, 1), (2, ("main",), 7, 1)]
    assert (slices[0][4]["arg1"], slices[0][4]["error"]) == ("/etc/none", "ENOENT")


def test_perfetto_gives_no_linux_names_to_the_calls_of_darwin(tmp_path):
    darwin = header()[:-224] + struct.pack("<I220x", 1)
    path = Trace(anchored=False).svc(20).save(tmp_path, head=darwin, meta=False)
    export(path, "perfetto", tmp_path / "out")
    assert [each[1] for each in read_perfetto(tmp_path / "out")] == [("syscall_20",)]


def test_system_calls_alone_are_in_real_time(tmp_path):
    trace = Trace(anchored=False).svc(172, time_ns=1500, duration_ns=250)
    path = trace.svc(173, time_ns=9000, duration_ns=1000).save(tmp_path)
    export(path, "perfetto", tmp_path / "out")
    assert [each[1:4] for each in read_perfetto(tmp_path / "out")] == [
        (("getpid",), 1.5, 0.25), (("getppid",), 9, 1)]
    export(path, "qbdt", tmp_path / "cut", "--from", 1)
    assert [(line["name"], line["time_ns"]) for line in objects("dump", tmp_path / "cut")
            if line["type"] == "syscall"] == [("getppid", 9000)]
    assert "no instructions" in tiptoe("export", path, "--format", "drcov", "-o", "-").stderr


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_failed_export_changes_nothing(tmp_path, format_name):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    def contents():
        return {each.name: each.read_bytes() for each in tmp_path.iterdir()}

    path, out = busy_trace().save(tmp_path), tmp_path / "out"
    (tmp_path / "link").symlink_to(path)
    (tmp_path / "damaged").write_bytes(path.read_bytes() + b"\xff")
    out.write_text("earlier")
    before = contents()
    for source, target, cause, options in [
            (path, path, "is being read", {}), (path, meta_of(path), "is being read", {}),
            (path, tmp_path / "link", "is being read", {}), (path, tmp_path, "directory", {}),
            (path, tmp_path / "none" / "out", "No such", {}), (path, "/dev/full", "No space", {}),
            (tmp_path / "damaged", out, "byte offset", {}),
            (path, out, "too large", {"preexec_fn": small_files})]:
        result = sanitized("export", source, "--format", format_name, "-o", target, "--tid", 1,
                           **options)
        assert result.returncode == 2 and cause in result.stderr, result.stderr
        assert contents() == before
    succeeded(sanitized("export", path, "--format", format_name, "-o", out))
    assert out.read_bytes() != b"earlier"


@pytest.mark.parametrize("options, cause", [
    ("-o out", "no format"), ("--format drcov", "no output"), ("--format csv -o out", "'csv'"),
    ("--format x64dbg -o out", "only x86"), ("--format drcov --dialect frinet -o out", "goes with"),
    ("--format tenet-text --dialect upstream -o out", "frinet, ida9"),
    ("--format qbdt --qbdt-version 6 -o out", "4, 5, 7, 8"),
    ("--format qbdt --from 99 -o out", "past the end"), ("--format qbdt --tid 9 -o out", "thread"),
    ("--format qbdt --count 0 -o out", "nothing"), ("--format tenet-text -o -", "--tid"),
])
def test_a_wrong_option_is_named(tmp_path, options, cause):
    result = tiptoe("export", busy_trace().save(tmp_path), *options.split(), cwd=tmp_path)
    assert result.returncode == 2 and cause in result.stderr, result.stderr
    assert sorted(os.listdir(tmp_path)) == ["trace.bin", "trace.bin.meta"]


def test_what_calls_read_and_wrote_outlasts_two_exports(tiptoe, tmp_path):
    first = Path(__file__).parents[1] / "released/traces/log-1/sleep-x86_64.bin"
    calls = objects("syscalls", first)
    for source, form in (first, "qbdt"), (tmp_path / "qbdt", "log"):
        succeeded(tiptoe("export", source, "--format", form, "-o", tmp_path / form))
        assert objects("syscalls", tmp_path / form) == calls
