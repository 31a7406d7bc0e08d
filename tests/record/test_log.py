# SPDX-License-Identifier: MIT
"""Recording to a replay log, and to QBDT by way of one."""
import os
import random
import re

import pytest

from harness import BUILD, objects, run, succeeded, tiptoe
from harness.debugger import moment, replay
from harness.log import BEGINS_SEGMENT, IS_DATA, blocks_of

LOG = ("--format", "log")


def instructions(path, *options):
    text = succeeded(tiptoe("dump", "--json", *options, path)).stdout
    return [re.sub(r'"tid":\d+,', "", line, 1) for line in text.splitlines() if '"inst"' in line]


def call_of(recorder):
    return recorder.arch.pick(arm64="svc", x86_64="syscall")


def gzip(recorder, *options, lines=6000):
    (recorder.dir / "input").write_text("".join(f"{n * 7919 % 10007}\n" for n in range(lines)))
    succeeded(recorder.run(["gzip", "-kf", "input"], *options))
    return recorder.trace()


@pytest.mark.matrix
def test_every_engine_writes_a_log_with_the_kernels_large_writes(recorder):
    data = random.Random(1).randbytes(20000)
    (recorder.dir / "input").write_bytes(data)
    trace = recorder.record(["dd", "if=input", "of=/dev/null", "bs=20000", "status=none"], *LOG,
                            second_opinion=False)
    assert trace.info["format"] == "log" and trace.count == trace.end["counted"]
    assert not list(recorder.dir.glob("*.pending"))
    assert any(block.flags == IS_DATA and block.streams[3] in data
               for block in blocks_of(trace.path.read_bytes()))
    read = next(call for call in trace.calls("read") if call["args"][2] == hex(len(data)))
    state, = objects("at", trace.path, read["n"] + 1, "--mem", f"{read['args'][1]}/{len(data)}")
    assert state["mem"][0]["value"] == data.hex()


def test_a_long_log_reads_as_its_qbdt_does(recorder):
    trace, qbdt = gzip(recorder, *LOG, lines=9000), recorder.dir / "expanded"
    starts = [block.n for block in blocks_of(trace.path.read_bytes())
              if block.flags & BEGINS_SEGMENT]
    assert len(starts) >= 3
    # What the hardware stepped is stored whole.
    assert (trace.path.stat().st_size < 0.2 * trace.count) == (recorder.engine == "fast")
    succeeded(tiptoe("export", trace.path, "--format", "qbdt", "-o", qbdt))
    for n in [*(start + step for start in starts[1:] for step in (-3, 0, 1)), trace.count - 5]:
        where = ("--from", n, "--count", 5, "--state")
        assert instructions(trace.path, *where) == instructions(qbdt, *where) != []
    for words in (["at", starts[2] + 7, "--mem", "sp/256", "--stack"],
                  ["origin", starts[2], recorder.arch.pick(arm64="x1", x86_64="rsi")],
                  ["find", "--insn", call_of(recorder), "--reverse", "--limit", 5]):
        assert objects(words[0], trace.path, *words[1:]) == objects(words[0], qbdt, *words[1:])
    *_, when = replay(trace.path, f"goto {starts[1]}", "reverse-stepi", "when")
    assert moment(when) == starts[1] - 1

    # The third segment is sound, but what it builds on is not known.
    damaged = bytearray(trace.path.read_bytes())
    second = [block for block in blocks_of(bytes(damaged)) if block.flags & BEGINS_SEGMENT][1]
    damaged[second.offset + 100] ^= 1
    (recorder.dir / "damaged").write_bytes(damaged)
    for words in (["at", starts[2] + 7, "--stack"], ["at", "end"], ["calls", "--from", starts[2]]):
        result = tiptoe(words[0], recorder.dir / "damaged", *words[1:])
        assert result.returncode == 2 and f"byte offset {second.offset}" in result.stderr

    # On one CPU, no other thread replays ahead of the reader.
    alone = recorder.dir / "alone"
    succeeded(run("taskset", "-c", min(os.sched_getaffinity(0)), BUILD / "tiptoe", "export",
                  trace.path, "--format", "qbdt", "-o", alone))
    assert alone.read_bytes() == qbdt.read_bytes()


@pytest.mark.parametrize("options", [[], ["--module", "crossed_threads"], ["--parallel"]])
def test_the_index_of_a_log_gives_a_plain_replays_answers(recorder, options):
    assert recorder.run(["crossed_threads", "Wilhelmina-Rose"], *LOG, *options).returncode == 139
    counts = succeeded(run(BUILD / "unit" / "check_index", recorder.trace().path, 5000, 1)).stdout
    assert all(map(int, counts.split()))


@pytest.mark.parametrize("form", ["log", pytest.param("qbdt", marks=pytest.mark.slow)])
def test_the_limits_fall_within_runs_and_segments(recorder, form):
    assert gzip(recorder, "--format", form, "--max-insns", "300001").count == 300001
    scoped = gzip(recorder, "--format", form, "--module", "gzip", "--max-insns", "100003")
    assert scoped.count == scoped.end["counted"] == 100003
    gzip(recorder, "--format", form, "--max-bytes", "100k")
    sizes = [(recorder.dir / name).stat().st_size for name in ("trace.bin", "trace.bin.meta")]
    assert 50 << 10 < sum(sizes) <= 100 << 10

    last = gzip(recorder, "--format", form, "--last", "4200001", lines=12000)
    assert last.count == 4200001 and last.end["dropped"] > 2 << 20
    assert last.dump("--from", last.count - 1)[0]["text"].startswith(call_of(recorder))


def test_a_killed_daemon_leaves_what_it_had_yet_to_expand(recorder):
    """The target ends well before its QBDT would, and nothing of it is lost."""
    succeeded(recorder.guest.run(f"""
        seq 6000 -1 1 >input; mkfifo ended
        {recorder.shell(["sort", "-n", "input", "-o", "ended"])} &
        cat ended >/dev/null; sleep 0.8; kill -KILL $!; wait"""))
    path, whole = recorder.dir / "trace.bin", recorder.dir / "whole.bin"
    summary, = objects("recover", path, "-o", whole)
    assert (recorder.dir / "trace.bin.pending").exists() != summary["was_whole"]
    if not summary["was_whole"]:
        assert "never changed" in tiptoe("recover", path, "-o", f"{path}.pending").stderr
    trace = recorder.trace("whole.bin")
    assert trace.info["format"] == "qbdt" and trace.count > 5_000_000
    assert trace.meta("syscall")[-1]["nr"] == recorder.arch.pick(arm64=94, x86_64=231)
