# SPDX-License-Identifier: MIT
"""The vector handlers agree with QEMU on random instructions. vectors/ has the checks."""
import pytest

from harness import BUILD, QEMU, run, succeeded


def agreeing_cases(vector_bytes, instructions, seed):
    program = BUILD / "arm64" / "engines" / "vectors"
    result = run(QEMU / "qemu-aarch64", "-cpu", "max", program, vector_bytes, instructions, seed,
                 timeout=900)
    return int(succeeded(result).stdout.split()[0])


# 80 bytes is no power of two, and its predicates take more than one word.
@pytest.mark.parametrize("vector_bytes", [16, 80])
def test_random_vector_instructions(vector_bytes):
    assert agreeing_cases(vector_bytes, instructions=80, seed=vector_bytes) > 100_000


@pytest.mark.slow
@pytest.mark.parametrize("vector_bytes", [32, 64, 256])
def test_a_million_random_vector_instructions(vector_bytes):
    assert agreeing_cases(vector_bytes, instructions=600, seed=vector_bytes) > 1_000_000
