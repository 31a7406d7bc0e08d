# SPDX-License-Identifier: MIT
"""One real recording, with signals, threads and changing code, in the viewers' formats."""
import itertools
import json
import subprocess

import pytest

from harness import TIPTOE, objects, succeeded, tiptoe
from harness.viewers import export, read_drcov, read_tenet

recordings = {}


@pytest.fixture
def path(guest):
    if guest not in recordings:
        succeeded(guest.run(["tiptoe", "record", "--", "call_shapes"]))
        recordings[guest] = guest.dir / "trace.bin"
    return recordings[guest]


def instructions(path, *options):
    """One at a time, since with their states they are large."""
    with subprocess.Popen([TIPTOE, "dump", path, "--json", *options],
                          stdout=subprocess.PIPE) as dump:
        yield from (json.loads(line) for line in dump.stdout if line.startswith(b'{"type":"inst"'))
    assert dump.returncode == 0


def graph(path, *options):
    whole, = objects("cfg", path, *options)
    code = {block["id"]: tuple((line["pc"], line["code"]) for line in block["instructions"])
            for block in whole["blocks"]}
    return ({code[block["id"]]: block["count"] for block in whole["blocks"]},
            sorted((code[edge["from"]], code[edge["to"]], edge["count"])
                   for edge in whole["edges"]))


@pytest.mark.arch("x86_64")
def test_x64dbg_gives_back_the_same_pcs_registers_and_graph(path, tmp_path):
    out = tmp_path / "out.trace64"
    assert export(path, "x64dbg", out)["instructions"] > 50_000
    for ours, back in itertools.zip_longest(instructions(path, "--state"),
                                            instructions(out, "--state")):
        flags = int(ours["state"]["regs"]["rflags"], 16)
        assert int(ours["state"]["nzcv"], 16) == \
            sum((flags >> bit & 1) << at for at, bit in enumerate([11, 0, 6, 7])), ours["n"]
        for key in "tid", "pc", "code":
            assert back[key] == ours[key], ours["n"]
        for key in "regs", "vregs":
            assert back["state"][key] == ours["state"][key], ours["n"]
    # The format has no signals, so it cannot keep a block whole that a handler interrupts.
    signals = objects("calls", path, "--function", "signals")[0]
    for part in ("--count", signals["n"]), ("--from", signals["n"] + signals["instructions"]):
        assert graph(out, *part) == graph(path, *part)
    succeeded(tiptoe("verify", out))

    first = objects("calls", path, "--function", "factorial")[0]
    again, = (call for call in objects("calls", out) if call["n"] == first["n"])
    assert (again["args"][0], again["result"]) == ("0x4", "0x18")


def test_tenet_has_each_state_of_the_first_thread(path, guest, tmp_path):
    export(path, "tenet-text", tmp_path / "out", "--count", 30_000, "--from", 50_000)
    lines = read_tenet(tmp_path / "out", skip=guest.arch.pick(arm64=1, x86_64=0))
    ours = [{**{name: int(value, 16) for name, value in line["state"]["regs"].items()},
             guest.arch.pick(arm64="pc", x86_64="rip"): int(line["pc"], 16)}
            for line in instructions(path, "--state", "--count", "30000", "--from", "50000")]
    common = ours[0].keys() & lines[0][0].keys()
    assert len(common) >= 17 and len(lines) >= len(ours) == 30_000
    for (regs, _), state in zip(lines, ours):
        assert all(regs[name] == state[name] for name in common), state


def test_drcov_covers_just_the_bytes_that_ran(path, tmp_path):
    export(path, "drcov", tmp_path / "out")
    modules, blocks = read_drcov(tmp_path / "out")
    ran = {(int(line["pc"], 16), len(line["code"]) // 2) for line in instructions(path)}
    assert {modules[module][0] + offset + at for module, offset, length in blocks
            for at in range(length)} == {pc + at for pc, size in ran for at in range(size)}


@pytest.mark.parametrize("version", [4, 5, 9])
def test_another_version_verifies(path, tmp_path, version):
    export(path, "qbdt", tmp_path / "out", "--qbdt-version", version)
    before, after = (objects("verify", trace)[0] for trace in (path, tmp_path / "out"))
    assert after["ok"] and after["instructions"] == before["instructions"]
