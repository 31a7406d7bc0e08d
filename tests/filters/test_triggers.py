# SPDX-License-Identifier: MIT
"""A target runs natively until a breakpoint or a watchpoint fires, and each hit is counted once."""
import json

import pytest

from harness import succeeded, tiptoe
from harness.arch import Arch
from harness.filters import entries, function_of, functions, refused
from harness.routines import CODE


def triggered(recorder, scenario, *options):
    return recorder.same_as_untraced(["triggers", scenario], *options)


def arguments(trace, function):
    """The first argument at each entry, from the anchor that begins its interval."""
    register = Arch(trace.info["arch"]).pick(arm64="x0", x86_64="rdi")
    states = (succeeded(tiptoe("at", "--json", trace.path, line["n"])).stdout
              for line in entries(trace, function))
    return [int(json.loads(state)["regs"][register], 16) for state in states]


@pytest.mark.matrix
def test_a_trigger_at_the_top_of_a_loop_records_every_pass(recorder):
    trace = triggered(recorder, "loop", "--start", "loop_top")
    assert [line["symbol"] for line in trace.of_type("inst")] == \
        ["loop_top", "loop_top+0x4", "loop_top+0x8"] * 8 + ["loop_done", "loop_done+0x4"]
    assert trace.summary["hits"] == 1


def test_an_interval_ends_before_its_stop_point(recorder):
    trace = triggered(recorder, "loop", "--start", "eight_passes", "--stop", "triggers:loop_done")
    assert (functions(trace), trace.count) == (["eight_passes", "loop_top"], 25)


def test_a_stop_point_alone_ends_the_recording(recorder):
    trace = triggered(recorder, "loop", "--module", "triggers", "--stop", "loop_done")
    assert (functions(trace)[-1], trace.end["reason"]) == ("loop_top", "stop")


@pytest.mark.debug
@pytest.mark.parametrize("scenario, threads", [("calls", 1), ("threads", 3)])
@pytest.mark.stepped
def test_every_call_on_every_thread_is_one_hit(recorder, scenario, threads):
    trace = triggered(recorder, scenario, "--start", "twice")
    assert set(functions(trace)) == {"twice"}
    assert len(entries(trace, "twice")) == trace.summary["hits"] == 100 * threads
    assert sorted(line["number"] for line in trace.meta("hit")) == [*range(1, 100 * threads + 1)]
    assert len({line["tid"] for line in trace.of_type("inst")}) == threads


@pytest.mark.parametrize("scenario", ["calls", "signals"])
def test_hits_are_skipped_and_limited_exactly(recorder, scenario):
    trace = triggered(recorder, scenario, "--start", "twice", "--skip-hits", "90", "--max-hits",
                      "3")
    assert arguments(trace, "twice") == [90, 91, 92]
    assert trace.end["reason"] == "max-hits" and not trace.meta("unrecorded_threads")


@pytest.mark.arch("x86_64")
def test_a_signal_right_after_a_breakpoint_costs_no_hit(recorder):
    trace = triggered(recorder, "many_signals", "--start", "twice", "--skip-hits", "1900",
                      "--max-hits", "1")
    assert arguments(trace, "twice") == [1900]


@pytest.mark.matrix
@pytest.mark.debug
@pytest.mark.parametrize("option, stores, loads",
                         [("--watch", 100, 0), ("--rwatch", 0, 7), ("--awatch", 100, 7)])
def test_each_watched_access_is_one_hit(recorder, option, stores, loads):
    trace = triggered(recorder, "data", option, "word", "--all-syscalls")
    if recorder.arch == "arm64":
        accesses = [(function_of(line), line["mem"][0]["op"]) for line in trace.of_type("inst")
                    if line["mem"]]
        assert accesses == [("store", "write")] * stores + [("load", "read")] * loads
    else:
        # The trap comes after the access.
        assert [(function_of(line), line["text"]) for line in trace.of_type("inst")] == \
            [("store", "ret")] * stores + [("load", "ret")] * loads
    assert trace.summary["hits"] == stores + loads


def test_a_watch_covers_its_whole_symbol_or_the_bytes_given(recorder):
    assert functions(triggered(recorder, "data", "--watch", "table")) == ["set_last_of_table"]
    refused(recorder.run(["triggers", "data"], "--watch", "table+0x10/7"), "never fired")


@pytest.mark.stepped
def test_a_watch_may_have_an_odd_size_and_one_for_reads_ignores_writes(recorder):
    assert functions(triggered(recorder, "data", "--watch",
                               "table+0x15/3")) == ["set_last_of_table"]
    refused(recorder.run(["triggers", "data"], "--rwatch", "neighbour"), "never fired")


