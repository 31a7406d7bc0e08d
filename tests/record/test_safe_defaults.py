# SPDX-License-Identifier: MIT
"""What a recording does to the target and the machine when it is given no options."""
import json
import re
import signal
import subprocess
import time

import pytest

from harness import TIMEOUT, TIPTOE, succeeded, tiptoe
from harness.filters import script
from harness.recording import Trace

KPROBES = "/sys/kernel/debug/kprobes/enabled"


@pytest.mark.parametrize("variables, options, ids", [
    (["SUDO_UID=65534", "SUDO_GID=65534"], [], "65534 65534"),
    (["SUDO_UID=4321", "SUDO_GID=77"], [], "4321 77"), (["DOAS_USER=gone"], [], "65534 65534"),
    (["SUDO_UID=65534"], ["--run-as", "root"], "0 0"), (["SUDO_UID=0"], [], "0 0")])
def test_under_sudo_the_program_runs_as_the_caller(guest, variables, options, ids):
    result = succeeded(guest.run(["env", *variables, "tiptoe", "record", "--max-insns", "1k",
                                  *options, "--", "sh", "-c", "echo $(id -u) $(id -G)"]))
    assert result.stdout == ids + "\n"
    assert ("--run-as root" in result.stderr) == (ids != "0 0")


def test_a_finished_trace_is_synced(guest):
    log = succeeded(guest.run("strace -fy -e fsync tiptoe record -o /tmp/s.bin -- true")).stderr
    assert set(re.findall(r"fsync\(\d+<(.*?)>", log)) == {"/tmp/s.bin", "/tmp/s.bin.meta", "/tmp"}


@pytest.mark.arch("arm64")
@pytest.mark.stepped
@pytest.mark.debug
def test_an_exclusive_pair_that_cannot_succeed_ends_the_recording(recorder):
    trace = recorder.same_as_untraced(["exclusives", "narrower_store"])
    assert (trace.output, trace.end["reason"]) == (b"1\n", "exclusive")


@pytest.mark.arch("arm64")
@pytest.mark.matrix
@pytest.mark.debug
def test_switching_kprobes_off_ends_the_recording_and_spares_the_target(recorder):
    spin = "echo $$; until [ -e /tmp/off.$PPID ]; do :; done; echo lived"
    result = script(recorder.guest, f"""
        [ -e {KPROBES} ] || mount -t debugfs none /sys/kernel/debug
        trap 'echo 1 >{KPROBES}' EXIT
        begin {recorder.shell(["sh", "-c", spin])}
        echo 0 >{KPROBES}
        touch /tmp/off.$!
        cat <&3
        wait $!""")
    assert (result.stdout, recorder.trace().end["reason"]) == ("lived\n", "kprobes-off")


def test_the_summary_names_what_it_lacks_and_counts_every_file(recorder):
    command = ["sh", "-c", "kernel_writes undescribed; :"]
    trace = recorder.same_as_untraced(command)
    assert trace.summary["gaps"] == \
        [{"cause": "undescribed", "count": 1, "syscalls": ["getsockopt"]}]
    assert trace.summary["bytes"] == sum(path.stat().st_size
                                         for path in recorder.dir.glob("trace.*"))
    assert trace.rest[-1][1].meta("meta")[0]["command"] == ["kernel_writes", "undescribed"]
    assert re.search(r"1 child ran untraced \(pid \d+\)",
                     succeeded(recorder.run(command, "--no-children")).stderr)


def test_a_large_read_costs_about_its_compressed_size(recorder):
    size = 32 << 20
    summary = json.loads(succeeded(recorder.run(
        ["dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", "count=1", "status=none"],
        "--json")).stderr)
    trace = Trace(recorder.dir / "trace.bin", second_opinion=False)
    assert summary["bytes"] < size // 32
    [call] = [line for line in trace.meta("syscall") if line.get("result") == hex(size)][:1]
    last = int(trace.meta("write")[-1]["addr"], 16) + trace.meta("write")[-1]["size"] - 4
    for command in ["export", "--format", "qbdt"], ["recover"]:
        copy = recorder.dir / f"{command[0]}.bin"
        succeeded(tiptoe(*command, trace.path, "-o", copy))
        assert copy.with_suffix(".bin.meta").stat().st_size < size // 32
        shown = succeeded(tiptoe("at", "--json", copy, call["n"] + 1, "--mem", f"{last:#x}/4"))
        assert json.loads(shown.stdout)["mem"][0]["value"] == "00000000"


def test_a_threads_name_reaches_perfetto(recorder):
    succeeded(recorder.run(["sh", "-c", "printf decoder >/proc/self/comm"]))
    events = json.loads(succeeded(tiptoe("export", recorder.dir / "trace.bin", "--format",
                                         "perfetto", "-o", "-")).stdout)["traceEvents"]
    assert [event["args"]["name"] for event in events
            if event.get("name") == "thread_name"][-1] == "decoder"


@pytest.mark.slow
def test_a_second_interrupt_says_what_is_left_of_a_guests_trace(tmp_path):
    with subprocess.Popen([TIPTOE, "record", "--vm", "--timeout", f"{TIMEOUT}s", "--", "sh", "-c",
                           "echo up; kill -STOP $PPID; sleep 1000"], cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == "up\n"
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(1)
        assert "the guest was stopped before" in process.stderr.read()
