# SPDX-License-Identifier: MIT
"""origin and taint on crafted traces: gaps, what is not modelled, x86, limits and bad questions."""
import os
import random
import resource
import struct

import pytest

from harness import crafted, crafted_x64dbg
from harness.crafted import DATA, START, STORE, Trace, entry, sanitized
from harness.crafted_x64dbg import CODE, HEAP, STACK, Recording
from harness.data_flow import NUMBER, WORD, ask, from_file, kinds, loaded, opened, ties

MOV_X2_X0, MOV_X0_5, ADD_X0_X0_X2 = 0xaa0003e2, 0xd28000a0, 0x8b020000
MRS_COUNTER, CBZ_X0, SMSTART = 0xd53be040, 0xb4000020, 0xd503477f


def test_before_and_after_an_instruction(tmp_path, tiptoe):
    path = Trace().inst(MRS_COUNTER, regs={0: 9}).inst(MOV_X0_5, regs={0: 5}).save(tmp_path)
    assert kinds(path, 0, "x0") == ["initial"]
    assert kinds(path, 1, "x0") == kinds(path, 0, "x0", "--after") == ["cpu"]
    assert kinds(path, 1, "x0", "--after") == ["constant"]
    assert "--after" in tiptoe("origin", path, 1, "x0").stdout


def test_a_tag_does_not_hide_memory(tmp_path):
    path = loaded(from_file(), addr=DATA | 0x5a << 56).inst().save(tmp_path)
    assert ties(ask("origin", path, 3, "x0")["source"], "offset") == {at: {at} for at in range(8)}


def test_calls_out_of_scope_move_a_file_on_and_a_gap_loses_it(tmp_path):
    trace = from_file().inst(crafted.BR_X1).raw(struct.pack("<BB6xQQ", 3, 3, 0x1000, START + 8))
    trace.lines[0]["outside"] = "follow"
    trace.svc(63, 3, DATA, 100, result=100).raw(struct.pack("<BB6xQQ", 3, 4, START + 12, 0))
    trace.anchor().syscall(63, 3, DATA, 8, result=8, entries=[entry(2, DATA, WORD)])
    trace.event("clobber", addr="0x0", size=2**56, cause="unrecorded")
    path = trace.syscall(63, 3, DATA, 8, result=8, entries=[entry(2, DATA, WORD)]).save(tmp_path)
    sources = [ask("origin", path, n, hex(DATA), "--after")["source"][0] for n in (3, 4)]
    assert [(source.get("file"), source.get("offset")) for source in sources] == \
        [("key", 108), (None, None)]


def test_memory_that_nothing_wrote_is_the_file_s_if_it_is_in_its_image(tmp_path):
    trace = Trace()
    trace.lines[1]["end"] = hex(crafted.BASE + 0x30000)
    path = loaded(trace, addr=crafted.BASE + 0x20010).inst().save(tmp_path)
    source, = ask("origin", path, 1, "w0")["source"]
    assert (source["kind"], source["file"], source["loc"], source["size"]) == \
        ("image", "/bin/demo", "demo+0x20010", 4)


@pytest.mark.parametrize("value, kind", [(WORD, "syscall"), (b"replaced", "unrecorded")])
def test_a_gap_ends_the_trail_only_of_what_it_changed(tmp_path, value, kind):
    trace = from_file().event("clobber", addr="0x0", size=2**56, cause="unrecorded")
    path = loaded(trace, value).inst().save(tmp_path)
    answer = ask("origin", path, 3, "x0")
    assert [source["kind"] for source in answer["source"]] == [kind]
    assert answer["summary"]["gaps"] == 1
    held = ask("taint", path, 1, hex(DATA), "--after")["sink"]
    assert any(sink.get("reg") == "x0" for sink in held) == (kind == "syscall")


