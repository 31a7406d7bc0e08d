# SPDX-License-Identifier: MIT
"""Each cause is produced in a guest. Where it is real, `record` must fail for it too."""
import json
import re
import shlex

import pytest

from harness import ROOT, succeeded
from harness.module import write_module_with_abi

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
RECORD = "tiptoe record -o /tmp/doctor.bin --max-insns 1"
RECORD_CALLS = "tiptoe record -o /tmp/doctor.bin --syscalls-only -- true"
SECURITYFS = "mount -t securityfs none /sys/kernel/security"
NOT_INSTALLED = "mount -t tmpfs none /lib/modules"
OPTIONS = ["MODULES", "KALLSYMS", "KPROBES", "PERF_EVENTS", "TRACEPOINTS"]


def apart(guest, setup, command):
    """What `setup` mounts is gone afterwards."""
    return guest.run(["unshare", "-m", "sh", "-ec", f"{setup}\n{command}"])


class Diagnosis:
    def __init__(self, guest, setup="", under=""):
        result = apart(guest, setup, f"{under} tiptoe doctor --json")
        self.findings = [json.loads(line) for line in result.stdout.splitlines()]
        lacks = [each for each in self.findings if each["status"] == "missing"]
        assert self.findings and (result.returncode, result.stderr) == (int(bool(lacks)), "")
        assert all(each["cure"] and each["stops"] for each in lacks)
        self.missing = [each["check"] for each in lacks]

    def __getitem__(self, check):
        """Its findings as text: status, message, cure."""
        return "\n".join(f"{each['status']}: {each['message']}; {each.get('cure')}"
                         for each in self.findings if each["check"] == check)

    def cure(self, check):
        cure, = (each["cure"] for each in self.findings if each["check"] == check)
        return cure.replace("sudo ", "")


def points_at_doctor(result):
    assert result.returncode == 125 and "'tiptoe doctor'" in result.stderr, result.stderr


def headers(release="$(uname -r)", symbols=True):
    return f"""
        {NOT_INSTALLED}; build=/lib/modules/$(uname -r)/build; mkdir -p $build/include/generated
        echo '#define UTS_RELEASE "'{release}'"' >$build/include/generated/utsrelease.h
        {"touch $build/Module.symvers" if symbols else ""}"""


def unloaded(guest):
    succeeded(guest.run("rmmod tiptoe"))
    return guest


@pytest.fixture
def spent_guest(guest):
    """For settings that only a reboot undoes."""
    yield guest
    guest.stop()


def test_on_the_host(tiptoe):
    result = tiptoe("doctor")
    assert result.returncode == int("\nmissing " in f"\n{result.stdout}") and not result.stderr
    assert tiptoe("doctor", "extra").returncode == 125


def test_the_guests_fragment_has_what_doctor_asks_for():
    source = (ROOT / "user" / "doctor" / "kernel_checks.c").read_text()
    assert re.findall(r'"CONFIG_(\w+)",\s+true', source) == OPTIONS
    fragment = (ROOT / "scripts" / "guest.config").read_text().splitlines()
    assert all(f"CONFIG_{option}=y" in fragment for option in OPTIONS)


@pytest.mark.matrix
def test_a_guest_lacks_nothing(guest):
    assert succeeded(guest.run("tiptoe doctor")).stdout.endswith("\nNothing is missing.\n")
    assert guest.arch.pick(arm64="6 breakpoints and 4", x86_64="4 breakpoints and 4") in \
        Diagnosis(guest)["debug registers"]


def test_it_loads_nothing(guest):
    found = Diagnosis(unloaded(guest), under="strace -f -o calls -e bpf,init_module,finit_module")
    assert not found.missing and "will load /lib/modules/" in found["module"]
    assert re.findall(r"^\d+ +(\w+\(\w+)", (guest.dir / "calls").read_text(), re.M) == \
        ["bpf(BPF_RAW_TRACEPOINT_OPEN"]
    assert guest.run("test -d /sys/module/tiptoe").returncode == 1


