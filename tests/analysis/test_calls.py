# SPDX-License-Identifier: MIT
"""tiptoe calls, on crafted runs. test_recorded_flow.py has real ones."""
import random
import struct

import pytest

from harness import succeeded, tiptoe
from harness.crafted_runs import (BASE, CODE, F, G, GO_PROLOGUE, H, MAIN, NOP, OUTSIDE, STACK,
                                  Recording, Run, objects, program, sanitized, tree)


def test_a_call_has_its_arguments_result_and_counts(tmp_path):
    run = program().put(x0=1, x1=2, x7=8).call(F).put(sp=STACK - 16).call(G).put(x0=5).ret(F + 8)
    path = run.put(sp=STACK, x0=7).ret(MAIN + 8).nops().save(tmp_path)
    assert objects("calls", path)[1] == {
        "type": "call", "n": 2, "tid": 1, "depth": 1, "kind": "call", "pc": hex(BASE + F),
        "loc": "demo+0x2000", "symbol": "f", "name": "f",
        "from": {"pc": hex(BASE + MAIN + 4), "loc": "demo+0x1004", "symbol": "main+0x4"},
        "args": ["0x1", "0x2", *["0x0"] * 5, "0x8"], "result": "0x7", "end": "returned",
        "end_n": 8, "instructions": 6, "own_instructions": 4}
    assert succeeded(tiptoe("calls", path, "--args", 2)).stdout.splitlines()[2:] == [
        "         0             9  main(0x0, 0x0)  [no call seen]  [unfinished]",
        "         2             6  | f(0x1, 0x2) = 0x7",
        "         4             2  | | g(0x1, 0x2) = 0x5"]
    assert tree(path, "--function", "f") == ["f=0x7", " g=0x5"]
    assert tree(path, "--depth", 2) == ["main", " f=0x7"]
    assert tree(path, "--from", 5) == ["main", " f=0x7", "  g=0x5"]
    assert tree(path, "--count", 6) == ["main", " f", "  g=0x5"]


def test_an_endless_chain_of_tail_calls_has_a_bounded_depth(tmp_path):
    run = program().call(F)
    for _ in range(50):
        run.jump(G).jump(F)
    calls = objects("calls", run.put(x0=3).ret(MAIN + 4).nops().save(tmp_path))
    assert len(calls) == 102 and max(call["depth"] for call in calls) == 17
    assert (calls[1]["result"], calls[1]["instructions"]) == ("0x3", 102)
    assert calls[0]["own_instructions"] == 2


def test_a_jump_to_its_own_start_or_to_a_cold_part_is_no_call(tmp_path):
    run = program().symbol("f.cold", 0x5000).call(F).jump(F).jump(0x5000).jump(F + 8)
    assert tree(run.ret(MAIN + 4).nops().save(tmp_path)) == ["main", " f=0x0"]


def test_without_names_stubs_and_tail_calls_are_still_found(tmp_path):
    run = Run().call(0x800).nops(3).jump_through_register(G).put(sp=STACK - 16).put(sp=STACK)
    run.jump(H).jump(H + 64).ret(MAIN + 4).nops()
    assert tree(run.save(tmp_path)) == ["demo+0x1000", " demo+0x3000=0x0",
                                        "  demo+0x4000=0x0 tail_call"]


def test_a_signal_between_a_call_and_its_target(tmp_path):
    run = program().call(F).signal(10).resume(H, STACK - 4096, "signal", x0=10).nops()
    run.sigreturn(F, STACK).put(x0=1).ret(MAIN + 4).signal(14).resume(H, STACK - 4096, "signal")
    path = run.sigreturn(MAIN + 4, STACK).nops().save(tmp_path)
    assert tree(path) == ["main", " f=0x1", "  h signal", " h signal"]
    assert [call.get("signal_name") for call in objects("calls", path)[2:]] == \
        ["SIGUSR1", "SIGALRM"]


def test_two_handlers_that_were_set_up_together(tmp_path):
    run = program().nops().signal(10).signal(12, at=G).resume(H, STACK - 8192, "signal")
    path = run.sigreturn(G, STACK - 4096).sigreturn(MAIN + 4, STACK).call(F).nops().save(tmp_path)
    assert tree(path) == ["main", " h signal", " g signal", " f"]
    assert [call.get("signal") for call in objects("calls", path)] == [None, 12, 10, None]


def test_an_exception_lands_where_no_call_returns(tmp_path):
    run = program().put(sp=STACK - 16).call(F).put(sp=STACK - 32).call(G).put(sp=STACK - 64)
    run.put(sp=STACK - 16).jump_through_register(MAIN + 0x80).call(H).nops()
    assert tree(run.save(tmp_path)) == ["main", " f unwound", "  g unwound", " h"]


