# SPDX-License-Identifier: MIT
"""Pids, threads, cgroups and uids: every target is taken, no bystander is, and none notices."""
import json

import pytest

from harness import succeeded, tiptoe
from harness.filters import UNLOAD, entries, functions, refused, script
from harness.recording import Trace

GROUP = "/sys/fs/cgroup/box.$$"


@pytest.fixture(params=["--engine step", "--syscalls-only", "--engine fast"])
def tracer(request):
    return f"tiptoe record {request.param}"


def traces(directory):
    return {path.stem: Trace(path, second_opinion=False) for path in directory.glob("*.bin")}


@pytest.mark.matrix
@pytest.mark.debug
@pytest.mark.parametrize("scenario, threads", [("spins", 1), ("threads", 3)])
def test_threads_that_spin_are_attached_and_let_go(recorder, scenario, threads):
    result = script(recorder.guest, f"""
        begin survivor {scenario}
        tiptoe record --engine {recorder.engine} --format log --pid $target --daemon
        until grep -qs '"name":"count' trace.bin.meta; do sleep 0.1; done
        tiptoe stop $(recordings)
        {UNLOAD}; kill -USR1 $target; cat <&3""")
    trace = recorder.trace()
    assert result.stdout == "survived\n" and trace.end["reason"] == "interrupted"
    assert len(trace.meta("thread")) == threads and "count" in str(trace.meta("symbol"))


@pytest.mark.debug
def test_a_sleeping_target_is_not_woken_and_keeps_nothing_of_ours(guest, tracer):
    result = script(guest, f"""
        begin long_lived sleeps
        until grep -q sleeping /proc/$target/status; do sleep 0.1; done
        before=$(grep ctxt /proc/$target/status)
        {tracer} -p $target --duration 200ms || echo $?
        {UNLOAD}
        [ "$before" = "$(grep ctxt /proc/$target/status)" ]
        kill -USR1 $target; cat <&3""")
    assert result.stdout == "125\nsurvived\n" and "no target ran" in result.stderr


