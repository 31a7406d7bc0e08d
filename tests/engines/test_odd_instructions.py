# SPDX-License-Identifier: MIT
"""Instructions that trap, are emulated or leave 64-bit mode are recorded, or the gap is marked."""
from signal import SIGSEGV, SIGTRAP

import pytest

from harness.filters import refused, script
from harness.routines import run_routines
from harness.x86_checks import FLAGS, assert_whole, assert_whole_or_marked, gaps, offsets

pytestmark = pytest.mark.arch("x86_64")

PROGRAM = "odd_instructions"
FOREIGN = 1 << 29


def record_odd(recorder, routine, scenario=None, **options):
    """Also checks that the program is still recorded afterwards, and still sees no trap flag."""
    trace = run_routines(recorder, PROGRAM, scenario or f"run_{routine}", **options)
    assert trace.said["afterwards"]["result"] == FLAGS
    assert offsets(trace, "afterwards") == recorder.arch.offsets_in(PROGRAM, "afterwards")
    return trace, trace.said[routine]


@pytest.mark.matrix
@pytest.mark.parametrize("routine, result", [
    ("identify", 2), ("read_clock", 2), ("store_gdt", 2), ("store_status", 2),
    ("store_status_then_push", FLAGS)])
def test_what_follows_an_emulated_instruction_is_recorded_or_marked(recorder, routine, result):
    trace, said = record_odd(recorder, routine, needs=["umip"] * routine.startswith("store"))
    assert said["result"] == result
    assert_whole_or_marked(trace, PROGRAM, routine)


@pytest.mark.parametrize("routine, signal", [
    ("int3", SIGTRAP), ("int_3", SIGTRAP), ("int1", SIGTRAP), ("int_4", SIGSEGV)])
def test_an_instruction_that_traps_is_recorded_and_its_signal_follows(recorder, routine, signal):
    trace, said = record_odd(recorder, routine)
    instruction, = trace.instructions_in(routine)
    assert (said["signal"], said["pc"]) == \
        (signal, int(instruction["pc"], 16) + len(bytes.fromhex(instruction["code"])))
    assert [line["n"] for line in trace.meta("signal")] == [instruction["n"] + 1]


@pytest.mark.parametrize("routine", ["int_0x21", "halt"])
def test_a_forbidden_instruction_has_no_record(recorder, routine):
    trace, said = record_odd(recorder, routine)
    assert (said["signal"], said["pc"]) == (SIGSEGV, recorder.arch.address_of(PROGRAM, routine))
    assert not offsets(trace, routine)


@pytest.mark.parametrize("routine, result", [("return_from_interrupt", FLAGS), ("far_return", 2)])
def test_far_returns_are_followed(recorder, routine, result):
    trace, said = record_odd(recorder, routine, decoded=False)
    assert said["result"] == result
    assert_whole(trace, PROGRAM, routine)


@pytest.mark.matrix
def test_code_in_a_32_bit_segment_runs_unstepped_and_is_marked(recorder):
    trace, said = record_odd(recorder, "far_jump", decoded=False)
    assert said["result"] == FLAGS
    jump = trace.instructions_in("far_jump")[-1]
    assert "jmp" in jump["text"] and [line["n"] for line in gaps(trace)] == [jump["n"] + 1]


@pytest.mark.matrix
@pytest.mark.parametrize("routine, number, result", [
    ("old_getpid", 20, 0), ("old_uname", 122, int.from_bytes(b"Linu", "little"))])
def test_a_32_bit_call_is_not_taken_for_a_64_bit_one(recorder, routine, number, result):
    trace, said = record_odd(recorder, routine)
    assert said["result"] == result
    assert_whole(trace, PROGRAM, routine)
    call, = (line for line in trace.meta("syscall") if line["nr"] & FOREIGN)
    assert (call["nr"], call["undescribed"]) == (FOREIGN | number, True)
    assert trace.of_type("inst")[call["n"]]["text"] == "int 0x80"


def test_pause_hides_no_instruction(recorder):
    trace, said = record_odd(recorder, "spin_hint")
    assert said["result"] == 2
    assert_whole(trace, PROGRAM, "spin_hint")


def test_a_call_into_the_vsyscall_page(recorder):
    trace, said = record_odd(recorder, "vsyscall")
    if "result" in said:
        assert_whole(trace, PROGRAM, "vsyscall")
    else:
        assert trace.instructions_in("vsyscall")[-1]["target"]["pc"] == hex(said["pc"])


@pytest.mark.matrix
def test_a_call_that_is_dispatched_to_the_program(recorder):
    trace, said = record_odd(recorder, "dispatched", "user_dispatch")
    assert said["result"] == recorder.arch.call_number("getppid") << 16 | FLAGS
    assert [line["signal_name"] for line in trace.of_type("signal")] == ["SIGSYS"]
    assert_whole(trace, PROGRAM, "dispatched")


@pytest.mark.parametrize("option", ["", "--syscalls-only"])
def test_a_running_32_bit_process_is_refused_and_runs_on(guest, option):
    result = script(guest, f"""
        mkfifo /tmp/in.$$; exec 4<>/tmp/in.$$
        waits_32_bit <&4 & until grep -q '^3 ' /proc/$!/syscall; do sleep 0.1; done
        tiptoe record {option} -p $! --duration 1s || echo $?
        printf A >&4; wait $! || echo $?""")
    assert result.stdout == f"125\n{ord('A')}\n" and "32-bit" in result.stderr
    refused(guest.run(f"tiptoe record {option} -- waits_32_bit"), "32-bit", status=126)
    assert not list(guest.dir.iterdir())
