# SPDX-License-Identifier: MIT
"""The server's packets on crafted traces, and real gdb on those of a release."""
import os
import re
import socket
import struct
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, TIPTOE, objects, run, succeeded, tiptoe
from harness.crafted import DATA, START, Trace, busy_trace
from harness.crafted_x64dbg import busy_recording
from harness.debugger import Client, Server, framed, moment, plain_gdb, replay

RELEASED = ROOT / "tests/released/traces/7a151e8"
PC = "p20"


def word(value):
    return struct.pack("<Q", value).hex()


@pytest.fixture
def two_threads(tmp_path):
    """Thread 2 stores at 3, and thread 1 loads that at 5."""
    trace = Trace().inst(regs={0: 1}).inst().thread(2).anchor(START + 0x100, {0: 2}).inst()
    return trace.store(b"abcd").inst().thread(1).load(b"abcd").inst().save(tmp_path)


def test_framing(two_threads):
    with Server(two_threads) as server:
        server.send(b"noise$g#00")
        assert server.reader.read(1) == b"-"
        assert server.ask("qAttached") == "1"
        server.send(b"-")
        assert server.receive() == b"1"
        assert server.ask("m" + "0" * 70000) == "E01"
        assert server.ask("vMustReplyEmpty") == server.ask("x0,1") == server.ask("Z9,0,0") == ""
        for refused in "M500000,1:00", "X500000,0:", "P0=00", "G00", "m", "Hg9", "Tp1.9", "pffff":
            assert server.ask(refused) == "E01"
        assert server.ask("QStartNoAckMode") == "OK"
        server.send(framed(b"qC"))
        assert server.reader.read(1) == b"$"


def test_thread_ids_have_a_process_only_if_the_client_wants_one(two_threads):
    with Server(two_threads, features="swbreak+") as server:
        assert "multiprocess+" not in server.features and server.ask("?") == "T05thread:1;"
        assert server.ask("qfThreadInfo") == "m1"
        assert server.ask("c") == "T05thread:1;replaylog:end;"
        assert server.ask("qfThreadInfo") == "m1,2"
        assert server.ask("bc") == "T05thread:1;replaylog:begin;" and server.n == 0


def test_after_a_reverse_stop_in_another_thread_the_registers_are_that_threads(two_threads):
    with Server(two_threads, "--from", "end") as server:
        assert server.ask("Hgp1.1") == server.ask(f"Z0,{START + 0x104:x},4") == "OK"
        assert server.ask("bc") == "T05thread:p1.2;swbreak:;"
        assert server.ask("g").startswith(word(2)) and server.ask(PC) == word(START + 0x104)
        assert server.ask("Hc0") == "OK" and server.ask("bs") == "T05thread:p1.2;"
        assert server.n == 2


def test_a_step_moves_other_threads_but_hides_no_breakpoint_from_a_continue(two_threads):
    with Server(two_threads, "--from", 1) as server:
        server.ask(f"Z1,{START + 0x100:x},4")
        assert server.ask("vCont;s:p1.1") == "T05thread:p1.1;"
        assert server.ask(PC) == word(START + 8)
        assert server.ask("vCont;c") == "T05thread:p1.2;hwbreak:;" and server.n == 2
        assert server.ask("vCont;s:p1.1;c") == "T05thread:p1.1;" and server.n == 6
        assert server.ask("Hcp1.1") == "OK" and server.ask("bc").endswith("replaylog:begin;")


@pytest.mark.parametrize("is_lldb", [False, True])
def test_each_client_ends_after_the_access_forwards_and_at_it_backwards(two_threads, is_lldb):
    with Server(two_threads) as server:
        if is_lldb:
            assert "watchpoint_exceptions_received:after" in server.ask("qHostInfo")
        tagged = DATA + 2 | 0xb4 << 56
        server.ask(f"Z4,{tagged:x},1")
        for move, thread, n in ("c", 2, 4), ("c", 1, 6), ("bc", 1, 5), ("bc", 2, 3):
            assert server.ask(move) == f"T05thread:p1.{thread};awatch:{tagged:x};"
            if not is_lldb:
                assert server.ask(move[:-1] + "s") == f"T05thread:p1.{thread};"
            assert server.n == n


