# SPDX-License-Identifier: MIT
"""The recorder's trap flag never shows, and a program's own works as it does untraced."""
import re
import struct
from signal import SIGTRAP

import pytest

from harness import succeeded
from harness.filters import UNLOAD, script
from harness.routines import accesses, run_routines, word, writes
from harness.x86_checks import FLAGS, TRAP_FLAG, assert_whole, assert_whole_or_marked, offsets

pytestmark = pytest.mark.arch("x86_64")

TRAP_TRACE = 2


def results(trace):
    return [attempt["result"] for attempt in trace.attempts if "result" in attempt]


def values_of(register, instructions):
    return [int(line["regs"][register], 16) for line in instructions if register in line["regs"]]


def assert_never_set(trace):
    states = [line["state"] for line in trace.dump("--state", "--count", "1") if "state" in line]
    instructions = states + trace.of_type("inst")
    calls = [line for line in instructions if line.get("text") == "syscall"]
    flags = values_of("rflags", instructions) + values_of("r11", calls)
    assert flags and not any(value & TRAP_FLAG for value in flags)


@pytest.mark.matrix
def test_pushf_stores_the_programs_flags_and_nothing_beside_them(recorder):
    trace = run_routines(recorder, "trap_flag", "pushes")
    assert results(trace) == [FLAGS << 32 | FLAGS, FLAGS << 48 | 2**48 - 1, FLAGS]
    assert [value for _, _, value in writes(trace, "push_twice")] == [word(FLAGS)] * 2
    assert writes(trace, "push_16_bits")[-1][2] == struct.pack("<H", FLAGS)
    assert [value for _, _, value in writes(trace, "push_on_other_stack")] == [word(FLAGS)]
    assert_never_set(trace)


@pytest.mark.parametrize("options", [
    "--start save_flags", "--start save_flags --max-insns 2", "--start restore_flags",
    "--start restore_flags --max-insns 1", "--start restore_flags --max-insns 2",
    "--start saved_for_later --exclude save_flags..restore_flags"])
def test_flags_may_be_saved_and_restored_on_either_side_of_a_recording(recorder, options):
    trace = run_routines(recorder, "trap_flag", "saved_for_later", options=options.split())
    assert results(trace) == [FLAGS, FLAGS] and not trace.meta("signal")


@pytest.mark.matrix
def test_r11_is_the_programs_flags_after_a_call_and_in_a_child(recorder):
    trace = run_routines(recorder, "trap_flag", "calls")
    assert results(trace) == [FLAGS, FLAGS, FLAGS >> 8 << 8]
    assert values_of("rax", trace.instructions_in("after_getpid"))[-1] == FLAGS
    assert_never_set(trace)
    assert_never_set(trace.rest[0][1])


def test_a_child_that_is_not_followed_does_not_inherit_the_flag(recorder):
    trace = run_routines(recorder, "trap_flag", "calls", options=["--no-children"])
    assert results(trace) == [FLAGS, FLAGS, FLAGS >> 8 << 8]


@pytest.mark.matrix
def test_no_signal_frame_has_the_flag(recorder):
    trace = run_routines(recorder, "trap_flag", "signal_frames")
    assert trace.said["frames"] == {"name": "frames", "flags": 0, "r11": 0}
    assert [line["signal_name"] for line in trace.of_type("signal")] == \
        ["SIGUSR1", "SIGILL", "SIGTRAP", "SIGALRM"]
    assert_never_set(trace)


def traps_of(trace):
    """The program's own list, which must be the trace's too."""
    traps = trace.said["traps"]["traps"]
    assert [(trap["pc"], trap["code"]) for trap in traps] == \
        [(int(line["pc"], 16), line["code"]) for line in trace.meta("signal")
         if line["signal"] == SIGTRAP]
    return traps


@pytest.mark.matrix
def test_a_program_that_steps_itself_gets_its_traps_and_is_recorded(recorder):
    trace = run_routines(recorder, "trap_flag", "run_five_nops")
    assert_whole(trace, "trap_flag", "five_nops")
    instructions = trace.instructions_in("five_nops")
    # One after each nop, and after each of the three instructions that clear the flag.
    assert [(trap["pc"], trap["code"], trap["flag"]) for trap in traps_of(trace)] == \
        [(int(line["pc"], 16), TRAP_TRACE, TRAP_FLAG * (line["text"] != "ret"))
         for line in instructions[5:]]
    assert offsets(trace, "note_trap").count(0) == 8
    popped = [line for line in instructions if line["text"] == "popfq"]
    assert [value & TRAP_FLAG for value in values_of("rflags", popped)] == [TRAP_FLAG, 0]


@pytest.mark.parametrize("routine", ["own_push", "own_call", "own_shadow"])
def test_a_program_sees_the_flag_that_it_set(recorder, routine):
    trace = run_routines(recorder, "trap_flag", f"run_{routine}")
    assert trace.said[routine]["result"] & TRAP_FLAG and traps_of(trace)
    assert_whole(trace, "trap_flag", routine)