def test_code_out_of_scope_calls_back_returns_and_longjmps(tmp_path):
    run = program().call(OUTSIDE).leave_scope().come_back(F, STACK - 64).put(x0=1)
    run.ret(OUTSIDE + 8).leave_scope().come_back(MAIN + 4, STACK, x0=2)
    run.call(OUTSIDE).leave_scope().come_back(G, STACK - 64).put(sp=STACK - 80).call(OUTSIDE)
    path = run.leave_scope().come_back(MAIN + 4, STACK).call(H).nops().save(tmp_path)
    outside = hex(BASE + OUTSIDE)
    assert tree(path) == ["main", f" {outside}=0x2", "  f=0x1 callback", f" {outside} unwound",
                          "  g callback unwound", f"   {outside} unwound", " h"]
    assert [call["depth"] for call in objects("calls", path) if call.get("untraced")] == [1, 1, 3]


def test_a_handler_out_of_scope_disturbs_neither_the_tree_nor_the_graph(tmp_path):
    run = program().call(F).nops().signal(10).resume(OUTSIDE, STACK - 4096, "signal").leave_scope()
    path = run.come_back(F + 4, STACK).ret(MAIN + 4).nops().save(tmp_path)
    assert tree(path) == ["main", " f=0x0", f"  {hex(BASE + OUTSIDE)} signal"]
    assert [block["length"] for block in objects("cfg", path)[0]["blocks"]] == [1, 2, 1]


def test_an_outermost_handler_that_leaves_the_scope_has_no_frame_below_it(tmp_path):
    run = program().signal(10).resume(H, STACK - 4096, "signal").jump(H).leave_scope()
    path = run.come_back(H, STACK - 4096).nops().save(tmp_path)
    assert tree(path) == ["h signal"]


def test_a_function_without_a_name_takes_that_of_its_stub(tmp_path):
    run = program().symbol("strlen@plt", 0x900, 16).call(0x900).nops(3)
    run.jump_through_register(OUTSIDE).ret(MAIN + 4).call(0x900).nops(3)
    run.jump_through_register(0x800).put(sp=STACK - 16).jump_through_register(OUTSIDE)
    path = run.leave_scope().come_back(MAIN + 8, STACK, x0=3).nops().save(tmp_path)
    assert [line[26:] for line in sanitized("calls", path, "--args", 0).stdout.splitlines()[3:]] \
        == ["| strlen = 0x0", "| strlen = 0x3  [not recorded]"]


def test_captured_strings_are_shown_as_text(tmp_path):
    run = program().call(OUTSIDE)
    run.raw(struct.pack("<4B4x10Q", 7, 1, 1, 1, BASE + MAIN, BASE + OUTSIDE, *[0] * 8))
    run.raw(struct.pack("<3Bx4s", 0, 3, 0, b'"\x1b\xff'))
    path = run.leave_scope().come_back(MAIN + 4, STACK, x0=3).nops().save(tmp_path)
    assert r'("\"\x1b\xff") = 0x3  [not recorded]' in sanitized("calls", path, "--args", 1).stdout


def test_each_hit_of_a_trigger_is_a_tree_of_its_own(tmp_path):
    run = program().resume(F, STACK, "trigger").put(x0=1).ret(MAIN + 4)
    run.resume(F, STACK - 64, "trigger").put(x0=2).ret(G + 4)
    assert tree(run.save(tmp_path)) == ["f=0x1", "f=0x2"]


def test_threads_have_their_own_stacks(tmp_path):
    run = program().call(F).nops().thread(2, anchored=False).anchor(BASE + G).call(H).nops(5)
    path = run.thread(1).ret(MAIN + 4).nops().save(tmp_path)
    assert [(call["tid"], call["symbol"], call["depth"], call["instructions"])
            for call in objects("calls", path)] == \
        [(1, "main", 0, 4), (1, "f", 1, 2), (2, "g", 0, 6), (2, "h", 1, 5)]
    assert tree(path, "--tid", 2) == ["g", " h"]


def test_x86_pushes_returns_as_jumps_and_steps_over_calls(tmp_path):
    top = 0x8000
    made = Recording(32).inst("6a07", [(top - 4, 0, 7)])
    made.inst("e8f9000000", [(top - 8, 0, CODE + 7)], sp=top - 4)
    made.inst("7400", ip=CODE + 0x100, sp=top - 8, di=CODE + 0x200)
    made.inst("57", [(top - 12, 0, CODE + 0x200)])
    made.inst("c3", [(top - 12, CODE + 0x200)], sp=top - 12)
    made.inst("c20400", [(top - 8, CODE + 7)], ip=CODE + 0x200, sp=top - 8, ax=9)
    made.inst("e800000000", [(top - 4, 7, CODE + 12)], ip=CODE + 7, sp=top)
    made.inst("58", [(top - 4, CODE + 12)], sp=top - 4)
    made.inst("e8ee0f0000", [(top - 4, CODE + 12, CODE + 18)], sp=top).inst(ax=4)
    path = made.save(tmp_path)
    assert tree(path) == ["0x401000", " 0x401100=0x9", " 0x402000=0x4"]
    assert objects("calls", path)[1]["args"] == ["0x7"]


