# SPDX-License-Identifier: MIT
"""Debian's own programs, from the loader's first instruction to their exit."""
import collections
import hashlib
import re

import pytest

from harness import REFERENCE, succeeded
from harness.recording import read_independently

TEXT = "".join(f"{n * 7919 % 1009} line {n}\n" for n in range(100)).encode()
KEY = "000102030405060708090a0b0c0d0e0f"

PROGRAMS = [
    pytest.param(["sha256sum"], marks=pytest.mark.matrix),
    ["sort", "-n"],
    ["gzip", "-n"],
    pytest.param(["openssl", "enc", "-aes-128-cbc", "-K", KEY, "-iv", KEY], marks=pytest.mark.slow),
    ["sqlite3", ":memory:", "create table t(a); insert into t values(6),(7); select a*a from t"],
]


@pytest.mark.parametrize("command", PROGRAMS, ids=lambda command: command[0])
def test_a_real_program_is_recorded_whole(recorder, command, pytestconfig):
    trace = recorder.same_as_untraced(command, input=TEXT, timeout=900)
    assert trace.output
    first, = (line for line in trace.dump("--count", "1") if line["type"] == "inst")
    assert first["loc"].startswith(recorder.arch.loader + "+") and first["symbol"] == "_start"
    *_, last = (line for line in trace.dump("--from", trace.count - 1) if line["type"] == "syscall")
    assert last["name"] == "exit_group"
    assert (trace.end["reason"], trace.end["status"]) == ("exit", 0)
    assert trace.info["undecoded"] == 0
    modules = trace.info["modules"]
    assert len({module["base"] for module in modules}) == len(modules)
    assert all(module["build_id"] for module in modules)
    assert trace.info["module"]["path"] == f"/usr/bin/{command[0]}"
    assert trace.verdict["rules"]["memory"]["checked"] > 10_000
    # The independent reader takes minutes for the largest.
    if REFERENCE and (trace.count < 3_000_000 or pytestconfig.getoption("all")):
        assert f" inst={trace.count} " in read_independently(trace.path)


@pytest.mark.slow
@pytest.mark.parametrize("command, output", [(["age", "-d", "-i", "key", "text.age"], TEXT),
                                             (["rg", "line 77$", "text"], b"327 line 77\n")],
                         ids=["age", "rg"])
def test_programs_in_go_and_rust_return_from_their_calls(recorder, command, output):
    (recorder.dir / "text").write_bytes(TEXT)
    succeeded(recorder.guest.run("age-keygen -o key && age -e -i key -o text.age text"))
    trace = recorder.same_as_untraced(command, timeout=900)
    assert trace.output == output and trace.info["undecoded"] == 0
    ends = collections.Counter(call["end"] for call in trace.function_calls())
    assert not ends["unwound"] and ends["returned"] > 10 * ends["unfinished"]


def test_the_header_and_the_modules_are_where_the_process_says(recorder):
    maps = succeeded(recorder.run(["cat", "/proc/self/maps"])).stdout
    trace = recorder.trace()
    lowest = {}
    for start, path in re.findall(r"^(\w+)-.* (/\S+)$", maps, re.M):
        lowest.setdefault(path, "0x" + start)
    assert {module["path"]: module["base"] for module in trace.info["modules"]} == \
        {path: lowest[path] for path in lowest if re.search("cat|libc|ld-linux", path)}
    assert trace.info["module"]["base"] == trace.info["module"]["slide"] == lowest["/usr/bin/cat"]
    assert {"malloc", "read@plt"} <= {symbol["name"] for symbol in trace.meta("symbol")}


def test_a_program_at_a_fixed_address_has_no_slide(recorder):
    module = recorder.same_as_untraced(["counted"], status=7).info["module"]
    assert (module["base"], module["slide"]) == ("0x400000", "0x0")


@pytest.mark.parametrize("version", ["4", "5", "7"])
def test_the_independent_reader_accepts_each_version(recorder, reference, version):
    trace = recorder.record(["true"], "--qbdt-version", version, "-z", "3")
    assert read_independently(trace.path).startswith(f"v{version} inst={trace.count} ")


def test_record_with_vm_brings_the_trace_to_the_host(tiptoe, tmp_path):
    (tmp_path / "données, 1").write_bytes(TEXT)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "my trace").write_text("earlier")
    result = succeeded(tiptoe("record", "--vm", "--timeout", "5m", "-o", "out/my trace", "--",
                              "sh", "-c", "exec sha256sum 'données, 1'", cwd=tmp_path))
    assert result.stdout == f"{hashlib.sha256(TEXT).hexdigest()}  données, 1\n"
    assert "out/my trace and 1 more file" in result.stderr
    names = sorted(re.sub(r"\d+-", "PID-", path.name) for path in (tmp_path / "out").iterdir())
    assert names == ["my trace", "my trace.PID-2", "my trace.PID-2.meta", "my trace.meta",
                     "my trace.old"]
    assert (tmp_path / "out" / "my trace.old").read_text() == "earlier"
    succeeded(tiptoe("verify", next((tmp_path / "out").glob("*-2"))))
