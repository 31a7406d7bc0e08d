# SPDX-License-Identifier: MIT
"""What is left when the daemon is killed or its disk fills, and what becomes of the target."""
import random
import shlex
import time

import pytest

from harness import succeeded, tiptoe
from harness.recording import Trace

# Seconds. It ends a hang, well before a trickle would fill a block.
PATIENCE = 60


def recovered(directory):
    succeeded(tiptoe("recover", directory / "trace.bin", "-o", directory / "whole.bin"))
    trace = Trace(directory / "whole.bin")
    assert trace.end["reason"] == "recovered"
    return trace


def start(guest, command):
    """Returns once the target has said its pid. It ends on SIGUSR1."""
    succeeded(guest.run(f"""
        rm -f said; {command} >said 2>errors & echo $! >daemon
        until [ -s said ]; do sleep 0.05; done"""))


def kill_daemon(guest):
    """Between two writes, as 9p can garble one that is interrupted (docs/reference/guests.md)."""
    succeeded(guest.run("""
        read -r target <said; read -r daemon <daemon; kill -STOP $daemon
        while grep -hs ^State: /proc/$daemon/task/*/status | grep -qv stopped; do sleep 0.05; done
        kill -KILL $daemon; kill -USR1 $target
        until grep -q survived said; do sleep 0.05; done"""))


def await_on_disk(guest, text, *reader):
    """Recovers the growing trace until `reader` shows `text`."""
    deadline = time.monotonic() + PATIENCE * guest.slowdown
    while True:
        tiptoe("recover", "trace.bin", "-o", "so-far.bin", cwd=guest.dir)
        if text in tiptoe(*reader, "so-far.bin", cwd=guest.dir).stdout:
            return
        assert time.monotonic() < deadline, f"{text} stays in the daemon's memory"
        time.sleep(0.2)


@pytest.mark.parametrize("options", [[], ["--syscalls-only"]], ids=["module", "bpf"])
def test_a_recording_that_trickles_reaches_the_disk(guest, options):
    # It is never quiet for long, and takes minutes to fill a block.
    start(guest, shlex.join(["tiptoe", "record", *options, "--", "trickle"]))
    await_on_disk(guest, "clock_nanosleep(", "dump")
    kill_daemon(guest)
    assert "/marker" in str(recovered(guest.dir).calls())


@pytest.mark.matrix
def test_a_target_that_falls_asleep_loses_nothing(recorder):
    start(recorder.guest, recorder.shell(["survivor", "sleeps"]))
    await_on_disk(recorder.guest, "sigsuspend+", "dump")
    kill_daemon(recorder.guest)
    assert "sigsuspend" in recovered(recorder.dir).of_type("inst")[-1]["symbol"]


@pytest.mark.slow
def test_the_children_of_a_killed_daemon(recorder):
    script = "trap 'echo survived; exit' USR1; echo $$; while :; do (:); done"
    start(recorder.guest, recorder.shell(["sh", "-c", script]))
    await_on_disk(recorder.guest, '"cause":"fork"', "info", "--json")
    kill_daemon(recorder.guest)
    assert recovered(recorder.dir).others()


@pytest.mark.slow
def test_the_daemon_is_killed_at_random_moments(recorder):
    choose = random.Random(6)
    for scenario in "spins", "threads", "threads":
        start(recorder.guest, recorder.shell(["survivor", scenario], "--max-stall", "1h"))
        await_on_disk(recorder.guest, '"type":"inst"', "dump", "--json", "--count", "1")
        time.sleep(choose.uniform(0, 0.6))
        kill_daemon(recorder.guest)
        assert recovered(recorder.dir).count > 0
        for path in recorder.dir.glob("*.bin*"):
            path.unlink()


@pytest.mark.slow
def test_a_full_disk(recorder):
    result = recorder.guest.run(f"""
        small=/tmp/small.$$; mkdir $small && mount -t tmpfs -o size=256k none $small
        {recorder.shell(["sh", "-c", "i=0; while [ $i != 2000 ]; do i=$((i+1)); done; echo $i"],
                        "-o", "SMALL/trace.bin").replace("SMALL", "$small")}
        echo $?; cp $small/* .; umount $small""")
    assert result.stdout == "2000\n125\n" and "No space left" in result.stderr
    assert "'tiptoe recover'" in result.stderr
    assert recovered(recorder.dir).count > 0
