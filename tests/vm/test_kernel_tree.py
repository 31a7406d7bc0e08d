# SPDX-License-Identifier: MIT
"""tiptoe vm --kernel BUILD_DIR, and --kernel IMAGE"""
import os
import re
import shutil

import pytest

from harness import BUILD, ROOT, run, succeeded, tiptoe
from harness.arch import ARCHES, ARM64, X86_64
from harness.ktap import failures

BUILD_TIME = 1800


def options_of(arch):
    text = "".join((ROOT / f"scripts/{name}.config").read_text()
                   for name in ("guest", f"guest-{arch}"))
    return {arch.pick(arm64="CONFIG_ARM64=y", x86_64="CONFIG_X86_64=y"),
            *re.findall("^CONFIG_.*", text, re.M)}


def configured(path, options, name=".config"):
    (path / name).parent.mkdir(parents=True, exist_ok=True)
    (path / name).write_text("".join(f"{option}\n" for option in sorted(options)))
    return path


def refusal(*options, verb=("vm",), command="true", cwd=None):
    result = tiptoe(*verb, *options, "--", command, cwd=cwd)
    assert (result.returncode, result.stdout) == (125, "")
    return result.stderr


@pytest.mark.parametrize("arch", ARCHES)
def test_every_option_that_is_wrong_is_named_and_no_other(tmp_path, arch):
    console = arch.pick(arm64="CONFIG_SERIAL_AMBA_PL011_CONSOLE=y",
                        x86_64="CONFIG_SERIAL_8250_CONSOLE=y")
    lacking = {"CONFIG_KPROBES=y", "CONFIG_9P_FS=y", "CONFIG_UNIX=y", console}
    options = options_of(arch) - lacking - {"CONFIG_EROFS_FS=y"} | \
        {"CONFIG_EROFS_FS=m", "CONFIG_UNIX=m", "CONFIG_PREEMPT_RT=y"}
    message = refusal("--kernel", configured(tmp_path / "a tree", options))
    assert set(re.findall(r"CONFIG_\S+", message)) == lacking | {"CONFIG_PREEMPT_RT=n"}
    assert f"scripts/guest-{arch}.config" in message


def test_what_counts_is_the_configuration_that_was_built(tmp_path):
    configured(tmp_path, options_of(ARM64))
    configured(tmp_path, options_of(ARM64) - {"CONFIG_FUTEX=y"}, "include/config/auto.conf")
    assert "needs CONFIG_FUTEX=y\n" in refusal("--kernel", tmp_path)


@pytest.mark.parametrize("name", ["out", "out/", "./out", "out/../out"])
@pytest.mark.parametrize("arch, image", zip(ARCHES, ["Image", "bzImage"]))
def test_a_tree_that_is_not_built(tmp_path, name, arch, image):
    configured(tmp_path / "out", options_of(arch))
    assert f"run 'make {image} modules'" in refusal("--kernel", name, cwd=tmp_path)


def test_a_directory_that_is_not_a_tree_for_this_guest(tmp_path):
    assert ".config: No such file" in refusal("--kernel", tmp_path)
    assert "neither arm64 nor x86-64" in \
        refusal("--kernel", configured(tmp_path, {"CONFIG_RISCV=y"}))
    configured(tmp_path, options_of(X86_64))
    assert "is for x86_64, not arm64" in refusal("--kernel", tmp_path, "--arch", "arm64")


def test_record_holds_a_program_to_the_trees_architecture_but_not_a_script(tmp_path):
    configured(tmp_path, options_of(X86_64))
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "script").chmod(0o755)
    for command, cause in (ARM64.programs / "counted", "not arm64"), ("./script", "is not built"):
        assert cause in refusal("--kernel", ".", verb=("record", "--vm"), command=command,
                                cwd=tmp_path)


def test_an_image_needs_headers_and_headers_need_an_image(tmp_path):
    (tmp_path / "Image").touch()
    configured(tmp_path / "headers", options_of(ARM64))
    assert "name their directory with --headers" in refusal("--kernel", "Image", cwd=tmp_path)
    for kernel in [], ["--kernel", "6.12"], ["--kernel", "headers"]:
        assert "--kernel IMAGE --headers DIR" in \
            refusal(*kernel, "--headers", "headers", cwd=tmp_path)


@pytest.mark.parametrize("verb", [["vm"], ["record", "--vm"]], ids=" ".join)
def test_an_image_is_refused_with_the_headers_of_another_kernel(verb):
    image, headers = BUILD / "deps/kernel-6.1/image", BUILD / "deps/kernel-6.12/headers"
    assert re.search(r"is Linux 6\.1\.\S+, but \S+ is for 6\.12\.",
                     refusal("--kernel", image, "--headers", headers, verb=verb))