@pytest.mark.parametrize("under, message", [
    (NOBODY, "sudo"), ("unshare -r", "user namespace"),
    ("setpriv --bounding-set=-sys_admin", "without CAP_SYS_ADMIN")],
    ids=["nobody", "namespace", "capability"])
def test_rights(guest, under, message):
    found = Diagnosis(guest, under=under)
    assert found.missing == ["rights"] and message in found["rights"]
    assert guest.run(f"{under} {RECORD} -- true").returncode == 125


def test_the_right_to_load_it(guest):
    found = Diagnosis(unloaded(guest), under="setpriv --bounding-set=-sys_module")
    assert found.missing == ["rights"] and "CAP_SYS_MODULE" in found["rights"]


def test_an_old_kernel(guest):
    found = Diagnosis(guest, under="setarch --uname-2.6")
    assert found.missing == ["kernel", "BPF"] and "too old" in found["kernel"]


def test_neither_module_nor_headers(guest):
    found = Diagnosis(unloaded(guest), NOT_INSTALLED, under=NOBODY)
    assert found.missing == ["rights", "headers", "module"]
    assert "linux-headers-" + guest.run("uname -r").stdout.strip() in found["headers"]
    assert "make module" in found["module"]
    points_at_doctor(apart(guest, NOT_INSTALLED, f"{RECORD} -- true"))


def test_headers(guest):
    assert Diagnosis(unloaded(guest), headers()).missing == ["module"]
    assert "missing: those" in Diagnosis(guest, headers(symbols=False))["headers"]
    # It is escaped.
    assert r"for Linux 4.\x1b" in Diagnosis(guest, headers(shlex.quote("4.\x1b")))["headers"]


def test_configuration(guest):
    def found_with(lines, pack="cat"):
        (guest.dir / "config").write_text("".join(line + "\n" for line in lines))
        return Diagnosis(guest, f"""
            [ ! -e /proc/config.gz ] || mount --bind /dev/null /proc/config.gz
            mkdir -p /boot; mount -t tmpfs none /boot; {pack} <config >/boot/config-$(uname -r)""")

    unloaded(guest)
    assert not found_with([f"CONFIG_{option}=y" for option in OPTIONS], "gzip").missing
    found = found_with(["CONFIG_KPROBES_ON_FTRACE=y", "# CONFIG_KPROBES is not set",
                        "CONFIG_PREEMPT_RT=y"])
    assert re.findall(r"missing: CONFIG_(\w+)", found["configuration"]) == OPTIONS + ["PREEMPT_RT"]
    assert found_with([])["configuration"].startswith("note: unknown")


def test_a_module_with_another_abi(guest):
    write_module_with_abi(guest, (77, 3))
    found = Diagnosis(unloaded(guest), "insmod other.ko")
    unloaded(guest)
    assert found.missing == ["module"] and "has ABI 77.3" in found["module"]


def test_the_device_node(guest):
    no_node = "mount -t tmpfs none /dev"
    found = Diagnosis(guest, no_node)
    assert found.missing == ["module"]
    assert not Diagnosis(guest, f"{no_node}; {found.cure('module')}").missing
    assert "not its device" in Diagnosis(guest, "mount --bind /dev/null /dev/tiptoe")["module"]
    assert "missing: cannot open" in Diagnosis(guest, "mount -o remount,bind,nodev /dev")["module"]


@pytest.mark.arch("arm64")
def test_kprobes_switched_off(guest):
    # Until a hook is proven, the module could still choose one that is no kprobe.
    succeeded(guest.run(f"{RECORD} -- true"))
    try:
        found = Diagnosis(guest, "echo 0 >/sys/kernel/debug/kprobes/enabled")
        points_at_doctor(guest.run(f"{RECORD} -- true"))
    finally:
        guest.run("echo 1 >/sys/kernel/debug/kprobes/enabled")
    assert found.missing == ["kprobes"]