def test_there_is_no_limit_on_breakpoints(two_threads):
    with Server(two_threads) as server:
        for number in range(1500):
            assert server.ask(f"Z{number % 5},{0x1000 + number * 16:x},8") == "OK"
        server.ask(f"Z3,{DATA - 0x1000:x},{1 << 30:x}")
        assert server.ask("c") == f"T05thread:p1.1;rwatch:{DATA:x};"
        assert server.ask("c").endswith("replaylog:end;"), "it does not stick without the step"


def test_what_is_unknown_is_never_zero(tmp_path):
    trace = Trace().store(b"ab").store(b"d", DATA + 3).inst()
    path = trace.event("clobber", addr="0x0", size=2**56, cause="unrecorded").inst().save(tmp_path)
    with Server(path, "--from", 2) as server:
        assert server.ask(f"m{DATA:x},4") == "6162" and server.ask(f"m{DATA + 2:x},2") == "E01"
        assert server.ask("p42") == "x" * 8 and server.ask("g").endswith("x" * 16)
        server.ask("s")
        assert server.ask(f"m{DATA:x},4") == "E01"
        assert server.monitor("stale on") == "" and server.ask(f"m{DATA:x},4") == "6162"
        assert "may have written it before instruction 3" in server.monitor(f"last-write {DATA:#x}")
        server.ask("qHostInfo")
        assert server.ask("p42") == "E01"


@pytest.mark.parametrize("linux, gdb", [(7, 10), (10, 30), (11, 11), (17, 20), (31, 12), (32, 77),
                                        (33, 45), (63, 75), (64, 78)])
def test_signals_have_gdbs_numbers_and_can_be_passed(tmp_path, linux, gdb):
    trace = Trace().inst().event("signal", signal=linux, code=0, pc=hex(START + 4), handled=True)
    trace.event("resume", pc=hex(START + 0x800), causes=["signal"]).anchor(START + 0x800).inst()
    with Server(trace.save(tmp_path)) as server:
        assert server.ask("c") == f"T{gdb:02x}thread:p1.1;" and server.ask(PC) == word(START + 4)
        assert server.ask(f"S{gdb:02x}") == "T05thread:p1.1;"
        assert server.ask(PC) == word(START + 0x800)
        assert server.ask("bc") == f"T{gdb:02x}thread:p1.1;"
        assert server.ask(f"QPassSignals:e;{gdb:x};") == "OK"
        assert server.ask("c").endswith("replaylog:end;")
        assert server.ask("bc").endswith("replaylog:begin;")


def test_a_breakpoint_on_an_instruction_that_faults_comes_before_its_signal(tmp_path):
    trace = Trace().inst().inst()
    trace.event("signal", signal=11, code=1, pc=hex(START + 8), addr="0x18", handled=False)
    with Server(trace.save(tmp_path)) as server:
        server.ask(f"Z0,{START + 8:x},4")
        assert [server.ask("c") for _ in range(2)] == \
            ["T05thread:p1.1;swbreak:;", "T0bthread:p1.1;"]
        assert server.ask("qXfer:siginfo:read::10,8") == "m\x18" + "\0" * 7
        assert server.ask("c") == server.ask("s") == "T05thread:p1.1;replaylog:end;"


def test_a_search_can_be_interrupted(tmp_path):
    trace = Trace().thread(2).inst().thread(1)
    for _ in range(1000):
        trace.inst(pc=START + 0x100)
    succeeded(run(BUILD / "host" / "repeat_trace", trace.save(tmp_path), tmp_path / "long", 100000))
    with Server(tmp_path / "long") as server:
        server.ask(f"Z0,{START + 0x100:x},4")
        server.send(framed(b"vCont;c:p1.2") + b"\x03")
        assert server.receive().startswith(b"T02") and server.n == 0


def test_the_monitor(tmp_path):
    with Server(busy_trace().save(tmp_path)) as server:
        assert "demo+0x110c" in server.monitor(" GoTo  4 ")
        assert "main+0xc" in server.monitor("stack")
        assert [moment(server.monitor(line)) for line in (
            "return", "goto 4", "call", "goto end-1", f"last-write {DATA + 25:#x}/1")] == \
            [5, 4, 3, 11, 7]
        assert "read at 7" in server.monitor(f"origin --after {DATA:#x}/2")
        for wrong, words in (("goto", "goto takes N"), ("goto -1", "from 0 to 12"),
                             ("last-write 0x10", "no earlier write"), ("\x1b[2J", "'\\x1b[2J'"),
                             ("origin --what x0", "--addresses"), ("reverse maybe", "on or off")):
            assert words in server.monitor(wrong)
        assert server.monitor("reverse on") == "" and server.ask("c").endswith("replaylog:begin;")


