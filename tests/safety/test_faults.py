# SPDX-License-Identifier: MIT
"""Whatever strikes, the target is right or was meant to die, and the trace says why it ended."""
import signal

import pytest

from harness.fault_rounds import OUR_FAILURE, RELEASE, Round, rounds
from harness.filters import UNLOAD

pytestmark = pytest.mark.debug
# Linux 6.1 can choose allocations by their stack only there.
needs_stack_filter = pytest.mark.arch("arm64")


@pytest.fixture
def fault(request, recorder, number):
    return Round(recorder, request.node.originalname, number)


@rounds(pytest.mark.matrix)
def test_a_killed_daemon_leaves_traces_that_can_be_recovered(fault):
    fault.record_inside_guest()
    fault.run(f"""
        {fault.begin()}; {fault.pause(1.5)}
        kill -KILL $daemon; {UNLOAD}; {RELEASE}""")
    fault.check_target_survived(128 + signal.SIGKILL)
    fault.recover()
    assert "cut short" in fault.check_cut_short("recovered", "whole.bin").end["message"]


@rounds()
def test_a_daemon_that_is_killed_as_it_starts_harms_nothing(fault):
    fault.record_inside_guest()
    fault.run_start(f"{fault.launch()}; {fault.pause(0.5)}; kill -KILL $daemon")
    if fault.has_trace():
        fault.recover()
    assert fault.read("said") == ("survived\n" if fault.read("pid").strip() else "")


@rounds(pytest.mark.debug)
def test_a_terminated_daemon_finishes_the_files(fault):
    fault.run(f"""
        {fault.begin()}; {fault.pause()}
        kill -{fault.random.choice(["TERM", "HUP"])} $daemon; await "has_ended $daemon"
        {UNLOAD}; {RELEASE}""")
    fault.check_target_survived()
    assert fault.check_cut_short("interrupted").count
    assert fault.attaches or "the program runs on" in fault.errors


@rounds()
def test_a_daemon_that_is_stopped_for_a_while_loses_nothing(fault):
    fault.run(f"""
        {fault.begin()}
        {fault.repeat("kill -STOP $daemon", "kill -CONT $daemon")}
        {RELEASE}""")
    fault.check_nothing_happened()


@rounds(pytest.mark.debug)
def test_a_daemon_that_stays_stopped_loses_its_target(fault):
    # The target gets to its end, with more laps than the rings hold, only if it has been let go.
    fault.run(f"""
        {fault.begin(f"--buffer-size 64k --max-stall {3 * fault.guest.slowdown}s")}; {fault.pause()}
        kill -STOP $daemon; {RELEASE}
        await "grep -q 'populated 0' $group/cgroup.events"
        kill -CONT $daemon""")
    fault.check_target_survived()
    fault.check_cut_short("stalled")
    assert "longer than --max-stall" in fault.errors


@rounds(pytest.mark.debug)
def test_a_full_disk_ends_the_recording_but_not_the_target(fault):
    fault.output = "$disk/trace.bin"
    size, files = fault.random.randrange(128, 256, 4), fault.random.randrange(8, 24)
    # It runs out of bytes or of files by itself, or another program takes all that is left.
    ways = [(f"size={size}k", ":"),
            ("size=4m", f"{fault.pause()}; ! cat /dev/zero >$disk/filler 2>/dev/null")]
    if fault.way != "scope":  # No child reaches that, so there is only one trace.
        ways.append((f"nr_inodes={files}", ":"))
    limit, strike = fault.random.choice(ways)
    fault.run(f"""
        disk=$(mktemp -d); mount -t tmpfs -o {limit} none $disk; undo="umount $disk"
        {fault.begin()}; {strike}
        {UNLOAD}; cp -r $disk/trace* .; {RELEASE}""")
    fault.check_target_survived(OUR_FAILURE)
    assert "No space left" in fault.errors and "hint: make room" in fault.errors
    fault.recover()
    first, *_ = traces = fault.traces("whole.bin")
    assert first.end["reason"] in ("error", "recovered")
    for trace in traces:
        assert trace.end["reason"] in ("exit", "exec") or "No space left" in trace.end["message"]


@rounds()
def test_a_killed_target_has_a_whole_trace(fault):
    kill = fault.random.choice(["kill -KILL $target", "echo 1 >$group/cgroup.kill"])
    # With its daemon stopped, it may be waiting for room or for an answer.
    hold = fault.random.choice([":", f"kill -STOP $daemon; {fault.pause()}"])
    fault.run(f"""
        {fault.begin()}; {fault.pause()}; {hold}
        {kill}; await "grep -qs zombie /proc/$target/status || has_ended $target"
        kill -CONT $daemon 2>/dev/null || :""")
    fault.check_target_was_killed()


FREEZERS = {
    "cgroup": ("""echo 1 >$group/cgroup.freeze; await "grep -q 'frozen 1' $group/cgroup.events" """,
               "echo 0 >$group/cgroup.freeze"),
    "signal": ("""kill -STOP $target; await "grep -q stopped /proc/$target/status" """,
               "kill -CONT $target"),
}