def test_debug_registers_that_are_taken(guest):
    found = Diagnosis(guest, under="hog_registers")
    assert found.missing == ["debug registers"] and " 0 watchpoints" in found["debug registers"]
    points_at_doctor(guest.run(f"hog_registers {RECORD} --watch secret -- triggers loop"))


@pytest.mark.slow
@pytest.mark.parametrize("call, error, check, message", [
    ("bpf", "ENOSYS", "BPF", "CONFIG_BPF_SYSCALL"), ("bpf", "EPERM", "BPF", "seccomp"),
    ("perf_event_open", "ENOSYS", "debug registers", "CONFIG_PERF_EVENTS")])
def test_a_call_that_fails(guest, call, error, check, message):
    under = f"strace -o /dev/null -e inject={call}:error={error}"
    found = Diagnosis(guest, under=under)
    assert found.missing == [check] and message in found[check]
    if call == "bpf":
        points_at_doctor(guest.run(f"{under} {RECORD_CALLS}"))


@pytest.mark.parametrize("hidden, option", [("/sys/bus/event_source", "CONFIG_BPF_EVENTS"),
                                            ("/proc/$$/ns", "mount /proc")])
def test_options_that_bpf_needs(guest, hidden, option):
    found = Diagnosis(guest, f"mount -t tmpfs none {hidden}", under="exec")
    assert found.missing == ["BPF"] and option in found["BPF"]


def test_cgroup_v2(guest):
    unmount = "umount /sys/fs/cgroup"
    found = Diagnosis(guest, unmount)
    assert found.missing == ["cgroup v2"]
    points_at_doctor(apart(guest, unmount, f"{RECORD} --cgroup any"))
    assert not Diagnosis(guest, f"{unmount}; {found.cure('cgroup v2')}").missing
    found = Diagnosis(guest, f"{unmount}; mount --bind /dev/null /proc/filesystems")
    assert "CONFIG_CGROUPS" in found["cgroup v2"]


def skip_without(guest, path):
    if apart(guest, "", f"{SECURITYFS} && test -e {path}").returncode:
        pytest.skip(f"this kernel has no {path}")


@pytest.mark.slow
@pytest.mark.parametrize("check, path, value", [
    ("signing", "/sys/module/module/parameters/sig_enforce", "Y"),
    ("lockdown", "/sys/kernel/security/lockdown", "integrity"),
    ("lockdown", "/sys/kernel/security/lockdown", "confidentiality")],
    ids=["sig_enforce", "integrity", "confidentiality"])
def test_a_demand_for_signatures(spent_guest, check, path, value):
    guest, others = spent_guest, ["BPF"] if value == "confidentiality" else []
    skip_without(guest, path)
    assert Diagnosis(guest)["lockdown"].startswith("note: unknown")
    assert Diagnosis(guest, SECURITYFS)[check].startswith("ok: ")
    found = Diagnosis(guest, f"{SECURITYFS}; echo {value} >{path}")
    assert found.missing == others and "loaded already" in found[check]
    succeeded(guest.run(f"{RECORD} -- true"))
    assert guest.run(RECORD_CALLS).returncode == (125 if others else 0)

    found = Diagnosis(unloaded(guest), SECURITYFS)
    assert found.missing == [check, *others] and "sign-file" in found[check]
    points_at_doctor(guest.run(f"{RECORD} -- true"))
    assert Diagnosis(guest, SECURITYFS, under=NOBODY).missing == ["rights", check, *others]
    # Debian has signed this one.
    signed = f"{SECURITYFS}; cd /lib/modules/$(uname -r); mount --bind loop.ko tiptoe.ko"
    assert re.match("note: .* trusts '.+'", Diagnosis(guest, signed)[check])


@pytest.mark.slow
def test_modules_disabled(spent_guest):
    found = Diagnosis(unloaded(spent_guest), "echo 1 >/proc/sys/kernel/modules_disabled")
    assert found.missing == ["module"] and "modules_disabled" in found["module"]
    points_at_doctor(spent_guest.run(f"{RECORD} -- true"))