def test_what_code_out_of_scope_wrote_and_returned(tmp_path):
    trace = loaded(from_file())
    trace.lines[0]["outside"] = "follow"
    trace.inst(crafted.BL_PLUS_256, regs={30: START + 16}, entries=[entry(2, DATA, WORD[:2])])
    trace.raw(struct.pack("<BB6xQQ", 3, 3, START + 268, START + 12))
    trace.raw(struct.pack("<BB6xQQ", 3, 4, START + 16, 0))
    path = trace.anchor(START + 16, {0: NUMBER, 30: START + 16}).inst().save(tmp_path)
    assert kinds(path, 4, "x0") == ["unrecorded"] and kinds(path, 4, "lr") == ["constant"]
    assert [(source["kind"], source["bytes"]) for source in
            ask("origin", path, 4, hex(DATA))["source"]] == \
        [("syscall", [[2, 7]]), ("unrecorded", [[0, 1]])]


@pytest.mark.parametrize("word", [SMSTART, MOV_X2_X0, 0x00000000])
def test_what_the_model_does_not_explain_is_said_to_be_so(tmp_path, tiptoe, word):
    path = loaded(from_file()).inst(word, regs={0: 7}).inst().save(tmp_path)
    assert kinds(path, 4, "x0") == ["unmodelled"]
    summary = ask("taint", path, 3, "x0")["summary"]
    assert (summary["unmodelled"], summary["first_unmodelled"]) == (1, 3)
    assert "not modelled: 1, the first at 3" in tiptoe("taint", path, 3, "x0").stdout


def test_threads_have_their_own_registers_and_share_memory(tmp_path):
    trace = loaded(from_file()).thread(2).inst(MOV_X0_5, regs={0: 5}).thread(1)
    trace.inst(STORE, entries=[entry(2, DATA + 64, WORD)]).thread(2)
    path = loaded(trace, addr=DATA + 64).inst().save(tmp_path)
    answer = ask("origin", path, 6, "x0")
    assert [(step["n"], step["tid"]) for step in answer["step"]] == [(1, 1), (2, 1), (4, 1), (5, 2)]
    assert [step["n"] for step in ask("origin", path, 6, "x0", "--tid", 2)["step"]] == [5]


def test_a_register_that_a_handler_changes_in_its_frame_is_the_signal_s(tmp_path):
    trace = loaded(from_file()).inst(MOV_X2_X0, regs={2: NUMBER})
    trace.event("signal", signal=10, code=0, pc=hex(START + 16), handled=True)
    trace.event("resume", pc=hex(START + 0x800), causes=["signal"])
    trace.anchor(START + 0x800, {0: 10, 2: NUMBER, 31: 0xf000}).inst(MOV_X2_X0, regs={2: 10})
    trace.syscall(139).event("resume", pc=hex(START + 16), causes=["sigreturn"])
    path = trace.anchor(START + 16, {0: 1, 2: NUMBER}).inst().save(tmp_path)
    assert kinds(path, 6, "x2") == ["syscall"]
    assert kinds(path, 6, "x0") == kinds(path, 4, "x0") == ["signal"]


def test_taint_names_branches_and_system_calls_and_stops_when_it_is_gone(tmp_path):
    trace = loaded(from_file())
    for _ in range(3):
        trace.inst(CBZ_X0, pc=START + 12)
    trace.inst(MOV_X0_5, regs={0: 5}).syscall(64, 1, DATA + 2, 4, result=4)
    path = trace.store(bytes(8)).inst(SMSTART).save(tmp_path)
    answer = ask("taint", path, 2, hex(DATA))
    assert [(sink["kind"], sink["n"], sink["times"], sink["bytes"]) for sink in answer["sink"]] == \
        [("syscall", 7, 1, [[2, 5]]), ("branch", 3, 3, [[0, 7]])]
    assert answer["summary"]["unmodelled"] == 0
    assert [step["n"] for step in ask("taint", path, 2, hex(DATA), "--count", 2)["step"]] == [2, 3]


def test_a_long_read_is_one_source(tmp_path):
    trace = opened().syscall(63, 3, DATA, 1000, result=1000, entries=[entry(2, DATA, WORD)])
    trace.event("write", by=1, addr=hex(DATA + 8), value="ab" * 992)
    source, = ask("origin", trace.inst().save(tmp_path), 1, f"{DATA:#x}/1000", "--after")["source"]
    assert (source["bytes"], source["offset"], source["size"]) == ([[0, 999]], 0, 1000)


