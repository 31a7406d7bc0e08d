# SPDX-License-Identifier: MIT
"""Debian's sha256sum, packed by UPX. The same program unpacked is the judge."""
import hashlib
import shutil

import pytest

from harness import BUILD, succeeded, tiptoe
from harness.filters import library_calls


def trace_of_hash(recorder, program, *options):
    shutil.copy(BUILD / "deps" / f"packed-{recorder.arch}" / program, recorder.dir / "program")
    (recorder.dir / "in").write_text("text")
    trace = recorder.record(["./program", "in"], *options, second_opinion=False, timeout=900)
    assert trace.output == hashlib.sha256(b"text").hexdigest() + "  in\n"
    return trace


def imports(trace):
    """The first call of each, which goes by way of the loader."""
    return [call["symbol"] for call in trace.function_calls() if call.get("symbol",
                                                                          "").endswith("@plt")]


def check_calls(recorder):
    plain = trace_of_hash(recorder, "sha256sum", "--module", "program")
    wanted = imports(plain), library_calls(plain)
    packed = trace_of_hash(recorder, "sha256sum.upx", "--module", "[anon]")
    assert "fopen@plt" in wanted[0] and ("fopen", "in", "r") in wanted[1]
    assert (imports(packed), library_calls(packed)) == wanted
    assert not any("_dl_runtime" in call.get("symbol", "") for call in packed.function_calls())
    assert "<fopen@plt>" in succeeded(tiptoe("dump", packed.path, "--from", "end-20k")).stdout


@pytest.mark.arch("arm64")
def test_lazily_bound_calls_of_unpacked_code_have_their_names(recorder):
    check_calls(recorder)


@pytest.mark.slow
@pytest.mark.arch("x86_64")
def test_the_same_where_unpacking_is_stepped(recorder):
    check_calls(recorder)


@pytest.mark.slow
def test_a_packed_program_is_recorded_whole(recorder):
    trace = trace_of_hash(recorder, "sha256sum.upx")
    names = {call.get("symbol", "") for call in trace.function_calls()}
    assert names & {"fopen", "fopen64"} and not any("_dl_runtime" in name for name in names)
    assert "SHA-256" in succeeded(tiptoe("find", trace.path, "--crypto", "--module=[anon]")).stdout
