# SPDX-License-Identifier: MIT
"""Runs the commands in docs/guides/walkthrough.md, and checks their output against the page."""
import pytest

from harness import ROOT, run, succeeded
from harness.data_flow import ask, find, ties
from harness.manual import follow


@pytest.mark.arch("arm64")
def test_the_walkthrough(guest):
    (guest.dir / "tests").symlink_to(ROOT / "tests")
    assert follow(guest, "guides/walkthrough.md") == \
        {"record", "find", "origin", "taint", "diff", "cfg"}
    assert succeeded(run("grep", "-c", "<path", guest.dir / "check.svg")).stdout != "0\n"


@pytest.mark.arch("x86_64")
def test_its_answers_are_the_same_for_another_architecture(guest):
    (guest.dir / "key").write_text("FJB&HWBI*TBT")
    succeeded(guest.run("tiptoe record -- licence key"))
    path = guest.dir / "trace.bin"
    unmasked, decoded = (ask("origin", path, match["n"], match["addr"] + "/12", "--after")["source"]
                         for match in find(path, "--string", "OPEN-SESAME!"))
    table = guest.arch.address_of("licence", "masked")
    assert f"licence+{table:#x}" in [source.get("loc") for source in unmasked]
    assert ties(decoded, "offset") == {at: {(at + 4) % 12} for at in range(12)}
    read, = find(path, "--string", "FJB&HWBI*TBT")
    sinks = ask("taint", path, read["n"], read["addr"] + "/12", "--after")["sink"]
    assert [(sink["times"], sink["symbol"].partition("+")[0]) for sink in sinks
            if sink["kind"] == "branch"] == [(12, "check")]
