# SPDX-License-Identifier: MIT
"""libtiptoe, held to what the reading commands find in the traces that it made."""
import json
import re

import pytest

from harness import succeeded
from harness.filters import functions, script

(BLOCK_ENTRY, INSTRUCTION, READ, WRITE, SYSCALL, BLOCK_EXIT, LIBRARY_CALL, TRANSFER_CALL,
 TRANSFER_RETURN) = (1 << bit for bit in range(9))

X86_REGISTERS = "rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rbp rsp".split()
ARM64_REGISTERS = [*(f"x{n}" for n in range(31)), "sp"]
BRANCH = re.compile(r"(b|bl|br|blr|b\..*|ret.*|[ct]bn?z|j.*|call|notrack jmp|bnd .*)$")

pytestmark = pytest.mark.stepped


def use(recorder, scenario, *settings):
    return succeeded(recorder.guest.run(
        ["env", f"ENGINE={recorder.engine}", *settings, "library_user", scenario])).stdout


def events_in(path):
    return [json.loads(line) for line in path.open()]


def of_kind(events, kinds):
    return [event for event in events if event["kind"] & kinds]


def first_state(trace):
    return next(line["state"] for line in trace.dump("--state", "--count", "1") if "state" in line)


@pytest.mark.matrix
def test_a_call_of_the_callers_own_is_recorded_and_nothing_else(recorder):
    latest_pcs = use(recorder, "calls").split()
    weigh, close = recorder.trace("weigh.bin"), recorder.trace("close.bin")
    assert functions(weigh) == ["weigh"]
    assert weigh.of_type("inst")[-1]["text"] == "ret"
    assert [line["pc"] for line in weigh.of_type("inst")] == latest_pcs
    assert [(call["name"], int(call["args"][0], 0)) for call in close.calls()] == [("close", 777)]
    assert len(of_kind(events_in(recorder.dir / "events"), INSTRUCTION)) == \
        weigh.count + close.count


def test_the_code_can_flush_every_stream_while_hooks_wait(recorder):
    assert not use(recorder, "flushing")


def test_an_anchor_comes_on_demand(recorder):
    """As a rule it is at the request's own system call. Preemption can move one, or add one."""
    anchored = use(recorder, "anchoring").strip()
    assert [call["name"] for call in recorder.trace("anchors.bin").calls()] == \
        ["getppid", "getuid"] * 20
    assert anchored[0::2].count("1") > 10 > anchored[1::2].count("1")


def test_code_runs_from_given_registers(recorder):
    is_arm64 = recorder.arch.pick(arm64=True, x86_64=False)
    result, stack = use(recorder, "from_registers", *["IS_ARM64=1"] * is_arm64).split()
    slots = recorder.arch.pick(arm64=range(8), x86_64=[5, 4, 3, 2, 6, 7, 6, 7])
    assert int(result) == sum(weight * (0x100 + slot) for weight, slot in enumerate(slots, 1))

    names = recorder.arch.pick(arm64=ARM64_REGISTERS, x86_64=X86_REGISTERS)
    for trace in recorder.trace("our_stack.bin"), recorder.trace():
        assert functions(trace) == ["weigh"]
        state = first_state(trace)
        for slot, name in enumerate(names[:-1]):
            assert name in ("x16", "x30") or int(state["regs"][name], 16) == 0x100 + slot
        for n in range(recorder.arch.pick(arm64=32, x86_64=16)):
            vector = state["vregs"][recorder.arch.pick(arm64="v", x86_64="xmm") + str(n)]
            assert int(vector, 16) == 0x200 + n + (0x300 + n << 64)
        if is_arm64:
            assert state["nzcv"] == "0xa"
        else:
            assert int(state["regs"]["rflags"], 16) & 0xdd5 == 0x111 & 0x8d5
    assert state["regs"][names[-1]] == stack


def live_and_file(recorder, *settings):
    assert use(recorder, "live_then_file", *settings).endswith("status 0\n")
    live = events_in(recorder.dir / "live")
    assert live == events_in(recorder.dir / "file")
    return live, recorder.trace()


def written(pieces):
    return {addr + i: byte for addr, value in pieces for i, byte in enumerate(bytes.fromhex(value))}


