# SPDX-License-Identifier: MIT
"""tiptoe cfg, on crafted runs and on other tools' traces. Graphviz and expat read its output."""
import collections
import json
import os
import re
from xml.etree import ElementTree

import pytest

from harness import run as run_program, succeeded, tiptoe
from harness.crafted_runs import BASE, CODE, NOP, STACK, Recording, Run, objects, sanitized

MAIN, F, H, OUTSIDE = 0x1000, 0x2000, 0x4000, 0x20000
SVG = "{http://www.w3.org/2000/svg}"


def program():
    return Run(main=MAIN, f=F, h=H)


def shape(path, *options):
    """Blocks as (offset, length, count), and edges as (offset, offset, count, kind)."""
    graph, = objects("cfg", path, *options)
    at = [int(block["pc"], 16) - BASE for block in graph["blocks"]]
    return ([(at[block["id"]], block["length"], block["count"]) for block in graph["blocks"]],
            sorted((at[edge["from"]], at[edge["to"]], edge["count"], edge["kind"])
                   for edge in graph["edges"]))


def looping(trips=3):
    """Two instructions, and then a loop that jumps back into what was one block."""
    run = program().nops(2)
    for left in reversed(range(trips)):
        run.write().nops().jump_if(MAIN + 8, left)
    return run.nops(2)


LOOP = ([(0x1000, 2, 1), (0x1008, 3, 3), (0x1014, 2, 1)],
        [(0x1000, 0x1008, 1, "next"), (0x1008, 0x1008, 2, "taken"),
         (0x1008, 0x1014, 1, "not_taken")])


def texts_in(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).iter(SVG + "text")]


def test_a_later_jump_splits_a_block_and_the_last_block_is_kept(tmp_path):
    path = looping().save(tmp_path)
    assert shape(path) == LOOP
    first, loop, last = objects("cfg", path)[0]["blocks"]
    assert (first["marks"], last["marks"], loop["symbol"]) == (["start"], ["end"], "main+0x8")
    assert loop["instructions"][0] == {"pc": hex(BASE + 0x1008), "code": "200000f9",
                                       "text": "str x0, [x1]", "count": 3}


def test_an_interval_and_splitting_after_stores(tmp_path):
    path = looping().save(tmp_path)
    assert shape(path, "--from", 5, "--count", 4) == \
        ([(0x1008, 3, 2)], [(0x1008, 0x1008, 1, "taken")])
    assert shape(path, "--split-on-store")[0] == \
        [(0x1000, 2, 1), (0x1008, 1, 3), (0x100c, 2, 3), (0x1014, 2, 1)]


def test_changed_code_gives_variants_that_edges_join(tmp_path):
    run = program()
    for word in NOP, 0xd2800020, NOP:
        run.inst(word).nops().jump(MAIN)
    graph, = objects("cfg", run.save(tmp_path))
    assert [(block["pc"], block["variant"], block["length"], block["count"])
            for block in graph["blocks"]] == \
        [(hex(BASE + MAIN), 0, 3, 2), (hex(BASE + MAIN), 1, 3, 1)]
    assert [(edge["from"], edge["to"]) for edge in graph["edges"]] == [(0, 1), (1, 0)]


def test_a_jump_into_changed_code_splits_that_variant(tmp_path):
    run = program().nops(2).jump_if(MAIN + 4, False).jump(MAIN)
    run.inst(0xd2800020).nops().jump_if(MAIN + 4, True).nops().jump_if(MAIN + 4, False).jump(MAIN)
    assert shape(run.save(tmp_path))[0] == \
        [(0x1000, 3, 1), (0x100c, 1, 2), (0x1000, 1, 1), (0x1004, 2, 2)]


def test_threads_are_followed_separately(tmp_path):
    run = program().nops().thread(2, anchored=False).anchor(BASE + F).nops()
    path = run.thread(1).nops().thread(2).nops().save(tmp_path)
    assert shape(path) == ([(MAIN, 2, 1), (F, 2, 1)], [])
    assert shape(path, "--tid", 2) == ([(F, 2, 1)], [])


def test_a_signal_is_no_branch_and_hides_none(tmp_path):
    def interrupt():
        here = run.here
        run.signal(14).resume(H, STACK - 4096, "signal").ret(0xf000).syscall(139)
        run.signal(14, at=here).resume(H, STACK - 4096, "sigreturn", "signal")
        return run.sigreturn(here, STACK)

    run = program().nops(2)
    for left in 2, 1, 0:
        run.write()
        interrupt().nops().jump_if(MAIN + 8, left)
        interrupt()
    path = run.nops(2).save(tmp_path)
    blocks, edges = shape(path)
    assert ([block for block in blocks if block[0] < H], edges[:-1]) == LOOP
    assert edges[-1] == (H, 0xf000, 12, "return")
    assert objects("cfg", path, "--calls")[0]["edges"] == []


