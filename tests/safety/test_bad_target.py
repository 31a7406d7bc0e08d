# SPDX-License-Identifier: MIT
"""Whatever a target does, the kernel stays silent and none of its bytes reach a trace."""
import json
import random

import pytest

from harness import run, succeeded
from harness.filters import UNLOAD
from harness.kernel_bytes import (assert_no_kernel_bytes, is_kernels, kernel_secret,
                                  lines_without_kernel_bytes, shows)

pytestmark = pytest.mark.debug

NOISE_SIZE = 0x10000


def record_away(recorder, script):
    """Keeps many files off the shared directory, which is slow, until the end."""
    result = recorder.guest.run(f"""
        here=$PWD; cd $(mktemp -d)
        {script}
        status=$?; tar cf $here/traces.tar .; rm -r $PWD; exit $status""")
    succeeded(run("tar", "xf", "traces.tar", cwd=recorder.dir))
    return result


def test_the_search_finds_a_word_that_the_target_can_read(recorder):
    secret = kernel_secret(recorder.guest)
    succeeded(recorder.run(["bad_target", "own_operand", secret.word], "--start", "load"))
    accesses = [line["mem"] for line in recorder.trace().instructions_in("load")]
    assert shows(json.dumps(accesses), secret)


def test_kernel_addresses_as_operands(recorder):
    secret = kernel_secret(recorder.guest)
    trace = recorder.record(["bad_target", "kernel_operands", secret.address],
                            "--start", "kernel_operands", "--snapshot", "--qbdt-version", "9")
    assert_no_kernel_bytes(trace.path, secret)
    assert len(trace.meta("signal")) == 18


@pytest.mark.slow
def test_kernel_addresses_as_arguments_of_library_calls(recorder):
    secret = kernel_secret(recorder.guest)
    succeeded(recorder.run(["bad_target", "kernel_operands", secret.address],
                           "--range", "pass_as_path..pass_as_path+0x20"))
    lines = assert_no_kernel_bytes(recorder.trace().path, secret)
    assert [is_kernels(line["args"][0]) for line in lines
            if line["type"] == "call" and line["name"] == "access"] == [True] * 3


@pytest.mark.slow
def test_kernel_addresses_as_arguments_under_bpf(guest):
    secret = kernel_secret(guest)
    succeeded(guest.run(["tiptoe", "record", "--syscalls-only", "--",
                         "bad_target", "kernel_operands", secret.address]))
    lines = assert_no_kernel_bytes(guest.dir / "trace.bin", secret)
    assert sum(hex(secret.address) in line.get("args", []) for line in lines) >= 2


@pytest.mark.slow
def test_random_code_with_kernel_addresses_in_its_registers(recorder):
    """These traces need not verify: a store that faults may be half done."""
    seed, cases = 1, 1000
    secret, noise = kernel_secret(recorder.guest), random.Random(seed).randbytes(NOISE_SIZE)
    (recorder.dir / "noise").write_bytes(noise)
    command = ["bad_target", "random_code", str(secret.address), str(seed), str(cases)]
    succeeded(record_away(recorder, f"cp $here/noise .; {recorder.shell(command)} <noise"))
    signals, in_noise = [], 0
    for path in recorder.dir.glob("trace.*.bin"):
        for line in lines_without_kernel_bytes(path, secret):
            if line["type"] == "signal":
                signals.append(line["signal_name"])
            in_noise += line["type"] == "inst" and line.get("loc", "").startswith("noise")
    assert len(signals) >= cases and {"SIGILL", "SIGSEGV"} <= set(signals)
    assert in_noise > cases / 10


@pytest.mark.parametrize("rounds", [
    30, pytest.param(300, marks=pytest.mark.slow)])
def test_mappings_that_another_thread_pulls_away(recorder, rounds):
    secret = kernel_secret(recorder.guest)
    trace = recorder.record(["bad_target", "mappings_pulled_away", rounds])
    assert_no_kernel_bytes(trace.path, secret)
    assert trace.end["reason"] == "exit" and trace.meta("signal")


@pytest.mark.slow
@pytest.mark.parametrize("before, options, status, words", [
    ("", [], 0, "recorded"),
    ("", ["--buffer-size", "64k", "--max-insns", "15k"], 0, "recorded 15"),
    ("ulimit -n 16;", [], 125, "Too many open files"),
], ids=["whole", "cut short", "out of descriptors"])
def test_a_fork_storm(recorder, before, options, status, words):
    command = recorder.shell(["bad_target", "fork_storm", "40"], *options)
    result = record_away(recorder, f"({before} {command})")
    assert (result.returncode, result.stdout) == (status, "80 killed, 160 exited\n"), result.stderr
    assert words in result.stderr
    succeeded(recorder.guest.run(UNLOAD, timeout=30))
    if not before and not options:
        ends = [child.end for _, child in recorder.trace().others(second_opinion=False)]
        assert sum(end.get("status") == 7 for end in ends) == 160