def test_callbacks_see_what_the_trace_holds_both_live_and_from_the_file(recorder):
    events, trace = live_and_file(recorder, "PROGRAM=library_target", "START=work")
    lines, instructions = trace.of_type("inst"), of_kind(events, INSTRUCTION)
    names = recorder.arch.pick(arm64=ARM64_REGISTERS, x86_64=X86_REGISTERS)
    for line, event in zip(lines, instructions, strict=True):
        assert (line["n"], line["tid"], int(line["pc"], 16), line["text"], line["loc"]) == \
            (event["n"], event["tid"], event["pc"],
             f"{event['mnemonic']} {event['operands']}".strip(),
             f"{event['module']}+{event['offsets'][0]:#x}")
        assert {name: hex(after) for name, before, after in
                zip(names, event["before"], event["after"]) if before != after} == \
            {name: value for name, value in line["regs"].items() if name in names}

    for kind, op in (READ, "read"), (WRITE, "write"):
        pieces = [(int(access["addr"], 16), access["value"])
                  for line in lines for access in line["mem"] if access["op"] == op]
        if kind == WRITE:
            assert trace.meta("write")
            pieces += [(int(line["addr"], 16), line["value"]) for line in trace.of_type("write")]
        assert written((event["addr"], event["value"]) for event in of_kind(events, kind)).keys() \
            == written(pieces).keys()

    assert [(event["name"], event["result"]) for event in of_kind(events, SYSCALL)] == \
        [("getrandom", [8192]), ("close", [2**64 - 9])]
    exits = [event["n"] for event in instructions if BRANCH.match(event["mnemonic"])]
    assert [event["n"] for event in of_kind(events, BLOCK_EXIT)] == exits
    assert [event["n"] for event in of_kind(events, BLOCK_ENTRY)] == \
        [0, *(n + 1 for n in exits[:-1])]


def test_transfers_and_library_calls_are_events(recorder):
    events, _ = live_and_file(recorder, "PROGRAM=library_target", "START=work",
                              "MODULE=library_target")
    told = [(event["kind"], event.get("name"), event.get("string0"), event.get("string1"))
            for event in of_kind(events, LIBRARY_CALL | TRANSFER_CALL | TRANSFER_RETURN | SYSCALL)]
    out, back = (TRANSFER_CALL, None, None, None), (TRANSFER_RETURN, None, None, None)
    assert told == [
        (LIBRARY_CALL, "strcmp", "left", "right"), out, back,
        (LIBRARY_CALL, "getenv", "NOTHING", None), out, back,
        (LIBRARY_CALL, "getrandom", None, None), out, (SYSCALL, "getrandom", None, None), back,
        (LIBRARY_CALL, "close", None, None), out, (SYSCALL, "close", None, None), back]


def test_a_callback_ends_the_recording(recorder):
    use(recorder, "ended_by_callback")
    assert recorder.trace().end["reason"] == "interrupted"


def test_counters_and_pcs_are_live_and_a_signal_handler_can_stop(recorder):
    count, pc = use(recorder, "stopped_by_signal").split()
    trace = recorder.trace()
    assert trace.count == int(count)
    assert [line["pc"] for line in trace.dump("--from", str(trace.count - 1))
            if line["type"] == "inst"] == [pc]


def test_a_recorder_whose_caller_dies_finishes_its_files(recorder):
    script(recorder.guest, f"""
        ENGINE={recorder.engine} library_user abandoned || [ $? = 137 ]
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    assert recorder.trace().end["reason"] == "interrupted"


def test_mistakes_are_explained_to_the_handler_alone(guest):
    result = succeeded(guest.run(["library_user", "mistakes"]))
    assert not result.stderr
    errors = [line[2:] for line in result.stdout.splitlines() if line.startswith("0 ")]
    for error, words in zip(errors, [
            "size of 0", "no target", "nothing to wait for", "later release", "cannot write",
            "nothing was recorded", "there is none"], strict=True):
        assert words in error


def test_without_root_the_code_does_not_run(guest):
    result = guest.run("setpriv --reuid 1000 library_user calls")
    assert result.returncode == 99 and "recording needs root" in result.stderr
