# SPDX-License-Identifier: MIT
"""Retry loops end, even when the target keeps waiting for room."""
import json
import re

import pytest

from harness import succeeded


@pytest.fixture(params=["prompt", "slow"])
def traced(request, recorder):
    """Gives the output and the trace; the slow daemon is mostly stopped, and has a tiny ring."""
    def prompt(command):
        trace = recorder.same_as_untraced(command)
        return trace.output.decode(), trace

    def slow(command):
        result = succeeded(recorder.guest.run(
            recorder.throttled(command, "--buffer-size", "64k", "--json")))
        assert json.loads(result.stderr.splitlines()[-1])["waits"] > 0
        return result.stdout, recorder.trace()

    return prompt if request.param == "prompt" else slow


def test_the_clock_is_read_in_the_vdso(traced, guest):
    _, trace = traced(["progress", "clock_reads"])
    assert len(trace.meta("syscall")) < 30
    vdso, = (module for module in trace.info["modules"] if module["name"] == "[vdso]")
    assert 1000 * 20 < vdso["instructions"] < 1000 * 200
    assert guest.arch.pick(arm64="__kernel_clock_gettime", x86_64="clock_gettime") in \
        {symbol["name"].removeprefix("__vdso_") for symbol in trace.meta("symbol")}


def commits(trace):
    return [line for line in trace.instructions_in("try_to_count")
            if re.match(r"str x10|mov qword ptr .*, r10$", line["text"])]


def test_rseq_sections_commit_once_each(traced):
    output, trace = traced(["progress", "rseq_counter"])
    assert (output, len(commits(trace))) == ("3000\n", 3000)


@pytest.mark.debug
def test_an_aborted_rseq_section_shows_its_abort_and_no_commit(traced):
    output, trace = traced(["progress", "rseq_with_a_fault"])
    assert (output, len(commits(trace))) == ("1000\n", 1000)
    assert [line["causes"] for line in trace.meta("resume") if "signal" in line["causes"]] == \
        [["signal", "rseq"]]


def test_spin_locks_and_futexes(traced, guest):
    output, trace = traced(["progress", "locks"])
    assert output == "300 300\n"
    assert any(line["nr"] == guest.arch.call_number("futex") for line in trace.meta("syscall"))
