# SPDX-License-Identifier: MIT
"""Whatever changes the target's memory is recorded or marked. The kernel itself is the judge."""
import json
import re
import struct
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run, succeeded, tiptoe
from harness.elf import elf_32_bit, write_program

CANARY = 0xa5
OLD = b"old-one\0".hex()

pytestmark = pytest.mark.debug


class Arena:
    """What a trace says of the bytes at BASE."""

    def __init__(self, base, size):
        self.base, self.bytes = base, bytearray([CANARY]) * size
        self.marked, self.by_calls = set(), []

    def write(self, line, call):
        at, value = int(line["addr"], 16) - self.base, bytes.fromhex(line.get("value", ""))
        if 0 <= at < len(self.bytes):
            self.bytes[at:at + len(value)] = value
            self.marked -= set(range(at, at + len(value)))
            self.by_calls += [(call, value)] if call else []

    def mark(self, line):
        at = int(line["addr"], 16) - self.base
        self.marked |= set(range(max(at, 0), min(at + line["size"], len(self.bytes))))

    def differences(self, truth):
        return [at for at, byte in enumerate(truth)
                if byte != self.bytes[at] and at not in self.marked]


@pytest.mark.matrix
def test_the_table_agrees_with_the_kernel(recorder):
    output = succeeded(recorder.run(["canaries"], text=False)).stdout
    trace = recorder.trace()
    calls = {call["n"]: call for call in trace.calls()}
    shows = [call for call in trace.calls("write") if int(call["args"][0], 16) == 1]
    size = int(shows[0]["args"][2], 16)
    arena = Arena(int(shows[0]["args"][1], 16), size)
    assert len(output) == len(shows) * size and len({call["name"] for call in calls.values()}) > 90
    for line in trace.lines:
        call = calls.get(line.get("by", line.get("n")), {}).get("name")
        for write in [line] if line["type"] == "write" else line.get("mem", []):
            if write.get("op", "write") == "write":
                arena.write(write, call)
        if line["type"] in ("clobber", "volatile"):
            arena.mark(line)
        if line in shows:
            assert not arena.differences(output[:size])
            if len(output) == len(shows) * size:
                assert len(arena.marked) < 2000
            output = output[size:]
    assert not [call["name"] for call in calls.values() if call.get("undescribed")]
    # Nor is anything recorded that the kernel left alone.
    assert not {call for call, value in arena.by_calls if bytes([CANARY]) * 3 in value}


@pytest.mark.matrix
def test_every_call_of_the_guests_kernel_has_a_name(guest):
    """The unit tests hold each name to the tables."""
    headers = BUILD / "deps" / f"kernel-{guest.arch.pick(arm64='', x86_64='x86_64-')}{guest.kernel}"
    found = run("find", "-L", headers / "headers", "-path", "*/generated/uapi/*", "-name",
                "unistd_64.h").stdout.split()
    if not found:
        pytest.skip("before 6.11, arm64's numbers are in no generated header")
    theirs = dict(re.findall(r"#define __NR_(\w+) (\d+)", Path(found[0]).read_text()))
    theirs.pop("syscalls", None)
    text = (ROOT / "user/arch/syscall_list.h").read_text()
    ours = {(name, guest.arch.pick(arm64=first, x86_64=second or first))
            for name, first, second in re.findall(r'\("(\w+)", (\d+), (\d+)?', text)
            if second or guest.arch == "x86_64"}
    assert len(theirs) > 300 and not set(theirs.items()) - ours


def shown_at_look(trace):
    calls = succeeded(tiptoe("calls", "--json", "--function", "look", trace.path)).stdout
    call = json.loads(calls.splitlines()[0])
    places = [word for addr in call["args"][:2] for word in ("--mem", f"{addr}/8")]
    # Without look()'s own reads, which would show the values, or contradict the old ones.
    cut = trace.path.with_name("cut.bin")
    succeeded(tiptoe("export", "--format", "qbdt", "--count", call["n"] + 1, "-o", cut, trace.path))
    answers = [json.loads(succeeded(tiptoe("at", "--json", path, call["n"], *places)).stdout)["mem"]
               for path in (cut, trace.path)]
    assert re.fullmatch(answers[1][0]["value"].replace("?", "."), trace.output)
    return [memory["value"] for memory in answers[0]]


def values(recorder, scenario):
    """What changed, as it is and as it is shown, and a variable that did not."""
    trace = recorder.record(["unseen", scenario])
    return trace.output, *shown_at_look(trace)


@pytest.mark.parametrize("scenario", [
    "shared_read_only", "own_file", "others_file", "truncated_file", "others_proc", "others_vm",
    "others_aio", "others_32_bit", "vforked", "advice_over_hole", "aio", "io_uring", "robust_futex",
    pytest.param("half_a_store", marks=pytest.mark.stepped)])
def test_what_changed_is_unknown_and_nothing_else(recorder, scenario):
    # write(1, 0x10000, 8); _exit(0)
    write_program(recorder.dir / "old", elf_32_bit(recorder.arch, recorder.arch.pick(
        arm64=struct.pack("<8I", 0xe3a00001, 0xe3a01801, 0xe3a02008, 0xe3a07004, 0xef000000,
                          0xe3a00000, 0xe3a07001, 0xef000000),
        x86_64=bytes.fromhex("bb01000000 b900000100 ba08000000 b804000000 cd80"
                             "31db b801000000 cd80"))))
    truth, changed, bystander = values(recorder, scenario)
    assert re.fullmatch(changed.replace("?", "."), truth) and "?" in changed
    assert bystander == OLD


@pytest.mark.parametrize("scenario", ["own_proc", "own_vm", "restarted_sleep"])
def test_what_the_process_did_to_itself_is_recorded(recorder, scenario):
    truth, changed, bystander = values(recorder, scenario)
    assert (changed, bystander) == (truth, OLD) and truth != OLD


@pytest.mark.parametrize("scenario", ["cloned", "polled_io_uring"])
def test_a_writer_that_may_reach_anything_leaves_it_unknown(recorder, scenario):
    truth, changed, _ = values(recorder, scenario)
    assert truth != OLD and changed == "?" * 16


def test_data_that_tcp_throws_away_is_no_write(recorder):
    assert values(recorder, "tcp_discards") == (OLD, OLD, OLD)
    trace = recorder.trace()
    assert not trace.of_type("inst")[trace.calls("recvfrom")[0]["n"]]["mem"]


def test_a_read_has_its_files_position(recorder):
    trace = recorder.same_as_untraced(["unseen", "offsets"])
    assert [line["offset"] for line in trace.meta("syscall") if "offset" in line] == [70, 75]
