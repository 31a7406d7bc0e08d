# SPDX-License-Identifier: MIT
"""The index, progress, and limits under a memory cap."""
import os
import pty
import resource
import struct
import subprocess
import time

import pytest

from harness import BUILD, TIPTOE, objects, run, succeeded, tiptoe
from harness.crafted import (BLOCKS, EFFECTS, HAS_FPR, START, Trace, busy_trace, header, meta_of,
                             sanitized)
from harness.crafted_x64dbg import Recording

LAP, LAPS = 1000, 1500


def repeated(trace, directory, count):
    succeeded(run(BUILD / "host" / "repeat_trace", trace.save(directory), directory / "long.bin",
                  count))
    return directory / "long.bin"


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    """Laps in which two threads run, the code at one address changes, and a module appears."""
    trace = busy_trace()
    while trace.n < LAP:
        trace.inst(0x91000400 + (trace.n // 300 << 10), pc=START + 0x900, regs={0: trace.n})
    return repeated(trace, tmp_path_factory.mktemp("long"), LAP * LAPS)


@pytest.fixture
def indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tiptoe" / "indexes"


def lap_of(path, number, run=tiptoe):
    """Its listing, without the numbers."""
    result = succeeded(run("dump", path, "--from", number * LAP, "--count", LAP))
    assert result.stderr == ""
    return [line[10:] for line in result.stdout.splitlines() if "also wrote" not in line]


def bytes_read(*args):
    """By the kernel's count, which a shell inherits from its child."""
    report = succeeded(run("sh", "-c", '"$@" >/dev/null; cat /proc/$$/io', "sh", TIPTOE, *args))
    return int(report.stdout.split()[1])


def test_the_index_changes_nothing_but_how_much_is_read(long_trace, indexes):
    beside = sorted(long_trace.parent.iterdir())
    expected = lap_of(long_trace, 1)
    assert not indexes.exists()
    cold = bytes_read("at", long_trace, LAP * LAPS - 1)
    assert len(list(indexes.iterdir())) == 1 and sorted(long_trace.parent.iterdir()) == beside
    meta = meta_of(long_trace).stat().st_size
    assert bytes_read("at", long_trace, LAP * LAPS - 1) - meta < (cold - meta) / 3
    for number in 700, 1203, LAPS - 1:
        assert lap_of(long_trace, number, sanitized) == expected


def test_the_index_is_disposable(long_trace, indexes, monkeypatch):
    expected = lap_of(long_trace, 1400)
    (index,) = indexes.iterdir()
    good = index.read_bytes()
    for bad in b"", good[:200], good[:-9] + bytes(9), bytes(8) + good[8:]:
        index.write_bytes(bad)
        assert lap_of(long_trace, 1400) == expected and len(index.read_bytes()) > 200
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/none")
    assert lap_of(long_trace, 1400) == expected


def test_a_changed_trace_does_not_use_the_old_index(tmp_path, indexes):
    for value in 1, 2:
        trace = Trace().anchor(regs={5: value})
        for _ in range(LAP):
            trace.inst()
        path = repeated(trace, tmp_path, 600000)
        assert f"x5={value:#x}" in succeeded(tiptoe("at", path, 599999)).stdout


def test_old_indexes_make_way(long_trace, indexes):
    indexes.mkdir(parents=True)
    for age in range(32):
        (indexes / f"{age}.index").touch()
        os.utime(indexes / f"{age}.index", (0, 100 - age))
    (built,) = objects("index", long_trace)
    assert len(list(indexes.iterdir())) == 32 and not (indexes / "31.index").exists()
    assert (built["instructions"], built["size"]) == (LAP * LAPS, os.path.getsize(built["path"]))

    os.truncate(indexes / "5.index", 2 << 30)
    os.utime(indexes / "5.index", (0, 95))
    os.unlink(built["path"])
    objects("index", long_trace)
    assert len(list(indexes.iterdir())) == 6, "it, and those that were used after the large one"


def test_an_index_that_cannot_be_kept_is_an_error_only_when_it_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/none")
    path = busy_trace().save(tmp_path)
    result = tiptoe("index", path)
    assert result.returncode == 2 and "XDG_CACHE_HOME" in result.stderr
    assert objects("at", path, "end", "--stack")[0]["stack"]


def test_long_work_shows_progress_on_a_terminal(long_trace, indexes):
    """The reader of its output sets the pace, so the machine's speed does not matter."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = b""
    with subprocess.Popen([TIPTOE, "dump", long_trace], stdout=subprocess.PIPE,
                          stderr=theirs) as child:
        while b"%" not in shown and child.stdout.read(1 << 20):
            try:
                shown += os.read(ours, 1000)
            except BlockingIOError:
                time.sleep(0.02)
        child.stdout.close()
    os.close(ours)
    os.close(theirs)
    assert shown.startswith(b"tiptoe: reading: ")


def capped(*args, **options):
    return tiptoe(*args, **options,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 29,) * 2))


def test_oversized_input_is_refused_under_a_memory_cap(tmp_path):
    path = Trace().inst().save(tmp_path)
    whole = meta_of(path).read_bytes()
    result = capped("dump", path, "--symbols=demo=/dev/zero")
    assert result.returncode == 2 and "longer than 64 KiB" in result.stderr
    result = capped("dump", path, "--symbols=demo=/dev/stdin", input="1 f\n" * 1000001)
    assert result.returncode == 2 and "a million names" in result.stderr

    meta_of(path).write_bytes(whole + b'{"module":[' + b"[]," * 5000000 + b"0]}\n")
    assert "more than 500000 values" in succeeded(capped("dump", path)).stderr
    meta_of(path).write_bytes(whole + b'{"type":"file","name":"%s"}\n' % (b"x" * 2**20) * 17)
    assert "16 MiB of modules and files" in succeeded(capped("dump", path)).stderr
    meta_of(path).write_bytes(whole)
    os.truncate(meta_of(path), 1 << 40)
    assert "longer than 16 MiB" in succeeded(capped("dump", path)).stderr

    # 128 GiB of zeros, as a frame of run-length blocks; and a frame that asks for a 2 GiB window.
    for descriptor, cause in (b"\x38", "more than 64 MiB"), (b"\xa8", "too much memory"):
        path.write_bytes(header(flags=EFFECTS | HAS_FPR | BLOCKS) + b"\x28\xb5\x2f\xfd\x00"
                         + descriptor + b"\x02\x00\x10\x00" * 2**20 + b"\x01\x00\x00")
        result = capped("dump", path)
        assert result.returncode == 2 and cause in result.stderr and "offset 536" in result.stderr

    path.write_bytes(header() + b"".join(struct.pack("<B7xQB71x", 2, tid, 4)
                                         for tid in range(140000)))
    result = capped("info", path)
    assert result.returncode == 2 and "131072 threads" in result.stderr

    path.write_bytes(Recording().inst().raw(struct.pack("<BI", 0x80, 2**32 - 1)).data)
    assert "ends inside a private block" in succeeded(capped("dump", path)).stderr
