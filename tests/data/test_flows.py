# SPDX-License-Identifier: MIT
"""What an instruction is said to read and write, held to CPUs. differential/ has the checks."""
import pytest

from answers import ask
from harness import BUILD, QEMU, run, succeeded

slow = pytest.mark.slow


@pytest.mark.parametrize("vector_bytes, trials", [
    (48, 60), pytest.param(16, 500, marks=slow), pytest.param(32, 1500, marks=slow),
    pytest.param(256, 300, marks=slow)])
def test_random_arm64_instructions(vector_bytes, trials):
    print(succeeded(run(QEMU / "qemu-aarch64", "-seed", 1, "-cpu", "max,pauth-impdef=on",
                        BUILD / "arm64" / "flows", vector_bytes, trials, 2)).stdout)


@pytest.mark.parametrize("trials, mnemonics", [(8000, 480), pytest.param(200000, 700, marks=slow)])
def test_random_x86_instructions(trials, mnemonics):
    if not (BUILD / "host" / "flows").exists():
        pytest.skip("this machine is not an x86-64")
    result = run(BUILD / "host" / "flows", trials, 2)
    if result.returncode == 77:
        pytest.skip(result.stderr)
    assert int(succeeded(result).stdout.split()[0]) >= mnemonics


def test_every_change_in_a_windows_program_is_in_a_write_set(reference):
    summary = ask("taint", reference / "samples" / "boombox.trace64", 0, "0x10/1")["summary"]
    assert summary["unmodelled"] == 0 and summary["gaps"] > 0


def test_a_protected_program_s_value_is_followed_to_its_bytecode(reference):
    source, = ask("origin", reference / "samples" / "vmp3.trace32", 512, "eax")["source"]
    assert (source["kind"], source["addr"], source["size"]) == ("initial", "0x452177", 4)
