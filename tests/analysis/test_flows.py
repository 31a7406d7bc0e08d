# SPDX-License-Identifier: MIT
"""The flows of real programs. tests/differential checks each instruction's against a CPU."""
from harness.data_flow import ask


def test_every_change_in_a_windows_program_is_in_a_write_set(reference):
    summary = ask("taint", reference / "samples" / "boombox.trace64", 0, "0x10/1")["summary"]
    assert summary["unmodelled"] == 0 and summary["gaps"] > 0


def test_a_protected_program_s_value_is_followed_to_its_bytecode(reference):
    source, = ask("origin", reference / "samples" / "vmp3.trace32", 512, "eax")["source"]
    assert (source["kind"], source["addr"], source["size"]) == ("initial", "0x452177", 4)
