# SPDX-License-Identifier: MIT
"""The Python package, against the commands."""
import copy
import gc
import os
import pickle
import random
import shutil
import sys
import threading

import pytest

from harness import BUILD, ROOT, objects, run, succeeded
from harness.crafted import Trace
from harness.crafted_x64dbg import HEAP, busy_recording
from harness.data_flow import find
from harness.terminal import PATIENCE

RELEASED = ROOT / "tests/released/traces"
SLEEP = RELEASED / "log-1/sleep.bin"


@pytest.fixture(scope="module")
def package():
    sys.path.insert(0, str(BUILD / "python"))
    return __import__("tiptoe")


def python(*args):
    return run(sys.executable, "-B", *args, env={**os.environ, "PYTHONPATH": str(BUILD / "python")})


def numbers(steps):
    return [step.n for step in steps]


@pytest.mark.parametrize("path", [SLEEP, *RELEASED.glob("*/x86_64-threads.bin")],
                         ids=lambda path: path.stem)
def test_steps_and_scans_are_what_dump_shows(package, path):
    lines = [line for line in objects("dump", path) if line["type"] == "inst"]
    choice = random.Random(1)
    with package.open(path) as trace:
        assert len(trace) == len(lines) and trace[-1] == trace[len(trace) - 1]
        assert numbers(trace[10:0:-4]) == [10, 6, 2] and trace[5:][1].n == 6
        for line in choice.sample([line for line in lines if line["mem"]], 5):
            step, access = trace[line["n"]], line["mem"][0]
            addr, size = int(access["addr"], 16), access["size"]
            state, = objects("at", path, step.n, "--stack", "--mem", f"{addr:#x}/{size}")
            assert (step.tid, hex(step.pc), step.text, step.loc, step.symbol, step.code.hex()) == \
                tuple(map(line.get, ("tid", "pc", "text", "loc", "symbol", "code")))
            assert state["regs"].items() <= {k: hex(v) for k, v in step.regs.items()}.items()
            assert list(map(hex, step.vectors)) == list(state["vregs"].values())
            assert {name: hex(value) for name, value in step.changes.items()} == line["regs"]
            assert step.accesses[0] == (access["op"], addr, size, bytes.fromhex(access["value"]))
            assert [frame.n for frame in step.stack] == [frame["n"] for frame in state["stack"]]
            assert "".join("??" if byte is None else f"{byte:02x}"
                           for byte in step.peek(addr, size)) == state["mem"][0]["value"]
            runs = [other["n"] for other in lines if other["pc"] == line["pc"]]
            assert numbers(trace.executions(step.pc)) == numbers(trace.executions(step.loc)) == runs
            assert numbers(trace.executions(step.pc, before=step.n, reverse=True)) == \
                [n for n in reversed(runs) if n < step.n]
            assert numbers(trace.accesses(addr, size)) == sorted(
                {hit["n"] - (hit["type"] != "inst")
                 for hit in find(path, "--addr", f"{addr:#x}/{size}")} - {-1})
            assert step in list((trace.writes if access["op"] == "write" else trace.reads)(addr,
                                                                                           size))
        register, tid, module = next(iter(state["regs"])), step.tid, step.loc.rpartition("+")[0]
        assert numbers(trace.changes(register, tid=tid, after=step.n)) == \
            [line["n"] for line in lines[step.n + 1:] if register in line["regs"] and
             line["tid"] == tid]
        assert numbers(trace.steps(module=module)) == \
            [line["n"] for line in lines if line["loc"].startswith(module + "+")]


def test_the_analyses_are_objects(package):
    with package.open(SLEEP) as trace:
        assert trace.info().instructions == len(trace) and trace.verify().ok
        opened = next(call for call in trace.syscalls() if call.name == "openat" and not call.error)
        step = trace[opened.n]
        assert step.regs["x1"] == step.address("x1") == opened.args[1]
        read = next(call for call in trace.syscalls() if call.name == "read")
        assert read.data[:4] == b"\x7fELF" == trace[read.n + 1].memory(read.args[1], 4)
        source, = trace[read.n + 1].origin(read.args[1], 4).findings
        assert (source.syscall, source.offset, source.copied) == ("read", 0, True)
        assert "branch" in {sink.kind for sink in trace.taint(syscall=read.n).findings}
        assert next(trace.find(bytes=b"\x7fELF")).addr == read.args[1]
        assert "libc.so.6" in {string.text for string in trace.strings()}
        *_, call = trace.calls(function="malloc", depth=1)
        inner = trace[call.end_n - 1]
        assert inner.after_return.regs["x0"] == call.result and inner.call.n < call.end_n
        assert inner.after_return.heap(call.result).size == call.args[0]
        assert trace.unpack() == [] and trace.cfg(function="malloc").blocks


