# SPDX-License-Identifier: MIT
"""All the code in scope is recorded and no other, and calls that leave it keep their meaning."""
import json
import re

import pytest

from harness import succeeded, tiptoe
from harness.filters import entries, functions, library_calls, modules


def scoped(recorder, scenario, *options):
    return recorder.same_as_untraced(["scopes", scenario], "--module", "scopes", "--start",
                                     scenario, *options)


def places(trace, module):
    return [line["loc"] for line in trace.of_type("inst") if line["loc"].startswith(module + "+")]


@pytest.mark.matrix
@pytest.mark.debug
def test_callbacks_longjmp_signals_and_tail_calls_all_come_back(recorder):
    whole = places(recorder.same_as_untraced(["scopes", "callbacks"], "--start", "callbacks"),
                   "scopes")
    trace = scoped(recorder, "callbacks")
    assert places(trace, "scopes") == whole and trace.count == len(whole)
    assert {"compare", "compare_and_sort", "landed", "on_signal"} <= set(functions(trace))
    assert len(trace.of_type("enter")) in (len(trace.of_type("leave")) - n for n in (0, 1))


@pytest.mark.stepped
def test_a_cpp_exception_comes_back_in_the_destructor_and_the_handler(recorder):
    trace = recorder.same_as_untraced(["throws"], "--module", "throws", "--start", "main")
    symbols = [line.get("symbol", "") for line in trace.of_type("inst")]
    assert [symbol for symbol in symbols if symbol.endswith("()")] == \
        ["licence::guard::~guard()", "licence::caught()"]
    thrown, = (call for call in trace.function_calls() if "__throw_" in call.get("symbol", ""))
    assert thrown["end"] == "unwound" and "result" not in thrown


def test_no_signal_costs_a_library_call_its_record(recorder):
    trace = scoped(recorder, "interrupted")
    assert library_calls(trace).count(("strlen", "four")) == 1000 and trace.meta("signal")


def test_an_exception_that_leaves_the_function_ends_its_interval(recorder):
    trace = recorder.same_as_untraced(["throws"], "--module", "throws", "--start", "licence::parse")
    assert "licence::guard::~guard()" in functions(trace)
    assert not [name for name in functions(trace) if re.match("main|licence::caught", name)]


def test_a_scope_without_a_trigger_begins_by_itself_and_names_the_header(recorder):
    trace = recorder.same_as_untraced(["scopes", "unpacks"], "--module", "LIBC.so", "--max-insns",
                                      "1000")
    assert modules(trace) == {"libc.so.6"} and trace.count == 1000
    assert b"/libc.so.6\0" in trace.path.read_bytes()[0x38:0x138]


def test_ranges_and_exclusions(recorder):
    start = recorder.arch.address_of("scopes", "compare")
    _, second, third, *_ = recorder.arch.offsets_in("scopes", "compare")
    options = ["--start", "callbacks", "--range", f"scopes+{start:X}..scopes+0x{start + third:x}"]
    trace = recorder.same_as_untraced(["scopes", "callbacks"], *options)
    assert {line["symbol"] for line in trace.of_type("inst")} == {"compare", f"compare+{second:#x}"}

    trace = recorder.same_as_untraced(["scopes", "callbacks"], "--start", "callbacks", "--exclude",
                                      "libc.so.6", "--exclude", "landed..landed+4", "--exclude",
                                      recorder.arch.loader)
    # A handler returns through the vDSO on arm64, and through the C library on x86-64.
    assert modules(trace) == recorder.arch.pick(arm64={"scopes", "[vdso]"}, x86_64={"scopes"})
    assert "landed" not in functions(trace)


@pytest.mark.debug
def test_unpacked_code_is_a_module(recorder):
    trace = recorder.same_as_untraced(["scopes", "unpacks"], "--module", "[anon]")
    assert modules(trace) == {"[anon]"} and trace.count == 4


