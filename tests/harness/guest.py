# SPDX-License-Identifier: MIT
"""A guest that outlives a test: "tiptoe vm" with a shell that takes commands on its input."""
import collections
import select
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, TIMEOUT, TIPTOE, succeeded
from harness.arch import ARM64, X86_64

# Ends what a test left running, and puts the module back if it was unloaded.
RESET = "kill -KILL -1; [ -d /sys/module/tiptoe ] || modprobe tiptoe"

# Debian's kernels refuse x32's calls by default, and others do not.
KERNEL_ARGUMENTS = "syscall.x32=y"

REPORT_LIMIT = 20000

# How many times longer the debug kernel is given for everything.
DEBUG_SLOWDOWN = 10

# Killed processes take a moment to let go of the module. kmemleak reports an object only once it is
# five seconds old and has not changed between two scans. Loading the module again, which as a rule
# puts it where it was, gives its functions their names in the report.
FIND_LEAKS = """
    set -e
    for attempt in $(seq 10); do [ -d /sys/module/tiptoe ] || break; rmmod tiptoe || sleep 1; done
    [ ! -d /sys/module/tiptoe ]
    sleep 5
    for scan in 1 2 3; do echo scan >/sys/kernel/debug/kmemleak; done
    modprobe tiptoe
    cat /sys/kernel/debug/kmemleak
"""

COUNTERS = "/sys/kernel/debug/gcov"

Kind = collections.namedtuple("Kind", "arch kernel cpu", defaults=["max"])


def listed_kinds():
    """A guest for each line of scripts/kernels.list."""
    lines = (ROOT / "scripts/kernels.list").read_text().splitlines()
    rows = [line.split() for line in lines if line[:1].isalnum()]
    return [Kind({"arm64": ARM64, "amd64": X86_64}[arch], name) for name, arch, *_ in rows]


class Guest:
    """It sees the directory `share`, and so the current test's `dir`, at the host's path."""

    def __init__(self, kind, share):
        self.arch, self.kernel, self.cpu = kind
        self.name = self.arch.pick(arm64=self.kernel, x86_64=f"x86_64-{self.kernel}")  # in make
        self.dir = share
        self.debug = self.kernel == "debug"
        self.slowdown = DEBUG_SLOWDOWN if self.debug else 1
        self._share = share
        self._process = None

    def run(self, command, input=None, text=True, timeout=TIMEOUT):
        """Runs a list of arguments, or a string for sh, in `dir`; returns a CompletedProcess.

        Death by signal N gives 128 + N. A kernel warning, a crash or a hang fails the test.
        `timeout` is multiplied by `slowdown`.
        """
        self._boot()
        argv = ["sh", "-c", command] if isinstance(command, str) else map(str, command)
        job = Path(tempfile.mkdtemp(dir=self._home))
        (job / "in").write_bytes(input.encode() if isinstance(input, str) else input or b"")
        at = shlex.quote(str(job))
        status = self._ask(f"(cd {shlex.quote(str(self.dir))} && exec {shlex.join(argv)}) "
                           f"<{at}/in >{at}/out 2>{at}/err", timeout, command)
        outputs = [(job / name).read_bytes() for name in ("out", "err")]
        if text:
            outputs = [output.decode(errors="backslashreplace") for output in outputs]
        return subprocess.CompletedProcess(command, status, *outputs)

    def log(self):
        """The kernel's console since the current test began."""
        self._boot()
        return (self._home / "console").read_bytes()[self._log_start:].decode(errors="replace")

    def reset(self):
        """Readies the guest for another test; fails this one if it has harmed the kernel."""
        if self._process:
            if self._ask(RESET, TIMEOUT, "cleaning up") != 0:
                self._fail("the module cannot be loaded again")
            self._log_start = (self._home / "console").stat().st_size

    def check_leaks(self):
        """On the debug kernel, fails if memory has leaked since the boot. Reloads the module.

        It also saves the module's gcov counters, which a reboot would lose too.
        """
        if self.debug and self._process:
            self._save_counters()
            result = self.run(FIND_LEAKS)
            if result.returncode != 0:
                self._fail(f"cannot unload the module and look for leaks:\n{result.stderr}")
            if result.stdout:
                self._fail("the kernel leaked memory, in this test or an earlier one:\n"
                           + result.stdout[:REPORT_LIMIT])

    def saved_counters(self):
        """The module's .gcda files up to now, as a list for each boot."""
        if self._process:
            self._save_counters()
        return [list(boot.rglob("*.gcda")) for boot in self._share.glob("guest-*/counters")]

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _save_counters(self):
        succeeded(self.run(["cp", "-rT", COUNTERS, self._home / "counters"]))

    def _boot(self):
        if self._process:
            return
        self._home = Path(tempfile.mkdtemp(prefix="guest-", dir=self._share))
        self._log_start = 0
        if self.arch.programs.is_dir():
            shutil.copytree(self.arch.programs, self._home / "bin",
                            ignore=shutil.ignore_patterns("*.d"))
        with open(self._home / "trouble", "wb") as trouble:
            self._process = subprocess.Popen(
                [TIPTOE, "vm", "--writable", "--arch", self.arch, "--kernel", self.kernel,
                 "--cpu", self.cpu, "--append", KERNEL_ARGUMENTS,
                 "--console-log", self._home / "console", "--", "sh"],
                cwd=self._share, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=trouble,
                bufsize=0)
        programs = shlex.quote(str(self._home / "bin"))
        self._ask(f"exec 2>/dev/null; mkdir -p /usr/local; cp -r {programs} /usr/local", TIMEOUT,
                  "booting")

    def _ask(self, line, timeout, what):
        timeout *= self.slowdown
        try:
            self._process.stdin.write(f"{line}; echo $?\n".encode(errors="surrogateescape"))
        except BrokenPipeError:
            self._fail(f"the guest died before: {what}")
        if not select.select([self._process.stdout], [], [], timeout)[0]:
            self._fail(f"no answer in {timeout} s from: {what}")
        answer = self._process.stdout.readline()
        if not answer:
            self._fail(f"the guest died during: {what}")
        # The shell's own standard error is shut, so anything there is a report of tiptoe vm's.
        if (self._home / "trouble").stat().st_size:
            self._fail(f"the kernel reported trouble during: {what}")
        return int(answer)

    def _fail(self, reason):
        self.stop()
        trouble = (self._home / "trouble").read_text(errors="replace")
        pytest.fail(f"{reason}\n{trouble[:REPORT_LIMIT]}\n"
                    f"The whole console is in {self._home}/console", pytrace=False)
