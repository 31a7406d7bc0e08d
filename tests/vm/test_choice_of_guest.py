# SPDX-License-Identifier: MIT
"""Which QEMU is started, and whether with KVM. A script stands in for it, and notes its options."""
import os
import platform

import pytest

from harness import QEMU, run, without_own_qemu
from harness.arch import ARCHES, ARM64, X86_64

NATIVE, FOREIGN = (X86_64, ARM64) if platform.machine() == "x86_64" else (ARM64, X86_64)

STAND_IN = """#!/bin/sh
case "$*" in
"-cpu help") exit ;;
*"-accel kvm"*) echo {arch} kvm >>started; {with_kvm} ;;
*) echo {arch} tcg >>started; {with_tcg} ;;
esac
"""

# Hides the machine's own KVM from the command.
PRETEND = """
mkdir dev && mount --rbind /dev dev && mount -t tmpfs none /dev && ln -s "$PWD"/dev/* /dev &&
rm -f /dev/kvm && mount -t tmpfs none /sys/module && {setup} && exec "$@"
"""
WITH_KVM = "touch /dev/kvm && mkdir /sys/module/kvm_amd"


@pytest.fixture
def attempt(tmp_path):
    """Runs tiptoe; gives its result, and the architecture and accelerator of each QEMU."""
    program = without_own_qemu(tmp_path / "home")

    def run_tiptoe(*args, setup=None, with_kvm="echo no luck; exit 1", boots=False):
        for arch in ARCHES:
            name = "qemu-system-" + arch.pick(arm64="aarch64", x86_64="x86_64")
            with_tcg = f'exec "{QEMU / name}" "$@"' if boots else "exit 1"
            (tmp_path / name).write_text(STAND_IN.format(arch=arch, with_kvm=with_kvm,
                                                         with_tcg=with_tcg))
            (tmp_path / name).chmod(0o755)
        (tmp_path / "started").touch()
        prefix = []
        if setup:
            prefix = ["unshare", "--map-root-user", "--mount"]
            if run(*prefix, "mount", "-t", "tmpfs", "none", "/sys/module").returncode:
                pytest.skip("this machine allows no mounts in a user namespace")
            prefix += ["sh", "-c", PRETEND.format(setup=setup), "sh"]
        result = run(*prefix, program, *args, cwd=tmp_path,
                     env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
        return result, (tmp_path / "started").read_text().splitlines()
    return run_tiptoe


@pytest.mark.parametrize("with_kvm", [
    "exit 1", pytest.param("exec sleep 1000", marks=pytest.mark.slow)])
def test_a_guest_that_does_not_start_under_kvm_is_emulated(attempt, with_kvm):
    result, started = attempt("vm", "--arch", NATIVE, "--", "cat", "started", setup=WITH_KVM,
                              with_kvm=with_kvm, boots=True)
    assert started == result.stdout.splitlines() == [f"{NATIVE} kvm", f"{NATIVE} tcg"]
    assert result.returncode == 0 and "did not start under KVM" in result.stderr


def test_time_runs_out_under_kvm_too(attempt):
    result, started = attempt("vm", "--arch", NATIVE, "--timeout", "2s", "true", setup=WITH_KVM,
                              with_kvm="exec sleep 1000")
    assert (result.returncode, started) == (124, [f"{NATIVE} kvm"])


def test_accel_kvm_does_not_fall_back(attempt):
    result, started = attempt("vm", "--arch", NATIVE, "--accel", "KVM", "true", setup=WITH_KVM)
    assert (result.returncode, started) == (125, [f"{NATIVE} kvm"])
    assert "no luck" in result.stderr


@pytest.mark.parametrize("option", ["--accel=tcg", "--cpu=max"])
def test_options_that_turn_kvm_off(attempt, option):
    assert attempt("vm", "--arch", NATIVE, option, "true", setup=WITH_KVM)[1] == [f"{NATIVE} tcg"]


@pytest.mark.parametrize("accel", ["auto", "kvm"])
@pytest.mark.parametrize("arch, setup, cause", [
    (FOREIGN, WITH_KVM, "architecture"),
    (NATIVE, "true", "no /dev/kvm"),
    (X86_64, "touch /dev/kvm", "hardware support" if NATIVE == X86_64 else "architecture"),
], ids=["foreign", "absent", "software"])
def test_kvm_is_not_tried_where_it_cannot_work(attempt, accel, arch, setup, cause):
    result, started = attempt("vm", "--arch", arch, "--accel", accel, "true", setup=setup)
    if accel == "auto":
        assert started == [f"{arch} tcg"]
    else:
        assert (result.returncode, started) == (125, []) and cause in result.stderr


@pytest.mark.parametrize("options, arch", [
    ([ARM64.programs / "busy"], ARM64),
    ([X86_64.programs / "busy"], X86_64),
    (["--arch", "x86-64", X86_64.programs / "busy"], X86_64),
    (["true"], ARM64),
    (["--arch", "x86_64", "true"], X86_64),
    (["./script"], ARM64),
    (["--arch", "x86_64", "./script"], X86_64),
])
def test_record_picks_the_guest_from_the_program(attempt, tmp_path, options, arch):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "script").chmod(0o755)
    assert attempt("record", "--vm", "--accel", "tcg", *options)[1] == [f"{arch} tcg"]


@pytest.mark.parametrize("arch, other", [ARCHES, ARCHES[::-1]])
def test_record_refuses_an_arch_that_is_not_the_programs(attempt, arch, other):
    result, started = attempt("record", "--vm", "--arch", other, arch.programs / "busy")
    assert (result.returncode, started) == (126, [])
    assert f"with --arch {other}: it is a program for" in result.stderr