def test_a_trail_longer_than_memory_holds_goes_through_a_temporary_file(tmp_path, tiptoe):
    trace = loaded(from_file()).inst(MOV_X2_X0, regs={2: NUMBER})
    start, count = len(trace.records), 400_000
    trace.inst(ADD_X0_X0_X2)
    trace.records += trace.records[start:] * (count - 1)
    trace.n += count - 1
    path = trace.inst().save(tmp_path)
    answer = ask("origin", path, count + 4, "x0", "--limit", 2)
    assert [step["n"] for step in answer["step"]] == [count + 2, count + 3]
    assert answer["summary"]["steps"] == count + 3
    assert ties(answer["source"], "offset") == {at: set(range(at + 1)) for at in range(8)}
    result = tiptoe("origin", path, count, "x0", env={**os.environ, "TMPDIR": f"{tmp_path}/none"})
    assert result.returncode == 2 and "TMPDIR" in result.stderr


@pytest.mark.slow
def test_a_value_that_spreads_too_far_is_refused_within_the_memory_limit(tmp_path, tiptoe):
    trace, size = Trace().inst(), 256 << 20
    for copy in range(2, 12):
        trace.syscall(216, size, size, size, result=copy * size)  # mremap
    result = tiptoe("taint", trace.save(tmp_path), 0, f"{size:#x}/256M", "--limit", 0,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)))
    assert result.returncode == 2 and "ask about fewer bytes" in result.stderr


def x86_ties(made, tmp_path, value):
    path = made.save(tmp_path)
    answer = ask("origin", path, len(made.offsets) - 1, value)
    assert answer["summary"]["unmodelled"] == 0
    return {at: {addr - HEAP for addr in addrs}
            for at, addrs in ties(answer["source"], "addr").items()}


@pytest.mark.parametrize("bits", [32, 64])
def test_x86_parts_of_registers_and_the_stack(tmp_path, bits):
    slot = STACK - bits // 8
    made = Recording(bits).inst("8b03", [(HEAP, 0x44332211)], bx=HEAP)  # mov eax, [ebx]
    made.inst("8a6308", [(HEAP + 8, 0x99)], ax=0x44332211).inst("0fc8", ax=0x44339911)  # ah, bswap
    made.inst("50", [(slot, 0, 0x11993344)], ax=0x11993344)
    made.inst("59", [(slot, 0x11993344)], sp=slot).inst(cx=0x11993344, sp=STACK)
    assert x86_ties(made, tmp_path, "ecx") == {0: {3}, 1: {2}, 2: {8}, 3: {0}}
    assert x86_ties(made, tmp_path, "CH") == {0: {2}}


def test_x86_a_conversion_from_memory_to_an_integer(tmp_path):
    made = Recording().inst("f20f2c03", [(HEAP, 0x404d << 48)], bx=HEAP).inst(ax=58)  # cvttsd2si
    assert x86_ties(made, tmp_path, "al") == {0: set(range(8))}


def test_x86_a_store_of_an_unchanged_value_is_a_write(tmp_path):
    made = Recording().inst("8b03", [(HEAP, 7)], bx=HEAP).inst("894310", [(HEAP + 16, 7)], ax=7)
    made.inst("854310", [(HEAP + 16, 7)]).inst()  # test writes nothing
    assert x86_ties(made, tmp_path, f"{HEAP + 16:#x}/4") == {at: {at} for at in range(4)}


