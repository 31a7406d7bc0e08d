# SPDX-License-Identifier: MIT
"""Traces that earlier releases wrote, in traces/COMMIT/, read as they did then.

NAME.answers.xz has what that release printed for some commands. NAME.out is the program's output.
The program is sample.c, or basename in the traces of version 8. log-N has the replay logs of
the interpreter's revision N: sleep.bin is of Debian's sleep, and random-x86_64.bin of random_x64.
"""
import json
import lzma
import re
from pathlib import Path

import pytest

from harness import succeeded

TRACES = sorted(Path(__file__).with_name("traces").glob("*/*.bin"))


def but_for_new_keys(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: but_for_new_keys(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(but_for_new_keys, now, then))
    return now


@pytest.mark.parametrize("path", TRACES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_trace_is_whole_and_reads_the_same(tiptoe, path):
    verdict = json.loads(succeeded(tiptoe("verify", "--json", path)).stdout)
    assert verdict["meta"] == "whole"
    with lzma.open(path.with_suffix(".answers.xz"), "rt") as answers:
        for then in map(json.loads, answers):
            now = succeeded(tiptoe(*then["command"], "--json", cwd=path.parent)).stdout
            lines = [json.loads(line) for line in now.splitlines()]
            assert but_for_new_keys(lines, then["lines"]) == then["lines"], then["command"]


@pytest.mark.parametrize("path", [path for path in TRACES if "threads" in path.name],
                         ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_memory_that_concurrent_chunks_wrote_is_true_or_unknown(tiptoe, path):
    """7a151e8 showed 18 of these bytes wrongly in the x86-64 trace."""
    truth = path.with_suffix(".out").read_bytes().hex()
    lines = map(json.loads, succeeded(tiptoe("dump", "--json", path)).stdout.splitlines())
    write, = (line for line in lines if line["type"] == "syscall" and line["name"] == "write")
    shown = json.loads(succeeded(tiptoe("at", "--json", path, write["n"], "--mem",
                                        f"{write['args'][1]}/{len(truth) // 2}")).stdout)
    assert re.fullmatch(shown["mem"][0]["value"].replace("?", "."), truth)
    assert shown["mem"][0]["known"] > 0