@pytest.mark.debug
@pytest.mark.stepped
def test_what_a_followed_call_wrote_is_in_the_trace(recorder):
    trace = scoped(recorder, "copies")
    to = int(trace.meta("module")[0]["slide"], 16) + recorder.arch.address_of("scopes", "to")

    def copied(line, size):
        raw = recorder.dir / "raw"
        succeeded(tiptoe("at", trace.path, line["n"], "--mem", f"{to:#x}/{size}", "-o", raw))
        return raw.read_bytes()

    first, second = entries(trace, "landed")
    assert copied(first, 6) == b"short\0"
    assert copied(second, 20000) == b"Z" * 100 + b"scopes" + b"Z" * 19894
    # A reader that has no .meta sees it too.
    assert {"op": "write", "addr": hex(to), "size": 6, "value": b"short\0".hex()} in \
        [access for line in trace.of_type("inst") for access in line["mem"]]


@pytest.mark.parametrize("outside", ["follow", "run"])
@pytest.mark.debug
def test_library_calls_have_their_names_and_strings(recorder, outside):
    calls = library_calls(scoped(recorder, "library_calls", "--outside", outside))
    assert calls == [("memset",)] + [("strcmp", "left", "right"), ("socket",), ("close",)] * 2 + [
        ("strlen", "pointer"), ("strncmp", "prefix", "prefix"), ("memset",),
        ("getenv", "x" * 255), ("getenv", "\\x1b[31m\\xff")]


def test_version_7_has_id_0_for_a_wide_id_and_version_8_has_ids_and_results(recorder):
    def socket_ids(trace):
        return {line["function"] for line in trace.of_type("call") if line["name"] == "socket"}

    trace = scoped(recorder, "library_calls")
    assert socket_ids(trace) == {0} and not trace.of_type("return")
    assert "calls socket(0x1, 0x1, 0x0)" in succeeded(tiptoe("dump", trace.path)).stdout
    trace = scoped(recorder, "library_calls", "--qbdt-version", "8")
    results = dict(zip((call[0] for call in library_calls(trace)), trace.of_type("return")))
    assert socket_ids(trace) == {380} and results["strlen"]["result"] == "0x7"
    assert len(trace.of_type("return")) == len(trace.of_type("call"))


@pytest.mark.matrix
@pytest.mark.debug
def test_a_call_that_runs_natively_comes_back_at_the_right_depth(recorder):
    trace = recorder.same_as_untraced(["scopes", "callbacks"], "--module", "scopes", "--start",
                                      "sort_again", "--outside", "run")
    assert trace.summary["hits"] == len(entries(trace, "landed")) == 1
    assert "compare_and_sort" not in functions(trace)
    assert json.loads(trace.path.with_suffix(".bin.meta").open().readline())["outside"] == "run"


@pytest.mark.arch("arm64")
@pytest.mark.parametrize("outside", ["follow", "run"])
@pytest.mark.stepped
def test_a_skipped_function_may_sign_its_return(recorder, outside):
    if recorder.guest.cpu == "cortex-a72":
        pytest.skip("cortex-a72 has no pointer authentication")
    trace = recorder.same_as_untraced(["guarded_triggers", "signed_call"], "--start", "calls_signs",
                                      "--exclude", "signs..signs+0xc", "--outside", outside)
    assert (functions(trace), trace.count, len(trace.of_type("enter"))) == (["calls_signs"], 5, 1)


def test_a_watched_access_in_a_native_leaf_does_not_end_the_interval(recorder):
    trace = recorder.same_as_untraced(["triggers", "reads_secret_twice"], "--module", "triggers",
                                      "--start", "reads_secret_twice", "--rwatch", "secret/8",
                                      "--outside", "run")
    assert trace.summary["hits"] == len(entries(trace, "twice")) == 1


@pytest.mark.arch("arm64")
@pytest.mark.stepped
def test_the_scope_may_begin_within_an_exclusive_pair(recorder):
    trace = recorder.same_as_untraced(["exclusives", "ten_additions"], "--start", "ten_additions",
                                      "--range", "add_exclusive+8..add_exclusive+0x10")
    assert sum(len(line["mem"]) for line in trace.instructions_in("add_exclusive")
               if line["symbol"] == "add_exclusive+0x8") == 10
