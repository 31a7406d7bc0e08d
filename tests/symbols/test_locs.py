# SPDX-License-Identifier: MIT
"""The spellings of a LOC, a module and an instruction's number at each moment."""
import pytest

from harness import objects, tiptoe
from harness.crafted import BASE, BL_PLUS_256, DATA, RET, START, Trace, sanitized
from harness.crafted_x64dbg import Recording

HERE, THERE = BASE + 0x1000000, BASE + 0x2000000
LIBC = "/usr/lib/aarch64-linux-gnu/libc-2.31.so"


def load(trace, number, path, base, **keys):
    trace.line(type="module", id=number, name=path.rpartition("/")[2], path=path, base=hex(base),
               slide=hex(base), end=hex(base + 0x8000), **keys)
    return trace.event("map", start=hex(base), end=hex(base + 0x4000), module=number)


def name(trace, number, text, addr=0x1100):
    return trace.line(type="symbol", module=number, name=text, addr=hex(addr), size=0x10)


def address(path, n, text, *options):
    state, = objects("at", path, n, "--mem", text, *options)
    return int(state["mem"][0]["addr"], 16)


def dumped(*args):
    return [line["n"] for line in objects("dump", *args) if line["type"] == "inst"]


def refusal(*args):
    result = sanitized(*args)
    assert (result.returncode, result.stdout) == (2, "") and "hint: " in result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    trace = Trace().inst(regs={3: DATA, 29: DATA + 0x100, 31: DATA + 0x200}).symbol("sub_add", 0x20)
    trace.symbol("github.com/a/b.(*T).Run", 0x40).symbol("_Z3tagB5cxx11i", 0x60)
    trace.symbol("__dl__ZN6soinfo4loadEv", 0x80)
    load(trace, 1, LIBC, HERE, soname="libc.so.6").anchor(HERE, {3: DATA, 29: DATA + 0x100,
                                                                 31: DATA + 0x200}).inst()
    load(trace, 2, "/data/base.apk!/lib/libfoo.so", THERE).store(b"12345678", DATA + 8)
    return trace.inst().save(tmp_path_factory.mktemp("simple"))


@pytest.mark.parametrize("text, expected", [
    ("38F0h", BASE + 0x38f0), ("sub_38F0", BASE + 0x38f0), ("FUN_001038f0", BASE + 0x38f0),
    ("FUN_000038f0", BASE + 0x38f0), ("loc_38F0+1Ah", BASE + 0x390a),
    ("fcn.000038f0", BASE + 0x38f0),
    (".text:00000000000038F0", BASE + 0x38f0), (f"sub_{HERE + 8:X}", HERE + 8),
    (f"{HERE + 8:X}h", HERE + 8), ("libfoo.so!0x38f0", THERE + 0x38f0),
    ("libfoo.so:38f0", THERE + 0x38f0), ("libfoo.so+38F0h", THERE + 0x38f0),
    ("libfoo.so!FUN_001038f0", THERE + 0x38f0),
    ("base.apk!/lib/libfoo.so!sub_38F0", THERE + 0x38f0),
    ("libfoo.so+0x38f0-4", THERE + 0x38ec), ("libc-2.31.so+0x10", HERE + 0x10),
    ("sub_add", BASE + 0x20), ("demo!sub_add-0x10", BASE + 0x10),
    ("github.com/a/b.(*T).Run", BASE + 0x40), ("tag[abi:cxx11]+4", BASE + 0x64),
    ("sp-0x10", DATA + 0x1f0), ("$x3+8", DATA + 8), (" FP - 10h / 8", DATA + 0xf0),
    ("soinfo::load", BASE + 0x80), ("pc", HERE + 8)])
def test_each_spelling(simple, text, expected):
    assert address(simple, 3, text) == expected
    for command in "origin", "taint":
        value = objects(command, simple, 3, text.partition(" /")[0] + "+0" * (text == "pc"))[0]
        assert int(value["addr"], 16) == expected


def test_a_disassemblers_name_is_of_the_chosen_module(simple):
    assert address(simple, 0, "sub_38F0", "--module", "libc.so") == HERE + 0x38f0
    assert "libfoo.so:sub_F0000" in refusal("at", simple, 0, "--mem", "sub_F0000")


@pytest.mark.parametrize("name", ["add", "b64", "decade"])
def test_a_name_of_hexadecimal_letters_is_no_address(simple, name):
    assert f"no symbol or module called '{name}'" in refusal("at", simple, 0, "--mem", name)
    assert address(simple, 0, "ffffd0001230") == 0xffffd0001230


def test_x86_registers(tmp_path):
    path = Recording().inst(sp=0x7000, bx=0x5000).inst(sp=0x7000, bx=0x5000).save(tmp_path)
    assert [address(path, 1, text) for text in ("sp-0x10", "$rsp+8", "%rbx")] == \
        [0x6ff0, 0x7008, 0x5000]


