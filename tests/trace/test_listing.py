# SPDX-License-Identifier: MIT
"""What dump and info show."""
import os
import pty
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, TIPTOE, objects, succeeded
from harness.crafted import (BASE, CALL_META, DATA, EFFECTS, HAS_FPR, NOP, RET, START, Trace,
                             busy_trace, header, sanitized)


@pytest.fixture
def busy(tmp_path):
    return busy_trace().save(tmp_path, reason="signal", signal=11, tid=1, pc=hex(START + 4),
                             addr="0x10")


def listing(*args):
    lines = succeeded(sanitized("dump", *args)).stdout.splitlines()
    return [" ".join(line.split()) for line in lines]


def numbers(*args, kind="inst", key="n"):
    return [line[key] for line in objects("dump", *args) if line["type"] == kind]


def test_the_listing(busy):
    assert listing(busy) == [
        "--- thread 1",
        "0 demo+0x1000 <main> nop",
        '1 demo+0x1004 <main+0x4> str x0, [x1] W8[0x500000]=0x3837363534333231 "12345678"',
        '2 demo+0x1008 <main+0x8> ldr x0, [x1] R8[0x500000]=0x3837363534333231 "12345678"',
        "3 demo+0x100c <main+0xc> bl <helper> x30=0x7f0000001010",
        "4 demo+0x110c <helper> ret <main+0x10>",
        "5 demo+0x1010 <main+0x10> nop sp=0xff00 v0=0x5 flags=-ZC-",
        "6 demo+0x1014 <main+0x14> svc #0 x0=0xfffffffffffffffe flags=----",
        'openat(AT_FDCWD, "/etc/none", O_RDONLY) = -2 ENOENT (No such file or directory)',
        '7 demo+0x1018 <main+0x18> svc #0 x0=0x28 W25[0x500000]="a line of input, and more"',
        r'read(0, "a line of input, and more\x00\xff"..., 40) = 40',
        "--- instruction 7 also wrote W2[0x500019]=0xff00",
        "--- SIGSEGV at demo+0x101c <main+0x1c>, code 1, address 0x8, handled",
        "--- 4096 bytes at 0xf000 are now unknown (signal-frame)",
        "--- resumes at demo+0x1800 (signal)",
        "8 demo+0x1800 .byte 0xff, 0xff, 0xff, 0xff (undecoded: its memory accesses are unknown)",
        "9 demo+0x1804 ldr x0, [x1] R4[0x500000]=unknown",
        "--- thread 2",
        "10 [anon]+0x0 nop",
        "11 [anon]+0x4 svc #0",
        "exit(0) = ?",
        "--- thread 2 ends",
        "--- thread 1",
        "12 demo+0x1808 nop",
        "--- end: killed by SIGSEGV at demo+0x1004 <main+0x4> in thread 1, address 0x10",
    ]


def test_the_json(busy):
    lines = objects("dump", busy, "--state")
    state = lines[6].pop("state")
    assert lines[6] == {"type": "inst", "n": 6, "tid": 1, "pc": hex(START + 20),
                        "loc": "demo+0x1014", "symbol": "main+0x14", "code": "010000d4",
                        "text": "svc #0", "regs": {"x0": hex(2**64 - 2)}, "vregs": {},
                        "nzcv": "0x0", "mem": []}
    assert (len(state["regs"]), len(state["vregs"])) == (32, 32)
    assert (state["regs"]["x0"], state["regs"]["sp"]) == ("0x0", "0xff00")
    assert (state["vregs"]["v0"], state["nzcv"]) == ("0x5", "0x6")
    assert (lines[7]["name"], lines[7]["error"], lines[7]["n"]) == ("openat", "ENOENT", 6)
    assert lines[1]["mem"] == [{"op": "write", "addr": hex(DATA), "size": 8,
                                "value": b"12345678".hex()}]
    assert numbers(busy, key="mem")[9][0]["value"] is None


def test_the_state_as_text(busy):
    text = " ".join(listing(busy, "--state", "--from", 6, "--count", 1))
    assert "x30=0x7f0000001010 sp=0xff00 flags=-ZC- v0=0x5" in text


def test_narrowing(busy):
    assert numbers(busy, "--from", "0x6", "--count", " 2 ") == [6, 7]
    assert numbers(busy, "--from", 6, "--count", 1, kind="syscall", key="strings") == [
        [{"arg": 1, "text": "/etc/none"}]]
    assert numbers(busy, "--from", 10, "--count", 1, key="loc") == ["[anon]+0x0"]
    assert numbers(busy, "--tid", 2) == numbers(busy, "--module", "[anon]") == [10, 11]
    assert numbers(busy, "--module", "/usr/bin/DEMO", "--from", 9, "--count", 2) == [9, 12]
    assert numbers(busy, "--tid", 1, kind="syscall") == [6, 7]


@pytest.mark.parametrize("option, message", [
    ("--from=13", "has 13 instructions"), ("--tid=3", "no thread 3"),
    ("--module=libc.so.6", "no module called"), ("--count=many", "--count takes"),
    ("other.bin", "one trace at a time"),
])
def test_a_choice_that_matches_nothing_says_so(busy, option, message):
    result = sanitized("dump", busy, option)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_text_in_memory_is_quoted(tmp_path):
    assert listing(Trace().store(b'a"\n\\').save(tmp_path))[1].endswith(r'"a\"\n\x5c"')


def test_changed_code_is_shown_as_it_ran(tmp_path):
    path = Trace().inst(NOP).inst(RET, pc=START).inst(NOP, pc=START).save(tmp_path)
    assert numbers(path, key="text") == ["nop", "ret", "nop"]


