# SPDX-License-Identifier: MIT
"""Strings, system calls, sources, heaps and loops, on a program whose answers are known."""
import re
import shutil

import pytest

from harness import ROOT, objects, succeeded, tiptoe
from harness.data_flow import ask, find
from harness.filters import functions

HOSTILE = "\033]0;x\007"


@pytest.fixture
def sample(guest):
    (guest.dir / "config").write_text("mode=7\n")
    result = guest.run(["env", "COLOUR=mauve", "tiptoe", "record", "--", "sample", "swordfish",
                        HOSTILE])
    assert result.returncode == 128 + 11, result
    return guest.dir / "trace.bin"


def check_strings(sample):
    rows = {row["text"]: row for row in objects("strings", sample)}
    for text, encoding in ("evil.example.org", "utf-8"), ("Größe wide", "utf-16le"):
        assert (rows[text]["made"], rows[text]["function"], rows[text]["encoding"]) == \
            (True, "unmask", encoding)
    assert (rows["on the stack"]["made"], rows["on the stack"]["function"]) == (True, "build")
    assert not rows["only ever written out"]["made"] and not rows["mode=7"]["made"]
    assert {row["text"] for row in objects("strings", "--made", sample)} == \
        {text for text, row in rows.items() if row["made"]}
    assert find(sample, "--string", "only ever written out")
    calls = succeeded(tiptoe("calls", sample, "--function", "main", "--depth", "2")).stdout
    assert re.search(r'\| strcmp\("s.*, "on the stack"\)', calls)
    assert '| strlen("swordfish") = 0x9' in calls


def check_syscalls(sample):
    listing = succeeded(tiptoe("syscalls", sample)).stdout
    for line in ('openat(AT_FDCWD, "config", O_RDONLY|O_CLOEXEC) = 3',
                 f'read(3<{sample.parent}/config>, "mode=7\\n", 15) = 7',
                 '{sa_family=AF_INET, sin_port=htons(9), sin_addr=inet_addr("127.0.0.1")}, 16) = 0',
                 '->127.0.0.1:9]>, "swordfish", 9, MSG_NOSIGNAL',
                 'execve("/nowhere", ["sample", "swordfish", "\\x1b]0;x\\x07"], ['):
        assert line in listing and line in succeeded(tiptoe("dump", sample,
                                                            "--from=end-30k")).stdout
    assert "\033" not in listing


def check_sources(sample):
    def sent(*source):
        return [sink.get("path", "")[:4] for sink in ask("taint", sample, *source)["sink"]
                if sink.get("syscall") == "sendto" and "addr" in sink]
    assert sent("--arg", "1") == sent("--env", "COLOUR") == sent("--file", "config") == ["UDP:"]
    assert sent("--syscall", "read") == sent("--fd", "3") == ["UDP:"] and not sent("--arg", "0")
    sends = [call for call in objects("syscalls", sample) if call.get("name") == "sendto"]
    for call, words in zip(sends, ["0-4 of argv[1]", "0-4 of $COLOUR", '0-4 of "config"']):
        assert words in succeeded(tiptoe("origin", sample, call["n"],
                                         call["args"][1] + "/5")).stdout
    verdict = "end", "verdict", "--sysroot", sample.parent
    assert '"config"' not in succeeded(tiptoe("origin", sample, *verdict)).stdout
    assert '= "7"' in succeeded(tiptoe("origin", sample, *verdict, "--branches")).stdout
    succeeded(tiptoe("origin", sample, *verdict, "--branches", "-o", sample.parent / "flow.svg"))
    assert "decides" in (sample.parent / "flow.svg").read_text()


def check_crash(sample):
    crash = objects("info", sample)[0]["crash"]
    assert (crash["signal_name"], crash["addr"]) == ("SIGSEGV", "0x18")
    assert [frame["function"] for frame in crash["stack"][:2]] == ["use", "main"]
    last, = (line for line in objects("dump", sample, "--from", "end-9")
             if line.get("mem") and line["symbol"] == "counter_of")
    addr = last["mem"][0]["addr"]
    block = objects("at", sample, "end", "--heap", addr)[0]["heap"]["block"]
    assert (block["size"], block["state"]) == (72, "freed")
    assert [event["stack"][0]["function"] for event in (block["allocated"], *block["freed"])] == \
        ["create", "destroy"]
    assert "--- thread" in succeeded(tiptoe("find", sample, "--addr", addr)).stdout


def check_folding(sample):
    lines = objects("dump", sample, "--fold", "--module", "sample")
    whole = objects("dump", sample, "--module", "sample")
    loops = [line for line in lines if line["type"] == "loop"]
    assert [loop["count"] for loop in loops if loop["symbol"].startswith("spin")] == [1000]
    assert sum(line["type"] == "inst" for line in lines) + \
        sum(loop["instructions"] for loop in loops) == sum(line["type"] == "inst" for line in whole)


@pytest.mark.matrix
def test_the_answers_about_a_sample(sample, guest):
    shutil.copy(guest.arch.programs / "sample", guest.dir)
    for check in check_strings, check_syscalls, check_sources, check_crash, check_folding:
        check(sample)


@pytest.mark.matrix
def test_start_all_takes_every_thread_and_child(recorder):
    trace = recorder.record(["sample", "family"], "--start-all", "begin")
    (_, child), = trace.others()
    hit, = trace.of_type("hit")
    assert trace.dump("--tid", hit["tid"], "--count", "1")[-1]["symbol"] == "begin"
    assert "in_child" in functions(child)
    assert {"early_thread", "late_thread", "exit"} <= set(functions(trace))
    rows = objects("strings", trace.path, "--children")
    assert [row["file"] for row in rows if row["text"] == "from the child"] == [str(child.path)]


def test_a_stripped_go_program_has_its_names(recorder):
    program = recorder.arch.programs / "goroutines"
    recorder.arch.tool("strip", program, "-o", recorder.dir / "stripped")
    known = {(int(row[0], 16), row[2].removesuffix(".abi0")) for row in
             (line.split(maxsplit=2) for line in recorder.arch.tool("nm", program).splitlines())}
    recorder.run(["./stripped"], "--max-insns", "100k")
    names = {(int(line["addr"], 16), line["name"]) for line in recorder.trace().meta("symbol")
             if not line["module"]}
    assert len(names) > 50 and names <= known


@pytest.mark.parametrize("mangled, plain", [
    ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
    ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
], ids=["legacy", "v0"])
def test_both_of_rusts_manglings_are_read(tmp_path, mangled, plain):
    path = next((ROOT / "tests/released/traces").rglob("*.bin.meta")).with_suffix("")
    first = next(line for line in objects("dump", path, "--count", "1") if line["type"] == "inst")
    module, offset = first["loc"].rsplit("+", 1)
    (tmp_path / "names").write_text(f"{offset} {mangled}\n")
    assert f"<{plain}>" in succeeded(
        tiptoe("dump", path, "--count", "1", "--symbols", f"{module}={tmp_path}/names")).stdout