def test_x86_vectors_and_repeated_strings(tmp_path):
    made = Recording().inst("f30f7e03", [(HEAP, NUMBER)], bx=HEAP,  # movq xmm0, [rbx]
                            si=HEAP + 32, di=HEAP + 64, cx=2)
    made.inst("660f73d803", xmm0=NUMBER)  # psrldq xmm0, 3
    made.inst("660fd64320", [(HEAP + 32, 0, NUMBER >> 24)], xmm0=NUMBER >> 24)
    for i in range(2):
        byte = WORD[3 + i]
        made.inst("f3a4", [(HEAP + 32 + i, NUMBER >> 24 + 8 * i), (HEAP + 64 + i, 0, byte)],
                  ip=CODE + 14, si=HEAP + 32 + i, di=HEAP + 64 + i, cx=2 - i)
    made.inst(si=HEAP + 34, di=HEAP + 66, cx=0)
    path = made.save(tmp_path)
    sources = ask("origin", path, 5, f"{HEAP + 64:#x}/2")["source"]
    assert ties(sources, "addr") == {0: {HEAP + 3}, 1: {HEAP + 4}}


def test_x86_an_instruction_without_a_model_is_not_guessed(tmp_path):
    path = Recording().inst("dfe0").inst(ax=0x3800).save(tmp_path)  # fnstsw ax
    assert kinds(path, 1, "ax") == ["unmodelled"]


@pytest.mark.parametrize("name", ["x0", " X0 ", "$x0", "w0/4", "X0:0x2"])
def test_registers_as_people_type_them(tmp_path, name):
    assert kinds(loaded(from_file()).inst().save(tmp_path), 3, name) == ["syscall"]


@pytest.mark.parametrize("command", ["origin", "taint"])
@pytest.mark.parametrize("question, message", [
    ((99, "x0"), "no instruction 99: it has 2"),
    ((10**9, "x0"), "no instruction 1000000000"),
    ((0, "x31"), "name a register"),
    ((0, "rax"), "name a register"),
    ((0, "x0:9"), "from 1 to 8"),
    ((0, "0x10/1G"), "0x10/1G"),
    (("x0", 0), "N"),
    ((0,), "REG|LOC"),
])
def test_a_bad_question_gets_its_cause(tmp_path, tiptoe, command, question, message):
    result = tiptoe(command, from_file().save(tmp_path), *question)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_a_file_s_name_stays_text(tmp_path, tiptoe):
    path = from_file('a"b\x1b[2J{').inst().save(tmp_path)
    text = tiptoe("origin", path, 2, hex(DATA)).stdout
    assert "\x1b" not in text and "\\x1b[2J{" in text


def test_random_code_with_unrelated_effects_under_the_sanitizers(tmp_path):
    chance, trace, made = random.Random(1), Trace(), Recording(32)
    for _ in range(12000):
        trace.inst(chance.getrandbits(32), regs={chance.randrange(32): chance.getrandbits(9)}
                   if chance.random() < 0.1 else {},
                   entries=[entry(chance.randint(1, 2), chance.getrandbits(chance.choice([8, 64])),
                                  chance.choice([bytes(2**chance.randrange(5)), 65535]))
                            for _ in range(chance.choice([0, 0, 1, 2]))])
    for _ in range(1500):
        made.inst(chance.randbytes(15).hex(), [(HEAP, 1)][:chance.randrange(2)])
    for path, last in ((trace.save(tmp_path), 11999), (made.save(tmp_path), 1498)):
        assert sanitized("taint", path, 0, "0x0/64k", "--addresses", "--json").returncode == 0
        assert sanitized("origin", path, last, "0x0/64k", "--addresses").returncode == 0
        assert sanitized("find", path, "--crypto").returncode < 2


@pytest.mark.parametrize("make", [crafted.busy_trace, crafted_x64dbg.busy_recording])
def test_everything_that_a_trace_holds_under_the_sanitizers(tmp_path, make):
    path = make().save(tmp_path)
    for options in (["--json", "--addresses"], []):
        assert sanitized("origin", path, 8, f"{DATA:#x}/64", "--after", *options).returncode == 0
        assert sanitized("taint", path, 0, f"{DATA:#x}/4k", *options).returncode == 0
    for search in ("--crypto", "--switches", "--string=a", "--value=7", "--addr=0x500000/99"):
        assert sanitized("find", path, search).returncode < 2
