# SPDX-License-Identifier: MIT
"""A uprobe fires in a recorded program, harms nobody, and the trace says what it missed."""
import re
from signal import SIGALRM

import pytest

from harness.filters import UNLOAD, script

pytestmark = [pytest.mark.stepped, pytest.mark.debug]

EVENTS = "/sys/kernel/tracing"
UNTIL_IT_FIRES = f"until grep -q ' [1-9][0-9]*$' {EVENTS}/uprobe_profile; do sleep 0.1; done"
UNTIL_THE_END = 'while [ -n "$(recordings)" ]; do sleep 0.1; done'


def probe(arch, kind, function):
    """Shell commands that set a probe in long_lived until the script ends."""
    headers = arch.tool("objdump", "-F", f"--disassemble={function}", arch.programs / "long_lived")
    offset, = re.findall(rf"<{function}> \(File Offset: (\w+)\):", headers)
    return f"""
        trap 'echo 0 >{EVENTS}/events/uprobes/enable; echo >{EVENTS}/uprobe_events' EXIT
        echo "{kind} /usr/local/bin/long_lived:{offset}" >{EVENTS}/uprobe_events
        echo 1 >{EVENTS}/events/uprobes/enable"""


def assert_gap_is_marked(recorder, trace):
    if recorder.arch == "arm64":
        assert trace.end["reason"] == "uprobe"
    else:
        assert any("unstepped" in line["causes"] for line in trace.meta("resume"))


def test_a_probe_in_a_signal_handler(recorder):
    result = script(recorder.guest, f"""
        {probe(recorder.arch, "p", "on_signal")}
        begin long_lived spins
        tiptoe record --engine {recorder.engine} --format log -p $target --daemon
        until_it_has instructions
        kill -ALRM $target
        {UNTIL_IT_FIRES}
        {recorder.arch.pick(arm64=UNTIL_THE_END, x86_64="tiptoe stop $(recordings)")}; {UNLOAD}
        kill -USR1 $target; cat <&3""", timeout=60)
    trace = recorder.trace()
    assert result.stdout == "correct\n"
    assert [line["signal"] for line in trace.meta("signal")] == [SIGALRM]
    assert_gap_is_marked(recorder, trace)


def test_a_launched_program_runs_on_past_a_probe(recorder):
    result = script(recorder.guest, f"""
        {probe(recorder.arch, "p", "reads")}
        echo hello | {recorder.shell(["long_lived", "reads"])}
        {UNTIL_IT_FIRES}""", timeout=60)
    assert result.stdout.endswith("\nhello\n")
    assert ("met a uprobe" in result.stderr) == (recorder.arch == "arm64")
    assert_gap_is_marked(recorder, recorder.trace())


@pytest.mark.matrix
def test_a_target_returns_through_the_kernels_trampoline(recorder):
    """It is attached within the probed function, so no fetch ever shows the probe."""
    result = script(recorder.guest, f"""
        {probe(recorder.arch, "r", "reads")}
        mkfifo /tmp/line.$$; exec 4<>/tmp/line.$$
        input=/tmp/line.$$ begin long_lived reads
        until grep -q '^{recorder.arch.call_number("read")} ' /proc/$target/syscall; do :; done
        tiptoe record --engine {recorder.engine} -p $target & daemon=$!
        until [ -n "$(recordings)" ]; do sleep 0.1; done
        echo hello >&4; cat <&3; wait $target
        wait $daemon || echo $?
        {UNTIL_IT_FIRES}""", timeout=60)
    if recorder.arch == "arm64":
        assert result.stdout == "hello\n125\n" and "met a uprobe" in result.stderr
    else:
        assert result.stdout == "hello\n" and recorder.trace().end["reason"] == "exit"
