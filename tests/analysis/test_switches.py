# SPDX-License-Identifier: MIT
"""tiptoe calls, on crafted runs whose stacks switch or move. test_stacks.py has real ones."""
import json

import pytest

from harness import succeeded
from harness.crafted_runs import (BASE, F, G, GO_PROLOGUE, H, MAIN, OUTSIDE, STACK, objects,
                                  program, sanitized, tree)

SWITCH, MORE_STACK, SCHEDULER, SUM = 0x5000, 0x6000, 0x7000, 0x8000
LOW, HIGH = 0x100000, STACK + 0x8000
GOROUTINE, OTHER_GOROUTINE, GO_STACK = 0x4000001000, 0x4000002000, 0x4000030000


def switch(run, sp, to, result=0):
    return run.call(SWITCH).copy_sp().replace_sp(sp).put(x0=result).ret(to)


def parked_call():
    """The coroutine g has called f, which has gone back to main."""
    run = program().symbol("switch", SWITCH).put(sp=STACK - 16)
    switch(run, LOW, G).put(sp=LOW - 16).call(F).put(sp=LOW - 32)
    return switch(run, STACK - 16, MAIN + 8).nops()


def coroutines(other):
    """f goes to the coroutine g twice, and each of them calls h in between."""
    run = program().symbol("switch", SWITCH).call(F).put(sp=STACK - 16)
    switch(run, other, G).put(sp=other - 16)
    switch(run, STACK - 16, F + 8, 1).call(H).ret(F + 12)
    switch(run, other - 16, G + 8, 2).call(H).ret(G + 12)
    return switch(run, STACK - 16, F + 16, 3).put(sp=STACK, x0=4).ret(MAIN + 4).nops()


@pytest.mark.parametrize("other", [LOW, HIGH], ids=["below", "above"])
def test_each_coroutine_has_its_own_calls(tmp_path, other):
    path = coroutines(other).save(tmp_path)
    assert tree(path) == ["main", " f=0x4", "  switch=0x1", "g", " switch=0x2", "  h=0x1",
                          "  switch=0x3", " h=0x2", " switch"]
    calls = objects("calls", path)
    assert [call.get("stack") for call in calls] == [None, None, None, 1, 1, None, None, 1, 1]
    assert (calls[1]["instructions"], calls[3]["instructions"]) == (15, 13)
    assert sanitized("calls", path).stdout.count("--- thread 1, stack 1\n") == 2


def test_perfetto_has_a_track_for_each_stack(tmp_path):
    succeeded(sanitized("export", coroutines(LOW).save(tmp_path), "--format", "perfetto", "-o",
                        tmp_path / "out.json"))
    tracks = {}
    for event in json.loads((tmp_path / "out.json").read_text())["traceEvents"]:
        if event["ph"] in "BE":
            tracks.setdefault(event["tid"], []).append(event.get("name", ")"))
    assert [" ".join(names) for names in tracks.values()] == \
        ["main f switch ) h ) switch ) ) )", "g switch ) h ) switch ) )"]


def test_a_new_coroutine_in_the_memory_of_a_dropped_one_ends_none_of_its_calls(tmp_path):
    run = program().symbol("switch", SWITCH).put(sp=STACK - 16)
    for start in G, H:
        back = run.here + 4
        switch(switch(run, LOW, start).put(sp=LOW - 16), STACK - 16, back, 1)
    assert tree(run.nops().save(tmp_path)) == \
        ["main", " switch=0x1", "g", " switch", " switch=0x1", "h", " switch"]


@pytest.mark.parametrize("since, result", [(None, "=0x7"), (0, "")], ids=["turns", "parallel"])
def test_another_thread_finishes_a_call_only_if_their_order_is_known(tmp_path, since, result):
    run = parked_call()
    run.thread(2, since, anchored=False).anchor(BASE + H, {31: HIGH})
    switch(run, LOW - 32, F + 8).put(sp=LOW - 16, x0=7).ret(G + 8).nops()
    assert tree(run.save(tmp_path), "--function", "f")[0] == "f" + result


def test_a_thread_takes_a_signal_just_as_it_takes_a_call_over(tmp_path):
    run = parked_call()
    run.thread(2, anchored=False).anchor(BASE + H, {31: HIGH}).sigreturn(F + 8, LOW - 32)
    run.put(sp=LOW - 16, x0=7).ret(G + 8).nops()
    assert tree(run.save(tmp_path), "--function", "f")[0] == "f=0x7"


def go_program():
    run = program().symbol("runtime.morestack", MORE_STACK).symbol("runtime.schedule", SCHEDULER)
    return run.anchor(BASE + MAIN, {31: GO_STACK, 28: GOROUTINE}).inst(GO_PROLOGUE)


def reschedule(run, goroutine, sp, to, scheduler_sp=STACK):
    run.call(MORE_STACK).copy_sp().replace_sp(scheduler_sp).put(x28=BASE).call(SCHEDULER)
    return run.put(x28=goroutine).replace_sp(sp).jump_through_register(to)


def test_calls_return_after_go_has_moved_their_stack(tmp_path):
    moved = GO_STACK + 0x50000
    run = go_program().put(sp=GO_STACK - 32).call(F).inst(GO_PROLOGUE).put(sp=GO_STACK - 64)
    reschedule(run.call(G).inst(GO_PROLOGUE), GOROUTINE, moved - 64, G + 8).jump(G)
    run.inst(GO_PROLOGUE).put(x0=1).ret(F + 12).put(sp=moved - 32, x0=2).ret(MAIN + 12).nops()
    assert tree(run.save(tmp_path)) == \
        ["main", " f=0x2", "  g=0x1", "   runtime.morestack", "    runtime.schedule"]


