# SPDX-License-Identifier: MIT
"""The tests marked `debug` reach the whole module, by gcov's count."""
import collections
import json

import pytest

from harness.arch import ARM64

# What cannot run on the debug guest, and why.
OUT_OF_REACH = {
    "Linux 6.1 leaves MOPS off": {"boundary", "moved", "find_progress", "a64_copy_or_set"},
    "QEMU lacks LSE128, RCpc3 and SVE2.1": {"a64_read_modify_write_pair", "rcpc_indexed",
                                            "quadwords"},
    "only x86-64 calls these": {"tiptoe_upcall_interruptible", "tiptoe_step_give_up"},
    "6.1 aborts an rseq section earlier": {"tiptoe_step_follow_jump", "tiptoe_arch_follow_jump"},
}


def counts_in(counters):
    """How often each (file, function) and each (file, line) of kmod/ has run."""
    functions, lines = collections.Counter(), collections.Counter()
    for report in ARM64.tool("gcov", "--json-format", "--stdout", *counters).splitlines():
        for source in json.loads(report)["files"]:
            _, ours, name = source["file"].rpartition("/debug/kmod/")
            if ours:
                functions.update({(name, function["name"]): function["execution_count"]
                                  for function in source["functions"]})
                for line in source["lines"]:
                    lines[name, line["line_number"]] += line["count"]
    return functions, lines


@pytest.mark.last
@pytest.mark.arch("arm64")
@pytest.mark.debug(only=True)
def test_the_other_tests_have_called_every_function(guest, request):
    chosen = request.config.option
    if chosen.keyword not in ("", "arm64-debug") or chosen.file_or_dir:
        pytest.skip("only some tests were chosen")
    functions, lines = collections.Counter(), collections.Counter()
    for counters in guest.saved_counters():
        more_functions, more_lines = counts_in(counters)
        functions.update(more_functions)
        lines.update(more_lines)
    print(f"{len(+lines)} of {len(lines)} lines ran. These did not:",
          *(f"kmod/{file}:{line}" for file, line in sorted(lines.keys() - +lines)))
    assert {name for _, name in functions.keys() - +functions} <= \
        set().union(*OUT_OF_REACH.values())
    assert len(+lines) > 0.9 * len(lines)
