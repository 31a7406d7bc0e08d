# SPDX-License-Identifier: MIT
"""Bytes that x86 processors read differently, and registers that no trace holds."""
import json

import pytest

from harness import objects, succeeded, tiptoe
from harness.crafted import meta_of, sanitized
from harness.crafted_x64dbg import CODE, HEAP, Recording

RECENT = {"7.ebx": "0x8", "80000001.ecx": "0x20"}


def texts(path, *options):
    return [line["text"] for line in objects("dump", path, *options) if line["type"] == "inst"]


@pytest.fixture
def path(tmp_path):
    """Without a .meta."""
    made = Recording().inst("f30fbdc1").inst("f3480fbc0510000000").inst("66ffe0").inst("66eb10")
    succeeded(tiptoe("export", made.save(tmp_path), "--format", "qbdt", "-o", tmp_path / "out"))
    meta_of(tmp_path / "out").unlink(missing_ok=True)
    return tmp_path / "out"


def expected(lzcnt="lzcnt", tzcnt="tzcnt", is_amd=False):
    return [f"{lzcnt} eax, ecx", f"{tzcnt} rax, qword ptr [rip + 0x10]",
            *(["jmp ax", "jmp 0x1023"] if is_amd else ["jmp rax", f"jmp {CODE + 0x23:#x}"])]


def test_the_option_names_the_processor(path):
    assert texts(path) == texts(path, "--cpu", "Intel") == expected()
    assert texts(path, "--cpu", "AMD, no-tzcnt") == expected(tzcnt="bsf", is_amd=True)
    assert texts(path, "--cpu", "no-lzcnt", "--cpu", "no-tzcnt") == expected("bsr", "bsf")
    for bad in "haswell", "":
        result = sanitized("dump", path, "--cpu", bad)
        assert result.returncode == 2 and "no-lzcnt" in result.stderr and not result.stdout


@pytest.mark.parametrize("cpu, options, listing", [
    ({"vendor": "GenuineIntel", "cpuid": RECENT}, [], expected()),
    ({"vendor": "GenuineIntel", "cpuid": dict.fromkeys(RECENT, "0x0")}, [], expected("bsr", "bsf")),
    ({"vendor": "AuthenticAMD", "cpuid": {**RECENT, "7.ebx": "0x7"}}, ["--cpu", "intel"],
     expected(tzcnt="bsf")),
    ({"vendor": "AuthenticAMD", "cpuid": 5}, [], expected(is_amd=True))])
def test_the_meta_names_the_processor(path, cpu, options, listing):
    lines = [{"type": "meta", "version": 1, "arch": "x86_64", "module_base": "0x0", "cpu": cpu},
             {"type": "end", "n": 4, "reason": "exit"}]
    meta_of(path).write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert texts(path, *options) == listing


def words(addr, size, *values):
    return [(at, *values) for at in range(addr, addr + size, 8)]


def sources(path, n, value):
    return [(line["bytes"], int(line["addr"], 16), line["size"])
            for line in objects("origin", path, n, value) if line.get("kind") == "initial"]


def test_a_value_is_followed_through_avx_512_registers(tmp_path):
    made = Recording().inst(si=HEAP, di=HEAP + 0x100)
    made.inst("62e1fe486f06", words(HEAP, 64, 1))  # vmovdqu64 zmm16, [rsi]
    made.inst("62a1fd286fc8")  # vmovdqa64 ymm17, ymm16
    made.inst("62e1fe287f4f01", words(HEAP + 0x120, 32, 0, 1))  # vmovdqu64 [rdi + 32], ymm17
    made.inst("62b2762026c9").inst("c5fb93c1").inst()  # vptestnmb k1, ymm17, ymm17; kmovd eax, k1
    path = made.save(tmp_path)
    assert sources(path, 6, "zmm16") == [([[0, 63]], HEAP, 64)]
    assert sources(path, 6, f"{HEAP + 0x130:#x}/16") == [([[0, 15]], HEAP + 16, 16)]
    assert sources(path, 6, "ah") == [([[0, 0]], HEAP + 8, 8)]
