# SPDX-License-Identifier: MIT
"""What a guest holds, and the harness's promises about it."""
import shutil

import pytest

from harness import BUILD, succeeded


@pytest.mark.debug
@pytest.mark.matrix
def test_kernel_and_cpu_are_those_asked_for(guest):
    release = guest.run(["uname", "-r"]).stdout.strip()
    version = tuple(map(int, release.split(".")[:2]))
    if guest.kernel == "latest":
        assert version > (6, 12)
    elif guest.kernel in ("debug", "cfi"):
        assert release.endswith("-" + guest.kernel)
    else:
        assert release.startswith(guest.kernel.removesuffix("-16k") + ".")
    page = guest.run(["getconf", "PAGESIZE"]).stdout
    assert int(page) == (16384 if guest.kernel.endswith("-16k") else 4096)
    assert guest.run(["uname", "-m"]).stdout == guest.arch.pick(arm64="aarch64\n",
                                                                x86_64="x86_64\n")
    features = guest.run("grep -Em1 '^(Features|flags)' /proc/cpuinfo").stdout.split()
    modern = guest.arch.pick(arm64={"atomics", "paca", "sve", "mte"},
                             x86_64={"avx2", "xsave", "umip"})
    assert modern & set(features) == (modern if guest.cpu == "max" else set())


@pytest.mark.debug
@pytest.mark.matrix
def test_module_is_loaded_and_installed(guest):
    succeeded(guest.run("rmmod tiptoe && modprobe tiptoe && test -d /sys/module/tiptoe"))


@pytest.mark.matrix
@pytest.mark.arch("arm64")
def test_the_scheduler_need_not_be_patched_for_a_breakpoint(guest):
    assert "perf_event" in guest.run("ls -l /proc/1/fd").stdout
    assert guest.run("nproc; ls /proc/1/task").stdout.split() == ["2", "1"]


@pytest.mark.matrix
def test_programs_are_debians_and_ours(guest, tiptoe):
    assert guest.run(["tiptoe", "--version"]).stdout == tiptoe("--version").stdout
    assert "GNU coreutils" in guest.run(["/usr/bin/sha256sum", "--version"]).stdout
    assert "Free Software Foundation" in guest.run(["/usr/bin/gzip", "--version"]).stdout
    assert guest.run(["sqlite3", ":memory:", "select 6 * 7"]).stdout == "42\n"
    assert guest.run(["openssl", "base64"], input="hi").stdout == "aGk=\n"
    succeeded(guest.run("busybox true && bash -c true && taskset 1 strace -o /dev/null true"))


@pytest.mark.debug
def test_file_systems(guest):
    mounts = {tuple(line.split()[1:3]) for line in guest.run("cat /proc/mounts").stdout.split("\n")}
    assert mounts >= {("/sys/fs/cgroup", "cgroup2"), ("/sys/fs/bpf", "bpf"),
                      ("/sys/kernel/tracing", "tracefs"), ("/tmp", "tmpfs")}
    assert guest.run("df --output=size -B1 /tmp").stdout.split()[1] == str(1 << 30)


def test_there_is_no_network(guest):
    assert guest.run("ls /sys/class/net").stdout == "lo\n"


@pytest.mark.matrix
def test_each_side_sees_the_others_changes_at_once(guest):
    for text in ("a first, longer text", "a second"):
        (guest.dir / "from").write_text(text)
        succeeded(guest.run(["cp", guest.dir / "from", "to"]))
        assert (guest.dir / "to").read_text() == text


def test_a_user_without_root_can_work_there(guest):
    result = guest.run("setpriv --reuid nobody --regid nogroup --clear-groups sh -c 'id -un >who'")
    succeeded(result)
    assert (guest.dir / "who").read_text() == "nobody\n"


@pytest.mark.slow
def test_a_hang_fails_the_test_and_the_next_command_gets_a_new_guest(guest):
    guest.check_leaks()
    succeeded(guest.run("touch /tmp/old-guest"))
    with pytest.raises(pytest.fail.Exception, match="no answer"):
        guest.run("sleep 1000", timeout=0.1)
    succeeded(guest.run("test ! -e /tmp/old-guest"))


def test_a_kernel_warning_fails_the_test(guest):
    guest.check_leaks()
    prefix = guest.arch.pick(arm64="", x86_64="x86_64-")
    shutil.copy(BUILD / f"kmod/warning-{prefix}{guest.kernel}/warning.ko", guest.dir)
    with pytest.raises(pytest.fail.Exception, match="a warning on purpose"):
        guest.run("insmod warning.ko")