@pytest.mark.stepped
@pytest.mark.debug
def test_an_interval_may_end_with_its_process(recorder):
    trace = recorder.same_as_untraced(["true"], "--start", "libc.so.6:_exit")
    assert [call["name"] for call in trace.calls()] == ["exit_group"] and trace.end["status"] == 0


@pytest.mark.arch("arm64")
@pytest.mark.parametrize("trigger", ["--watch=counter", "--start=add_exclusive+4"])
def test_a_skipped_hit_in_an_exclusive_pair_counts_once(recorder, trigger):
    trace = recorder.same_as_untraced(["exclusives", "ten_additions"], trigger, "--skip-hits", "7")
    written = [access["value"] for line in trace.of_type("inst") for access in line["mem"]
               if access["op"] == "write"]
    assert written == [n.to_bytes(8, "little").hex() for n in (8, 9, 10)]


def test_a_recursive_call_is_recorded_until_the_outermost_returns(recorder):
    trace = triggered(recorder, "recursion", "--start", "descend")
    assert trace.summary["hits"] == 2 and set(functions(trace)) == {"descend", "twice"}
    assert (len(entries(trace, "descend")), len(entries(trace, "twice"))) == (6 + 3, 5 + 2)


@pytest.mark.debug(step=False)
@pytest.mark.parametrize("function", ["leap", "leap_over"])
def test_a_longjmp_past_the_function_ends_its_interval(recorder, function):
    trace = triggered(recorder, "leaps", "--start", function, "--module", "triggers")
    assert trace.summary["hits"] == len(entries(trace, function)) == 3
    assert not {"leaps", "twice"} & set(functions(trace))


@pytest.mark.debug
def test_only_the_children_that_reach_the_trigger_get_files(recorder):
    trace = triggered(recorder, "children", "--start", "twice")
    files = [trace] + [other for _, other in trace.rest]
    assert [len(entries(each, "twice")) for each in files] == [100, 1]


@pytest.mark.debug
def test_running_out_of_debug_registers_is_an_error(recorder):
    result = recorder.run(["triggers", "loop"], "--watch", "secret", "--watch", "table")
    refused(result, "debug registers")
    assert result.stdout == "108\n"


def test_a_snapshot_knows_what_was_written_before_the_trigger(recorder):
    def secret_at_start(*options):
        trace = triggered(recorder, "with_secret", "--start", "first_of_secret", *options)
        read, = (access for line in trace.of_type("inst") for access in line["mem"]
                 if access["size"] == 1)
        return succeeded(tiptoe("at", "--json", trace.path, 0, "--mem", read["addr"] + "/6")).stdout

    assert b"key-42".hex() in secret_at_start("--snapshot")
    assert b"ey-42".hex() not in secret_at_start()


def test_a_snapshot_needs_no_trigger(recorder):
    trace = recorder.same_as_untraced(["counted"], "--snapshot", status=7)
    first = trace.dump("--count", "1")[-1]
    shown = succeeded(tiptoe("at", "--json", trace.path, 0, "--mem", first["pc"] + "/8")).stdout
    assert trace.count == 60_004 and first["code"] in shown


@pytest.mark.debug
def test_all_syscalls_shows_what_led_up_to_the_trigger(recorder):
    assert not triggered(recorder, "with_secret", "--start", "first_of_secret").calls()
    trace = triggered(recorder, "with_secret", "--start", "first_of_secret", "--all-syscalls")
    before = [line for line in trace.calls("access", "faccessat")
              if "/before/the/trigger" in str(line)]
    assert [line["n"] for line in before] == [0]
    assert trace.calls()[-1]["name"] == "exit_group" and functions(trace) == ["first_of_secret"]


def test_calls_before_a_trigger_keep_their_strings_under_strace(recorder):
    succeeded(recorder.run(["strace", "-o", "/dev/null", "triggers", "with_secret"],
                           "--start", "first_of_secret", "--all-syscalls"))
    assert [call for _, trace in recorder.trace().others()
            for call in trace.calls("access", "faccessat") if "/before/the/trigger" in str(call)]


@pytest.mark.arch("arm64")
@pytest.mark.parametrize("scenario, ran", [("guarded_landing_pad", True),
                                           ("guarded_plain_add", False)])
@pytest.mark.stepped
def test_a_trigger_does_not_change_what_bti_allows(recorder, scenario, ran):
    if recorder.guest.cpu == "cortex-a72":
        pytest.skip("cortex-a72 has no BTI")
    trace = recorder.same_as_untraced(["guarded_triggers", scenario], "--start", hex(CODE))
    assert (trace.of_type("inst")[0]["pc"] == hex(CODE)) == ran
    assert [line["pc"] for line in trace.meta("signal")] == ([] if ran else [hex(CODE)])
