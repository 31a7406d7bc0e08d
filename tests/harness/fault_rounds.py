# SPDX-License-Identifier: MIT
"""A round: churn is recorded in one of several ways, and a fault strikes at a random moment."""
import json
import os
import random
import signal

import pytest

from harness import succeeded, tiptoe
from harness.filters import UNLOAD
from harness.recording import Trace

ROUNDS = int(os.environ.get("TIPTOE_FAULT_ROUNDS", 12))
SEED = os.environ.get("TIPTOE_FAULT_SEED", "0")

RELEASE = "kill -USR1 $target"
OUR_FAILURE = 125

LONGEST_PAUSE = 0.8
DEBUG_PAUSES = 3  # times as long

# The options of each way to record. The last two attach to a target that runs already.
WAYS = {
    "plain": "",
    "small_ring": "--buffer-size 64k",
    "trigger": "--start crunch",
    "scope": "--start lap --range crunch..crunch+0x40",
    "pid": "--pid $target",
    "cgroup": "--cgroup $group",
}

# The program has a file system of its own, which a reference that the module kept would hold busy.
PROLOGUE = """
    set -e
    home=/tmp/round.$$ group=/sys/fs/cgroup/round.$$ undo=:
    trap 'set +e; eval "$undo"' EXIT
    mkdir $home $group; mount -t tmpfs none $home; cp /usr/local/bin/churn $home; mkfifo $home/said
    await() { until eval "$1"; do sleep 0.05; done; }
    hear() { read -r target <&3; echo $target >$group/cgroup.procs; }
    has_ended() { ! kill -0 $1 2>/dev/null; }
    status_of() { wait $1 && echo 0 || echo $?; }
"""

EPILOGUE = f"""
    exec 3<&-
    [ ! -d /sys/module/tiptoe ] || {UNLOAD}
    await "grep -q 'populated 0' $group/cgroup.events"
    rmdir $group; await "umount $home 2>/dev/null"; rmdir $home
    [ -z "$(tiptoe status --json)" ]
"""


def rounds(*first_marks):
    """Runs a test once for each round. With marks, the first round is not slow, and has them."""
    slow = [pytest.mark.slow]
    return pytest.mark.parametrize("number", [
        pytest.param(number, marks=slow if number or not first_marks else first_marks,
                     id=f"round{number}") for number in range(ROUNDS)])


class Round:
    """Its scripts have $daemon, $target, and the target's cgroup as $group."""

    def __init__(self, recorder, name, number):
        self.guest, self.engine = recorder.guest, recorder.engine
        self.random = random.Random(f"{SEED} {name} {number}")
        self.way = list(WAYS)[number % len(WAYS)]
        self.attaches = self.way in ("pid", "cgroup")
        self.output = "trace.bin"

    def record_inside_guest(self):
        """For a daemon that is killed, as 9p can garble its last write."""
        self.output = "$home/trace.bin"

    def pause(self, longest=LONGEST_PAUSE):
        longest *= DEBUG_PAUSES if self.guest.debug else 1
        return f"sleep {self.random.uniform(0, longest):.3f}"

    def repeat(self, *steps):
        """The steps a few times over, with a pause before each."""
        return "\n".join(f"{self.pause(LONGEST_PAUSE / 3)}; {step}"
                         for _ in range(self.random.randint(1, 3)) for step in steps)

    def launch(self, options="", scenario="runs"):
        """Starts the daemon, and does not wait for it."""
        record = f"tiptoe record --engine {self.engine} {WAYS[self.way]} {options} -o {self.output}"
        program = f"$home/churn {scenario} >$home/said"
        if self.attaches:
            return f"{program} & exec 3<$home/said; hear; {record} 3<&- & daemon=$!"
        return f"{record} -- {program} & daemon=$!; exec 3<$home/said"

    def begin(self, options="", scenario="runs"):
        """Goes on once the target's trace exists."""
        trace = self.output + ("/$target.bin" if self.way == "cgroup" else "")
        exists = f"[ -s {trace} ]"
        if self.way == "trigger":  # A child that fires it first gets the name.
            stem = trace.removesuffix(".bin")
            exists = f"[ -s {stem}.$target.bin ] || grep -qs ',.pid.:$target,' {trace}.meta"
        return f"""{self.launch(options, scenario)}; {"" if self.attaches else "hear"}
            await "{exists} || has_ended $daemon" """

    def run(self, steps):
        """Runs the steps, waits until the target has ended, and checks that nothing is left."""
        script = f"""{PROLOGUE} {steps}
            cat <&3 >said
            {"kill -TERM $daemon 2>/dev/null || :" if self.way == "cgroup" else ""}
            {"status_of $target >target" if self.attaches else ""}
            status_of $daemon >daemon; echo $target >pid
            for file in $home/trace*; do [ ! -e $file ] || cp -r $file .; done
            {EPILOGUE}"""
        self.errors = succeeded(self.guest.run(script)).stderr
        print(f"way: {self.way}", steps, self.errors, sep="\n")
        self.status = int(self.read("daemon"))

    def run_start(self, steps):
        """The same for a fault that may keep the target from starting, or from being recorded."""
        self.run(f"""
            {steps}
            {"" if self.attaches else "read -r target <&3 || target="}
            [ -z "$target" ] || {RELEASE}""")

    def has_trace(self):
        path = self.guest.dir / "trace.bin"
        return any(file.stat().st_size for file in [*path.glob("*.bin"), path] if file.is_file())

    def read(self, name):
        return (self.guest.dir / name).read_text()

    def check_target_survived(self, daemon_status=0):
        assert (self.read("said"), self.status) == ("survived\n", daemon_status)
        assert " is false " not in self.errors
        assert not self.attaches or self.read("target") == "0\n"

    def check_target_was_killed(self):
        killed = 128 + signal.SIGKILL
        assert (self.read("said"), self.status) == ("", 0 if self.attaches else killed)
        assert not self.attaches or int(self.read("target")) == killed
        end = self.traces()[0].end
        assert (end["reason"], end["signal"]) == ("signal", signal.SIGKILL)

    def check_nothing_happened(self):
        self.check_target_survived()
        first, *others = self.traces()
        assert (first.end["reason"], first.end["status"]) == ("exit", 0) and first.count
        assert {trace.end["reason"] for trace in others} <= {"exit", "exec"}

    def check_cut_short(self, reason, name="trace.bin"):
        """Returns the target's trace. A child's may have ended in time."""
        first, *others = self.traces(name)
        assert first.end["reason"] == reason
        assert {trace.end["reason"] for trace in others} <= {"exit", "exec", reason}
        return first

    def traces(self, name="trace.bin"):
        """All of them, verified, with the target's first."""
        path = self.guest.dir / name
        pid = int(self.read("pid"))
        if path.is_dir():
            first, files = path / f"{pid}.bin", set(path.glob("*.bin"))
        else:
            first, files = path, set(path.parent.glob(f"{path.stem}*.bin"))
            if self.way == "trigger" and path.with_suffix(f".{pid}.bin") in files:
                first = path.with_suffix(f".{pid}.bin")
        return [Trace(path, second_opinion=False) for path in (first, *files - {first})]

    def recover(self):
        """Makes whole.bin, and returns what `recover` says of each trace."""
        result = tiptoe("recover", "--json", "trace.bin", "-o", "whole.bin", cwd=self.guest.dir)
        return [json.loads(line) for line in succeeded(result).stdout.splitlines()]
