# SPDX-License-Identifier: MIT
"""Signals and faults reach the program as they do untraced, and the trace explains each jump."""
import pytest

from harness import objects, succeeded

pytestmark = pytest.mark.debug


def story(trace):
    """The calls, signals and jumps that follow the last sigaction."""
    events = []
    for line in trace.lines:
        if line["type"] == "syscall":
            events.append(f"{line['name']}={line.get('error', '')}".rstrip("="))
        elif line["type"] == "signal":
            events.append(line["signal_name"])
        elif line["type"] == "resume":
            events.append("resume:" + ",".join(line["causes"]))
    return " ".join(events).rpartition("rt_sigaction ")[2]


def test_a_blocked_sigtrap_and_its_handler_are_left_alone(recorder):
    trace = recorder.same_as_untraced(["signals", "blocked_sigtrap"])
    assert [line["signal_name"] for line in trace.of_type("signal")] == ["SIGUSR1"]
    places = [line["symbol"] for line in trace.instructions_in("count_signal")]
    assert places.count("count_signal") == 1


def test_adjacent_calls_each_have_their_own_record(recorder):
    trace = recorder.same_as_untraced(["signals", "adjacent_calls"])
    first, second = trace.calls("getpid", "umask")[-2:]
    assert second["n"] == first["n"] + 1
    pid = trace.info["recording"]["pid"]
    # On x86-64, the first call's result is the number of the second.
    assert (first["result"], second["result"]) == \
        (hex(recorder.arch.pick(arm64=pid, x86_64=second["nr"])), hex(pid))
    counter = recorder.arch.pick(arm64="x9", x86_64="r9")
    assert [line["regs"] for line in trace.of_type("inst")[second["n"] + 1:][:3]] == \
        [{counter: "0x1"}, {counter: "0x2"}, {counter: "0x3"}]


@pytest.mark.parametrize("scenario, output, again", [
    ("restarted", b"1, errno 0\n", True), ("interrupted", b"-1, errno 4\n", False)])
@pytest.mark.matrix
def test_a_handler_interrupts_a_read(recorder, scenario, output, again):
    trace = recorder.same_as_untraced(["signals", scenario])
    assert trace.output == output
    assert "read=ERESTARTSYS SIGUSR1 resume:signal,restart write rt_sigreturn" in story(trace)
    reads = trace.calls("read")
    back = next(line for line in trace.of_type("resume") if "sigreturn" in line["causes"])
    assert int(back["pc"], 16) == \
        int(reads[0]["pc"], 16) + (0 if again else recorder.arch.call_size)
    assert len(reads) == 1 + again


def test_a_call_that_is_stopped_and_continued_is_restarted(recorder):
    (_, child), = recorder.same_as_untraced(["signals", "stopped_and_continued"]).rest
    assert "clock_nanosleep=ERESTART_RESTARTBLOCK SIGSTOP resume:restart restart_syscall" \
        in story(child)
    assert (child.end["reason"], child.end["signal"]) == ("signal", 15)


def test_a_faulting_instruction_has_no_record(recorder):
    trace = recorder.same_as_untraced(["signals", "faults"])
    *faults, raised = trace.of_type("signal")
    assert [line["signal_name"] for line in faults] == \
        ["SIGSEGV", "SIGILL", *recorder.arch.pick(arm64=["SIGTRAP"] * 2, x86_64=["SIGFPE"])]
    assert (raised["signal_name"], "addr" in raised) == ("SIGTRAP", False)
    assert [line["addr"] for line in faults] == \
        [line.split()[-1] for line in trace.output.decode().splitlines()[:-1]]
    assert not {line["pc"] for line in faults} & {line["pc"] for line in trace.of_type("inst")}


@pytest.mark.matrix
def test_nested_handlers_on_another_stack(recorder):
    trace = recorder.same_as_untraced(["signals", "nested"])
    frames = [line for line in trace.meta("clobber") if line["cause"] == "signal-frame"]
    entries = [line for line in trace.instructions_in("nest") if line["symbol"] == "nest"]
    assert len(trace.of_type("signal")) == len(frames) == len(entries) == \
        len(trace.calls("rt_sigreturn")) == int(trace.output)


@pytest.mark.matrix(slow=True)
def test_signals_between_any_two_instructions(recorder):
    trace = recorder.same_as_untraced(["signals", "timer_storm"])
    signals = trace.meta("signal")
    assert len(signals) >= 100
    entries = objects("find", trace.path, "--addr", "count_tick/1")
    returns = [line for line in trace.meta("syscall")
               if line["nr"] == recorder.arch.call_number("rt_sigreturn")]
    assert len(signals) == len(entries) == len(returns)


@pytest.mark.parametrize("scenario", ["crash", "crash_in_a_thread"])
def test_a_crash_ends_the_trace_at_the_exact_instruction(recorder, tiptoe, scenario):
    trace = recorder.same_as_untraced(["signals", scenario], status=139)
    end = trace.end
    last = [line for line in trace.of_type("inst") if line["tid"] == end["tid"]][-1]
    assert last["text"] == recorder.arch.pick(arm64="mov x10, #1", x86_64="mov r10, 1")
    assert int(end["pc"], 16) == int(last["pc"], 16) + len(bytes.fromhex(last["code"]))
    assert (end["signal"], end["addr"]) == (11, "0x1238")
    summary = succeeded(tiptoe("info", trace.path)).stdout
    assert "SIGSEGV" in summary and "0x1238" in summary


@pytest.mark.parametrize("scenario", ["jump_to_nowhere", "jump_to_data", "jump_to_regrown_heap"])
def test_a_jump_out_of_the_code_is_the_last_instruction(recorder, scenario):
    trace = recorder.same_as_untraced(["signals", scenario], status=139)
    assert trace.of_type("inst")[-1]["target"]["pc"] == trace.end["pc"] == trace.end["addr"]
