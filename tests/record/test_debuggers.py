# SPDX-License-Identifier: MIT
"""ptrace and seccomp work on a recorded program, and the program finds no tracer."""
import re
from unittest import mock

import pytest

from harness import succeeded


def causes(trace):
    return [cause for line in trace.meta("resume") for cause in line["causes"]]


@pytest.mark.matrix
@pytest.mark.debug
def test_a_program_that_looks_for_a_tracer_finds_none(recorder):
    findings = recorder.same_as_untraced(["suspicious"]).output.decode().splitlines()
    assert {"tracer: no", "threads: 1", "guard child: 0", "own breakpoints: 1", "traceme: 0",
            "words changed below sp: 0"} <= set(findings)


def test_the_same_program_does_find_gdb(guest):
    alone = succeeded(guest.run(["suspicious"])).stdout.splitlines()
    past_its_breakpoint = guest.arch.pick(arm64="jump *($pc + 4)", x86_64="continue")
    debugged = guest.run(["gdb", "-batch", "-ex", "break *show_checksum", "-ex", "run", "-ex",
                          "continue", "-ex", past_its_breakpoint, "suspicious"]).stdout.splitlines()
    assert {"tracer", "checksum", "guard child", "own breakpoints", "traceme"} <= \
        {line.partition(":")[0] for line in set(debugged) - set(alone)}


@pytest.mark.debug
def test_a_parent_edits_its_childs_registers_and_memory(recorder):
    (_, child), = recorder.same_as_untraced(["debuggers", "parent_edits_child"]).rest
    assert causes(child) == ["debugger"]


@pytest.mark.matrix
@pytest.mark.debug
def test_a_debugger_gets_its_steps_and_the_trace_says_what_it_missed(recorder):
    trace = recorder.same_as_untraced(["debuggers", "parent_steps_child"])
    counts = [int(count) for count in re.findall(rb": (\d)", trace.output)]
    assert counts[:4] == [1, 2, 3, 3] and counts[-1] > 3
    (_, child), = trace.rest
    assert causes(child) == ["debugger", "debugger-steps"]
    register, addition = recorder.arch.pick(arm64=("x10", "add x10"), x86_64=("r10", "lea r10"))
    assert [line["regs"][register] for line in child.instructions_in("counts_in_register_10")
            if line["text"].startswith(addition)] == [hex(n) for n in range(counts[-1] + 1, 9)]


@pytest.mark.debug
def test_a_parent_stops_its_child_at_calls(recorder):
    trace = recorder.same_as_untraced(["debuggers", "parent_edits_calls"])
    assert trace.output == b"12345\n"
    assert len(trace.rest[0][1].calls("getppid")) == 1


@pytest.mark.debug
def test_a_seccomp_filter_answers_as_it_does_untraced(recorder):
    trace = recorder.same_as_untraced(["debuggers", "filtered"], status=128 + 31)
    assert trace.output == b"%d untouched\n" % (1000 + recorder.arch.call_number("read"))
    refused = [line for line in trace.meta("syscall") if line.get("refused")]
    assert [line["nr"] for line in refused] == \
        [recorder.arch.call_number(name) for name in ("getppid", "uname", "read", "getgid")]
    assert not any(trace.of_type("inst")[line["n"]]["mem"] for line in refused)


@pytest.mark.matrix
@pytest.mark.debug
def test_a_seccomp_filter_gives_a_debugger_no_extra_stop(recorder):
    trace = recorder.same_as_untraced(["debuggers", "filtered_under_a_debugger"])
    assert trace.output == \
        b"stopped by 31\n%d untouched\n" % (1000 + recorder.arch.call_number("read"))


@pytest.mark.stepped
def test_a_debuggers_watchpoint_sees_every_store(recorder):
    trace = recorder.same_as_untraced(["debuggers", "parent_watches_child"])
    # On QEMU's x86-64 CPU, a step that hits a watchpoint would hang the kernel.
    is_emulated = "QEMU TCG" in recorder.guest.run(["cat", "/proc/cpuinfo"]).stdout
    assert trace.summary.get("stopped") == ("watchpoint" if is_emulated else None)
    assert re.findall(rb": (\d)", trace.output) == \
        recorder.arch.pick(arm64=[b"0", b"1", b"2"], x86_64=[b"1", b"2", b"3"])


def attach(recorder, scenario, debugger):
    """Runs `debugger` against a recorded $target, which it must release with SIGUSR1."""
    result = succeeded(recorder.guest.run(f"""
        set -e
        mkfifo /tmp/said.$$
        {recorder.shell(["survivor", scenario])} >/tmp/said.$$ &
        exec 3</tmp/said.$$
        read -r target <&3
        {debugger}
        cat <&3
        wait"""))
    assert result.stdout.endswith("survived\n")
    return result, recorder.trace()


@pytest.mark.debug
@pytest.mark.stepped
def test_strace_attaches(recorder):
    number = recorder.arch.call_number("rt_sigsuspend")
    _, trace = attach(recorder, "sleeps", f"""
        until grep -q '^{number} ' /proc/$target/syscall; do sleep 0.1; done
        strace -o seen -p $target &
        until grep -qs sigsuspend seen; do sleep 0.1; done
        kill -USR1 $target""")
    seen = re.findall(r"^\w+", (recorder.dir / "seen").read_text(), re.M)
    assert seen == ["rt_sigsuspend", "rt_sigreturn", "write", "exit_group"]
    assert [call["name"] for call in trace.calls()][-5:] == ["rt_sigsuspend", *seen]


@pytest.mark.stepped
def test_gdb_attaches_breaks_and_steps(recorder):
    result, trace = attach(recorder, "sleeps", """
        gdb -batch -p $target -ex 'handle SIGUSR1 nostop' -ex 'break *release' \\
            -ex "shell kill -USR1 $target" -ex continue -ex 'stepi 2' \\
            -ex 'info symbol $pc' -ex detach""")
    third = recorder.arch.offsets_in("survivor", "release")[2]
    assert f"release + {third} in section" in result.stdout
    assert "debugger-steps" in causes(trace)
    # gdb's int3 completes before its trap, and its brk does not.
    breakpoint = recorder.arch.pick(arm64=[], x86_64=[("release", "int3")])
    assert [(line["symbol"], line["text"].split()[0])
            for line in trace.instructions_in("release")][:len(breakpoint) + 1] == \
        [*breakpoint, (f"release+{third:#x}", mock.ANY)]
    assert trace.end["status"] == 0


def test_strace_is_recorded_with_its_child(recorder):
    trace = recorder.same_as_untraced(["strace", "-qq", "-e", "exit_group", "counted"], status=7)
    assert trace.rest[-1][1].count == 60_004
