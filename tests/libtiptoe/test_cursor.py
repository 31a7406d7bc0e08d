# SPDX-License-Identifier: MIT
"""The shared library's cursor, through ctypes, held to what the reading commands say."""
import ctypes
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint64, c_void_p

import pytest

from harness import BUILD, ROOT, objects, run, succeeded
from harness.crafted import DATA, START, busy_trace

RUN, READ, WRITE, BACKWARDS, HERE = 1, 2, 4, 8, 16
THREADS = ROOT / "tests/released/traces/7a151e8/arm64-threads.bin"


def structure(*members):
    """A member is a name, for a number; or a name and a type."""
    return type("", (ctypes.Structure,), {"_fields_": [
        (member, c_uint64) if isinstance(member, str) else member for member in members]})


PLACE = "place", structure("pc", ("module", c_char_p), ("symbol", c_char_p), "offset", "within")
Search = structure("size", "flags", "start", "end", "tid")
Step = structure("size", "arch", "tid", PLACE, ("text", c_char_p), ("before", POINTER(c_uint64)),
                 "inst")
Thread = structure("size", "tid", ("name", c_char_p), PLACE, ("registers", POINTER(c_uint64)),
                   "is_outside", "pointer", "has_pointer")
Frame = structure("size", PLACE, ("kind", c_char_p), "function", "n", "call_n", "has_call")
Mapping = structure("size", "start", "end", "offset", ("rights", c_char_p), ("path", c_char_p))


class Cursor:
    def __init__(self, path):
        self.library = library = ctypes.CDLL(BUILD / "libtiptoe.so.0")
        library.tiptoe_trace_open.restype = library.tiptoe_cursor_new.restype = c_void_p
        library.tiptoe_error.restype = c_char_p
        self.trace = c_void_p(library.tiptoe_trace_open(bytes(path)))
        self.handle = c_void_p(library.tiptoe_cursor_new(self.trace))

    def __getattr__(self, name):
        function = getattr(self.library, f"tiptoe_cursor_{name}")
        return lambda *args: function(self.handle, *(
            c_size_t(arg) if isinstance(arg, int) else arg for arg in args))

    def get(self, name, kind, *args):
        result = kind(ctypes.sizeof(kind))
        return result if getattr(self, f"get_{name}")(*args, byref(result)) == 1 else None

    def each(self, name, kind, *args):
        index = 0
        while result := self.get(name, kind, *args, index):
            yield result
            index += 1

    def search(self, *members):
        found = self.find(byref(Search(ctypes.sizeof(Search), *members)))
        return self.tell() if found == 1 else {0: None, -1: "error"}[found]


@pytest.mark.parametrize("n", [0, 777, 9000, 20000])
def test_a_moment_is_what_at_shows(n):
    (state,), cursor = objects("at", THREADS, n, "--stack", "--mem", "sp/64"), Cursor(THREADS)
    assert cursor.seek(n) == 0
    step = cursor.get("step", Step)
    assert (step.tid, hex(step.place.pc), step.text.decode()) == \
        (state["tid"], state["pc"], state["text"])
    assert f"{step.place.module.decode()}+{step.place.offset:#x}" == state["loc"]
    assert [hex(value) for value in step.before[:32]] == list(state["regs"].values())
    data, states = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
    assert cursor.read(step.before[31], 64, data, states) == (state["mem"][0]["known"] == 64)
    assert "".join(f"{byte:02x}" if kind == 2 else "??"
                   for byte, kind in zip(data.raw, states.raw)) == state["mem"][0]["value"]
    assert [(hex(frame.place.pc), frame.kind.decode(), frame.n)
            for frame in cursor.each("frame", Frame, 0)] == \
        [(frame["pc"], frame["kind"], frame["n"]) for frame in state["stack"]]
    assert (state["tid"], state["pc"]) in [(thread.tid, hex(thread.place.pc))
                                           for thread in cursor.each("thread", Thread)]


def test_moves(tmp_path):
    trace = busy_trace().event("mapping", start="0x1000", end="0x3000", rights="r-xp", path="/a",
                               offset="0x5000")
    cursor = Cursor(trace.inst().save(tmp_path))
    assert [cursor.search(flags, DATA, DATA + 1) for flags in (
        WRITE, WRITE, WRITE, READ | BACKWARDS, READ | HERE, READ | WRITE | BACKWARDS)] == \
        [1, 7, None, 2, 2, 1]
    assert cursor.search(RUN, START + 268, START + 269) == 4
    assert (cursor.to_return(), cursor.tell(), cursor.to_return()) == (1, 5, 0)
    assert (cursor.search(BACKWARDS), cursor.to_call(), cursor.tell()) == (4, 1, 3)
    assert [cursor.search(0, 0, 0, 2) for _ in range(3)] == [10, 11, None]
    assert not list(cursor.each("mapping", Mapping)) and cursor.seek(cursor.count()) == 0
    assert [(entry.start, entry.end, entry.offset, entry.rights, entry.path)
            for entry in cursor.each("mapping", Mapping)] == [(4096, 12288, 20480, b"r-xp", b"/a")]
    assert not cursor.get("step", Step) and cursor.search(1 << 9) == "error"
    assert cursor.seek(99) == -1 and b"no instruction 99" in cursor.library.tiptoe_error()
    cursor.free()
    cursor.library.tiptoe_trace_close(cursor.trace)


def test_the_example(tmp_path):
    succeeded(run("gcc", ROOT / "examples/who_wrote.c", f"-I{ROOT}/user/libtiptoe",
                  f"-I{ROOT}/format/include", BUILD / "libtiptoe.so.0", f"-Wl,-rpath,{BUILD}",
                  "-o", tmp_path / "who_wrote"))
    assert succeeded(run(tmp_path / "who_wrote", busy_trace().save(tmp_path),
                         hex(DATA))).stdout.split("\n") == [
        "7, thread 1: svc #0, over 0x3837363534333231", "    main",
        "1, thread 1: str x0, [x1]", "    main", ""]
