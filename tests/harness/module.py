# SPDX-License-Identifier: MIT
"""Altered copies of a guest's module."""
import re
import struct

from harness import BUILD, run, succeeded


def write_module_with_abi(guest, abi):
    """Writes other.ko in the guest's directory. Returns the real module's (major, minor)."""
    path = BUILD / "kmod" / guest.name / "tiptoe.ko"
    symbols = succeeded(run("readelf", "-sSW", path)).stdout
    value, section = re.search(r": (\w+) +8 OBJECT .* (\d+) abi_version$", symbols, re.M).groups()
    start, = re.search(rf"\[ *{section}\] \S+ +\w+ +\w+ (\w+)", symbols).groups()
    module = bytearray(path.read_bytes())
    real = struct.unpack_from("<II", module, int(start, 16) + int(value, 16))
    struct.pack_into("<II", module, int(start, 16) + int(value, 16), *abi)
    (guest.dir / "other.ko").write_bytes(module)
    return real
