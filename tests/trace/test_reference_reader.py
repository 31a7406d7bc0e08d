# SPDX-License-Identifier: MIT
"""We read what the independent reader reads, and it reads what we write."""
import sys

import pytest

from harness import BUILD, objects, run, succeeded

SLOTS = {**{f"x{number}": number for number in range(31)}, "sp": 31}


def as_reference_lists(inst, values):
    """`values` are its own, and stand in where ours are unknown, which it does not show."""
    changes = [f"r{SLOTS[name]}={value}" for name, value in inst["regs"].items()
               if value != inst["state"]["regs"][name]]
    accesses = [f"{access['op'][0].upper()}[{access['addr']}]={access['value'] or theirs}"
                for access, theirs in zip(inst["mem"], values, strict=True)]
    return " ".join([f"{inst['n']} t{inst['tid']} {inst['pc']} {inst['code']}",
                     f"nzcv={int(inst['nzcv'], 16):04b}", *changes, *accesses])


def assert_read_alike(reference, path):
    listed = succeeded(run(sys.executable, reference / "tools" / "qbdt.py", path, "--list"))
    *rows, totals = listed.stdout.splitlines()
    ours = [line for line in objects("dump", "--state", path) if line["type"] == "inst"]
    assert rows
    for inst, row in zip(ours, rows, strict=True):
        values = [word.split("=")[1] for word in row.split() if "[" in word]
        assert as_reference_lists(inst, values) == row
    (info,) = objects("info", path)
    assert totals.split() == [f"v{info['version']}",
                              *(f"{kind}={count}" for kind, count in info["records"].items())]
    return info


def test_every_vector_reads_alike_and_verifies(reference, tiptoe):
    versions = set()
    for path in sorted((reference / "vectors").glob("*.bin")):
        versions.add(assert_read_alike(reference, path)["version"])
        succeeded(tiptoe("verify", path))
    assert versions == {4, 5, 6, 7, 8, 9}


@pytest.mark.parametrize("version", [4, 5, 7])
def test_what_we_write_is_accepted(reference, tmp_path, version):
    path = tmp_path / "sample.bin"
    path.write_bytes(succeeded(run(BUILD / "unit" / "write_sample", version, 20000,
                                   text=False)).stdout)
    info = assert_read_alike(reference, path)
    assert info["version"] == version and info["blocks"] > 1
