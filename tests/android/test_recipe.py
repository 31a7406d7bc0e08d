# SPDX-License-Identifier: MIT
"""The bundle's build.sh, and a module that was built for another configuration."""
import gzip
import os
import shutil

import pytest

from harness import BUILD, ROOT, run, succeeded, tiptoe
from harness.bundle import unpack_bundle
from harness.ktap import failures

BUILD_TIME = 1800
DEBIAN = BUILD / "deps/kernel-6.1"
CFI = BUILD / "deps/kernel-cfi/headers"


@pytest.fixture
def build(tmp_path):
    recipe = unpack_bundle(tmp_path) / "module/build.sh"
    return lambda *args: run(recipe, *args, cwd=tmp_path, timeout=BUILD_TIME)


def as_pulled(path, text):
    """Packed as /proc/config.gz is, with the line ends that "adb shell" gives."""
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    return path


def test_only_options_that_can_move_a_structure_are_refused(build, tmp_path):
    tree = tmp_path / "tree"
    for name, text in {
            "Makefile": "VERSION = 6\nPATCHLEVEL = 12\n", "include/config/auto.conf": "",
            ".config": "CONFIG_ARM64=y\nCONFIG_CLANG_VERSION=160006\nCONFIG_NR_CPUS=8\n",
            "include/linux/sched.h": "#if CONFIG_SCHED_CLASS_EXT || CONFIG_CLANG_VERSION\n",
            "arch/arm64/include/asm/smp.h": "int cpus[CONFIG_NR_CPUS];\n",
            "arch/arm64/Makefile": "", "scripts/Makefile.lib": ""}.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    device = "CONFIG_ARM64=y\nCONFIG_CLANG_VERSION=190001\nCONFIG_A_DRIVER=m\n"

    def refusal(text):
        result = build("--config", as_pulled(tmp_path / "config.gz", text), tree)
        assert result.returncode == 1 and not (tmp_path / "tiptoe.ko").exists()
        return result.stderr

    assert [line for line in refusal(f"{device}CONFIG_NR_CPUS=32\nCONFIG_SCHED_CLASS_EXT=y\n")
            .splitlines() if "CONFIG_" in line] == [
        "  CONFIG_NR_CPUS is 32 on the device, and 8 here",
        "  CONFIG_SCHED_CLASS_EXT is y on the device, and off here"]
    assert "there is no Module.symvers" in refusal(f"{device}CONFIG_NR_CPUS=8\n")
    assert "runs Linux 5.10, but" in refusal(f"# Linux/arm64 5.10.198 Kernel\n{device}")
    assert "not an arm64 kernel's configuration" in refusal("adb: no devices\n")
    (tree / "include/config/auto.conf").unlink()
    assert "there is no --config" in build(tree).stderr


@pytest.mark.slow
def test_a_prepared_tree(build, tmp_path):
    succeeded(build(DEBIAN / "headers", "CC=aarch64-linux-gnu-gcc"))
    assert (DEBIAN / "release").read_text().strip() in \
        succeeded(run("/sbin/modinfo", tmp_path / "tiptoe.ko")).stdout


@pytest.mark.slow
def test_a_module_from_a_bare_tree_and_the_devices_own_configuration_works(build, tmp_path):
    def on_device(command):
        return succeeded(tiptoe("vm", "--kernel", "cfi", "--writable", "--", "sh", "-ec", command,
                                cwd=tmp_path, timeout=BUILD_TIME)).stdout

    on_device("cat /proc/config.gz >config.gz")
    succeeded(build("--config", "config.gz", "--symvers", CFI / "Module.symvers",
                    BUILD / "deps/linux-source"))
    assert not failures(on_device("rmmod tiptoe; insmod tiptoe.ko; tiptoe selftest"))


@pytest.mark.slow
@pytest.mark.parametrize("option, struct", [
    ("CONFIG_SCHED_CORE", "task_struct"),
    ("CONFIG_LATENCYTOP", "task_struct"),
    ("CONFIG_HAVE_ARCH_COMPAT_MMAP_BASES", "mm_struct")])
def test_a_module_with_other_layouts_refuses_to_load(tmp_path, option, struct):
    """The symbols' versions are the kernel's own, so nothing else stops it."""
    succeeded(run(ROOT / "scripts/module.sh", ROOT, DEBIAN / "headers", tmp_path / "built",
                  "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "CC=aarch64-linux-gnu-gcc",
                  f"KCFLAGS=-D{option}", timeout=BUILD_TIME,
                  env={**os.environ, "MAKEFLAGS": "-j2"}))
    shutil.copy(tmp_path / "built/tiptoe.ko", tmp_path)
    result = succeeded(tiptoe("vm", "--kernel", "6.1", "--", "sh", "-c",
                              "rmmod tiptoe; insmod tiptoe.ko; echo $?; dmesg", cwd=tmp_path))
    assert result.stdout.startswith("1\n") and f"struct {struct} is not as" in result.stdout
