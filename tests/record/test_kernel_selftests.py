# SPDX-License-Identifier: MIT
"""Linux's own selftests: each that passes alone passes while it is recorded."""
import json
import re
import shutil

import pytest

from harness import BUILD
from harness.arch import ARCHES

pytestmark = pytest.mark.slow

GROUPS = {"abi", "bti", "mte", "pauth", "rseq", "signal", "tags", "x86"}
HELPERS = {"exec_target", "librseq.so"}
SELFTESTS = {f"{path.parent.name}/{path.name}": (arch, path) for arch in ARCHES
             for path in sorted((BUILD / "deps" / f"selftests-{arch}").glob("*/*"))
             if path.name not in HELPERS}

KSFT_SKIP = 4
TIME_LIMIT = 1800

# Only a prefix of these is recorded. The rest runs untraced, and must still pass.
TOO_LONG = {
    "abi/syscall-abi",  # fills every vector register from random(), 34 times
    "mte/check_gcr_el1_cswitch",  # ten million system calls, in 5,120 threads
    "mte/check_user_mem",  # nearly a million system calls
}
PREFIX = {"step": 1_000_000, "fast": 5_000_000}

# TAP's plan and results, and what the signal and x86 tests say instead.
RESULT = re.compile(r"^(?:1\.\.\d|ok |not ok |==>> completed|\[(?:OK|FAIL|SKIP)\]|\tGot ).*", re.M)


def results_of(run):
    return RESULT.findall(run.stdout) + RESULT.findall(run.stderr)


def why_it_does_not_pass(run):
    cases = [line for line in results_of(run) if line.startswith(("ok", "not ok"))]
    failures = [line for line in cases if line.startswith("not ok")]
    last_words = " / ".join((run.stdout + run.stderr).strip().splitlines()[-3:])
    if failures:
        return f"fails {len(failures)} of {len(cases)} cases, first: {failures[0]}"
    if cases and all("# SKIP" in line for line in cases):
        return f"skips every case, first: {cases[0]}"
    if run.returncode == KSFT_SKIP or "1..0 # SKIP" in run.stdout:
        return f"skips: {last_words}"
    if run.returncode:
        return f"ends with status {run.returncode}: {last_words}"
    return None


def test_every_group_was_built():
    assert {name.partition("/")[0] for name in SELFTESTS} == GROUPS


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.arch(arch))
                                  for name, (arch, _) in SELFTESTS.items()])
def test_a_selftest_that_passes_alone_passes_traced(recorder, name):
    _, program = SELFTESTS[name]
    for path in program.parent.iterdir():
        if path == program or path.name in HELPERS:
            shutil.copy(path, recorder.dir)
    command = [f"./{program.name}"]

    alone = recorder.guest.run(command, timeout=TIME_LIMIT)
    if reason := why_it_does_not_pass(alone):
        pytest.skip(f"untraced, {name} {reason}")

    prefix_only = name in TOO_LONG
    limit = ["--max-insns", str(PREFIX[recorder.engine])] if prefix_only else []
    traced = recorder.run(command, "--json", *limit, timeout=TIME_LIMIT)
    assert (traced.returncode, results_of(traced)) == (0, results_of(alone)), traced.stderr

    summary = json.loads(traced.stderr.splitlines()[-1])
    assert summary.get("stopped") == ("max-insns" if prefix_only else None)
    first = recorder.trace()
    assert first.count + sum(trace.count for _, trace in first.others()) == summary["instructions"]