def test_calls_that_outlast_the_queue_still_get_their_results(tmp_path):
    run = program().call(F).put(sp=STACK - 16)
    start = len(run.records)
    run.call(G).ret(F + 8).jump(F + 4)
    run.records += run.records[start:] * 69_999
    run.n += 3 * 69_999
    path = run.put(sp=STACK, x0=9).ret(MAIN + 4).call(H).nops().save(tmp_path)
    lines = succeeded(tiptoe("calls", path, "--args", 0)).stdout.splitlines()
    assert [line.split(maxsplit=1)[1] for line in (*lines[2:5], *lines[-2:])] == [
        "210006  main  [no call seen]  [unfinished]", "210003  | f = 0x9", "1  | | g = 0x0",
        "1  | | g = 0x0", "1  | h  [unfinished]"]
    assert len(lines) == 70_005


def nonsense(seed, kind):
    dice, run = random.Random(seed), program()
    run.thread(2).anchor(BASE + MAIN, {31: STACK - 2**28}).thread(1)
    left = [(MAIN, STACK, 1)]

    def switch(to, sp):
        left.append((run.here + 8, sp, dice.randrange(1, 4)))
        run.put(sp=sp, x28=left[-1][2]).call(to).inst(GO_PROLOGUE if kind == "go" else NOP)
        run.copy_sp().replace_sp(dice.choice(left[-4:])[1])

    def go_back(to, sp, goroutine):
        run.put(x28=goroutine).replace_sp(sp)
        dice.choice([run.ret, run.jump_through_register])(to)

    for _ in range(1500):
        to = dice.choice([MAIN, F, G, H, 0x6000, OUTSIDE]) + dice.choice([0, 0, 4, 8])
        sp = STACK - (run.tid - 1) * 2**28 if kind == "jumps" else \
            dice.choice([STACK, STACK, STACK, 0x1000, 2**64 - 16, 0])
        sp = (sp - 16 * dice.randrange(3)) % 2**64
        cause = dice.choice(["signal", "sigreturn", "restart", "outside", "trigger"])
        steps = [lambda: run.call(to), lambda: run.ret(to), lambda: run.jump(to),
                 lambda: run.jump_through_register(to), lambda: run.put(sp=sp),
                 lambda: run.jump_if(to, sp & 16), lambda: run.nops(2), run.write,
                 lambda: run.signal(10), lambda: run.resume(to, sp, cause),
                 lambda: run.thread(1 + sp // 16 % 2)]
        if kind != "jumps":
            steps += [lambda: run.leave_scope().come_back(to, sp), lambda: switch(to, sp),
                      lambda: go_back(*dice.choice(left[-4:]))] * 2
        dice.choice(steps)()
    return run


@pytest.mark.parametrize("kind", ["jumps", "switches", "go"])
@pytest.mark.parametrize("seed", range(2))
def test_nonsense_still_nests_and_counts_every_instruction_once(tmp_path, seed, kind):
    run, depths = nonsense(seed, kind), {}
    path = run.save(tmp_path)
    calls = objects("calls", path)
    # Calls that part from their caller take their depth to a new stack, or to Go's scheduler's.
    for call in calls:
        stack = call.get("stack", -call["tid"])
        has_parted = (kind != "jumps" and stack not in depths) or (kind == "go" and stack < 0)
        assert has_parted or call["depth"] <= depths.get(stack, -1) + 1
        depths[stack] = call["depth"]
    assert sum(call["own_instructions"] for call in calls) == run.n
    outermost = sum(call["instructions"] for call in calls if not call["depth"])
    assert outermost == run.n if kind == "jumps" else outermost <= run.n
    for options in [], ["--calls"]:
        graph, = objects("cfg", path, *options)
        assert sum(block["executed"] for block in graph["blocks"]) == run.n
    stats = objects("info", path, "--stats")[0]["stats"]
    assert sum(function["own_instructions"] for function in stats["functions"]) == run.n
    assert objects("cfg", path, "--function", "f")[0]["blocks"]


@pytest.mark.parametrize("options, cause", [
    (["--function", "h"], "no function ran at h"), (["--function", "none"], "none"),
    (["--tid", 9], "no thread 9"), (["--from", 99], "past the end"),
    (["--module", "none"], "no module called 'none'"), (["--args", 9], "--args")])
def test_a_choice_that_matches_nothing_is_explained(tmp_path, options, cause):
    result = sanitized("calls", program().call(F).nops().save(tmp_path), *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_function_is_not_another_librarys_that_had_its_address(tmp_path):
    run = program()
    for number, name in (1, "alpha"), (2, "beta"):
        at = BASE + OUTSIDE
        run.line(type="module", id=number, name=f"lib{name}.so", path=f"/lib{name}.so",
                 base=hex(at), slide=hex(at))
        run.event("map", start=hex(at), end=hex(at + 0x1000), module=number)
        run.line(type="symbol", module=number, name=name, addr="0x100", size=8)
        back = run.here + 4
        run.call(OUTSIDE + 0x100).put(x0=number).ret(back).nops()
    path = run.save(tmp_path)
    for number, name in (1, "alpha"), (2, "beta"):
        assert tree(path, "--function", f"lib{name}.so:{name}") == [f"{name}={number:#x}"]
        for options in [], ["--calls"]:
            graph, = objects("cfg", path, "--function", f"lib{name}.so:{name}", *options)
            assert [(block["symbol"], block["count"]) for block in graph["blocks"]] == [(name, 1)]
