# SPDX-License-Identifier: MIT
"""The hardware is the interpreter's oracle: both engines record the same."""
import collections
import json
import re
import shutil
import struct
import zlib

import pytest

from harness import BUILD, succeeded, tiptoe

arm64, x86_64 = pytest.mark.arch("arm64"), pytest.mark.arch("x86_64")

RESULT = struct.Struct("<IIQ")
Result = collections.namedtuple("Result", "code outcome hash")
FELL_THROUGH, BRANCHED, SIGILL, SIGSEGV = 0, 1, 4, 11

NOT_ON_CORTEX_A72 = {"ldapr", "SHA-3, SHA-512", "SVE", "SVE spills", "SVE memory"}


def run_on(guest, engine, command, stdin="/dev/null", timeout=300, options=""):
    """Leaves ENGINE.bin and ENGINE.out in the guest's /tmp, and returns the summary."""
    done = guest.run(f"setarch -R tiptoe record --json --engine {engine} -o /tmp/{engine}.bin "
                     f"{options} -- {command} <{stdin} >/tmp/{engine}.out", timeout=timeout)
    return json.loads(succeeded(done).stderr.splitlines()[-1])


def take(guest, *names):
    succeeded(guest.run(f"cd /tmp && mv {' '.join(names)} {guest.dir}"))


def listing(guest, engine):
    """Every instruction with its changed registers and its accesses, as a line of JSON."""
    take(guest, f"{engine}.bin", f"{engine}.bin.meta")
    lines = succeeded(tiptoe("dump", "--json", guest.dir / f"{engine}.bin")).stdout.splitlines()
    return [re.sub(r'"tid":\d+,', "", line, 1) for line in lines if '"type":"inst"' in line]


def assert_same_records(guest):
    step, fast = listing(guest, "step"), listing(guest, "fast")
    for by_hardware, interpreted in zip(step, fast):
        assert interpreted == by_hardware
    assert len(fast) == len(step) > 5000


def check_random_cases(guest, seed, count, timeout=300):
    """Holds the results on the fast engine to those of an untraced run."""
    drawn = succeeded(guest.run(f"random_instructions {seed} {count} >/tmp/cases && "
                                "random_instructions_run </tmp/cases >/tmp/alone.out",
                                timeout=timeout))
    groups = dict(line.split(": ") for line in drawn.stderr.splitlines())
    assert {name for name, taken in groups.items() if taken == "0"} == \
        (NOT_ON_CORTEX_A72 if guest.cpu == "cortex-a72" else set())

    summary = run_on(guest, "fast", "random_instructions_run", "/tmp/cases", timeout)
    take(guest, "alone.out", "fast.out")
    alone, fast = ([Result(*row) for row in RESULT.iter_unpack((guest.dir / name).read_bytes())]
                   for name in ("alone.out", "fast.out"))
    assert len(alone) == len(fast) == count
    # A wrong store spoils later cases too, so look at the first.
    wrong = [f"case {n}, {truth.code:#010x}: outcome {got.outcome}, untraced {truth.outcome}"
             for n, (truth, got) in enumerate(zip(alone, fast)) if truth != got]
    assert not wrong[:10], f"random_instructions {seed} {count}"
    assert {FELL_THROUGH, BRANCHED, SIGILL, SIGSEGV} <= {result.outcome for result in alone}
    # Counted against the cases, because the code around them is most of the instructions.
    assert summary["instructions"] - summary["interpreted"] < count / 2


@arm64
@pytest.mark.matrix(slow=True)
@pytest.mark.debug
@pytest.mark.parametrize("count", [1000, pytest.param(2000, marks=pytest.mark.slow)])
def test_random_instructions_are_recorded_alike(guest, count):
    """These traces need not verify: a store that faults in the hardware may be half done."""
    check_random_cases(guest, seed=1, count=count)
    assert run_on(guest, "step", "random_instructions_run", "/tmp/cases")["interpreted"] == 0
    assert_same_records(guest)