def test_code_may_come_after_its_instruction(tmp_path):
    trace = Trace().raw(struct.pack("<8xQ8x", START)).raw(struct.pack("<BB6xQI", 6, 4, START, RET))
    assert numbers(trace.save(tmp_path, meta=False), key="text") == ["ret"]


def test_records_may_span_blocks(tmp_path):
    whole = objects("dump", busy_trace().save(tmp_path))[:-1]
    assert objects("dump", busy_trace().save(tmp_path, block_size=13))[:-1] == whole


def test_system_calls_alone(tmp_path):
    trace = Trace(anchored=False).svc(222, 0, 4096, 5, 0x22, -1, result=0x7000)
    trace.thread(2, anchored=False).svc(63, 3, DATA, 1, result=-512).event("thread_end")
    path = trace.thread(1, anchored=False).svc(129, 7, 15).svc(999, 1).save(tmp_path)
    assert listing(path) == [
        "--- thread 1",
        "0 mmap(NULL, 4096, PROT_READ|PROT_EXEC, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x7000",
        "--- thread 2", "1 read(3, 0x500000, 1) = -512 ERESTARTSYS (interrupted; restarted "
        "unless a handler without SA_RESTART runs)", "--- thread 2 ends",
        "--- thread 1", "2 kill(7, SIGTERM) = 0", "3 syscall_999(0x1, 0, 0, 0, 0, 0) = 0",
        "--- end: exited with status 0"]
    assert numbers(path, "--from", 1, "--count", 2, kind="syscall", key="nr") == [63, 129]
    succeeded(sanitized("verify", path))


def test_system_calls_have_the_kernels_names(tmp_path):
    text = Path("/usr/include/asm-generic/unistd.h").read_text()
    defined = re.findall(r"#define __NR_(\w+) (\d+)", text)
    names = {int(nr): name for name, nr in defined if not re.search(
        "time64$|^sync_file_range2$|^arch_specific|^syscalls$|^riscv", name)}
    trace = Trace(anchored=False)
    for nr in names:
        trace.svc(nr)
    assert len(names) > 280
    assert numbers(trace.save(tmp_path), kind="syscall", key="name") == list(names.values())


def test_x86_64(tmp_path):
    path = tmp_path / "x86.bin"
    path.write_bytes(header(4, EFFECTS, arch=2, slots=18)
                     + struct.pack("<B7xQ128xQ8x", 1, START, START)
                     + struct.pack("<BB6xQ3s", 6, 3, START, b"\x48\xff\xc3")
                     + struct.pack("<4B4xQB7xQ", 0, 0, 1, 0, START, 1, 1))
    assert listing(path)[1] == "0 demo+0x1000 inc rbx rbx=0x1"


def test_objective_c_messages(tmp_path):
    trace = Trace().inst().raw(struct.pack("<BxBx4x3Q48s8s", 5, 4, START, 0x10, 0x20, b"NSData",
                                           b"init")).inst()
    path = trace.save(tmp_path, head=header(8, EFFECTS | HAS_FPR | CALL_META))
    assert listing(path)[2:4] == ["--- sends [NSData init] to 0x10", "1 demo+0x1004 nop"]


def test_info(busy, tiptoe):
    (info,) = objects("info", busy)
    assert (info["version"], info["arch"], info["instructions"]) == (7, "arm64", 13)
    assert (info["syscalls"], info["reads"], info["writes"], info["undecoded"]) == (3, 2, 3, 1)
    assert info["threads"] == [{"tid": 1, "instructions": 11, "syscalls": 2},
                               {"tid": 2, "instructions": 2, "syscalls": 1}]
    assert [(m["name"], m["instructions"]) for m in info["modules"]] == [("demo", 11),
                                                                         ("[anon]", 2)]
    assert info["bytes_per_instruction"] == pytest.approx(busy.stat().st_size / 13, rel=1e-4)
    assert (info["end"]["signal_name"], info["module"]["base"]) == ("SIGSEGV", hex(BASE))
    text = succeeded(tiptoe("info", busy)).stdout
    for expected in "killed by SIGSEGV", "address 0x10", "trace.9.bin", r"demo 'it'\''s'":
        assert expected in text


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals(busy, tiptoe, no_colour):
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    ours, theirs = pty.openpty()
    succeeded(tiptoe("dump", busy, "--count", 2, stdout=theirs, env=env))
    os.close(theirs)
    assert (b"\033[" in os.read(ours, 4096)) == (not no_colour)
    os.close(ours)
    assert "\033" not in tiptoe("dump", busy, env=env).stdout


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    trace = Trace().inst()
    path = trace.raw(trace.records[-24:] * 100000).save(tmp_path)
    with subprocess.Popen([TIPTOE, "dump", path], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as dump:
        dump.stdout.readline()
        dump.stdout.close()
        assert (dump.stderr.read(), dump.wait(TIMEOUT)) == (b"", 0)


@pytest.mark.parametrize("command", ["info", "dump", "verify"])
def test_a_full_disk_is_an_error(busy, tiptoe, command):
    with open("/dev/full", "w") as full:
        result = tiptoe(command, busy, stdout=full)
    assert result.returncode == 2 and "No space left on device" in result.stderr


@pytest.mark.parametrize("command", ["info", "dump", "verify"])
def test_help_and_version(tiptoe, command):
    assert "--json" in succeeded(tiptoe(command, "--help")).stdout
    assert succeeded(tiptoe(command, "--version")).stdout == tiptoe("--version").stdout
    assert tiptoe(command).returncode == 2
