# SPDX-License-Identifier: MIT
"""The decoders, the interpreter and the data flows agree with a CPU on random instructions."""
import pytest

from harness import BUILD, QEMU, run, succeeded


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def output_of(*argv):
    result = run(*argv, timeout=900)
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    return succeeded(result).stdout


def on_arm64(what, vector_bytes, count):
    seed = vector_bytes
    return output_of(QEMU / "qemu-aarch64", "-seed", seed, "-cpu", "max,pauth-impdef=on",
                     BUILD / "arm64/differential", what, vector_bytes, count, seed)


@pytest.mark.parametrize("part, vector_bytes, count", [
    *[("base", size, 200) for size in (16, 48, 64, 256)],
    *[(extension, 48, 1000) for extension in ("MOPS", "LSE128", "SVE2.1")],
    *[slow("base", size, 2000) for size in (32, 80, 128)]])
def test_accesses(part, vector_bytes, count):
    print(on_arm64(part, vector_bytes, count))


# 80 bytes is no power of two, and its predicates take more than one word.
@pytest.mark.parametrize("vector_bytes, count, cases", [
    (16, 80, 100_000), (80, 80, 100_000), *[slow(size, 600, 1_000_000) for size in (32, 64, 256)]])
def test_vector_handlers(vector_bytes, count, cases):
    assert int(on_arm64("vectors", vector_bytes, count).split()[0]) > cases


@pytest.mark.parametrize("vector_bytes, count", [
    (48, 100), slow(16, 500), slow(32, 1500), slow(256, 300)])
def test_arm64_flows(vector_bytes, count):
    print(on_arm64("flows", vector_bytes, count))


@pytest.mark.parametrize("count", [200_000, slow(10_000_000)])
def test_x86_interpreter(count):
    if not (BUILD / "host/flows").exists():
        pytest.skip("this machine is not an x86-64")
    output = output_of(BUILD / "x86_64/programs/random_x64", "check", 1, count)
    assert int(output.split()[0]) > count * 0.8


@pytest.mark.parametrize("count, mnemonics", [(8000, 480), slow(200000, 700)])
def test_x86_flows(count, mnemonics):
    if not (BUILD / "host/flows").exists():
        pytest.skip("this machine is not an x86-64")
    assert int(output_of(BUILD / "host/flows", count, 2).split()[0]) >= mnemonics
