# SPDX-License-Identifier: MIT
"""Debian's gdb-multiarch on recordings. The numbered faults are those that rr and GEF have had."""
import re
import shutil

import pytest

from harness import BUILD, ROOT, objects
from harness.debugger import SANITIZED, Server, functions_in, moment, plain_gdb, replay
from harness.elf import library

pytestmark = pytest.mark.matrix

NAME = "Wilhelmina-Rose"
SOURCE, QUIET = f"directory {ROOT}", "handle SIGUSR1 nostop noprint"
PLUGIN = "__thread int calls = %d; int work(int x) { calls += x; return calls * %d; }"


def crash(recorder, *options, stripped=False):
    program = shutil.copy(recorder.arch.programs / "crossed_threads", recorder.dir)
    if stripped:
        recorder.arch.tool("strip", program)
    assert recorder.run([program, NAME], *options).returncode == 139
    return recorder.trace()


def value(answer):
    return answer.split()[-1]


def test_a_crash_leads_back_to_the_other_threads_write(recorder):
    """The walk in docs/guides/time-travel.md."""
    trace = crash(recorder)
    (_, _, crashed, at_crash, account, own_errno, _, caught, at_write, threads, name, its_errno,
     source, when) = replay(
        trace.path, SOURCE, QUIET, "continue", "backtrace", "print *which", "print errno",
        "watch -l which->balance", "reverse-continue", "backtrace", "info threads", "print name",
        "print errno", "origin name[i]", "when")
    assert "SIGSEGV" in crashed and "/* the crash */" in crashed
    assert functions_in(at_crash) == ["read_balance", "report", "main"] and "year=2026" in at_crash
    assert 'name = "Wilhelmi"' in account
    assert re.search(r'Thread 2 "clerk <&>" hit .*/\* the fault \*/', caught, re.S)
    assert functions_in(at_write)[:3] == ["rename_account", "clerk", "start_thread"]
    assert ("[PAC]" in at_write) == (recorder.arch == "arm64" and recorder.guest.cpu == "max")
    assert len(re.findall(r"^[ *] \d +Thread", threads, re.M)) == 2
    assert f'"{NAME}"' in name and f": {ord(NAME[-1]):x}" in source
    assert (value(own_errno), value(its_errno)) == ("33", "2")
    assert moment(when) == max(line["n"] for line in trace.instructions_in("rename_account")
                               if any(access["op"] == "write" and access["size"] == 1
                                      for access in line.get("mem", [])))

    *_, at_crash, _, _, at_write = plain_gdb(
        trace.path, QUIET, "continue", "backtrace", "watch -l which->balance", "reverse-continue",
        "backtrace 2")
    assert functions_in(at_crash + at_write) == \
        ["read_balance", "report", "main", "rename_account", "clerk"]


def test_steps_signals_and_our_commands(recorder):
    trace = crash(recorder)
    (_, signal, handler, back, again, _, _, _, _, second, _, out, to_call, _, to_return, write,
     wrong) = replay(
        trace.path, SOURCE, "continue", "stepi", "reverse-stepi", "continue", QUIET,
        "break read_balance", "continue", "continue", "print *which", "delete", "reverse-finish",
        "goto call", "stepi", "goto return", "last-write account.balance", "goto 99G")
    assert "received signal SIGUSR1" in signal and "count_signal" in handler
    assert "pthread_kill" in back and "received signal SIGUSR1" in again
    assert "Wilhelmi" in second and "in report (year=2026)" in out and "report(2026)" in to_call
    assert "does not have this function's return" in to_return
    assert "/* the fault */" in write and "there is no instruction '99G'" in wrong

    _, _, _, *steps = replay(trace.path, SOURCE, QUIET, "break main", "continue",
                             *["next"] * 5, *["reverse-next"] * 4)
    numbers = [int(re.findall(r"^(\d+)\t", step, re.M)[-1]) for step in steps]
    assert [number - numbers[0] for number in numbers] == [0, 1, 2, 3, 4, 5, 4, 3, 2, 1]

    # gdb's last read was of the other thread, and its reverse step names none.
    *_, before, _, back, _, after = replay(
        trace.path, QUIET, "tbreak clerk", "continue", "thread 1", "x/i $pc", "info threads",
        "reverse-stepi", "stepi", "x/i $pc")
    assert "Thread" not in back and before == after


def test_our_commands_keep_to_the_thread_and_the_frame(recorder):
    trace = crash(recorder)
    *_, shown, _, flushed = replay(
        trace.path, QUIET, "continue", "print/x $sp", "last-write account.balance", "thread 1",
        "print/x $sp", "maintenance flush register-cache", "print/x $sp")
    assert value(shown) == value(flushed)

    *_, outer, origin, to_call = replay(
        trace.path, SOURCE, QUIET, "continue", "up", "print/x $sp", "origin $sp",
        "goto call")
    assert int(value(outer), 16).to_bytes(8, "little").hex(" ") in origin
    assert "report(2026)" in to_call


def test_each_hit_of_a_trigger_has_its_return(recorder):
    trace = crash(recorder, "--start", "crossed_threads!read_balance")
    first = trace.instructions_in("read_balance")
    second = [line["n"] for line in first if line["pc"] == first[0]["pc"]][1]
    for way in ["finish"], ["goto return"], ["stepi"] * second:
        *_, when, where = replay(trace.path, QUIET, *way, "when", "info symbol $pc")
        assert moment(when) == second and "left the recorded code" in when
        assert where.startswith("report + ")


