# SPDX-License-Identifier: MIT
"""tiptoe info --stats and info DIR."""
import pytest

from harness import succeeded, tiptoe
from harness.crafted_runs import BASE, STACK, Run, objects, sanitized

MAIN, F = 0x1000, 0x2000


def stats_of(path, *options):
    return objects("info", path, "--stats", *options)[0]["stats"]


def loops_of(path):
    return [(loop["symbol"], loop["entries"], loop["trips"], loop["min_trips"], loop["max_trips"])
            for loop in stats_of(path)["loops"]]


def test_mnemonics_and_functions(tmp_path):
    run = Run(main=MAIN, f=F).call(F).put(sp=STACK - 16).call(F).nops(3).ret(F + 8)
    path = run.put(sp=STACK).ret(MAIN + 4).nops().save(tmp_path)
    stats = stats_of(path)
    assert [(row["mnemonic"], row["count"]) for row in stats["mnemonics"]] == \
        [("nop", 6), ("bl", 2), ("ret", 2)]
    assert [(row["symbol"], row["calls"], row["own_instructions"], row["instructions"])
            for row in stats["functions"]] == [("f", 2, 8, 8), ("main", 1, 2, 10)]
    assert stats["loops"] == []
    assert "           8   80.0%             8           2  demo+0x2000 <f>\n" in \
        succeeded(tiptoe("info", path, "--stats")).stdout
    for options in ["--count", 2], ["--from", 3, "--count", 2], ["--from", 8]:
        info, = objects("info", path, "--stats", "--top", 1, *options)
        assert (info["instructions"], info["stats"]["instructions"]) == (10, 2)
        assert len(info["stats"]["mnemonics"]) == 1


def test_a_backward_jump_alone_is_no_loop(tmp_path):
    run = Run(main=MAIN).jump(MAIN + 0x40).jump(MAIN + 8).nops()
    assert loops_of(run.save(tmp_path)) == []


def test_threads_in_one_loop_keep_their_own_trips(tmp_path):
    run = Run(main=MAIN).thread(2, anchored=False).anchor(BASE + MAIN)
    for tid in 1, 2, 1, 2, 2, 1, 2, 2:
        run.thread(tid).nops().jump(MAIN)
    assert loops_of(run.save(tmp_path)) == [("main", 2, 8, 3, 5)]


def test_a_recursive_call_within_a_loop_has_its_own_trips(tmp_path):
    run = Run(main=MAIN).put(sp=STACK - 16).jump_if(MAIN + 12, False).call(MAIN)
    run.put(sp=STACK - 32).jump_if(MAIN + 12, True).jump_if(MAIN + 4, True)
    run.jump_if(MAIN + 12, True).jump_if(MAIN + 4, False).put(sp=STACK - 16).ret(MAIN + 12)
    for _ in range(3):
        run.jump_if(MAIN + 4, True).jump_if(MAIN + 12, True)
    assert loops_of(run.save(tmp_path)) == [("main+0x4", 2, 6, 2, 4)]


def test_a_directory_lists_its_traces_in_order(tmp_path):
    for count, name in enumerate(["9.bin", "9-2.bin", "10.bin", "x\x1b.BIN"], 1):
        Run().nops(count).save(tmp_path, block_size=count % 2 * 4096, status=count)
        (tmp_path / "trace.bin").rename(tmp_path / name)
        (tmp_path / "trace.bin.meta").rename(tmp_path / f"{name}.meta")
    (tmp_path / "10.bin.meta").unlink()
    assert [(line["name"], line["instructions"], line.get("end", {}).get("status"))
            for line in objects("info", tmp_path)] == \
        [("9.bin", 1, 1), ("9-2.bin", 2, 2), ("10.bin", 3, None), (r"x\x1b.BIN", 4, 4)]
    (tmp_path / "1.bin").write_text("something else")
    result = sanitized("info", tmp_path)
    assert result.returncode == 2 and "1.bin" in result.stderr
    assert result.stdout.splitlines()[1].split() == \
        ["9.bin", "1", "-", "1", "/bin/demo", "exited", "with", "status", "1"]


@pytest.mark.parametrize("options, cause", [([], "has no file that ends in .bin"),
                                            (["--stats"], "takes one trace"),
                                            (["--tid", 1], "add --stats")])
def test_wrong_options_are_explained(tmp_path, options, cause):
    result = sanitized("info", tmp_path, *options)
    assert result.returncode == 2 and cause in result.stderr
