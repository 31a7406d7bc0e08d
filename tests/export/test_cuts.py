# SPDX-License-Identifier: MIT
"""export to QBDT: other versions, and cuts that still verify."""
import json
import random
import sys

import pytest

from harness import objects, run, succeeded, tiptoe
from harness.crafted import BL_PLUS_256, DATA, RET, START, Trace, busy_trace, meta_of
from harness.viewers import export


def instructions(path, *options):
    """All but their numbers."""
    return [{**line, "n": None} for line in objects("dump", "--state", path, *options)
            if line["type"] == "inst"]


def verified(path):
    (verdict,) = objects("verify", path)
    return verdict


def test_a_copy_lists_as_the_original_does(tmp_path):
    path, out = busy_trace().save(tmp_path), tmp_path / "out.bin"
    export(path, "qbdt", out)
    *lines, end = objects("dump", "--state", path)
    assert objects("dump", "--state", out) == [*lines, {**end, "file_size": out.stat().st_size}]
    assert verified(out)["rules"]["count"]["status"] == "ok"


def test_every_cut_holds_what_dump_chooses_and_verifies(tmp_path):
    trace, out = busy_trace(), tmp_path / "out.bin"
    path, chance = trace.save(tmp_path), random.Random(1)
    for first in range(trace.n):
        for narrowing in [], ["--tid", 1], ["--module", "demo"]:
            options = ["--from", first, "--count", chance.randrange(1, 16), *narrowing]
            export(path, "qbdt", out, *options)
            assert instructions(out) == instructions(path, *options), options
            assert verified(out)["meta"] == "whole"


def test_system_calls_keep_their_lines_in_a_cut(tmp_path):
    export(busy_trace().save(tmp_path), "qbdt", tmp_path / "out", "--from", 7, "--count", 1)
    lines = {line["type"]: line for line in map(json.loads, meta_of(tmp_path / "out").open())}
    assert (lines["syscall"]["index"], lines["syscall"]["nr"], lines["write"]["by"]) == (0, 63, 0)
    assert (lines["end"]["n"], lines["end"]["reason"]) == (1, "cut")


def memory_at(path, n):
    return succeeded(tiptoe("at", path, n, "--mem", f"{DATA:#x}/3")).stdout


@pytest.mark.parametrize("meta", [True, False])
def test_what_another_thread_wrote_is_unknown_in_a_cut(tmp_path, meta):
    trace = Trace().store(b"\xaa\xbb\xbb").thread(2).store(b"\xcc\xdd", addr=DATA + 1)
    trace.thread(1).inst().load(b"\xaa\xcc")
    export(trace.save(tmp_path, meta=meta), "qbdt", tmp_path / "out", "--tid", 1)
    assert "aa cc ??" in memory_at(tmp_path / "out", 1), "the next read shows the second byte"
    assert verified(tmp_path / "out")["rules"]["memory"]["checked"] == 1


def test_a_race_with_the_part_left_out_is_explained_but_a_misread_is_not(tmp_path):
    trace = Trace().store(b"a").load(b"b")
    export(trace.save(tmp_path), "qbdt", tmp_path / "out", "--count", 2)
    assert tiptoe("verify", tmp_path / "out").returncode == 1
    export(trace.thread(2, since=0).store(b"b").save(tmp_path), "qbdt", tmp_path / "out",
           "--count", 2)
    assert verified(tmp_path / "out")["ok"]


def test_a_module_alone_is_a_scoped_recording(tmp_path):
    trace = Trace().store(b"\xaa\xbb").inst(BL_PLUS_256, regs={30: START + 8})
    trace.line(type="module", id=1, name="lib", base=hex(START), slide="0x0")
    trace.event("map", start=hex(START + 0x100), end=hex(START + 0x200), module=1)
    trace.inst(pc=START + 0x104, regs={0: 9}).store(b"\xcc").inst(RET).inst(pc=START + 8)
    export(trace.save(tmp_path), "qbdt", tmp_path / "out", "--module", "demo")
    assert objects("info", tmp_path / "out")[0]["records"]["event"] == 2
    assert instructions(tmp_path / "out")[2]["state"]["regs"]["x0"] == "0x9"
    assert "?? bb" in memory_at(tmp_path / "out", 2) and verified(tmp_path / "out")["ok"]


def test_an_earlier_meta_does_not_outlive_its_trace(tmp_path):
    export(busy_trace().save(tmp_path), "qbdt", tmp_path / "out")
    export(Trace().inst().save(tmp_path, meta=False), "qbdt", tmp_path / "out")
    assert not meta_of(tmp_path / "out").exists()


def test_the_independent_reader_sees_one_run_in_every_version(reference, tmp_path):
    def listed(path):
        return succeeded(run(sys.executable, "-B", reference / "tools" / "qbdt.py", path,
                             "--list")).stdout.splitlines()

    source, out = reference / "vectors" / "v9-blocks.bin", tmp_path / "out.bin"
    *rows, totals = listed(source)
    for version in 4, 5, 7, 8, 9:
        summary = export(source, "qbdt", out, "--qbdt-version", version)
        *our_rows, our_totals = listed(out)
        assert our_rows == rows and our_totals.startswith(f"v{version} ") and verified(out)["ok"]
        assert bool(summary["image_bytes_left_out"]) == (version < 9)
        assert bool(summary["results_left_out"]) == (version < 8)
    assert our_totals.split()[4:] == totals.split()[4:]
    older = reference / "vectors" / "v4-blocks.bin"
    assert export(older, "qbdt", out, "--qbdt-version", 7)["filled_in"] == len(rows)
    assert export(older, "qbdt", out, "--qbdt-version", 8)["filled_in"] == 0
    assert listed(out)[:-1] == rows