def test_iretq_may_set_the_flag(recorder):
    trace = run_routines(recorder, "trap_flag", "run_set_by_iret", decoded=False)
    assert trace.said["set_by_iret"]["result"] & TRAP_FLAG and len(traps_of(trace)) == 2 + 3
    assert_whole(trace, "trap_flag", "set_by_iret")


def test_popf_may_set_the_flag_right_after_an_emulated_instruction(recorder):
    trace = run_routines(recorder, "trap_flag", "run_set_after_emulation", needs=["umip"])
    assert trace.said["set_after_emulation"]["result"] & TRAP_FLAG and len(traps_of(trace)) == 2 + 3
    assert_whole_or_marked(trace, "trap_flag", "set_after_emulation")


def test_a_program_that_steps_itself_gets_a_trap_for_each_iteration(recorder):
    trace = run_routines(recorder, "trap_flag", "run_own_rep")
    iterations = [line for line in trace.instructions_in("own_rep") if "stosb" in line["text"]]
    # QEMU 10 runs it once more with a count of 0, traced or not.
    assert [len(line["mem"]) for line in iterations] in ([1, 1, 1], [1, 1, 1, 0])
    assert len(traps_of(trace)) == len(iterations) + 3


def test_a_handler_may_set_and_clear_the_flag_in_its_frame(recorder):
    trace = run_routines(recorder, "trap_flag", "run_set_by_handler")
    assert len(traps_of(trace)) == 3
    assert [line["text"] for line in trace.instructions_in("set_by_handler")][1:] == \
        ["nop"] * 5 + ["ret"]


@pytest.mark.parametrize("options", [
    *(f"--start five_nops --max-insns {limit}" for limit in (3, 4, 5, 6)),
    "--start five_nops+0xe", "--start note_trap", "--start five_nops --stop five_nops+0xe"])
def test_a_recording_may_begin_or_end_while_the_program_steps_itself(recorder, options):
    trace = run_routines(recorder, "trap_flag", "run_five_nops", options=options.split())
    assert len(trace.said["traps"]["traps"]) == 8


def test_a_program_that_does_not_handle_its_own_trap_dies_of_it(recorder):
    trace = recorder.same_as_untraced(["trap_flag", "unhandled"], status=128 + SIGTRAP)
    assert [line["text"] for line in trace.of_type("inst")[-2:]] == ["popfq", "nop"]


@pytest.mark.matrix
@pytest.mark.parametrize("routine", ["shadowed_push", "shadowed_pop", "shadowed_call",
                                     "shadowed_breakpoint", "shadow_from_memory"])
def test_the_instruction_after_mov_ss_is_recorded_and_sees_no_flag(recorder, routine):
    trace = run_routines(recorder, "trap_flag", f"run_{routine}")
    assert results(trace) == [FLAGS] and len(traps_of(trace)) == ("breakpoint" in routine)
    assert_whole(trace, "trap_flag", routine)
    assert_never_set(trace)


def test_a_store_after_mov_ss_has_its_own_record(recorder):
    trace = run_routines(recorder, "trap_flag", "run_shadowed_store")
    assert_whole(trace, "trap_flag", "shadowed_store")
    assert [(op, value) for op, _, value in accesses(trace, "shadowed_store")][:2] == \
        [("write", b"\7"), ("read", b"\7")]
    assert [len(line["mem"]) for line in trace.instructions_in("shadowed_store")][2:4] == [0, 1]


def test_pushf_after_mov_ss_in_code_that_cannot_be_read(recorder):
    assert results(run_routines(recorder, "trap_flag", "unreadable_shadow",
                                needs=["ospke"])) == [FLAGS]


def test_a_breakpoint_of_an_earlier_recording_leaves_no_mark(recorder):
    """Its address stays in a debug register, which the status of a step may then name."""
    for options in ["--start", "push_twice"], []:
        succeeded(recorder.guest.run(["taskset", "1",
                                      *recorder.words(["trap_flag", "pushes"], *options)]))


def test_two_loads_of_ss_in_a_row(recorder):
    """CPUs differ on whether the second casts a shadow."""
    trace = run_routines(recorder, "trap_flag", "run_shadowed_shadow")
    assert results(trace) == [FLAGS]
    assert_whole_or_marked(trace, "trap_flag", "shadowed_shadow")


@pytest.mark.parametrize("meanwhile", ["true", "tiptoe stop $(recordings)"],
                         ids=["recorded", "let_go"])
def test_gdb_sees_no_flag_and_leaves_none_behind(guest, meanwhile):
    result = script(guest, f"""
        begin survivor spins
        tiptoe record --format log -p $target --daemon; until_it_has instructions
        gdb -batch -p $target -ex 'p/x $eflags' -ex stepi -ex 'p/x $eflags' \\
            -ex "shell {meanwhile}" -ex stepi -ex detach
        kill -USR1 $target; cat <&3; {UNLOAD}""")
    flags = re.findall(r"^\$\d = (\w+)", result.stdout, re.M)
    assert [int(value, 16) & TRAP_FLAG for value in flags] == [0, 0]
    assert result.stdout.endswith("survived\n")
