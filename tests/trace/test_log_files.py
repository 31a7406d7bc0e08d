# SPDX-License-Identifier: MIT
"""Replay logs as files: packing, unpacking, and what is wrong with them."""
import random
import re

import pytest

from harness import ROOT, objects, succeeded
from harness.log import HEADER_SIZE, IS_DATA, blocks_of, with_blocks

RELEASED = sorted(ROOT.glob("tests/released/traces/*/*.bin"))
REAL = ROOT / "tests/released/traces/log-1/sleep.bin"


def listing(tiptoe, path):
    return re.sub(r'"file_size":\d+', "", succeeded(tiptoe("dump", "--json", path)).stdout)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_packed_trace_gives_the_same_records_back(tiptoe, tmp_path, path):
    packed, back, copy = tmp_path / "packed", tmp_path / "back", tmp_path / "copy"
    succeeded(tiptoe("export", path, "--format", "qbdt", "-o", copy))
    succeeded(tiptoe("export", path, "--format", "log", "-o", packed))
    succeeded(tiptoe("export", packed, "--format", "qbdt", "-o", back))
    assert listing(tiptoe, copy) == listing(tiptoe, packed)
    # Any export may swap a record and a line that are between the same two instructions.
    assert sorted(listing(tiptoe, path).splitlines()) == sorted(listing(tiptoe, back).splitlines())
    assert [objects("info", each)[0]["format"] for each in (packed, back)] == ["log", "qbdt"]
    assert objects("verify", packed)[0]["meta"] == "whole"
    assert '"data"' not in (tmp_path / "packed.meta").read_text()
    assert '"in_log"' not in (tmp_path / "back.meta").read_text()


def test_any_damage_is_an_error_with_its_place(tiptoe, tmp_path):
    whole, path, rng = REAL.read_bytes(), tmp_path / "log", random.Random(21)
    truth = succeeded(tiptoe("dump", "--json", "--count", 3000, REAL)).stdout
    truth = set(re.findall(r'"type":"inst","n":\d+|"regs":{.*?}', truth))
    blocks = list(blocks_of(whole))
    for block, after in rng.choices([pair for pair in zip(blocks, blocks[1:])
                                     if not pair[0].flags & IS_DATA], k=12):
        damaged = bytearray(whole)
        damaged[rng.randrange(block.offset, after.offset)] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        result = tiptoe("verify", path)
        assert result.returncode and f"byte offset {block.offset}" in result.stdout + result.stderr
        shown = tiptoe("dump", "--json", "--count", 3000, path).stdout
        assert set(re.findall(r'"type":"inst","n":\d+|"regs":{.*?}', shown)) <= truth


def test_a_replay_that_differs_gives_none_of_its_run(tiptoe, tmp_path):
    whole, path = REAL.read_bytes(), tmp_path / "log"
    blocks = list(blocks_of(whole))
    path.write_bytes(with_blocks(whole, blocks))
    assert objects("verify", path)[0]["instructions"] == blocks[-1].n

    # The values begin with the first anchor, whose x18 the loader leaves alone.
    first = next(block for block in blocks if block.streams[0])
    first.streams[3] = first.streams[3][:18 * 8] + b"!" + first.streams[3][18 * 8 + 1:]
    path.write_bytes(with_blocks(whole, blocks))
    result = tiptoe("dump", "--json", path)
    assert result.returncode and '"inst"' not in result.stdout
    assert "a replay differs from what was recorded, at instruction 0" in result.stderr


@pytest.mark.parametrize("at, message", [
    (8, "is of version 3, and this tiptoe reads 1"), (12, "needs revision 3 of the interpreter"),
    (HEADER_SIZE - 1, "header is damaged")])
def test_a_header_that_is_not_ours_is_refused(tiptoe, tmp_path, at, message):
    log = bytearray(REAL.read_bytes())
    log[at] = 3
    (tmp_path / "log").write_bytes(log)
    result = tiptoe("info", tmp_path / "log")
    assert result.returncode and message in result.stderr and not result.stdout


def test_a_log_that_is_cut_short_is_recovered_as_a_log(tiptoe, tmp_path):
    whole, path = REAL.read_bytes(), tmp_path / "log"
    last = [block for block in blocks_of(whole) if block.streams[0]][-1]
    path.write_bytes(whole[:last.offset + 60])
    assert last.n and "truncated" in tiptoe("info", path).stderr
    succeeded(tiptoe("recover", path, "-o", tmp_path / "whole"))
    info, = objects("info", tmp_path / "whole")
    assert (info["format"], info["instructions"]) == ("log", last.n)