def test_a_traces_paths_open_nothing(tmp_path):
    trace = Trace().inst()
    for number, path in enumerate(["/etc/passwd", str(TIPTOE), '/dev/zero"/><a b="'], 1):
        trace.line(type="module", id=number, name="x", path=path, base=hex(number << 20),
                   slide=hex(number << 20), **({"build_id": "00"} if number == 2 else {}))
        trace.event("map", start=hex(number << 20), end=hex(number + 1 << 20), module=number)
    with Server(trace.inst().save(tmp_path)) as server:
        assert server.open("/etc/passwd") == server.open(TIPTOE) == "F-1,2"
        assert server.ask("qXfer:libraries-svr4:read::0,fff").count("<") == 5


@pytest.fixture
def listening(two_threads):
    with subprocess.Popen([TIPTOE, "gdbserver", two_threads, "--listen", ":0"],
                          stderr=subprocess.PIPE, text=True) as server:
        while not (port := re.search(r"listening on 127.0.0.1:(\d+)", server.stderr.readline())):
            assert server.poll() is None
        yield server, int(port[1])
        server.kill()


def test_a_port_is_on_loopback_alone_and_serves_until_a_client_detaches(listening, two_threads):
    server, port = listening
    assert f" 0100007F:{port:04X} 00000000:0000 0A " in open("/proc/net/tcp").read()
    assert "cannot listen" in tiptoe("gdbserver", two_threads, "--listen", port).stderr
    assert "ssh -L" in tiptoe("gdbserver", two_threads, "--listen", "0.0.0.0:1234").stderr
    for request, reply in ("qAttached", "1"), ("D", "OK"):
        with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rwb") as stream:
            assert Client(stream, stream).ask(request) == reply
    assert server.wait(60) == 0


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")
def test_another_user_is_refused(listening):
    server, port = listening
    client = f"import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(1))"
    assert succeeded(run(sys.executable, "-c", client, user=65534, cwd="/")).stdout == "b''\n"
    assert "refused a connection from user 65534" in server.stderr.readline()


@pytest.mark.parametrize("name", ["arm64-threads", "x86_64-threads", "arm64-v4", "x86_64-v9"])
def test_gdb_shows_the_registers_of_a_releases_trace(name):
    path = RELEASED / f"{name}.bin"
    (state,) = objects("at", path, 150)
    names = [name for name in state["regs"] if name != "rflags"]
    _, _, maps, *values = replay(path, "goto 151", "reverse-stepi", "info proc mappings",
                                 *(f"print/x ${name}" for name in ["pc", *names]))
    assert [value.split()[2] for value in values] == [state["pc"], *map(state["regs"].get, names)]
    assert "[stack]" in maps and "r-xp" in maps


@pytest.mark.parametrize("bits, name", [(32, "ecx"), (64, "rcx")])
def test_gdb_goes_through_an_x64dbg_recording(tmp_path, bits, name):
    *_, value, lanes = plain_gdb(busy_recording(bits).save(tmp_path), "stepi 3", "reverse-stepi",
                                 f"print/x ${name}", "print $xmm0.v4_int32")
    assert value.split()[-1] == "0x61" and "{0, 0, 0, 0}" in lanes


def test_replay_says_what_it_lacks_and_leaves_nothing_behind(tmp_path, two_threads, monkeypatch):
    (tmp_path / "a b").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "a b"))
    result = tiptoe("replay", two_threads, "--gdb", "no-such-gdb")
    assert result.returncode == 2 and "install gdb-multiarch" in result.stderr
    assert "/bin/demo has no build id" in result.stderr
    result = tiptoe("replay", two_threads, "--", "-nx", "-batch", "-ex", "when", "-ex", "quit 7")
    assert result.returncode == 7 and result.stdout.count("Before instruction 0 of 7") == 2
    assert not list((tmp_path / "a b").iterdir())
    assert "has no instructions" in tiptoe("replay", Trace().svc(63).save(tmp_path)).stderr
