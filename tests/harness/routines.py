# SPDX-License-Identifier: MIT
"""For tests of the programs that use tests/programs/routines.h."""
import json
import struct

import pytest

from harness import succeeded

PAGE, DATA, CODE = 4096, 0x50000000, 0x60000000
END = DATA + PAGE
PATTERN = b"".join(struct.pack("<Q", i * 0x9e3779b97f4a7c15 % 2**64) for i in range(1, 8193))
SEGV_MAPERR, SEGV_ACCERR, SEGV_MTEAERR, SEGV_MTESERR, BUS_ADRALN = 1, 2, 8, 9, 1


def run_routines(recorder, *command, needs=(), options=(), decoded=True, timeout=60):
    """The trace, with the program's lines as `attempts`, and the last of each name as `said`."""
    if needs:
        features = succeeded(recorder.guest.run("grep -E '^(Features|flags)' /proc/cpuinfo")).stdout
        if missing := sorted(set(needs) - set(features.split())):
            pytest.skip(f"this QEMU's {recorder.guest.cpu} CPU, under kernel "
                        f"{recorder.guest.kernel}, lacks {' and '.join(missing)}")
    trace = recorder.same_as_untraced(command, *options, timeout=timeout)
    trace.attempts = [json.loads(line) for line in trace.output.splitlines()]
    trace.said = {attempt["name"]: attempt for attempt in trace.attempts}
    faults = [(attempt["signal"], attempt["code"], attempt["pc"])
              for attempt in trace.attempts if "signal" in attempt]
    assert faults == [(line["signal"], line["code"], int(line["pc"], 16))
                      for line in trace.of_type("signal")][:len(faults)]
    assert trace.info["undecoded"] == 0 or not decoded
    return trace


def whole_accesses(instruction):
    """A trace cuts a wide access into entries of 16 bytes. This joins them again."""
    joined = []
    for entry in instruction["mem"]:
        last, addr = joined[-1] if joined else None, int(entry["addr"], 16)
        if last and last["size"] % 16 == 0 and \
                (last["op"], last["addr"] + last["size"]) == (entry["op"], addr):
            last["size"] += entry["size"]
            last["value"] = last["value"] and last["value"] + entry["value"]
        else:
            joined.append({**entry, "addr": addr})
    return joined


def accesses_of(instructions):
    return [(access["op"], access["addr"], access["value"] and bytes.fromhex(access["value"]))
            for line in instructions for access in whole_accesses(line)]


def accesses(trace, routine):
    instructions = trace.instructions_in(routine)
    assert instructions, f"{routine} is not in the trace"
    return accesses_of(instructions)


def writes(trace, routine):
    return [access for access in accesses_of(trace.instructions_in(routine))
            if access[0] == "write"]


def in_code_page(trace):
    return [line for line in trace.of_type("inst") if CODE <= int(line["pc"], 16) < CODE + PAGE]


def fault_of(attempt):
    return attempt.get("signal"), attempt.get("code"), attempt.get("addr")


def word(value):
    return struct.pack("<Q", value)


def pattern_read(addr, size):
    return "read", addr, PATTERN[addr - DATA:][:size]


def assert_writes_explain_saved_data(recorder, before, written):
    memory = bytearray(before)
    for _, addr, value in written:
        memory[addr - DATA:addr - DATA + len(value)] = value
    assert memory == (recorder.dir / "data").read_bytes()
