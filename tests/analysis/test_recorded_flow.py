# SPDX-License-Identifier: MIT
"""One recording of call_shapes.c, held to its source, to the compiler's output and to binutils."""
import collections
import re

import pytest

from harness import succeeded, tiptoe
from harness.crafted_runs import objects

recordings = {}


@pytest.fixture
def path(guest):
    if guest not in recordings:
        succeeded(guest.run(["tiptoe", "record", "--", "call_shapes"]))
        recordings[guest] = guest.dir / "trace.bin"
    return recordings[guest]


def tree(path, function):
    """The calls of the program's own functions, with their first argument if it is small."""
    lines, depths = [], []
    for call in objects("calls", path, "--function", function):
        depths = [depth for depth in depths if depth < call["depth"]]
        if call["loc"].startswith("call_shapes+") and "@" not in call["symbol"]:
            lines.append(" " * len(depths) + call["symbol"].partition("+")[0])
            if call["symbol"] in ("leaf", "factorial", "dive", "on_signal", "tail_second"):
                lines[-1] += f"({int(call['args'][0], 16)})"
            if "result" in call:
                lines[-1] += f" = {int(call['result'], 16)}"
            if call["end"] != "returned":
                lines[-1] += f" {call['end']}"
            depths.append(call["depth"])
    return lines


TREES = {
    "factorial": ["factorial(4) = 24", " factorial(3) = 6", "  factorial(2) = 2",
                  "   factorial(1) = 1", "   leaf(2) = 2", "  leaf(3) = 6", " leaf(4) = 24"],
    "tail_first": ["tail_first = 33", " tail_second(11) = 33", "  leaf(11) = 33"],
    "jumps": ["jumps = 25", " dive(2) unwound", "  dive(1) unwound", "   dive(0) unwound",
              " leaf(5) = 25"],
    "signals": ["signals = 36", " on_signal(10)", "  leaf(10) = 0", " on_signal(10)",
                "  leaf(10) = 0", " on_signal(12) unwound", "  leaf(12) = 0", " leaf(6) = 36"],
    "switches": ["switches = 49", " leaf(7) = 49"],
    "coroutine": ["coroutine unfinished", " leaf(1) = 0", " leaf(2) = 0"],
    "sorts": ["sorts = 1", " compare = 1"],
}


@pytest.mark.stepped
def test_the_tree_is_that_of_the_source(path):
    assert {function: tree(path, function) for function in TREES} == TREES
    calls = objects("calls", path, "--function", "main", "--depth", 2)
    assert [call["symbol"].removesuffix("@plt") for call in calls] == \
        ["main", "factorial", "tail_first", "jumps", "signals", "switches", "sorts", "rewrites",
         "collatz", "pthread_create", "loops", "pthread_join"]
    assert sum(call["instructions"] for call in calls[1:]) + calls[0]["own_instructions"] == \
        calls[0]["instructions"]


def test_the_tree_stays_the_same_without_the_libraries_code(path, tmp_path):
    succeeded(tiptoe("export", path, "--format", "qbdt", "--module", "call_shapes", "-o",
                     tmp_path / "own.bin"))
    assert {function: tree(tmp_path / "own.bin", function) for function in TREES} == TREES


def test_symbols_change_no_calls_length(path, tmp_path):
    (tmp_path / "bare.bin").symlink_to(path)
    with open(f"{path}.meta") as meta:
        (tmp_path / "bare.bin.meta").write_text("".join(x for x in meta if '"symbol"' not in x))
    named, bare = ({call["n"]: (call["instructions"], call.get("result"))
                    for call in objects("calls", trace) if call["kind"] == "call"}
                   for trace in (path, tmp_path / "bare.bin"))
    assert named == bare and len(named) > 1000


def test_collatz_of_27_takes_41_odd_and_70_even_steps(path, guest):
    graph, = objects("cfg", path, "--function", "collatz")
    assert {edge["count"] for edge in graph["edges"]} == \
        {1, 41, 70, guest.arch.pick(arm64=110, x86_64=69)}
    listing = guest.arch.tool("objdump", "--wide", "--disassemble=collatz",
                              guest.arch.programs / "call_shapes")
    slide = int(graph["blocks"][0]["pc"], 16) - int(graph["blocks"][0]["loc"].split("+")[1], 16)
    # On x86-64 a jump serves only an argument of 1, and nops align the loop.
    unused = guest.arch.pick(arm64=(), x86_64=("nop", "jmp"))
    order = guest.arch.pick(arm64=-1, x86_64=1)
    assert {(int(line["pc"], 16) - slide, bytes.fromhex(line["code"])[::order])
            for block in graph["blocks"] for line in block["instructions"]} == \
        {(int(at, 16), bytes.fromhex(code))
         for at, code, text in re.findall(r"(\w+):\t([\w ]+)\t(.*)", listing)
         if not text.startswith(unused)}


def test_what_enters_a_block_leaves_it(path, guest):
    graph, = objects("cfg", path)
    ins, outs = collections.Counter(), collections.Counter()
    for edge in graph["edges"]:
        ins[edge["to"]] += edge["count"]
        outs[edge["from"]] += edge["count"]
    for block in graph["blocks"]:
        assert ins[block["id"]] == block["count"] or {"start", "signal"} & set(block["marks"])
        assert outs[block["id"]] == block["count"] or \
            any(line["text"] in ("svc #0", "syscall") for line in block["instructions"])
    text = guest.arch.pick(arm64="mov w0, #", x86_64="mov eax, ")
    assert [(block["instructions"][0]["text"], block["length"], block["count"])
            for block in graph["blocks"] if "variant" in block] == \
        [(text + "1", 2, 2), (text + "2", 2, 1)]


def test_the_call_graph_and_the_loops_are_those_of_the_source(path, guest):
    graph, = objects("cfg", path, "--calls", "--module", "call_shapes")
    names = [block.get("symbol") for block in graph["blocks"]]
    assert {names[edge["from"]]: edge["count"] for edge in graph["edges"]
            if names[edge["to"]] == "leaf"} == \
        {"factorial": 3, "tail_second": 1, "jumps": 1, "on_signal": 3, "signals": 1, "coroutine": 2,
         "switches": 1, "collatz": 41, "loops": sum(range(13, 20)) + 100 + 101 + 102}
    # The 18 words of a struct sigaction after its first, which rep stosq clears.
    rep = guest.arch.pick(arm64=[], x86_64=[("signals", 1, 18, 18)])
    stats = objects("info", path, "--stats", "--module", "call_shapes")[0]["stats"]
    assert [(loop["symbol"].partition("+")[0], loop["entries"], loop["min_trips"],
             loop["max_trips"]) for loop in stats["loops"][:4 + len(rep)]] == \
        [("loops", 10, 13, 102), ("collatz", 1, 111, 111), *rep, ("loops", 2, 3, 7),
         ("rewrites", 1, 3, 3)]
    assert [(row["symbol"], row["calls"]) for row in stats["functions"][:2]] == \
        [("loops", 2), ("leaf", 468)]
