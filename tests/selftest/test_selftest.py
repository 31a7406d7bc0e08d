# SPDX-License-Identifier: MIT
"""tiptoe selftest passes on every kernel, and each of its tests can fail."""
import re
import shutil

import pytest

from harness import BUILD, succeeded, tiptoe
from harness.ktap import failures, parse_ktap

OF_AN_ENGINE = ["recording", "pcs", "registers", "memory", "system_calls", "signal", "fault",
                "threads", "child", "trigger", "watch", "attach"]
WALKING = {"child", "trigger", "attach"}


def passing(engine, names=OF_AN_ENGINE):
    return {engine: "ok"} | {f"{engine}/{name}": "ok" for name in names}


@pytest.mark.stepped
def test_the_quickest_engine_passes(guest):
    result = succeeded(guest.run("tiptoe selftest --engine fast"))
    assert parse_ktap(result.stdout) == passing("fast") | {"kernel_log": "ok"}


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.debug
def test_the_selftest_passes_and_leaves_nothing(guest):
    result = succeeded(guest.run(f"mkdir /tmp/own && TMPDIR=/tmp/own tiptoe selftest "
                                 f"--timeout {guest.slowdown * 5}m && rmdir /tmp/own"))
    expected = passing("step") | passing("fast") | \
        passing("syscalls", ["recording", "system_calls"]) | {"kernel_log": "ok"}
    assert (parse_ktap(result.stdout), result.stderr) == (expected, "")


def altered(guest, function, old, new):
    """A stripped copy of the guest's tiptoe, with other bytes in one of its functions."""
    original, copy = BUILD / guest.arch / "tiptoe", guest.dir / "altered tiptoe"
    listing = guest.arch.tool("objdump", "--file-offsets", f"--disassemble={function}", original)
    start = int(re.search(rf"<{function}> \(File Offset: (\w+)\):", listing)[1], 16)
    program, old = bytearray(original.read_bytes()), bytes.fromhex(old)
    at = program.index(old, start, start + 64)
    program[at:at + len(old)] = bytes.fromhex(new)
    copy.write_bytes(program)
    copy.chmod(0o755)
    guest.arch.tool("strip", copy)
    return copy


def alteration(name, function, arm64, x86_64, failing, note, quick=False):
    return pytest.param(function, {"arm64": arm64, "x86_64": x86_64}, failing, note, id=name,
                        marks=[] if quick else [pytest.mark.slow])


@pytest.mark.parametrize("function, change, failing, note", [
    # The half word is stored as a byte. The program's results are the same.
    alteration("size", "routine_walk", ("01300079", "01600039"), ("66897718", "40887718"),
               {"memory", "watch", *WALKING}, "writes 1 bytes at offset 24", quick=True),
    # The vector goes through another register.
    alteration("register", "routine_walk", ("0000c03d 0008803d", "0100c03d 0108803d"),
               ("f30f6f07 f30f7f47", "f30f6f0f f30f7f4f"),
               {"registers", "watch", *WALKING}, "leaves the wrong value in"),
    # The loop is left after one pass.
    alteration("pcs", "routine_walk", ("a1ffff54", "1f2003d5"), ("75f3", "6690"),
               {"recording", "pcs", "registers", "memory", "watch", *WALKING},
               "the known program went wrong in its sums"),
    # The threads add 2.
    alteration("sums", "routine_count", ("42040091", "42080091"), ("b801", "b802"),
               {"recording", "threads"}, "cannot have counted to"),
    # The fifth argument is not passed.
    alteration("argument", "routine_call", ("241442a9", "251042a9"), ("4c8b4620", "4c8b4628"),
               {"system_calls"}, "an argument of openat() is"),
    # There is no load, and so no fault.
    alteration("fault", "routine_load", ("000040f9", "000080d2"), ("488b07", "4831c0"),
               {"recording", "fault"}, "no handler for SIGSEGV"),
])
def test_a_trace_that_is_not_the_known_one_fails(guest, function, change, failing, note):
    engine = "fast"
    result = guest.run([altered(guest, function, *change[guest.arch]), "selftest", "--engine",
                        engine.upper()])
    assert result.returncode == 1 and note in result.stdout, result.stdout
    assert failures(result.stdout) == {engine, *(f"{engine}/{name}" for name in failing)}
    kept = re.search("the traces are kept in (.*)", result.stdout)[1]
    succeeded(guest.run(f"test -s {kept}/{engine}-recording.bin && rm -r {kept}"))


@pytest.mark.slow
def test_a_program_that_hangs_is_killed_and_ends_the_run(guest):
    loop = guest.arch.pick(arm64=("000040f9", "00000014"), x86_64=("488b07", "ebfe90"))
    result = guest.run([altered(guest, "routine_load", *loop), "selftest", "--timeout", "5s"])
    assert result.returncode == 1 and "did not end in 5 s" in result.stdout
    assert failures(result.stdout) == {"step", "step/recording"}
    assert parse_ktap(result.stdout)["syscalls"] == "skip"
    succeeded(guest.run("until rmmod tiptoe; do sleep 0.1; done; rm -r /tmp/tiptoe-selftest.*"))


@pytest.mark.slow
def test_without_the_module_only_bpf_passes(guest):
    result = guest.run("""
        until rmmod tiptoe; do sleep 0.1; done
        module=$(echo /lib/modules/*/tiptoe.ko); mv $module /tmp/aside.ko
        tiptoe selftest --engine step --engine syscalls; status=$?
        mv /tmp/aside.ko $module; exit $status""")
    assert result.returncode == 1 and "the tiptoe module is not loaded" in result.stdout
    assert failures(result.stdout) == {"step", "step/recording"}
    assert parse_ktap(result.stdout)["syscalls"] == "ok"


@pytest.mark.parametrize("prefix, cause", [
    ("setpriv --reuid nobody --regid nogroup --clear-groups", "needs root"),
    ("TMPDIR=/no/such", "cannot create /no/such/"),
], ids=["root", "directory"])
def test_what_keeps_it_from_starting_is_named(guest, prefix, cause):
    result = guest.run(f"{prefix} tiptoe selftest")
    assert (result.returncode, failures(result.stdout)) == (1, {"start"})
    assert cause in result.stdout


@pytest.mark.slow
def test_a_kernel_warning_meanwhile_fails_it(tmp_path):
    shutil.copy(BUILD / "kmod/warning-6.12/warning.ko", tmp_path)
    # It watches the log from before its first group, and has seconds of work left when stopped.
    script = """mkfifo /tmp/results; tiptoe selftest >/tmp/results &
        while IFS= read -r line; do
            case $line in *"Subtest: step") kill -STOP $!; insmod warning.ko; kill -CONT $!; esac
            echo "$line"
        done </tmp/results; wait $!; echo "status $?" >&2"""
    result = tiptoe("vm", "--", "sh", "-c", script, cwd=tmp_path)
    assert (result.returncode, failures(result.stdout)) == (123, {"kernel_log"})
    assert "# WARNING: " in result.stdout and "status 1\n" in result.stderr


def test_a_bad_engine_is_named():
    result = tiptoe("selftest", "--engine", "warp")
    assert (result.returncode, result.stdout) == (1, "")
    assert "takes step, fast or syscalls, not 'warp'" in result.stderr