@arm64
@pytest.mark.debug
def test_random_instructions_that_are_only_followed_give_the_same_results(guest):
    succeeded(guest.run("random_instructions 2 5000 >/tmp/cases && "
                        "random_instructions_run </tmp/cases >/tmp/alone.out"))
    summary = run_on(guest, "fast", "random_instructions_run", "/tmp/cases",
                     options="--range _start.._start+4")
    assert summary["instructions"] == 1
    succeeded(guest.run("cmp /tmp/alone.out /tmp/fast.out"))


@arm64
@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.parametrize("batch", range(5))
def test_many_random_instructions_give_the_same_results(guest, batch):
    """Each guest draws its own, so four guests make two million."""
    seed = zlib.crc32(f"{guest.kernel} {guest.cpu} {batch}".encode())
    check_random_cases(guest, seed, count=100_000, timeout=600)
    succeeded(guest.run("rm /tmp/cases /tmp/fast.bin*"))


@arm64
@pytest.mark.parametrize("name", ["integer", "floating", "neon", "crypto", "exclusive", "lse",
                                  "addressing", "sve", "mops"])
def test_compiled_programs_are_recorded_alike(guest, name):
    if name in ("lse", "sve", "mops") and guest.cpu == "cortex-a72":
        pytest.skip(f"cortex-a72 has no {name.upper()}")
    program = shutil.copy(BUILD / "arm64" / "exact" / f"{name}-O3", guest.dir)
    run_on(guest, "step", program)
    summary = run_on(guest, "fast", program)
    assert summary["interpreted"] > summary["instructions"] / 2
    assert name != "mops" or summary["instructions"] - summary["interpreted"] < 1000
    assert_same_records(guest)
    succeeded(tiptoe("verify", guest.dir / "fast.bin"))


@x86_64
@pytest.mark.matrix
@pytest.mark.debug
@pytest.mark.parametrize("seed, count", [(1, 6000), *[
    pytest.param(seed, 250_000, marks=pytest.mark.slow) for seed in range(2, 6)]])
def test_random_x86_instructions_are_recorded_alike(guest, seed, count):
    succeeded(guest.run(f"random_x64 write {seed} {count} >/tmp/cases", timeout=600))
    # What comes before them differs from run to run.
    cases = "--range 0x10004000..0x20000000"
    assert run_on(guest, "step", "random_x64_run", "/tmp/cases", 900, cases)["interpreted"] == 0
    summary = run_on(guest, "fast", "random_x64_run", "/tmp/cases", 900, cases)
    assert summary["instructions"] - summary["interpreted"] < count / 10
    succeeded(guest.run("test -s /tmp/step.out && cmp /tmp/step.out /tmp/fast.out"))
    assert_same_records(guest)
    succeeded(tiptoe("verify", guest.dir / "fast.bin"))
    run_on(guest, "fast", "random_x64_run", "/tmp/cases", 900, "--range _start.._start+1")
    succeeded(guest.run("cmp /tmp/step.out /tmp/fast.out && rm /tmp/cases"))


@x86_64
@pytest.mark.debug
@pytest.mark.parametrize("options", ["", "--range _start.._start+1"], ids=["recorded", "followed"])
def test_x86_memory_is_reached_with_the_targets_rights_alone(guest, options):
    alone = succeeded(guest.run("guarded_memory")).stdout
    assert "pair across: signal 11" in alone and "key against stores: signal 11, code 4" in alone
    run_on(guest, "fast", "guarded_memory", options=options)
    assert succeeded(guest.run("cat /tmp/fast.out")).stdout == alone


@x86_64
@pytest.mark.parametrize("count", [5000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_the_x86_interpreter_agrees_with_the_emulator(guest, count):
    agreed = succeeded(guest.run(f"random_x64 check 1 {count}", timeout=900)).stdout.split()[0]
    assert int(agreed) > count * 0.8


@arm64
@pytest.mark.matrix
@pytest.mark.debug
def test_return_addresses_are_signed_as_by_the_hardware(guest):
    summary = run_on(guest, "fast", "random_instructions_signed 5000")
    assert summary["instructions"] - summary["interpreted"] < 5000