def test_a_stripped_program_in_a_scope(recorder):
    trace = crash(recorder, "--module", "crossed_threads", stripped=True)
    names = [f"sub_{recorder.arch.address_of('crossed_threads', name):x}" for name in (
        "read_balance", "report", "main", "rename_account", "clerk")]
    balance = int(trace.meta("module")[0]["slide"], 16) + 8 + \
        recorder.arch.address_of("crossed_threads", "account")
    _, _, at_crash, out, _, _, at_write, _, call, before, *steps, after = replay(
        trace.path, QUIET, "continue", "backtrace 3", "reverse-finish", f"watch *(long *){balance}",
        "reverse-continue", "backtrace 2", "delete", "reverse-finish", "when",
        *["reverse-nexti"] * 14, *["nexti"] * 14, "when",
        options=["--stale", "--sysroot", BUILD / recorder.arch / "sysroot"], program=SANITIZED)
    assert functions_in(at_crash + at_write) == names
    assert names[1] in out and names[4] in call
    assert all(names[4] in step for step in steps), "each goes over the call of open()"
    assert moment(before) == moment(after)


@pytest.fixture
def passing(recorder):
    program = shutil.copy(recorder.arch.programs / "passing_libraries", recorder.dir)
    plugins = [library(recorder.arch, recorder.dir / f"lib{name}.so", PLUGIN % numbers, "-g", "-O0",
                       "-Wl,--build-id") for name, numbers in (("one", (10, 2)), ("two", (20, 3)))]
    trace = recorder.record([program, *plugins], input="hello")
    first, second = (line.split() for line in trace.output.splitlines())
    assert first[0] == second[0] and (first[1], second[1]) == ("22", "66")
    return trace


def test_watchpoints(recorder, passing):
    """rr #3936, #3388 and #1530, and the kernel's write."""
    _, _, _, forwards, n, stepped, back, _, _, kernel, _, _, in_rep, count = replay(
        passing.path, "break store_wide", "continue", "watch area[9]", "continue", "when",
        "reverse-stepi", "when", "delete", "watch area[17]", "continue", "delete",
        "watch area[40]", "reverse-continue", "print $rcx")
    assert "New value = 10" in forwards and "New value = 0" in stepped
    assert moment(back) == moment(n) - 1
    assert "New value = 101" in kernel and "read" in kernel
    if recorder.arch == "x86_64":
        assert "fill" in in_rep and value(count) == "24"
    _, _, _, _, _, end = replay(passing.path, "break store_wide", "continue", "watch area[9]",
                                "continue", "delete 1", "continue")
    assert "No more reverse-execution history" in end


def test_libraries_come_and_go(recorder, passing):
    """rr #2032 and #1484, and GEF #1044."""
    _, _, early, _, first, maps, second, listed, _, back, _, late, from_end = replay(
        passing.path, "break main", "continue", "info proc mappings", "break work", "continue",
        "info proc mappings", "continue", "info sharedlibrary", "finish", "reverse-continue",
        "goto end", "info proc mappings", "reverse-continue")
    assert "libone" not in early + late and "libone.so" in maps and "libtwo" not in maps + late
    assert "[stack]" in early and "[heap]" in maps
    assert "work (x=1)" in first and "work (x=2)" in second
    assert "libtwo.so" in listed and "libone" not in listed
    assert "work (x=2)" in back and "work (x=2)" in from_end
    assert "work (x=1)" in replay(passing.path, "break work", *["reverse-continue"] * 2,
                                  options=["--from", "end"])[-1]

    # gcc describes no thread-local variable on arm64, so the packet is sent by hand.
    for module, expected in zip(passing.meta("module")[-2:], (11, 22)):
        last = objects("calls", passing.path, "--function", f"{module['name']}:work")[0]["end_n"]
        with Server(passing.path, "--from", last) as server:
            listed = server.ask("qXfer:libraries-svr4:read::0,fff")
            handle = re.search(rf'{module["name"]}" lm="0x(\w+)"', listed)[1]
            address = server.ask(f"qGetTLSAddr:0,0,{handle}")
            assert server.ask(f"m{address},4") == f"{expected:02x}000000"


def test_only_the_files_that_ran_are_served(recorder, passing):
    one, two = recorder.dir / "libone.so", recorder.dir / "libtwo.so"
    (recorder.dir / "elsewhere").mkdir()
    moved = shutil.move(two, recorder.dir / "elsewhere")
    shutil.copy(one, two)
    shutil.copy(one, recorder.dir / "copy.so")
    with Server(passing.path, "--sysroot", BUILD / recorder.arch / "sysroot") as server:
        assert server.read_file(one) == one.read_bytes() and server.open(one, 2) == "F-1,1e"
        assert server.read_file(f"/lib/{recorder.arch.loader}").startswith(b"\x7fELF")
        for other in two, recorder.dir / "copy.so", passing.path, "/etc/passwd":
            assert server.open(other) == "F-1,2"
    with Server(passing.path, "--sysroot", recorder.dir / "elsewhere") as server:
        assert server.read_file(two) == open(moved, "rb").read()


def test_a_crash_outside_the_scope_is_said_to_be_there(recorder):
    source = "#include <stdlib.h>\nint main(int count) { return atoi((char *)(long)count); }"
    recorder.arch.tool("gcc", "-g", "-w", "-xc", "-", "-o", recorder.dir / "parse", input=source)
    assert recorder.run(["./parse"], "--module", "parse").returncode == 139
    crashed, threads = replay(recorder.trace().path, "continue", "info threads")
    assert "SIGSEGV" in crashed and "the signal came at" in crashed
    assert "as it left the recorded code" in threads