def test_a_size_counts_however_it_is_given(package):
    with package.open(SLEEP) as trace:
        step = trace[1000]
        assert step.origin("sp", 2).value.size == step.origin(step.regs["sp"], 2).value.size == 2
        by_size = list(trace.executions(step.pc, 8))
        assert list(trace.executions(f"{step.pc:#x}/8")) == by_size
        assert len(by_size) > len(list(trace.executions(step.pc)))
        assert list(trace.find(string=b"libc")) == list(trace.find(string="libc")) != []
        assert next(trace.steps(after=step)).n == 1001
        calls = trace.syscalls()
    with pytest.raises(package.Error, match="closed"):
        next(calls)


def test_an_x64dbg_recording_has_its_own_registers(package, tmp_path):
    with pytest.warns(package.TraceWarning, match="thread ids"):
        trace = package.open(busy_recording(32).save(tmp_path))
    assert trace[1].regs["eax"] == 7 and trace[1].memory(HEAP, 1) == b"a"


def test_errors_are_exceptions(package, tmp_path):
    trace = package.open(SLEEP)
    for error, words, action in [
        (package.Error, "cannot open", lambda: package.open(tmp_path / "none")),
        (package.Error, "not a QBDT", lambda: package.open(__file__)),
        (package.Error, "nowhere", lambda: trace.executions("nowhere")),
        (package.Error, "no register", lambda: trace.changes("rax")),
        (package.Error, "nowhere", lambda: list(trace.calls(function="nowhere"))),
        (package.UnknownMemory, "0x10 is unknown", lambda: trace[0].memory(16, 1)),
        (IndexError, "no step", lambda: trace[len(trace)]),
        (ValueError, "64 MiB", lambda: trace[0].memory(0, 1 << 40)),
        (ValueError, "64 bits", lambda: trace.reads(-1)),
        (ValueError, "null", lambda: trace.executions("a\0")),
        (TypeError, "copied", lambda: copy.deepcopy(trace)),
        (TypeError, "copied", lambda: pickle.dumps(trace[0])),
    ]:
        with pytest.raises(error, match=words):
            action()
    path = Trace().inst().inst().save(tmp_path, meta=False)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.warns(package.TraceWarning, match="truncated"):
        assert len(package.open(path)) == 1


def test_nothing_is_used_after_it_is_closed(package):
    trace = package.open(SLEEP)
    step, scan, twin, errors = trace[5], trace.steps(), copy.copy(trace), []

    def work(seed):
        choice = random.Random(seed)
        try:
            while True:
                trace[choice.randrange(len(trace))].stack
                next(trace.steps(after=choice.randrange(1000)))
                started.set()
        except package.Error as error:
            errors.append(str(error))
    started = threading.Event()
    threads = [threading.Thread(target=work, args=[seed]) for seed in range(3)]
    for thread in threads:
        thread.start()
    assert started.wait(PATIENCE)
    twin.close()
    for thread in threads:
        thread.join()
    assert errors == ["the trace is closed"] * 3
    for action in lambda: step.regs, lambda: next(scan), trace.info:
        with pytest.raises(package.Error, match="closed"):
            action()
    step = package.open(SLEEP)[5]
    gc.collect()
    assert step.symbol == "_dl_start"


def test_a_file_that_changes_is_an_error(package, tmp_path):
    path = shutil.copy(SLEEP, tmp_path)
    trace = package.open(path)
    os.truncate(path, 1000)
    with pytest.raises(package.Error):
        list(trace.steps())


@pytest.mark.slow
def test_the_example_lists_bytecode_with_its_operands(guest):
    script = "local s = 0 for i = 1, 30 do s = s + i * 2 end"
    succeeded(guest.run(["tiptoe", "record", "--", "luajit", "-joff", "-e", script]))
    listing = succeeded(python(ROOT / "examples/bytecode.py", guest.dir / "trace.bin")).stdout
    ran = [line.split()[4:] for line in listing.splitlines()]
    # KSHORT 2 30 and ADDVV 0 0 5, as "luajit -bl" has them. The fields are A, C and B.
    assert ran.count(["02", "1e", "00"]) == 1 and ran.count(["00", "05", "00"]) == 30