def growing_recursion(scheduler_sp, moved):
    """main calls sum(2), and the stack moves as sum(0) begins. sum(n) returns n + 10."""
    run = go_program().symbol("main.sum", SUM).put(sp=GO_STACK - 32)
    for n in 2, 1:
        run.put(x0=n).call(SUM).inst(GO_PROLOGUE).put(sp=GO_STACK - 128 + 32 * n)
    run.put(x0=0).call(SUM).inst(GO_PROLOGUE)
    reschedule(run, GOROUTINE, moved - 96, SUM + 8, scheduler_sp).jump(SUM).inst(GO_PROLOGUE)
    run.put(x0=10).ret(SUM + 16).put(sp=moved - 64, x0=11).ret(SUM + 16)
    return run.put(sp=moved - 32, x0=12).ret(MAIN + 16).nops()


@pytest.mark.parametrize("moved", [GO_STACK + 0x50000, GO_STACK - 0x8000], ids=["up", "down"])
@pytest.mark.parametrize("scheduler_sp", [STACK, GO_STACK - 0x300, GO_STACK + 0x2000],
                         ids=["far", "right_below", "above"])
def test_go_calls_have_their_true_result_or_none_from_any_start(tmp_path, scheduler_sp, moved):
    run = growing_recursion(scheduler_sp, moved)
    path = run.save(tmp_path)
    assert tree(path)[:4] == ["main", " main.sum=0xc", "  main.sum=0xb", "   main.sum=0xa"]
    returns = {run.n - 5: "0xa", run.n - 3: "0xb", run.n - 1: "0xc"}
    for start in range(1, run.n):
        for call in objects("calls", path, "--from", start):
            assert call["end"] != "unwound", (start, call)
            if "result" in call:
                assert (call["symbol"].split("+")[0], call["result"]) == \
                    ("main.sum", returns[call["end_n"]]), (start, call)


def test_a_longjmp_that_a_listing_begins_in_does_not_get_the_result_of_its_target(tmp_path):
    run = program().call(F).put(sp=STACK - 16).call(G).replace_sp(STACK - 16).nops()
    run.jump_through_register(F + 0x40).put(sp=STACK, x0=7).ret(MAIN + 4).nops()
    assert tree(run.save(tmp_path), "--from", 4) == ["main", " f=0x7", "  g unwound"]


def test_a_nameless_switch_that_a_listing_begins_in_gets_no_result_that_is_anothers(tmp_path):
    run = switch(program().call(F).put(sp=STACK - 16), LOW, G, result=7)
    inside = run.n - 2
    first = objects("calls", run.nops().save(tmp_path), "--from", inside)[0]
    assert int(first["pc"], 16) == BASE + SWITCH + 8 and "result" not in first


def test_assembly_of_go_has_no_result_though_no_other_go_code_was_seen(tmp_path):
    run = program().symbol("runtime.futex.abi0", SWITCH).call(SWITCH).put(x0=7).ret(MAIN + 4)
    assert tree(run.nops().save(tmp_path)) == ["main", " runtime.futex.abi0"]


def test_a_goroutine_in_the_old_stack_of_another_is_not_that_one(tmp_path):
    run = go_program().put(sp=GO_STACK - 32).call(F).inst(GO_PROLOGUE)
    reschedule(run, OTHER_GOROUTINE, GO_STACK - 32, F + 8).put(x0=9).ret(MAIN + 12).nops()
    assert objects("calls", run.save(tmp_path))[1]["end"] == "unfinished"


def test_a_handler_that_runs_before_the_trigger_is_not_its_caller(tmp_path):
    """As when Go preempts it: the handler makes the thread call g, which jumps back."""
    run = program().event("hit", number=1, pc=hex(BASE + F), sp=hex(STACK))
    run.resume(H, LOW, "trigger").nops().sigreturn(G, STACK - 16).put(sp=STACK)
    run.jump_through_register(F).put(x0=5).ret(MAIN + 4)
    assert tree(run.save(tmp_path))[-2:] == ["g", "f=0x5"]


def test_a_call_that_a_handler_injects_is_seen_though_another_signal_comes_first(tmp_path):
    run = program().call(F).nops().signal(23).resume(H, LOW, "signal").nops()
    run.ret(0xf000).syscall(139).signal(23, at=G).resume(H, LOW, "signal", "sigreturn").nops()
    run.sigreturn(G, STACK - 16).put(sp=STACK).jump_through_register(F + 4)
    assert tree(run.put(x0=5).ret(MAIN + 4).nops().save(tmp_path)) == \
        ["main", " f=0x5", "  h signal", "  h signal", "  g callback"]


def test_a_function_that_throws_has_no_result_though_a_handler_follows_its_call(tmp_path):
    run = program().symbol("_ZSt24__throw_invalid_argumentPKc@plt", 0x900, 16).call(0x900).nops(3)
    run.jump_through_register(OUTSIDE).leave_scope().come_back(MAIN + 4, STACK, x0=0x5000).nops()
    call = objects("calls", run.save(tmp_path))[1]
    assert call["end"] == "unwound" and "result" not in call
