# SPDX-License-Identifier: MIT
"""tiptoe vm, as a user runs it. A boot takes seconds, so a test checks several things."""
import contextlib
import os
import random
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, TIMEOUT, TIPTOE, run, succeeded, tiptoe, without_own_qemu
from harness.arch import ARCHES, ARM64, X86_64
from harness.elf import library


@contextlib.contextmanager
def started(script, **options):
    """A guest that is running a script, once that has printed "up"."""
    with subprocess.Popen([TIPTOE, "vm", "--timeout", f"{TIMEOUT}s", "--", "sh", "-c", script],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          **options) as process:
        try:
            assert process.stdout.readline() == "up\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("arch", ARCHES)
def test_streams_are_apart_and_binary_clean(tmp_path, arch):
    data = random.Random(1).randbytes(1 << 20)
    result = tiptoe("vm", "--arch", arch, "--", "sh", "-c",
                    "tee /tmp/copy; head -c 70000 /tmp/copy >&2; exit 42",
                    input=data, text=False, cwd=tmp_path)
    assert result.returncode == 42
    assert result.stdout == data
    assert result.stderr == data[:70000]


def test_odd_arguments_and_directory_arrive_intact_and_it_is_read_only(tmp_path):
    directory = tmp_path / "a b,c=d 'é\" 日本"
    directory.mkdir()
    (directory / "x, y").write_text("from the host")
    words = ["", " ", "a,b", "it's", '"$HOME"', "\\", "日本語", "two\nlines", "--help", "x" * 100000]
    script = 'printf "%s\\0" "$PWD" "$(cat "x, y")" "$@"; mount -o remount,rw .; touch new'
    result = tiptoe("vm", "sh", "-c", script, "sh", *words, cwd=directory)
    assert result.stdout.split("\0") == [str(directory), "from the host", *words, ""]
    assert "Read-only file system" in result.stderr
    assert os.listdir(directory) == ["x, y"]


@pytest.mark.parametrize("arch, cpu", [("AArch64", "Cortex-A53"), ("AMD64", "nehalem")])
def test_options_shape_the_guest(tmp_path, arch, cpu):
    script = "nproc; grep MemTotal /proc/meminfo; cat /proc/cmdline; echo note >/dev/kmsg; kill $$"
    result = tiptoe("vm", "--arch", arch, "--kernel", "6.1", "--cpu", cpu, "--cpus",
                    "3", "--memory", "512m", "--append", "one=1 two", "--console-log", "a log",
                    "--", "sh", "-c", script, cwd=tmp_path)
    cpus, memory, command_line = result.stdout.splitlines()
    assert cpus == "3"
    assert 400 << 10 < int(memory.split()[1]) <= 512 << 10
    assert command_line.endswith(" one=1 two")
    assert "] note" in (tmp_path / "a log").read_text()
    assert (result.returncode, result.stderr) == (128 + signal.SIGTERM, "")


@pytest.mark.parametrize("command, status, cause", [
    ("no-such-program", 127, "No such file"),
    pytest.param("/etc/passwd", 126, "Permission denied", marks=pytest.mark.slow),
])
def test_a_command_that_cannot_run(command, status, cause):
    result = tiptoe("vm", "--", command)
    assert result.returncode == status
    assert f"cannot run '{command}' in the guest: {cause}" in result.stderr


@pytest.mark.parametrize("arch, name", zip(ARCHES, ["6.12", "x86_64-6.12"]))
def test_a_warning_gives_123_after_the_command_has_ended(tmp_path, arch, name):
    shutil.copy(BUILD / f"kmod/warning-{name}/warning.ko", tmp_path)
    result = tiptoe("vm", "--arch", arch, "--", "sh", "-c", "insmod warning.ko; echo after",
                    cwd=tmp_path)
    assert (result.returncode, result.stdout) == (123, "after\n")
    assert "a warning on purpose" in result.stderr
    assert arch.pick(arm64="Call trace:", x86_64="Call Trace:") in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHES)
def test_a_panic_gives_123(arch):
    result = tiptoe("vm", "--arch", arch, "--", "sh", "-c", "echo c >/proc/sysrq-trigger")
    assert result.returncode == 123
    assert "Kernel panic" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHES)
def test_a_guest_that_powers_off_gives_125(arch):
    result = tiptoe("vm", "--arch", arch, "--", "poweroff", "-f")
    assert result.returncode == 125
    assert "stopped before the command ended" in result.stderr


@pytest.mark.parametrize("time", ["100ms", pytest.param("30s", marks=pytest.mark.slow)])
def test_running_out_of_time_gives_124(time):
    result = tiptoe("vm", "--timeout", time, "--", "sh", "-c", "trap '' TERM; sleep 10000")
    assert result.returncode == 124
    assert "time ran out" in result.stderr


