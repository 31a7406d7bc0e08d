# SPDX-License-Identifier: MIT
"""A process's threads take turns, so the file's order is the true one."""
import json
import os
import re
import struct

import pytest

from harness import succeeded, tiptoe

SEED = os.environ.get("TIPTOE_TURNS_SEED", "1")
GUARDED = 32 * 8
COUNTER = GUARDED + 16
# The top bits of their addresses. Code outside mix() writes there too.
STACKS = 0xff, 0x7f

pytestmark = pytest.mark.debug


def record_mix(recorder, *options, cpus="0-1"):
    rounds = 300 if recorder.engine == "step" else 1000
    return succeeded(recorder.guest.run(
        ["env", f"SEED={SEED}", f"ROUNDS={rounds}", "taskset", "-c", cpus,
         *recorder.words(["turns", "lock_spin_and_race"], *options)], text=False)).stdout


def shown_at_look(trace, size):
    call = json.loads(succeeded(tiptoe("calls", "--json", "--function", "look", trace.path)).stdout)
    return json.loads(succeeded(tiptoe("at", "--json", trace.path, call["n"], "--mem",
                                       f"{call['args'][0]}/{size}")).stdout)["mem"][0]["value"]


def assert_reads_follow_the_file(trace):
    """Without verify's rules: each read of what the threads share is the last write before it."""
    memory, reads, switches, tid = {}, 0, 0, None
    for line in trace.instructions_in("mix"):
        switches, tid = switches + (line["tid"] != tid), line["tid"]
        for access in line["mem"]:
            key = access["addr"], access["size"]
            if access["op"] == "write":
                memory[key] = access["value"]
            elif key in memory and access["size"] == 8 and int(key[0], 16) >> 40 not in STACKS:
                reads += 1
                assert access["value"] == memory[key], line
    assert reads > 500 and switches > 8


@pytest.mark.matrix(slow=True)
@pytest.mark.parametrize("cpus", ["0", pytest.param("0-1", marks=pytest.mark.stepped)])
def test_no_read_disagrees_with_the_files_order(recorder, cpus):
    truth = record_mix(recorder, cpus=cpus)
    trace = recorder.trace()
    assert_reads_follow_the_file(trace)
    assert not [line for line in trace.meta("chunk") if "since" in line]
    assert not trace.meta("unrecorded_threads")
    assert shown_at_look(trace, COUNTER + 8) == truth[:COUNTER + 8].hex()


@pytest.mark.slow
def test_followed_code_is_in_order_too(recorder):
    truth = record_mix(recorder, "--module", "turns")
    trace = recorder.trace()
    assert_reads_follow_the_file(trace)
    assert re.fullmatch(shown_at_look(trace, COUNTER + 8).replace("?", "."),
                        truth[:COUNTER + 8].hex())


@pytest.mark.stepped
def test_in_parallel_what_is_in_doubt_is_unknown(recorder):
    truth = record_mix(recorder, "--parallel")
    trace = recorder.trace()
    assert [line for line in trace.meta("chunk") if "since" in line]
    assert re.fullmatch(shown_at_look(trace, COUNTER + 8).replace("?", "."),
                        truth[:COUNTER + 8].hex())


@pytest.mark.parametrize("options", [["--max-insns", "250k"], ["--max-insns", "250k", "--parallel"],
                                     ["--duration", "1s"]], ids=" ".join)
def test_busy_threads_that_are_cut_short_verify(recorder, options):
    succeeded(recorder.guest.run(["env", "ROUNDS=20000", *recorder.words(
        ["turns", "lock_spin_and_race"], *options)], text=False))
    assert recorder.trace().end["reason"] == options[0][2:]


@pytest.mark.debug(step=False)
@pytest.mark.slow
def test_five_hundred_threads_add_to_one_counter(recorder):
    truth = succeeded(recorder.run(["turns", "crowd"], text=False)).stdout
    assert struct.unpack_from("<q", truth, COUNTER) == (50_000,)
    assert shown_at_look(recorder.trace(), COUNTER + 8)[-16:] == truth[COUNTER:COUNTER + 8].hex()


@pytest.mark.stepped
@pytest.mark.parametrize("scenario", ["fault_served_by_sibling", "stopped_sibling",
                                      "frozen_sibling", "real_time", "long_call"])
def test_no_thread_holds_the_others_up(recorder, scenario):
    recorder.same_as_untraced(["turns", scenario], "--no-children", timeout=120)


@pytest.mark.stepped
@pytest.mark.parametrize("scenario, trigger, value", [("busy_sibling", "watch_sibling", "??"),
                                                      ("sleeping_sibling", "alone", "07")])
def test_memory_is_unknown_only_while_unrecorded_threads_run(recorder, scenario, trigger, value):
    trace = recorder.same_as_untraced(["turns", scenario], "--start", trigger)
    if trace.meta("unrecorded_threads_end"):
        assert value == "??" and trace.meta("unrecorded_threads")
    else:
        assert shown_at_look(trace, GUARDED + 1)[-2:] == value
    assert [gap["cause"] for gap in trace.summary["gaps"]] == ["unrecorded-threads"][:value == "??"]
    assert [(left["cause"], left["count"]) for left in trace.summary["left_out"]] == \
        [("not-reached", 1)]


@pytest.mark.parametrize("cpus", ["0", "0-1"])
def test_a_sibling_that_comes_and_goes_is_noticed(recorder, cpus):
    succeeded(recorder.guest.run(["taskset", "-c", cpus, *recorder.words(
        ["turns", "brief_sibling"], "--start", "brief_sibling")]))
    assert recorder.trace().meta("unrecorded_threads")
