# SPDX-License-Identifier: MIT
"""The decoder agrees with QEMU on random instructions. differential/ has the checks."""
import pytest

from harness import BUILD, QEMU, run, succeeded


def differential(part, vector_bytes, trials, seed):
    result = run(QEMU / "qemu-aarch64", "-seed", seed, "-cpu", "max,pauth-impdef=on",
                 BUILD / "arm64" / "exact" / "differential", part, vector_bytes, trials, seed)
    if result.returncode == 77:
        pytest.skip(f"this QEMU lacks {part}")
    print(succeeded(result).stdout)


@pytest.mark.parametrize("vector_bytes", [16, 48, 64, 256])
def test_random_instructions(vector_bytes):
    differential("base", vector_bytes, trials=200, seed=vector_bytes)


@pytest.mark.parametrize("extension", ["MOPS", "LSE128", "SVE2.1"])
def test_random_instructions_of_an_extension(extension):
    differential(extension, 48, trials=1000, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("vector_bytes", [32, 80, 128])
def test_more_random_instructions(vector_bytes):
    differential("base", vector_bytes, trials=2000, seed=vector_bytes)
