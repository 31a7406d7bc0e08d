# SPDX-License-Identifier: MIT
"""The decoder agrees with QEMU on random instructions. differential/ has the checks."""
import os

import pytest

from harness import BUILD, run, succeeded

QEMU = os.environ.get("TIPTOE_QEMU_USER", "qemu-aarch64")


def differential(part, vector_bytes, trials, seed):
    result = run(QEMU, "-seed", seed, "-cpu", "max,pauth-impdef=on",
                 BUILD / "arm64" / "exact" / "differential", part, vector_bytes, trials, seed)
    if result.returncode == 77:
        pytest.skip(f"{QEMU} lacks {part}; TIPTOE_QEMU_USER can name a newer one")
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
