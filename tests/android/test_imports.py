# SPDX-License-Identifier: MIT
"""The module imports nothing that Android's generic kernels are known to lack."""
from pathlib import Path

from harness import BUILD
from harness.arch import ARM64


def test_every_import_has_been_reviewed():
    lines = Path(__file__).with_name("imports.list").read_text().splitlines()
    reviewed = {name for line in lines if not line.startswith("#") for name in line.split()}
    imported = ARM64.tool("nm", "--undefined-only", "--just-symbols", BUILD / "kmod/6.1/tiptoe.ko")
    assert "register_kprobe" in imported.split()
    assert not set(imported.split()) - reviewed, "see imports.list"