@pytest.mark.debug
def test_the_call_that_a_target_sleeps_in_is_recorded_when_it_returns(guest, tracer):
    result = script(guest, f"""
        input=/tmp/in.$$; mkfifo $input; exec 4<>$input
        begin long_lived reads
        until grep -q sleeping /proc/$target/status; do sleep 0.1; done
        {tracer} -p $target --daemon
        echo hello >&4; cat <&3
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    trace = Trace(guest.dir / "trace.bin")
    assert result.stdout == "hello\n" and trace.end["reason"] == "exit"
    assert [line["name"] for line in trace.calls()] == ["read", "write", "exit_group"]
    if trace.count:
        assert [line["value"] for line in trace.meta("write")] == [b"hello\n".hex()]


@pytest.mark.debug(step=False)
def test_a_limit_that_is_reached_before_every_target_is_attached(recorder):
    result = script(recorder.guest, f"""
        begin survivor spins; echo $target
        for sleeper in $(seq 40); do read -r line <&3 & others="$others --pid $!"; done
        tiptoe record --engine {recorder.engine} --pid $target $others --max-insns 1 -o traces""")
    trace = traces(recorder.dir / "traces")[result.stdout.strip()]
    assert (trace.count, trace.end["reason"]) == (1, "max-insns")


@pytest.mark.debug(step=False)
def test_one_thread_alone(recorder):
    result = script(recorder.guest, f"""
        begin survivor threads
        thread=$(ls /proc/$target/task | sort -n | tail -1); echo $thread
        tiptoe record --engine {recorder.engine} --tid $thread --max-insns 5000""")
    assert [line["tid"] for line in recorder.trace().meta("thread")] == [int(result.stdout)]


def test_several_pids_give_a_directory(recorder):
    result = script(recorder.guest, f"""
        begin long_lived sleeps; first=$target; exec 5<&3
        begin long_lived sleeps; echo $first $target
        mkdir out; echo earlier >out/1.bin
        tiptoe record --engine {recorder.engine} -p "$first, $target" -o out --daemon
        kill -USR1 $first $target; wait
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    assert sorted(traces(recorder.dir / "out")) == sorted(result.stdout.split())
    assert (recorder.dir / "out" / "1.bin.old").read_text() == "earlier\n"
    listing = succeeded(tiptoe("info", recorder.dir / "out")).stdout
    assert all(f"{pid}.bin" in listing for pid in result.stdout.split())


def test_a_pid_means_what_it_does_in_the_recorders_namespace(guest, tracer):
    """Outside the namespace, a busy bystander has the same number."""
    script(guest, f"""
        while :; do sleep 0.01; done &
        unshare -pf --mount-proc sh -c "
            echo $(($! - 1)) >/proc/sys/kernel/ns_last_pid
            long_lived sleeps >/dev/null & until grep -q sleeping /proc/$!/status; do :; done
            {tracer} -p $! --daemon; sleep 0.2; kill -USR1 $!; wait
            while tiptoe status --json | grep -q .; do sleep 0.1; done" """)
    assert [line["name"] for line in Trace(guest.dir / "trace.bin").calls()][-3:] == \
        ["rt_sigtimedwait", "write", "exit_group"]


def test_a_reused_pid_is_not_the_target(guest, tracer):
    result = script(guest, f"""
        begin long_lived sleeps; keeper=$target; exec 5<&3
        begin long_lived sleeps; first=$target
        {tracer} -p $keeper,$first -o out --daemon
        # A thread of the daemon's could take the pid.
        daemon=$(recordings); kill -STOP $daemon
        until grep -q stopped /proc/$daemon/status; do sleep 0.1; done
        kill -KILL $first; wait $first || true
        sh -c "echo $((first - 1)) >/proc/sys/kernel/ns_last_pid; sh -c 'echo \\$\\$; sync'; true"
        echo $first $keeper; kill -CONT $daemon
        kill -USR1 $keeper; wait
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    reused, first, keeper = result.stdout.split()
    found = traces(guest.dir / "out")
    assert reused == first and keeper in found and set(found) <= {first, keeper}
    assert not [line for trace in found.values() for line in trace.calls("execve", "sync")]


@pytest.mark.matrix
@pytest.mark.debug
def test_a_container_with_services_that_come_and_go(guest, tracer):
    """The recorder is in the group too. Each service makes one call that no bystander does."""
    result = script(guest, f"""
        mkdir -p {GROUP}/inner {GROUP}.other
        begin long_lived sleeps; present=$target; exec 5<&3; echo $present >{GROUP}/cgroup.procs
        begin long_lived sleeps; newcomer=$target; exec 6<&3
        begin long_lived sleeps; leaver=$target; exec 7<&3; echo $leaver >{GROUP}/cgroup.procs
        begin long_lived sleeps; bystander=$target; echo $bystander >{GROUP}.other/cgroup.procs
        sh -c "echo 0 >{GROUP}/cgroup.procs; exec {tracer} -G box.$$ -o /tmp/box.$$ --daemon"
        echo $newcomer >{GROUP}/inner/cgroup.procs
        echo $leaver >{GROUP}.other/cgroup.procs
        input=/tmp/in.$$; mkfifo $input; exec 4<>$input
        begin sh -c 'echo $$; read -r go; counted; counted; exit 0'; starter=$target
        echo $starter >{GROUP}/inner/cgroup.procs; echo >&4
        kill -USR1 $present $newcomer $leaver $bystander; wait
        daemon=$(recordings); tiptoe stop $daemon; cp -r /tmp/box.$$ out
        echo $present $newcomer $starter $leaver $bystander $daemon""", timeout=600)
    present, newcomer, starter, leaver, bystander, daemon = result.stdout.split()
    found = traces(guest.dir / "out")
    for member in present, newcomer, starter:
        assert found[member].calls()[-1]["name"] == "exit_group"
    assert bystander not in found and daemon not in found
    assert leaver not in found or (found[leaver].end["reason"] == "left-cgroup" and
                                   not found[leaver].count)
    services = [trace for name, trace in found.items() if name.endswith("-2")]
    assert [trace.end["status"] for trace in services] == [7, 7]
    assert {trace.count for trace in services} == {0 if "syscalls" in tracer else 60_004}


@pytest.mark.debug
def test_a_member_that_leaves_while_it_runs_is_let_go(recorder):
    result = script(recorder.guest, f"""
        mkdir {GROUP}
        begin survivor spins; echo $target >{GROUP}/cgroup.procs
        tiptoe record --engine {recorder.engine} --cgroup {GROUP} -o out --daemon
        until_it_has instructions; echo $target >/sys/fs/cgroup/cgroup.procs
        until grep -q '"type":"end"' out/$target.bin.meta; do sleep 0.1; done
        tiptoe stop $(recordings); kill -USR1 $target; cat <&3""")
    assert result.stdout == "survived\n"
    assert [trace.end["reason"] for trace in traces(recorder.dir / "out").values()] == \
        ["left-cgroup"]


@pytest.mark.debug
def test_two_recordings_each_take_their_app_from_the_moment_it_has_the_uid(guest, tracer):
    result = script(guest, f"""
        {tracer} --uid 10001 -o first --daemon
        {tracer} --uid 10002 -o second --daemon
        long_lived zygote
        for id in $(recordings); do tiptoe stop $id; done""")
    for name, pid in zip(["first", "second"], result.stdout.split(), strict=True):
        (found, trace), = traces(guest.dir / name).items()
        assert found == pid
        assert [line["name"] for line in trace.calls()][-1] == "exit_group"
        if "syscalls" not in tracer:
            assert "setresuid" in functions(trace)[0] and len(entries(trace, "sum_up_to")) == 1
            assert "before_the_uid" not in functions(trace)


def after_the_first_thread_to_wake_exits(guest, tracer, step):
    script(guest, f"""
        input=/tmp/line.$$; mkfifo $input; exec 4<>$input
        begin long_lived outlives_thread
        until grep -q 'Threads:.2$' /proc/$target/status &&
            grep -q sleeping /proc/$target/status; do sleep 0.1; done
        {tracer} -p $target --daemon
        echo >&4
        until grep -q 'Threads:.1$' /proc/$target/status; do sleep 0.1; done
        {step}
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    [trace] = traces(guest.dir).values()
    return trace


def test_a_process_has_one_trace_though_its_first_thread_to_wake_exits(guest, tracer):
    trace = after_the_first_thread_to_wake_exits(guest, tracer, "kill -USR1 $target")
    assert len(trace.meta("thread")) == 2 and trace.end["status"] == 5


def test_a_process_that_sleeps_on_is_not_said_to_have_exited(guest, tracer):
    trace = after_the_first_thread_to_wake_exits(guest, tracer,
                                                 "tiptoe stop $(recordings); kill $target")
    assert trace.end["reason"] == "interrupted"


def test_sleepers_that_a_process_leaves_behind_begin_no_second_trace(guest, tracer):
    script(guest, f"""
        input=/tmp/line.$$; mkfifo $input; exec 4<>$input
        begin taskset 1 long_lived leaves_sleepers
        while grep -q running /proc/$target/task/*/status; do sleep 0.1; done
        {tracer} -p $target --daemon
        echo >&4
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    [trace] = traces(guest.dir).values()
    assert trace.end["status"] == 5


@pytest.mark.debug
def test_targets_that_cannot_be_recorded_are_refused(guest):
    def attempt(steps):
        return guest.run(f"""
            long_lived sleeps >/dev/null & target=$!
            {steps}; status=$?; kill -KILL $target; exit $status""")

    first = "tiptoe record -p $target --daemon -o /tmp/first.bin"
    refused(attempt(f"{first}; tiptoe record -p $target"), "recorded already", "tiptoe stop")
    refused(attempt(f"{first}; tiptoe record --uid root"), "recorded already")
    refused(attempt("tiptoe record -p 4000000 --daemon"), "pid 4000000: there is none")
    refused(attempt("tiptoe record -p 2"), "kernel thread")
    refused(guest.run("exec tiptoe record -p $$"), "it is a recorder")
    refused(guest.run("tiptoe record -G no/such"), "no cgroup 'no/such'")
    refused(guest.run("tiptoe record --uid nobody-at-all"), "no user")
    refused(guest.run("tiptoe stop 4000000"), "no recording", "tiptoe status")
    assert not list(guest.dir.iterdir())


@pytest.mark.debug(step=False)
def test_a_trigger_in_a_running_target_and_live_counters(recorder):
    result = script(recorder.guest, f"""
        begin long_lived busy
        tiptoe record --engine {recorder.engine} -p $target --start compute_once --daemon
        until_it_has hits; tiptoe status --json; tiptoe stop $(recordings)
        {UNLOAD}; kill -USR1 $target; cat <&3""")
    status, verdict = result.stdout.splitlines()
    assert verdict == "correct" and json.loads(status)["target"].startswith("pid ")
    assert functions(recorder.trace())[:2] == ["compute_once", "sum_up_to"]


def attach_repeatedly(guest, count):
    third = guest.arch.offsets_in("long_lived", "sum_up_to")[2]
    result = script(guest, f"""
        begin long_lived busy
        for i in $(seq {count}); do
            case $((i % 5)) in
            0) options="--engine step --max-insns 300";;
            1) options="--start sum_up_to --max-hits 2";;
            2) options="--exclude sum_up_to..sum_up_to+{third:#x} --max-insns 2000";;
            *) options="--max-insns $((i * 7 % 5000 + 1))";;
            esac
            rm -rf /tmp/again; mkdir /tmp/again
            tiptoe record -p $target $options -o /tmp/again/$i.bin 2>/tmp/said ||
                {{ cat /tmp/said >&2; exit 1; }}
            [ $((i % {max(count // 5 - 1, 1)})) != 0 ] || cp /tmp/again/* .
        done
        {UNLOAD}; kill -USR1 $target; cat <&3""", timeout=3600)
    assert result.stdout == "correct\n" and len(traces(guest.dir)) >= 4


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.debug
def test_attaching_again_and_again_leaves_a_busy_program_correct(guest):
    attach_repeatedly(guest, 5 if guest.debug else 15)


@pytest.mark.slow
def test_a_thousand_attaches(guest):
    attach_repeatedly(guest, 1000)
