# SPDX-License-Identifier: MIT
"""The lines that a debugger needs, held to what the kernel tells the target itself."""
import re
import struct

import pytest

from harness import succeeded
from harness.debugger import Server

pytestmark = [pytest.mark.matrix, pytest.mark.debug]


def mappings(text):
    """Neighbours that differ only in what the kernel does not show are joined."""
    rows = []
    for start, end, rights, offset, path in re.findall(
            r"^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ *(.*)$", text, re.M):
        start, end = int(start, 16), int(end, 16)
        distance = int(offset, 16) - start if path.startswith("/") else None
        if rows and rows[-1][1:] == [start, rights, distance, path]:
            rows[-1][1] = end
        elif path != "[vsyscall]":
            rows.append([start, end, rights, distance, path])
    return rows


def served_maps(trace):
    """When the target has just read its own."""
    n = max(call["n"] for call in trace.calls("read") if int(call["result"], 16))
    with Server(trace.path, "--from", n) as server:
        return mappings(server.read_file("/proc/1/maps").decode())


@pytest.mark.parametrize("options", [[], ["--start", "libc.so.6:read"], ["--last", "20k"]],
                         ids=" ".join)
def test_the_maps_are_the_kernels(recorder, options):
    trace = recorder.record(["cat", "/proc/self/maps"], *options)
    assert served_maps(trace) == mappings(trace.output) and len(served_maps(trace)) > 10


@pytest.mark.parametrize("options", [
    [], ["--parallel"], ["--module", "remapping", "--start", "main", "--outside", "run"]],
    ids=" ".join)
def test_the_maps_are_right_after_threads_and_native_calls_have_changed_them(recorder, options):
    trace = recorder.record(["remapping"], *options)
    with Server(trace.path, "--from", trace.instructions_in("done")[0]["n"]) as server:
        assert mappings(server.read_file("/proc/1/maps").decode()) == mappings(trace.output)


def test_the_auxiliary_vector_and_the_thread_pointer_are_the_kernels(recorder):
    output = succeeded(recorder.run(["cat", "/proc/self/auxv"], text=False)).stdout
    trace = recorder.trace()
    (process,) = trace.meta("process")
    assert [(kind, int(value, 16)) for kind, value in process["auxv"]] + [(0, 0)] == \
        list(struct.iter_unpack("<QQ", output))
    assert ("pac_mask" in process) == (recorder.arch == "arm64" and recorder.guest.cpu == "max")
    pointer = trace.meta("thread_pointer")[-1]["value"]
    if recorder.arch == "x86_64":
        assert pointer == trace.calls("arch_prctl")[-1]["args"][1]
    else:
        assert {value for line in trace.of_type("inst") if line["text"].endswith("tpidr_el0")
                for value in line.get("regs", {}).values()} == {pointer}