@pytest.mark.parametrize("command", ["origin", "taint"])
def test_a_register_with_a_size_is_memory_or_is_refused(simple, command):
    def value(text):
        line = objects(command, simple, 3, text)[0]
        return line.get("reg") or int(line["addr"], 16), line["size"]

    assert value("x3/16") == (address(simple, 3, "x3/16"), 16)
    message = refusal(command, simple, 3, "x3/4")
    assert "x3:4" in message and "x3+0/4" in message
    assert [value(text) for text in ("x3:4", "x3+0/4", "w3/2")] == [("x3", 4), (DATA, 4), ("x3", 2)]
    assert "holds an address" in refusal("at", simple, 3, "--mem", "w3/2")


@pytest.mark.parametrize("text, is_found", [
    ("libc.so", True), ("libc.so.6", True), ("LIBC-2.31.SO", True), (" libc.so.6 ", True),
    (LIBC, True), ("/lib/aarch64-linux-gnu/libc.so.6", True), ("aarch64-linux-gnu/libc.so", True),
    ("./libc.so.6", True), ("/nonsense/libc.so.6", False), ("linux-gnu/libc.so.6", False),
    ("/aarch64-linux-gnu/libc.so.6", False), ("libc", False), ("c.so.6", False), ("", False)])
def test_each_name_of_a_module(simple, text, is_found):
    result = tiptoe("dump", simple, "--module", text)
    assert result.returncode == (0 if is_found else 2)
    assert ("libc-2.31.so+0x0" in result.stdout) == is_found


def test_an_exact_name_of_a_module_wins(tmp_path):
    trace = load(Trace().inst(), 1, "/lib/libz.so.1", HERE).anchor(HERE).inst()
    path = load(trace, 2, "/opt/libz.so", THERE).anchor(THERE).inst().save(tmp_path)
    assert dumped(path, "--module", "libz.so") == [2]


def test_the_end(simple):
    assert [objects("at", simple, n)[0]["n"] for n in ("end", "end-1", " END - 3")] == [3, 2, 0]
    assert dumped(simple, "--from=end-1") == [2, 3]
    assert "before the start" in tiptoe("at", simple, "end-4").stderr
    assert "whole number" in tiptoe("at", simple, "end+1").stderr


def test_the_end_of_a_file_of_system_calls(tmp_path):
    path = Trace(anchored=False).svc(63).svc(64).svc(93).save(tmp_path)
    assert [x["nr"] for x in objects("dump", path, "--from=end") if x["type"] == "syscall"] == [93]


def call(trace, base):
    """Three instructions: the call, a store to the library's variable, and the return."""
    trace.anchor(START).inst(BL_PLUS_256, regs={30: START + 4})
    trace.anchor(base + 0x1100, {30: START + 4}).store(b"1", base + 0x6000).inst(RET)
    return trace.anchor(START + 4).inst()


@pytest.fixture(scope="module")
def in_turn(tmp_path_factory):
    """liba.so runs at 1, libb.so in its place at 5, and liba.so elsewhere at 9. Then that goes."""
    trace = Trace()
    call(name(name(load(trace, 1, "/liba.so", HERE), 1, "run"), 1, "only_at_first", 0x1200), HERE)
    call(name(load(trace, 2, "/libb.so", HERE), 2, "other"), HERE)
    call(name(load(trace, 3, "/liba.so", THERE), 3, "run"), THERE)
    trace.event("map", start=hex(THERE), end=hex(THERE + 0x4000), module=3, unloaded=True)
    return trace.store(b"2", THERE + 0x6000).save(tmp_path_factory.mktemp("in_turn"))


def test_a_place_is_where_its_module_is_at_that_moment(in_turn):
    for text in "run", "liba.so:run", "liba.so+0x1100":
        assert [address(in_turn, n, text) for n in (1, 9)] == [HERE + 0x1100, THERE + 0x1100]
        assert "not loaded at instruction 12" in refusal("at", in_turn, 12, "--mem", text)
    assert address(in_turn, 9, "only_at_first") == THERE + 0x1200
    assert "not loaded at instruction 1" in refusal("at", in_turn, 1, "--mem", "other")
    assert objects("origin", in_turn, 11, "liba.so+0x6000/1")[0]["addr"] == hex(THERE + 0x6000)


def test_a_search_follows_the_module(in_turn):
    def found(text, *options):
        return [line["n"] for line in objects("find", in_turn, "--addr", text, *options)]

    assert found("run/1") == found("liba.so+0x6000") == [1, 9]
    assert found("other/1") == found("libb.so+0x6000") == [5]
    assert found(hex(HERE + 0x6000)) == [1, 5]
    assert found("lr-4", "--from", 2) == [4, 8]


def test_a_function_follows_the_module(in_turn):
    def calls(text):
        return [line["n"] for line in objects("calls", in_turn, "--function", text)]

    assert (calls("run"), calls("libb.so+0x1100")) == ([1, 9], [5])
    graph = tiptoe("cfg", in_turn, "--function", "other", "--json").stdout
    assert "libb.so" in graph and "liba.so" not in graph


def test_a_question_at_the_end(simple):
    assert objects("origin", simple, "end", "x3")[0]["n"] == 3


def test_a_link_to_a_trace_has_its_names(simple, tmp_path):
    (tmp_path / "first").symlink_to(simple)
    (tmp_path / "second").symlink_to("first")
    assert address(tmp_path / "second", 3, "sub_add") == BASE + 0x20
