# SPDX-License-Identifier: MIT
"""A triggered recording lasts as long as its call, whatever happens to the stack, and `calls` then
has the results that the program printed."""
import pytest

from harness.filters import entries, function_of, functions


def calls(trace, function):
    """(first argument, result or else how it ended) of each call."""
    return [(int(call["args"][0], 16), int(call["result"], 16) if "result" in call else call["end"])
            for call in trace.function_calls("--function", function)
            if call.get("symbol") == function]


def check_jobs(trace):
    """Returns the jobs' count."""
    triples, *results = map(int, trace.output.split())
    assert sorted(calls(trace, "triple")) == [(n, 3 * n) for n in range(1, triples + 1)]
    assert [(n, result if isinstance(result, int) else 0) for n, result in calls(trace, "job")] == \
        list(enumerate(results))
    return len(results)


def last_instructions(trace):
    """Of each interval."""
    last, found = {}, []
    for line in trace.lines:
        if line["type"] == "inst":
            last[line["tid"]] = line
        elif line["type"] == "resume" and "trigger" in line["causes"] and line["tid"] in last:
            found.append(last.pop(line["tid"]))
    return found + list(last.values())


@pytest.mark.debug(step=False)
@pytest.mark.parametrize("scope", [[], pytest.param(["--module", "coroutines"],
                                                    marks=pytest.mark.stepped)],
                         ids=["all", "scope"])
def test_a_switch_of_stacks_ends_no_interval(recorder, scope):
    trace = recorder.same_as_untraced(["coroutines", "switches"], "--start", "job", *scope)
    assert {(function_of(line), line["text"]) for line in last_instructions(trace)} == \
        {("job", "ret")}
    assert "no_job" not in functions(trace)
    assert trace.summary["hits"] == len(trace.meta("hit")) == check_jobs(trace)


@pytest.mark.stepped
@pytest.mark.debug
def test_a_longjmp_from_any_stack_ends_the_interval(recorder):
    trace = recorder.same_as_untraced(["coroutines", "unwinding"], "--start", "job")
    assert not {"no_job", "run_job", "catch_job", "unwinding"} & set(functions(trace))
    assert trace.summary["hits"] == check_jobs(trace)


@pytest.mark.stepped
@pytest.mark.debug
def test_the_recording_follows_a_coroutine_to_another_thread(recorder):
    trace = recorder.same_as_untraced(["coroutines", "migration"], "--start", "job")
    assert not {"no_job", "take_over"} & set(functions(trace))
    assert trace.summary["hits"] == len(trace.meta("hit")) == check_jobs(trace)
    assert len({line["tid"] for line in trace.instructions_in("job")}) == 5


def test_a_watch_fires_in_a_thread_that_looks_out_for_a_coroutine(recorder):
    trace = recorder.same_as_untraced(["coroutines", "migration"], "--start", "job", "--watch",
                                      "watched")
    assert trace.summary["hits"] == 2 * check_jobs(trace)


def record_go(recorder, scenario, *options):
    return recorder.same_as_untraced(["goroutines", scenario], *options)


def test_a_go_function_outgrows_its_stack_and_is_recorded_to_its_return(recorder):
    trace = record_go(recorder, "grows", "--start", "main.sum", "--max-hits", "1")
    assert "runtime.copystack" in functions(trace) and "main.noJob" not in functions(trace)
    assert calls(trace, "main.sum") == [(n, n * (n + 1) // 2) for n in range(20, -1, -1)]
    assert trace.end["reason"] == "max-hits"


@pytest.mark.stepped
def test_a_go_function_that_starts_again_is_one_hit(recorder):
    trace = record_go(recorder, "restarts", "--start", "main.wide", "--skip-hits", "2")
    assert calls(trace, "main.wide") == [(3, 103), (4, 104)]
    assert len(entries(trace, "main.wide")) > 2 and "main.noJob" not in functions(trace)


@pytest.mark.debug(step=False)
def test_a_goroutine_changes_its_thread_and_recovers_from_a_panic(recorder):
    trace = record_go(recorder, "jobs", "--start", "main.job")
    assert calls(trace, "main.job") == [(0, 0x1000), (1, 0x1001), (2, "unfinished")]
    first, last = trace.instructions_in("main.job")[0], next(
        line for line in trace.instructions_in("main.job") if line["text"] == "ret")
    assert first["tid"] != last["tid"] and "main.noJob" not in functions(trace)
    assert trace.summary["hits"] == 3


@pytest.mark.slow
def test_the_interval_ends_with_its_goroutine(recorder):
    trace = record_go(recorder, "exits", "--start", "main.job")
    assert "main.noJob" not in functions(trace) and "runtime.goexit0" in functions(trace)


def test_go_preempts_a_function_that_has_no_frame(recorder):
    trace = record_go(recorder, "spins", "--start", "main.spin", "--max-hits", "1")
    assert [name for name in functions(trace) if name.startswith("runtime.asyncPreempt")]
    assert calls(trace, "main.spin") == [(0, 0x1000)] and "main.noJob" not in functions(trace)


def test_a_whole_go_trace_has_no_unwound_call(recorder):
    trace = record_go(recorder, "grows")
    assert calls(trace, "main.sum") == [(n, n * (n + 1) // 2) for n in range(20, -1, -1)]
    assert not [call for call in trace.function_calls() if call["end"] == "unwound"]