@pytest.mark.parametrize("meta", [True, False])
def test_a_gap_is_no_branch(tmp_path, meta):
    path = program().nops().resume(F, STACK, "outside").nops().save(tmp_path, meta=meta)
    assert shape(path) == ([(MAIN, 1, 1), (F, 1, 1)], [])
    assert objects("cfg", path)[0]["blocks"][1]["marks"] == ["gap", "end"]


def test_a_call_that_was_not_recorded_is_a_gap(tmp_path):
    run = program().call(OUTSIDE).leave_scope().come_back(MAIN + 4, STACK).nops()
    graph, = objects("cfg", run.save(tmp_path))
    assert (graph["edges"], graph["gaps"]) == \
        ([], [{"from": 0, "to": 1, "count": 1, "kind": "untraced"}])


def test_a_function_or_a_module_passes_over_its_calls(tmp_path):
    path = program().call(OUTSIDE).ret(MAIN + 4).call(F).ret(MAIN + 8).nops().save(tmp_path)
    assert shape(path, "--function", "main") == ([(MAIN, 3, 1)], [])
    assert shape(path, "--module", "demo")[1] == \
        [(MAIN, MAIN + 4, 1, "after_call"), (MAIN + 4, F, 1, "call"), (F, MAIN + 8, 1, "return")]


def test_a_repeated_string_instruction_is_no_branch(tmp_path):
    made = Recording().inst()
    for left in 3, 2, 1:
        made.inst("f3aa", [(0x500000 - left, 0, 7)], ip=CODE + 1, cx=left, di=0x500000 - left)
    graph, = objects("cfg", made.inst(cx=0).save(tmp_path))
    assert [line["count"] for line in graph["blocks"][0]["instructions"]] == [1, 3, 1]
    assert (len(graph["blocks"]), graph["edges"]) == (1, [])


def as_graphviz_reads(path, *options):
    source = succeeded(sanitized("cfg", path, "-o", "-", *options)).stdout
    result = succeeded(run_program("dot", "-Tdot_json", input=source))
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_hot_paths_stand_out_and_the_looks_can_be_changed(tmp_path):
    path = looping(50).save(tmp_path)
    graph = as_graphviz_reads(path)
    cold, hot, _ = graph["edges"]
    assert (cold["label"], hot["label"], hot["tail"], hot["head"]) == (" 1", " 49", 1, 1)
    assert float(hot["penwidth"]) > 3 * float(cold["penwidth"]) and hot["color"] != cold["color"]
    assert graph["objects"][1]["fillcolor"] != graph["objects"][0]["fillcolor"]
    assert "b.ne   0x1008" in graph["objects"][1]["label"]
    bare = as_graphviz_reads(path, "--no-counts", "--no-text", "--shape", "Ellipse")
    assert not any(edge.get("label") for edge in bare["edges"])
    assert bare["objects"][1]["shape"] == "ellipse" and "b.ne" not in bare["objects"][1]["label"]


@pytest.mark.parametrize("name, start", [("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"),
                                         ("g.dot", b"digraph"), ("-граф .json", b'{"blocks"')])
def test_the_name_picks_the_format(tmp_path, name, start):
    result = succeeded(sanitized("cfg", looping().save(tmp_path), "-o", name, cwd=tmp_path))
    assert (tmp_path / name).read_bytes().startswith(start)
    assert "3 blocks, 3 edges" in result.stderr


HOSTILE = ['a"b\'c', "</b></td><script>x</script>", "]]> --> &amp; &lt; &#0; &x;", "{a|<p>b}",
           "\\N \\G \\l \\", '"]; evil [label="', "%s%n", "функция 関数"]


@pytest.mark.parametrize("options", [[], ["--calls"], ["--shape", "record"]])
def test_hostile_names_stay_text(tmp_path, options):
    run, names = Run(), [*HOSTILE, "\x1b[31m\n\u202e\uffff", "é" * 5000]
    run.lines[1].update(name='m"<&>\x1b', path='/m"<&>\x1b')
    for at, name in enumerate(names):
        run.symbol(name, F + 0x100 * at).call(F + 0x100 * at).nops().ret(MAIN + 4 + 4 * at)
    path = run.save(tmp_path)
    succeeded(sanitized("cfg", path, "-o", tmp_path / "g.svg", *options))
    texts = [text.replace("\xa0", " ") for text in texts_in(tmp_path / "g.svg")]
    assert {*HOSTILE, r'm"<&>\x1b+0x1000', "é" * 72 + "..."} <= set(texts)
    assert r"\x1b[31m\x0a\xe2\x80\xae\xef\xbf\xbf" in texts
    graph, = objects("cfg", path, *options)
    assert set(HOSTILE) <= {block.get("symbol") for block in graph["blocks"]}
    assert len(as_graphviz_reads(path, *options)["objects"]) == len(graph["blocks"])
    for command in ["calls", path], ["info", "--stats", path], ["info", tmp_path]:
        assert not re.search("[\0-\t\v-\x1f\u202e]", succeeded(sanitized(*command)).stdout)


