# SPDX-License-Identifier: MIT
"""Recovering crafted traces that are cut at chosen points."""
import json
import os
import random

import pytest

from harness import TIPTOE, objects, run, succeeded, tiptoe
from harness.crafted import HEADER_SIZE, START, Trace, meta_of, sanitized


def eventful():
    """It fails to verify if any signal's or write's line is missing."""
    trace = Trace()
    for turn in range(30):
        trace.store(bytes([turn] * 8)).syscall(63, 0)
        trace.event("write", by=trace.n - 1, addr="0x500000", value="ff" * 8).load(b"\xff" * 8)
        trace.event("signal", signal=10, code=0, pc=hex(trace.pcs[1]), handled=True)
        trace.event("resume", pc=hex(START), causes=["signal"]).anchor(START).inst()
        trace.line(type="progress", n=trace.n)
    return trace


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def lines_of(path):
    return [json.loads(line) for line in meta_of(path).read_text().splitlines()]


def instructions(path):
    return [line for line in objects("dump", path) if line["type"] == "inst"]


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def interrupted(directory, name="trace.bin", trace=None):
    path = (trace or eventful()).save(directory, block_size=2000)
    cut(path, path.stat().st_size // 2)
    cut(meta_of(path), meta_of(path).read_bytes().rindex(b'"end"'))
    meta_of(path).rename(meta_of(directory / name))
    return path.rename(directory / name)


@pytest.mark.parametrize("block_size", [None, 2000])
def test_the_two_files_may_end_anywhere(tmp_path, block_size):
    path, out = eventful().save(tmp_path, block_size=block_size), tmp_path / "out.bin"
    whole, data, text = instructions(path), path.read_bytes(), meta_of(path).read_bytes()
    choose, counts = random.Random(8), set()
    for _ in range(25):
        path.write_bytes(data[:choose.randrange(HEADER_SIZE, len(data))])
        kept = text[:choose.randrange(text.index(b"\n"), text.rindex(b"}"))]
        meta_of(path).write_bytes(kept)
        before = path.read_bytes()
        reach = max(json.loads(line).get("n", 0) for line in kept.splitlines()
                    if line.endswith(b"}"))
        readable = objects("info", path)[0]["instructions"]
        summary, = objects("recover", path, "-o", out)
        count = min(reach, readable)
        counts.add(count)
        assert (summary["instructions"], summary["instructions_left_out"]) == \
            (count, readable - count)
        verdict, = objects("verify", out)
        assert (verdict["meta"], verdict["rules"]["count"]["status"]) == ("whole", "skipped")
        assert instructions(out) == whole[:count]
        *lines, end = lines_of(out)
        assert (end["reason"], end["n"], "counted" in end) == ("recovered", count, False)
        for line in lines:
            assert line.get("n", 0) + line.get("count", 0) <= count
            assert line["type"] not in ("syscall", "resume") or line["n"] < count
        assert (path.read_bytes(), meta_of(path).read_bytes()) == (before, kept)
    assert len(counts) > 10


def test_readers_name_the_cure_and_info_tells_of_it(tmp_path):
    path, out = interrupted(tmp_path), tmp_path / "out.bin"
    for verb in "info", "dump", "verify":
        assert "tiptoe recover FILE" in tiptoe(verb, path).stderr
    assert succeeded(sanitized("recover", path, "-o", out)).stderr.startswith("tiptoe: recovered ")
    info = succeeded(tiptoe("info", out))
    assert "was recovered up to here" in info.stdout and not info.stderr
    assert [file.stat().st_mode & 0o777 for file in (out, meta_of(out))] == [0o600, 0o600]


def test_the_recorders_own_reason_is_kept(tmp_path):
    path = eventful().save(tmp_path, block_size=2000, reason="error", message="No space left")
    cut(path, 2000)
    assert "No space left" in objects("recover", path, "-o", tmp_path / "out")[0]["message"]


def test_a_read_of_what_another_thread_wrote_past_the_end_is_explained(tmp_path):
    trace = Trace().store(b"a").load(b"a").thread(2, since=0).inst().thread(1, since=0).load(b"b")
    size = HEADER_SIZE + len(trace.records) + 3
    path = trace.thread(2, since=0).store(b"b").save(tmp_path)
    succeeded(tiptoe("verify", path))
    cut(path, size)
    cut(meta_of(path), -20)
    succeeded(tiptoe("recover", path, "-o", tmp_path / "out"))
    assert objects("verify", tmp_path / "out")[0]["instructions"] == 4


def test_without_a_meta_all_is_kept_and_a_stale_one_goes(tmp_path):
    path, out = interrupted(tmp_path), tmp_path / "out.bin"
    meta_of(path).rename(meta_of(out))
    succeeded(sanitized("recover", path, "-o", out))
    assert objects("info", out)[0]["complete"] and not meta_of(out).exists()
    assert instructions(out) == instructions(path) != []


def test_a_whole_trace_is_copied(tmp_path):
    path, out = eventful().save(tmp_path, block_size=2000), tmp_path / "out.bin"
    assert "already whole" in succeeded(sanitized("recover", path, "-o", out)).stderr
    assert (out.read_bytes(), lines_of(out)) == (path.read_bytes(), lines_of(path))


def family(directory):
    trace = eventful()
    for name in "t.7.bin", "t.7-2.bin", "t.8.bin":
        trace.line(type="file", name=name, pid=int(name[2]), parent_pid=1, cause="fork")
    interrupted(directory, "t.7.bin"), interrupted(directory, "t.7-2.bin")
    return trace


@pytest.mark.parametrize("first_is_whole", [False, True])
def test_children_come_along(tmp_path, first_is_whole):
    trace = family(tmp_path)
    path = trace.save(tmp_path) if first_is_whole else interrupted(tmp_path, "t.bin", trace)
    assert "t.8.bin" in succeeded(sanitized("recover", path, "-o", tmp_path / "o.bin")).stderr
    names = [file["name"] for file in objects("info", tmp_path / "o.bin")[0]["files"]]
    assert names == ["o.7.bin", "o.7-2.bin"]
    for name in "o.bin", *names:
        succeeded(tiptoe("verify", tmp_path / name))


def test_a_child_whose_name_is_escaped_comes_along(tmp_path):
    interrupted(tmp_path, "a\\b.7.bin")
    trace = eventful().line(type="file", name="a\\x5cb.7.bin", pid=7, parent_pid=1, cause="fork")
    succeeded(sanitized("recover", trace.save(tmp_path), "-o", tmp_path / "o.bin"))
    succeeded(tiptoe("verify", tmp_path / "o.7.bin"))


def test_a_directory_gives_a_directory_and_one_bad_file_stops_no_other(tmp_path):
    interrupted(tmp_path, "2.bin"), interrupted(tmp_path, "3.bin")
    (tmp_path / "1.bin").write_text("no trace" * 100)
    result = sanitized("recover", tmp_path, "-o", tmp_path / "out")
    assert result.returncode == 2 and "1.bin" in result.stderr
    assert [line["end"]["reason"] for line in objects("info", tmp_path / "out")] == \
        ["recovered"] * 2
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("source, output", [
    *(("t.bin", name) for name in ["t.bin", "./t.bin", "t.bin.meta", "soft", "hard", "t.7.bin",
                                   "linked", "o.bin", "-", "none/o.bin"]), (".", "./")])
def test_the_input_is_never_the_output(tmp_path, source, output):
    path = interrupted(tmp_path, "t.bin", family(tmp_path))
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "linked.meta").symlink_to(meta_of(path))
    (tmp_path / "o.7.bin").symlink_to(path)
    os.link(path, tmp_path / "hard")
    before = contents(tmp_path)
    result = tiptoe("recover", source, "-o", output, cwd=tmp_path)
    assert result.returncode == 2 and "hint: " in result.stderr
    assert contents(tmp_path) == before


