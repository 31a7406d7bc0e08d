# SPDX-License-Identifier: MIT
"""What tests share: where things are, and running programs on the host."""
import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_AS_GIVEN = os.environ.get("TIPTOE_BUILD", "build")
BUILD = ROOT / BUILD_AS_GIVEN
TIPTOE = BUILD / "tiptoe"
QEMU = BUILD / "qemu"
REFERENCE = os.environ.get("TIPTOE_REFERENCE") and ROOT / os.environ["TIPTOE_REFERENCE"]

# Seconds. It is there to end a hang, not to measure anything.
TIMEOUT = 300


def run(*argv, input=None, text=True, timeout=TIMEOUT, **options):
    """subprocess.run() with both streams captured, as text unless text=False."""
    if text:
        options.update(encoding="utf-8", errors="backslashreplace")
    if input is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run([str(word) for word in argv], input=input, timeout=timeout, **options)


def tiptoe(*args, **options):
    """Runs the host's tiptoe."""
    return run(TIPTOE, *args, **options)


def objects(*args, program=tiptoe):
    """The lines that a command prints with --json."""
    return [json.loads(line) for line in succeeded(program(*args, "--json")).stdout.splitlines()]


def without_own_qemu(directory):
    """A copy of the program that has the guests, but looks for QEMU on PATH, as if installed."""
    directory.mkdir()
    for arch in "arm64", "x86_64":
        (directory / arch).symlink_to(BUILD / arch)
    return shutil.copy(TIPTOE, directory)


def make(*args, **options):
    """Runs make on the build under test, without the job server of the make that started us."""
    return run("make", f"BUILD={BUILD_AS_GIVEN}", *args, cwd=ROOT,
               env={**os.environ, "MAKEFLAGS": ""}, **options)


def succeeded(result):
    """Returns a finished process after checking its status, with its output if that fails."""
    assert result.returncode == 0, \
        f"{result.args} ended with {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result