def test_a_far_return_does_not_panic_the_default_x86_guest(tmp_path):
    X86_64.assemble(tmp_path / "far", "_start: mov %cs, %eax; push %rax; push $1f; lretq\n"
                                      "1: mov $60, %eax; mov $9, %edi; syscall\n")
    assert tiptoe("vm", "--arch", "x86_64", "./far", cwd=tmp_path).returncode == 9


def test_a_sample_gets_its_variables_directories_and_libraries(tmp_path):
    for name in "work", "data", "root/usr/lib":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "data/note").write_text("shared\n")
    own = library(ARM64, tmp_path / "root/usr/lib/libown.so", "int own(void) { return 7; }",
                  "-Wl,-soname,libown.so")
    ARM64.tool("gcc", "-xc", "-", "-xnone", own, "-o", tmp_path / "work/sample", input="""
        int own(void), system(const char *);
        int main(void) {
            system("echo $WORD; cat $NOTE; touch $NOTE || echo no");
            return own();
        }""")
    lacking = tiptoe("record", "--vm", "--", "./sample", cwd=tmp_path / "work")
    assert lacking.returncode == 127 and re.search("hint: .*libown.so.*--sysroot", lacking.stderr)
    result = tiptoe("record", "--vm", "--env", "WORD=a b,c", "--env", f"NOTE={tmp_path}/data/note",
                    "--share", tmp_path / "data", "--sysroot", tmp_path / "root", "--module=sample",
                    "--", "./sample", cwd=tmp_path / "work")
    assert (result.returncode, result.stdout) == (7, "a b,c\nshared\nno\n"), result.stderr


def test_a_throwaway_guest_ends_with_its_recording(tmp_path):
    succeeded(tiptoe("record", "--vm", "--max-insns", "1000", "--", "sleep", "infinity",
                     cwd=tmp_path))
    succeeded(tiptoe("verify", tmp_path / "trace.bin"))


def test_a_signal_reaches_the_command():
    with started("trap 'echo caught; exit 7' TERM; echo up; sleep 10000 & wait") as process:
        process.terminate()
        assert process.stdout.read() == "caught\n"
        assert process.wait() == 7


@pytest.mark.slow
def test_a_closed_output_reaches_the_command():
    with started("exec yes up") as process:
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE


def test_qemu_dies_with_tiptoe_and_the_guest_keeps_its_own_tmp():
    with started("touch /tmp/x && echo up && sleep 10000", cwd="/tmp") as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        qemu = os.pidfd_open(int(children.read_text()))
        assert not select.select([qemu], [], [], 0)[0]
        process.kill()
        assert select.select([qemu], [], [], TIMEOUT)[0]
        os.close(qemu)


@pytest.mark.parametrize("options, message", [
    (["--arch", "riscv64"], "takes arm64 or x86_64"),
    (["--accel", "hvf"], "takes auto, kvm, tcg or mttcg"),
    (["--kernel", "cfi", "--arch", "x86_64"], "builds it for arm64"),
    (["--kernel", "2.6"], "6.1, 6.12"),
    (["--cpu", "z80"], "unable to find CPU model 'z80'"),
    (["--cpus", "0"], "--cpus must be from 1"),
    (["--memory", "512"], "--memory must be from"),
    (["--timeout", "soon"], "--timeout takes a time"),
    (["--console-log", "no/such/log"], "no/such/log: No such file"),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_a_bad_option_is_named(options, message):
    result = tiptoe("vm", *options, "--", "true")
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr


def test_a_missing_command_is_named():
    result = tiptoe("vm")
    assert result.returncode == 125
    assert "give a command" in result.stderr


def test_missing_guests_and_missing_qemu_are_named(tmp_path):
    result = run(shutil.copy(TIPTOE, tmp_path), "vm", "true")
    assert result.returncode == 125
    assert "'make'" in result.stderr
    result = run(tmp_path / "tiptoe", "vm", "--kernel", "debug", "true")
    assert result.returncode == 125
    assert "'make guest-debug'" in result.stderr
    installed = without_own_qemu(tmp_path / "home")
    for arch in ARCHES:
        result = run(installed, "vm", "--arch", arch, "true", env={"PATH": str(tmp_path)})
        assert result.returncode == 125
        assert arch.pick(arm64="in qemu-system-arm", x86_64="in qemu-system-x86") in result.stderr


def test_help_lists_the_options():
    words = succeeded(tiptoe("vm", "--help")).stdout.replace("=", " ").split()
    assert set(words) >= {"--writable", "--arch", "--cpu", "--cpus", "--memory", "--kernel",
                          "--timeout", "--append", "--console-log", "--accel"}
