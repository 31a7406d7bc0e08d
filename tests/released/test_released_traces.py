# SPDX-License-Identifier: MIT
"""Traces that earlier releases wrote, in traces/COMMIT/, read as they did then.

NAME.answers.xz has what that release printed for some commands. NAME.out is the program's output.
The program is sample.c, or basename in the traces of version 8.
"""
import json
import lzma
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
