# SPDX-License-Identifier: MIT
"""Stubs and library calls get their names, however the program was linked."""
import re

import pytest

from harness import ROOT
from harness.filters import library_calls
from harness.recording import Recorder

LAYOUTS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now", "-no-pie"],
    "no-plt": ["-fno-plt"],
    "ibt": ["-fcf-protection", "-Wl,-z,ibtplt"],
}


def linked(guest, layout):
    guest.arch.tool("gcc", "-O2", "-fno-builtin", ROOT / "tests" / "programs" / "imports.c", "-o",
                    guest.dir / "imports", *LAYOUTS[layout])
    recorder = Recorder(guest, "fast")
    return recorder.record(["./imports"], "--module", "imports", "--start", "main")


@pytest.mark.stepped
@pytest.mark.parametrize("layout", ["lazy", "now", "no-plt",
                                    pytest.param("ibt", marks=pytest.mark.arch("x86_64"))])
def test_calls_and_stubs_have_their_names(guest, layout):
    trace = linked(guest, layout)
    calls = library_calls(trace)
    assert [call[0] for call in calls] == ["memcpy", "memmove", "memcpy", "strlen", "strcmp"]
    assert calls[3][1] == calls[4][1] == "56"
    listing = guest.arch.tool("objdump", "-d", guest.dir / "imports")
    stubs = {(int(at, 16), name) for at, name in re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)}
    named = {(int(line["addr"], 16), line["name"]) for line in trace.meta("symbol")
             if line["name"].endswith("@plt")}
    assert named <= stubs and len(named) == (0 if layout == "no-plt" else 4)
