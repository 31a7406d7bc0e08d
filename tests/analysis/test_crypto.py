# SPDX-License-Identifier: MIT
"""find --crypto names each place where an algorithm ran."""
import os
import shutil

import pytest

from harness import ROOT, crafted, run, succeeded, tiptoe
from harness.data_flow import find

AESE = 0x4e284820


def ran_at(directory, offsets, names=()):
    trace = crafted.Trace()
    for name in names:
        trace.symbol(*name)
    for offset in offsets:
        trace.anchor(crafted.BASE + offset)
        for _ in range(4):
            trace.inst(AESE)
    return trace.save(directory)


def test_each_function_is_listed_once(tmp_path):
    path = ran_at(tmp_path, [0x1000, 0x1010, 0x1000, 0x5000, 0x5100, 0x9000],
                  [("hash", 0x1000, 16), ("encrypt", 0x1010, 16)])
    assert [(line.get("symbol") or line["loc"], line["first"], line["last"])
            for line in find(path, "--crypto")] == [
        ("hash+0xc", 0, 11), ("encrypt+0xc", 4, 7),
        ("demo+0x500c", 12, 19), ("demo+0x900c", 20, 23)]


@pytest.mark.parametrize("load, is_listed", [(0xb9400020, True), (0xb94003e0, False)],
                         ids=["ldr w0, [x1]", "ldr w0, [sp]"])
def test_code_that_only_restores_registers_runs_no_algorithm(tmp_path, load, is_listed):
    trace = crafted.Trace()
    trace.anchor(crafted.BASE + 0x1000)
    primes = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
    for constant in (int(prime ** (1 / 3) % 1 * 2 ** 32) for prime in primes):
        trace.inst(load, regs={0: constant},
                   entries=[crafted.entry(1, crafted.DATA, constant.to_bytes(4, "little"))])
    assert [line["algorithm"] for line in find(trace.save(tmp_path), "--crypto")] == \
        ["SHA-256"] * is_listed


def test_the_list_is_bounded(tmp_path):
    path = ran_at(tmp_path, range(0, 300 * 0x1000, 0x1000))
    result = succeeded(tiptoe("find", path, "--crypto"))
    assert len(result.stdout.splitlines()) == 11 and "246 more locations" in result.stdout
    assert "--from 1024" in result.stderr
    assert len(find(path, "--crypto")) == 256
    assert len(find(path, "--crypto", "--from", 1024)) == 44
    assert len(tiptoe("find", path, "--crypto", "--limit", 20).stdout.splitlines()) == 20


@pytest.mark.slow
def test_a_go_programs_cipher_is_not_hidden_by_its_map_hash(guest):
    shutil.copy(ROOT / "tests/analysis/encrypts.go", guest.dir)
    succeeded(run("go", "build", "encrypts.go", cwd=guest.dir, env={
        **os.environ, "GOARCH": guest.arch.pick(arm64="arm64", x86_64="amd64"),
        "GOCACHE": str(guest.dir / "cache")}))
    succeeded(guest.run("tiptoe record -- ./encrypts", timeout=280))
    functions = [line["symbol"] for line in find(guest.dir / "trace.bin", "--crypto")
                 if line["algorithm"] == "AES"]
    assert "hash" in functions[0]
    for function in "expandKeyAsm", "encryptBlockAsm":
        assert any(function in name for name in functions)