def copy_modules(kernel, path):
    """Puts the guest's drivers where modules.order says."""
    for file in (kernel / "modules").glob("modules.*"):
        shutil.copy(file, path)
    order = {os.path.basename(line).rpartition(".")[0]: line
             for line in (path / "modules.order").read_text().split()}
    for module in (kernel / "boot").iterdir():
        place = (path / order[module.stem.partition("-")[2]]).with_suffix(".ko")
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module, place)


def as_a_tree(path, arch, guest):
    """Debian's headers, with its kernel and modules put where a build leaves them."""
    kernel = (BUILD / f"deps/kernel-{guest}").resolve()
    path.mkdir()
    for entry in (kernel / "headers").iterdir():
        if entry.name != "arch":
            (path / entry.name).symlink_to(entry)
    succeeded(run("cp", "-rs", kernel / "headers/arch", path))
    image = path / arch.pick(arm64="arch/arm64/boot/Image", x86_64="arch/x86/boot/bzImage")
    image.parent.mkdir(exist_ok=True)
    image.symlink_to(kernel / "image")
    copy_modules(kernel, path)
    return path


def as_packages(path, guest):
    """Debian's kernel as "dpkg-deb -x" leaves its packages. Gives the image."""
    kernel = (BUILD / f"deps/kernel-{guest}").resolve()
    release = (kernel / "release").read_text().strip()
    image, modules = path / f"boot/vmlinuz-{release}", path / f"lib/modules/{release}"
    for directory in image.parent, modules:
        directory.mkdir(parents=True)
    (path / "usr").symlink_to(kernel / "usr")
    shutil.copy(kernel / "image", image)
    copy_modules(kernel, modules)
    succeeded(run("xz", "-0", *modules.rglob("*.ko")))
    return image


def in_tree(tree, *command, cwd, options=()):
    return tiptoe("vm", "--kernel", tree, *options, "--", *command, cwd=cwd, timeout=BUILD_TIME,
                  env={**os.environ, "XDG_CACHE_HOME": str(cwd / "cache")})


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["debug", "cfi"])
def test_a_ci_job_is_one_command(tmp_path, kernel):
    tree, options = BUILD / f"deps/kernel-{kernel}/headers", ["--append", "arm64.nopauth"]
    (tmp_path / "before").touch()
    result = succeeded(in_tree(tree, "tiptoe", "selftest", "--timeout", "10m", cwd=tmp_path,
                               options=options))
    assert f"-{kernel}, with pages" in result.stdout and not failures(result.stdout)
    assert "building the module" in result.stderr
    assert not succeeded(run("find", f"{tree}/", "-newer", tmp_path / "before")).stdout

    shutil.copy(BUILD / f"kmod/warning-{kernel}/warning.ko", tmp_path)
    result = in_tree(tree, "insmod", "warning.ko", cwd=tmp_path, options=options)
    assert result.returncode == 123 and "building the module" not in result.stderr


@pytest.mark.slow
def test_an_x86_tree_whose_drivers_are_modules(tmp_path):
    tree = as_a_tree(tmp_path / "tree", X86_64, "x86_64-6.12")
    result = succeeded(in_tree(tree, "tiptoe", "selftest", cwd=tmp_path))
    assert "on x86_64 6.12" in result.stdout

    (tree / "kernel/fs/erofs/erofs.ko").unlink()
    result = in_tree(tree, "true", cwd=tmp_path)
    assert result.returncode == 125 and "run 'make modules'" in result.stderr


@pytest.mark.slow
def test_an_image_boots_with_its_headers(tmp_path):
    image = as_packages(tmp_path / "kernel", "6.1")
    result = succeeded(in_tree(image, "tiptoe", "selftest", cwd=tmp_path))
    assert "on aarch64 6.1." in result.stdout and not failures(result.stdout)

    image = image.rename(tmp_path / "kernel/Image")
    options = ["--headers", BUILD / "deps/kernel-6.1/headers"]
    succeeded(run("gzip", "-1", image))
    result = succeeded(in_tree(f"{image}.gz", "uname", "-r", cwd=tmp_path, options=options))
    assert result.stdout == (BUILD / "deps/kernel-6.1/release").read_text()

    shutil.rmtree(tmp_path / "kernel/lib")
    result = in_tree(f"{image}.gz", "true", cwd=tmp_path, options=options)
    assert result.returncode == 125 and "make modules_install" in result.stderr
