# SPDX-License-Identifier: MIT
"""The target outlives every limit, and whatever happens to the daemon."""
import json

import pytest

from harness import succeeded
from harness.filters import UNLOAD


def with_survivor(recorder, scenario, options, steps):
    """Runs `steps` with $daemon and $target set, then releases the target. Returns the output."""
    result = recorder.guest.run(f"""
        set -e
        mkfifo /tmp/said.$$
        {recorder.shell(["survivor", scenario], *options)} >/tmp/said.$$ &
        daemon=$!
        exec 3</tmp/said.$$
        read -r target <&3
        {steps}
        kill -USR1 $target
        cat <&3
        wait""", timeout=120)
    assert succeeded(result).stdout.endswith("survived\n")
    return result


@pytest.mark.stepped
@pytest.mark.parametrize("limit", [1, 1024, 33_333])
def test_max_insns_is_exact(recorder, limit):
    trace = recorder.same_as_untraced(["counted"], "--max-insns", str(limit), status=7)
    assert (trace.count, trace.end["reason"]) == (limit, "max-insns")


def test_a_limit_that_is_never_reached_changes_nothing(recorder):
    trace = recorder.same_as_untraced(["counted"], "--max-insns", "1M", status=7)
    assert (trace.count, trace.end["reason"]) == (60_004, "exit")


@pytest.mark.matrix
@pytest.mark.debug
def test_max_insns_is_exact_over_threads_and_the_module_unloads_under_them(recorder):
    # Enough turns for the last thread to be created and to run, on the slowest kernel.
    limit = 60_000 if recorder.engine == "step" else 600_000
    with_survivor(recorder, "threads", ["--max-insns", str(limit)], UNLOAD)
    trace = recorder.trace()
    assert (trace.count, trace.end["reason"], len(trace.info["threads"])) == \
        (limit, "max-insns", 3)


def test_duration_ends_a_recording_of_a_sleeping_program(recorder):
    with_survivor(recorder, "sleeps", ["--duration", "1500ms"], UNLOAD)
    assert recorder.trace().end["reason"] == "duration"


@pytest.mark.parametrize("scenario", ["spins", "sleeps", "threads"])
@pytest.mark.debug
def test_a_terminated_daemon_finishes_the_files(recorder, scenario):
    result = with_survivor(recorder, scenario, [], f"kill -TERM $daemon; wait $daemon; {UNLOAD}")
    trace = recorder.trace()
    assert trace.end["reason"] == "interrupted" and trace.count > 1000
    assert "the program runs on" in result.stderr


@pytest.mark.parametrize("scenario", ["spins", "sleeps", "threads"])
@pytest.mark.matrix
@pytest.mark.debug
def test_the_target_survives_a_killed_daemon(recorder, scenario):
    with_survivor(recorder, scenario, [], f"kill -KILL $daemon; {UNLOAD}")


@pytest.mark.debug
def test_a_target_is_let_go_when_a_stopped_daemon_stalls_it(recorder):
    # Its reference on the module is gone once it has been let go.
    result = with_survivor(recorder, "spins", ["--buffer-size", "64k", "--max-stall", "1s"], f"""
        kill -STOP $daemon
        until [ $(cat /sys/module/tiptoe/refcnt) = 1 ]; do sleep 0.1; done
        kill -CONT $daemon
        {UNLOAD}""")
    assert recorder.trace().end["reason"] == "stalled"
    assert "longer than --max-stall" in result.stderr


def test_a_full_ring_makes_the_target_wait_and_loses_nothing(recorder):
    result = recorder.guest.run(recorder.throttled(["counted"], "--buffer-size", "64k", "--json"))
    assert result.returncode == 7 and recorder.trace().count == 60_004
    # That is too little for the fast engine's runs to fill a ring.
    if recorder.engine == "fast":
        result = succeeded(recorder.guest.run(recorder.throttled(
            ["sha256sum", "/usr/bin/true"], "--format", "log", "--buffer-size", "64k", "--json")))
        assert recorder.trace().count > 1_000_000
    assert json.loads(result.stderr.splitlines()[-1])["waits"] > 0


@pytest.mark.matrix
@pytest.mark.debug
def test_a_waiting_target_can_be_stopped_frozen_and_killed(recorder):
    result = recorder.guest.run(f"""
        set -e
        await() {{ until grep -q "$1" "$2"; do sleep 0.1; done; }}
        mkfifo /tmp/pid.$$
        {recorder.shell(["survivor", "spins"], "--buffer-size", "64k", "--max-stall", "1h")} \\
            >/tmp/pid.$$ &
        read -r target </tmp/pid.$$
        kill -STOP $!
        await sleeping /proc/$target/status
        kill -STOP $target; await stopped /proc/$target/status
        kill -CONT $target; await sleeping /proc/$target/status
        group=/sys/fs/cgroup/frozen.$$; mkdir $group; echo $target >$group/cgroup.procs
        echo 1 >$group/cgroup.freeze; await 'frozen 1' $group/cgroup.events
        echo 0 >$group/cgroup.freeze; await 'frozen 0' $group/cgroup.events
        kill -KILL $target; await zombie /proc/$target/status
        kill -CONT $!
        wait $!""", timeout=60)
    assert result.returncode == 128 + 9
    end = recorder.trace().end
    assert (end["reason"], end["signal"]) == ("signal", 9)


def test_a_full_disk_ends_the_recording_but_not_the_program(recorder):
    result = recorder.guest.run(f"""
        mkdir /tmp/small.$$ && mount -t tmpfs -o size=64k none /tmp/small.$$ && cd /tmp/small.$$
        {recorder.shell(["sha256sum", "/dev/null"])}""")
    assert (result.returncode, result.stdout[:8]) == (125, "e3b0c442")
    assert "No space left" in result.stderr and "hint: make room" in result.stderr


def test_each_recording_is_logged(recorder):
    recorder.run(["counted"], "--max-insns", "1")
    pid = recorder.trace().info["recording"]["pid"]
    assert f"tiptoe: uid 0 is recording pid {pid} " in recorder.guest.run(["dmesg"]).stdout