def test_a_long_block_is_shortened_only_in_pictures(tmp_path):
    path = program().nops(1000).save(tmp_path)
    succeeded(sanitized("cfg", path, "-o", tmp_path / "g.svg"))
    texts = texts_in(tmp_path / "g.svg")
    assert texts.count("nop") == 199 and "... 801 more ..." in texts
    assert len(objects("cfg", path)[0]["blocks"][0]["instructions"]) == 1000


def test_a_graph_that_is_too_large_is_refused_and_nothing_is_lost(tmp_path):
    run = program()
    for _ in range(2100):
        run.jump(run.here + 8)
    path, old = run.save(tmp_path), tmp_path / "g.svg"
    old.write_text("earlier")
    result = sanitized("cfg", path, "-o", old, env={"PATH": "/nowhere"})
    assert result.returncode == 2 and "too large" in result.stderr and "--function" in result.stderr
    assert old.read_text() == "earlier" and len(os.listdir(tmp_path)) == 3
    assert len(objects("cfg", path)[0]["blocks"]) == 2100


@pytest.mark.parametrize("script, cause", [(None, "apt install graphviz"),
                                           ("kill -XCPU $$", "took over 15 seconds"),
                                           ("echo 'no luck' >&2; exit 1", "failed: no luck")])
def test_trouble_with_graphviz_is_explained(tmp_path, script, cause):
    if script:
        (tmp_path / "dot").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "dot").chmod(0o755)
    result = sanitized("cfg", looping().save(tmp_path), "-o", tmp_path / "g.svg",
                       env={"PATH": str(tmp_path)})
    assert result.returncode == 2 and cause in result.stderr
    assert not (tmp_path / "g.svg").exists()


@pytest.mark.parametrize("options, cause", [
    ([], "no output is named"), (["-o", "g.jpg"], "does not tell the format"),
    (["-o", "g.svg", "--json"], "does not go with"), (["-o", "none/g.svg"], "cannot write"),
    (["-o", "g.dot", "--shape", 'x"]'], "not a shape"), (["-o", "/dev/full", "--json"], "space"),
    (["--json", "--calls", "--split-on-store"], "leave one of them out"),
    (["--json", "--function", "h"], "no function ran at h")])
def test_wrong_options_are_explained(tmp_path, options, cause):
    result = sanitized("cfg", looping().save(tmp_path), *options, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr and "hint: " in result.stderr


@pytest.mark.parametrize("name, instructions, pcs", [("boombox.trace64", 2163, 1032),
                                                     ("vmp3.trace32", 11644, 2655)])
def test_the_samples_give_their_published_figures(reference, name, instructions, pcs):
    graph, = objects("cfg", reference / "samples" / name)
    lines = [line for block in graph["blocks"] for line in block["instructions"]]
    assert (sum(line["count"] for line in lines), len(lines)) == (instructions, pcs)


def test_every_step_of_tenets_log_is_in_the_graph_of_the_same_run(reference):
    log = (reference / "samples" / "boombox.tenet.log").read_text()
    pcs = [int(pc, 16) for pc in re.findall(r"\brip=(\w+)", log)]
    steps = collections.Counter(zip(pcs, pcs[1:]))
    graph, = objects("cfg", reference / "samples" / "boombox.trace64")
    blocks = [[int(line["pc"], 16) for line in block["instructions"]] for block in graph["blocks"]]
    for edge in graph["edges"]:
        assert steps[blocks[edge["from"]][-1], blocks[edge["to"]][0]] == edge["count"]
    assert all(step in steps for block in blocks for step in zip(block, block[1:]))


def test_the_dispatcher_of_a_virtual_machine_is_on_top_and_largest(reference, tmp_path):
    succeeded(tiptoe("cfg", reference / "samples" / "vmp3.trace32", "-o", tmp_path / "g.svg"))
    texts = list(ElementTree.parse(tmp_path / "g.svg").iter(SVG + "text"))
    title, remark = sorted(texts, key=lambda text: -float(text.get("font-size")))[:2]
    assert (title.text.split()[0], remark.text) == ("0x412631", "dispatches to 40 blocks")
    assert float(title.get("y")) == min(float(text.get("y")) for text in texts if "×" in text.text)
