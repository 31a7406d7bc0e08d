# SPDX-License-Identifier: MIT
"""What is left when the daemon is killed or its disk fills, and what becomes of the target."""
import json
import random
import shlex

import pytest

from harness import succeeded, tiptoe
from harness.recording import Trace


def recovered(directory, name="trace.bin"):
    succeeded(tiptoe("recover", directory / name, "-o", directory / f"whole-{name}"))
    trace = Trace(directory / f"whole-{name}")
    assert trace.end["reason"] == "recovered"
    return trace


def killing(command, wait, afterwards=":"):
    """The target says its pid first, and ends on SIGUSR1."""
    return f"""
        rm -f /tmp/said.$$; mkfifo /tmp/said.$$
        {command} >/tmp/said.$$ &
        exec 3</tmp/said.$$
        read -r target <&3
        sleep {wait}; kill -KILL $!; kill -USR1 $target; {afterwards}; cat <&3"""


@pytest.mark.matrix
@pytest.mark.parametrize("options", [[], ["--syscalls-only"]], ids=["module", "bpf"])
def test_a_recording_that_trickles_is_on_disk_within_a_second(guest, options):
    # It is never quiet for long, and fills no block after its marker.
    command = shlex.join(["tiptoe", "record", *options, "--", "trickle"])
    assert succeeded(guest.run(killing(command, 2 * guest.slowdown))).stdout == "survived\n"
    assert "/marker" in str(recovered(guest.dir).calls())


@pytest.mark.parametrize("scenario", ["sleeps", "spins"])
def test_a_target_that_falls_quiet_loses_nothing(recorder, scenario):
    """One sleeps in a system call; the other is stopped with a part of a chunk."""
    halt = "kill -STOP $target;" if scenario == "spins" else ""
    pause = f"0.1; {halt} sleep {1.5 * recorder.guest.slowdown}; tiptoe status --json >status"
    script = killing(recorder.shell(["survivor", scenario]), pause, "kill -CONT $target")
    assert succeeded(recorder.guest.run(script)).stdout == "survived\n"
    status = json.loads((recorder.dir / "status").read_text())
    assert recovered(recorder.dir).count == status["instructions"] > 0


@pytest.mark.slow
def test_the_children_of_a_killed_daemon(recorder):
    script = "trap 'echo survived; exit' USR1; echo $$; while :; do ls / | wc >/dev/null; done"
    command = recorder.shell(["sh", "-c", script])
    assert succeeded(recorder.guest.run(killing(command, 3))).stdout == "survived\n"
    assert recovered(recorder.dir).others()


@pytest.mark.slow
def test_the_daemon_is_killed_at_random_moments(recorder):
    choose = random.Random(6)
    for turn, scenario in enumerate(["spins", "threads", "threads"]):
        command = recorder.shell(["survivor", scenario], "-o", f"{turn}.bin", "--max-stall", "1h")
        result = recorder.guest.run(killing(command, f"{choose.uniform(0.2, 0.8):.3f}"))
        assert succeeded(result).stdout == "survived\n"
        recovered(recorder.dir, f"{turn}.bin")


def test_a_full_disk(recorder):
    result = recorder.guest.run(f"""
        small=/tmp/small.$$; mkdir $small && mount -t tmpfs -o size=256k none $small
        {recorder.shell(["sh", "-c", "i=0; while [ $i != 2000 ]; do i=$((i+1)); done; echo $i"],
                        "-o", "SMALL/trace.bin").replace("SMALL", "$small")}
        echo $?; cp $small/* .; umount $small""")
    assert result.stdout == "2000\n125\n" and "No space left" in result.stderr
    assert "'tiptoe recover'" in result.stderr
    assert recovered(recorder.dir).count > 0