def test_a_damaged_block_ends_the_trace(tmp_path):
    path, out = eventful().save(tmp_path, block_size=2000), tmp_path / "out.bin"
    whole, data = instructions(path), bytearray(path.read_bytes())
    data[data.index(b"\x28\xb5\x2f\xfd", len(data) // 2)] ^= 1
    path.write_bytes(data)
    assert "damaged" in succeeded(sanitized("recover", path, "-o", out)).stderr
    count = objects("verify", out)[0]["instructions"]
    assert 0 < count < len(whole) and instructions(out) == whole[:count]


@pytest.mark.parametrize("contents", [None, b"", b"QBDT", b"no trace" * 100],
                         ids=["missing", "empty", "short", "text"])
def test_what_is_no_trace_leaves_an_earlier_output_alone(tmp_path, contents):
    if contents is not None:
        (tmp_path / "in").write_bytes(contents)
    (tmp_path / "out").write_text("earlier")
    result = sanitized("recover", tmp_path / "in", "-o", tmp_path / "out")
    assert result.returncode == 2 and "hint: " in result.stderr
    assert (tmp_path / "out").read_text() == "earlier"


def test_an_output_that_does_not_fit_leaves_nothing(tmp_path):
    path = interrupted(tmp_path)
    before = contents(tmp_path)
    result = run("prlimit", "--fsize=1000", TIPTOE, "recover", path, "-o", tmp_path / "out")
    assert result.returncode == 2 and "File too large" in result.stderr
    assert contents(tmp_path) == before