@rounds()
def test_a_target_that_is_frozen_for_a_while_loses_nothing(fault):
    fault.run(f"""
        {fault.begin()}
        {fault.repeat(*FREEZERS[fault.random.choice(list(FREEZERS))])}
        {RELEASE}""")
    fault.check_nothing_happened()


@rounds()
def test_a_recording_ends_while_its_target_is_frozen(fault):
    freeze, thaw = FREEZERS[fault.random.choice(list(FREEZERS))]
    fault.run(f"""
        {fault.begin()}; {fault.pause()}; {freeze}
        kill -TERM $daemon; await "has_ended $daemon"
        {thaw}; {UNLOAD}; {RELEASE}""")
    fault.check_target_survived()
    fault.check_cut_short("interrupted")


@rounds()
def test_a_target_that_runs_out_of_memory_has_a_whole_trace(fault):
    fault.run(f"""
        controllers=/sys/fs/cgroup/cgroup.subtree_control
        echo +memory >$controllers; undo="echo -memory >$controllers"
        echo 1 >$group/memory.oom.group
        {fault.begin(scenario="hoards")}; {fault.pause()}
        echo $(($(cat $group/memory.current) + {fault.random.randrange(1 << 18)})) \\
            >$group/memory.max
        await "grep -q 'populated 0' $group/cgroup.events"
        grep -q '^oom_kill [1-9]' $group/memory.events""")
    fault.check_target_was_killed()


@rounds()
def test_a_cpu_that_comes_and_goes_loses_nothing(fault):
    # x86-64 cannot do without its first.
    cpu = fault.random.choice(fault.guest.arch.pick(arm64=[0, 1], x86_64=[1]))
    offline, online = (f"echo {state} >/sys/devices/system/cpu/cpu{cpu}/online" for state in "01")
    fault.run(f"""
        undo="{online}"; {fault.random.choice([offline, ":"])}
        {fault.begin()}
        {fault.repeat(online, offline)}
        {fault.random.choice([online, ":"])}; {RELEASE}""")
    fault.check_nothing_happened()


@rounds()
def test_rmmod_is_refused_until_the_moment_that_it_is_safe(fault):
    # The last attempts race with the threads that are letting go.
    fault.run(f"""
        {fault.begin()}
        {fault.repeat("rmmod tiptoe 2>&1 | grep -q 'in use'")}
        until rmmod tiptoe 2>/dev/null; do :; done & remover=$!
        {fault.pause(0.2)}; kill -TERM $daemon; wait $remover; {RELEASE}""")
    fault.check_target_survived()
    fault.check_cut_short("interrupted")


def fail_allocations(fault, percentages):
    """From now until `spare`, some of the allocations that have the module in their stack fail."""
    return f"""
        set -- $(grep '^tiptoe ' /proc/modules); size=$2 base=$6
        knobs="/sys/kernel/debug/failslab /sys/kernel/debug/fail_page_alloc"
        spare() {{ for knob in $knobs; do echo 0 >$knob/probability; done; }}; undo=spare
        has_failed() {{ grep -qvx 1000 $(printf '%s/times ' $knobs); }}
        echo 0 >/sys/kernel/debug/fail_page_alloc/min-order
        for knob in $knobs; do
            echo N >$knob/task-filter; echo $base >$knob/require-start
            printf '0xffff%012x' $((0x${{base#0xffff}} + size)) >$knob/require-end
            echo N >$knob/ignore-gfp-wait; echo 0 >$knob/verbose; echo 1000 >$knob/times
            echo {fault.random.choice(percentages)} >$knob/probability
        done"""


@rounds()
@needs_stack_filter
@pytest.mark.debug(only=True)
def test_allocations_that_fail_end_the_recording_but_not_the_target(fault):
    fault.run(f"""
        {fault.begin()}; {fault.pause()}; {fail_allocations(fault, [2, 5, 20, 50])}
        await '[ $(cat /sys/module/tiptoe/refcnt) = 0 ]'
        spare; has_failed; {UNLOAD}; {RELEASE}""")
    if fault.status:  # It was a plan that the module had no room for.
        fault.check_target_survived(OUR_FAILURE)
        assert "Cannot allocate memory" in fault.check_cut_short("error").end["message"]
    else:
        fault.check_target_survived()
        fault.check_cut_short("no-memory")
        assert "the kernel ran out of memory" in fault.errors


@rounds()
@needs_stack_filter
@pytest.mark.debug(only=True)
def test_allocations_that_fail_as_a_recording_starts_are_reported(fault):
    # Each page of the rings is an allocation, so only small ones have a chance.
    fault.run_start(f"""
        {fail_allocations(fault, [1, 2, 4])}
        {fault.launch("--buffer-size 64k")}
        await 'has_failed && [ $(cat /sys/module/tiptoe/refcnt) = 0 ]'; spare""")
    assert fault.read("said") == ("survived\n" if fault.read("pid").strip() else "")
    assert fault.status in (0, OUR_FAILURE)
    assert "Cannot allocate memory" in fault.errors or "ran out of memory" in fault.errors
