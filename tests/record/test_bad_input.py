# SPDX-License-Identifier: MIT
"""A recording that cannot start says why and what to do, and loses nothing."""
import re

import pytest

from harness import succeeded
from harness.arch import ARCHES
from harness.module import write_module_with_abi
from harness.elf import elf_32_bit, elf_header, write_program

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
EARLIER = {"trace.bin": "earlier", "trace.bin.meta": "earlier meta"}


def refused(guest, script, status, *words):
    for name, text in EARLIER.items():
        (guest.dir / name).write_text(text)
    before = sorted(guest.dir.iterdir())
    result = guest.run(script)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert re.fullmatch(r"tiptoe: .*\nhint: .*\n", result.stderr)
    assert all(word in result.stderr for word in words), result.stderr
    assert sorted(guest.dir.iterdir()) == before
    assert {name: (guest.dir / name).read_text() for name in EARLIER} == EARLIER


def test_no_module(guest):
    refused(guest, "rmmod tiptoe && unshare -m sh -c "
            "'mount -t tmpfs none /lib/modules && tiptoe record -- echo ran'",
            125, "module is not loaded", "make module")


def test_an_installed_module_is_loaded(guest):
    assert succeeded(guest.run("rmmod tiptoe && tiptoe record --max-insns 1 -- echo ran")).stdout \
        == "ran\n"


@pytest.mark.parametrize("option", ["", "--syscalls-only"])
def test_no_root(guest, option):
    refused(guest, f"{NOBODY} tiptoe record {option} -- echo ran", 125, "needs root", "sudo")


def test_an_open_device_node_still_needs_root(guest):
    refused(guest, f"chmod 666 /dev/tiptoe; {NOBODY} tiptoe record -- echo ran; status=$?; "
            "chmod 600 /dev/tiptoe; exit $status", 125, "needs root")


def test_a_module_with_another_abi(guest):
    major, minor = write_module_with_abi(guest, (77, 3))
    refused(guest, "rmmod tiptoe && insmod other.ko && tiptoe record -- echo ran; status=$?; "
            "rmmod tiptoe; exit $status",
            125, f"module has ABI 77.3, but this program needs {major}.{minor}", "modprobe")


@pytest.mark.parametrize("program, contents, status, cause", [
    ("nowhere", None, 127, "no such program on PATH"),
    ("./nowhere", None, 127, "No such file"),
    ("/etc/passwd", None, 126, "chmod +x"),
    ("/etc", None, 126, "Is a directory"),
    *(pytest.param("./old", elf_32_bit(arch), 126, "32-bit", marks=pytest.mark.arch(arch))
      for arch in ARCHES),
    pytest.param("./foreign", elf_header(62), 126, "x86", marks=pytest.mark.arch("arm64")),
    pytest.param("./foreign", elf_header(183), 126, "arm64", marks=pytest.mark.arch("x86_64")),
    ("./noise", b"\0noise", 126, "Exec format error"),
    ("./script", b"#!/no/interpreter\n", 127, "interpreter"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_program_that_cannot_run(guest, program, contents, status, cause):
    if contents:
        write_program(guest.dir / program, contents)
    refused(guest, f"tiptoe record -- {program}", status, program, cause)


@pytest.mark.parametrize("output, cause", [
    ("/no/such/trace.bin", "No such file"),
    ("/proc/trace.bin", "/proc/trace.bin"),
    ("/tmp", "it is a directory"),
    ("/dev/null", "not a regular file"),
    ("''", "empty"),
    ("n" * 250, "too long"),
], ids=lambda value: value[:20])
def test_an_output_that_cannot_be_written(guest, output, cause):
    refused(guest, f"tiptoe record -o {output} -- echo ran", 125, cause, "-o")


def test_a_ring_larger_than_the_memory(guest):
    refused(guest, "tiptoe record --buffer-size 1G -- echo ran", 125, "smaller --buffer-size")


def test_a_recording_inside_a_recording(recorder):
    result = recorder.run(["tiptoe", "record", "-o", "inner.bin", "--", "true"])
    assert result.returncode == 125 and "being recorded already" in result.stderr


@pytest.mark.debug(step=False)
@pytest.mark.stepped
def test_a_32_bit_program_that_a_script_starts_runs_untraced(recorder):
    write_program(recorder.dir / "old", elf_32_bit(recorder.arch))
    result = recorder.run(["busybox", "env", "./old"])
    assert result.returncode == 5 and "32-bit program ran untraced" in result.stderr
    assert recorder.trace().end["reason"] == "exec-32-bit"


def test_an_earlier_trace_is_kept_and_traces_are_private(recorder):
    for limit in "10", "20":
        recorder.run(["counted"], "--max-insns", limit)
    assert (recorder.trace("trace.bin.old").count, recorder.trace().count) == (10, 20)
    assert recorder.guest.run("stat -c %a trace.bin trace.bin.meta").stdout == "600\n600\n"


@pytest.mark.parametrize("options, words", [
    ([], "give a program"),
    (["--max-insns", "lots", "true"], "--max-insns takes a whole number"),
    (["--max-insns", "0", "true"], "--max-insns must be from 1"),
    (["--duration", "5 years", "true"], "--duration takes a time"),
    (["--buffer-size", "4k", "true"], "--buffer-size must be from 65536"),
    (["--qbdt-version", "6", "true"], "4, 5, 7, 8 or 9"),
    (["--engine", "warp", "true"], "--engine takes"),
    (["--cpu", "max", "true"], "need --vm"),
    (["--syscalls-only", "--max-insns", "5", "true"], "--duration"),
    (["--vm", "-o", "/no/such/trace.bin", "true"], "cannot write"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_options(tiptoe, tmp_path, options, words):
    result = tiptoe("record", *options, cwd=tmp_path)
    assert result.returncode == 125 and words in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arch", [ARCHES[0], pytest.param(ARCHES[1], marks=pytest.mark.slow)])
def test_vm_takes_a_program_from_anywhere_and_refuses_a_32_bit_one(tiptoe, tmp_path, arch):
    result = tiptoe("record", "--vm", "--timeout", "5m", "--max-insns", " 0X10 ",
                    arch.programs / "counted", cwd=tmp_path)
    assert result.returncode == 7 and "recorded 16 instructions" in result.stderr
    write_program(tmp_path / "old", elf_32_bit(arch))
    result = tiptoe("record", "--vm", "./old", cwd=tmp_path)
    assert result.returncode == 126 and "32-bit" in result.stderr
