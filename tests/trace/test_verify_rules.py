# SPDX-License-Identifier: MIT
"""Each of verify's rules fails on a crafted trace, and passes on its twin."""
import json
import struct

import pytest

from harness.crafted import (B_EQ_PLUS_32, BL_PLUS_256, BR_X1, CALL_META, DATA, EFFECTS, HAS_FPR,
                             MEMIMG, RET, RETAA, START, Trace, busy_trace, entry, header, sanitized)

AWAY = START + 0x4000
SIGNED = AWAY | 0x35 << 48
XFER_CALL = struct.pack("<BB6xQQ", 3, 3, 0x1234, START)


def judge(path):
    result = sanitized("verify", "--json", path)
    verdict = json.loads(result.stdout)
    assert result.returncode == (0 if verdict["ok"] else 1)
    return verdict["rules"]


def broken(rules):
    return {name: rule["first"][0].get("n") for name, rule in rules.items() if rule["violations"]}


def resumed(trace, cause, pc=None):
    return trace.event("resume", pc=hex(pc or trace.pcs[trace.tid]), causes=[cause])


def region(trace, kind, addr, size, cause):
    return trace.event(kind, addr=hex(addr), size=size, cause=cause)


def written():
    return Trace().store(b"AAAA")


# Each takes `ok`, and gives a trace that differs from its twin in one thing.
FLOW = {
    "next": lambda ok: Trace().inst().inst(pc=START + (4 if ok else 8)),
    "call": lambda ok: Trace().inst(BL_PLUS_256).inst(pc=START + (256 if ok else 4)),
    "taken": lambda ok: Trace().inst(nzcv=4 * ok).inst(B_EQ_PLUS_32).inst(pc=START + 36),
    "not taken": lambda ok: Trace().inst(nzcv=4 * (not ok)).inst(B_EQ_PLUS_32).inst(),
    "return": lambda ok: Trace().inst(regs={30: AWAY + 4 * ok}).inst(RET).inst(pc=AWAY + 4),
    "tag": lambda ok: Trace().inst(regs={1: AWAY | 1 << (56 if ok else 52)}).inst(BR_X1)
    .inst(pc=AWAY),
    "signature": lambda ok: Trace().inst(regs={30: SIGNED}).inst(RETAA if ok else RET)
    .inst(pc=AWAY),
    "resume": lambda ok: (resumed(Trace().inst(), "signal", AWAY) if ok else Trace().inst())
    .anchor(AWAY).inst(),
    "resume's pc": lambda ok: resumed(Trace().inst(), "signal", AWAY).anchor(AWAY + 4 * (not ok))
    .inst(),
    "resume is used once": lambda ok: resumed(Trace().inst(), "rseq").anchor().inst()
    .inst(pc=START + (8 if ok else 12)),
    "resume of another thread": lambda ok: Trace().inst()
    .event("resume", tid=1 if ok else 2, pc=hex(AWAY), causes=["signal"]).anchor(AWAY).inst(),
    "untraced call": lambda ok: Trace().inst().raw(XFER_CALL * ok).anchor(AWAY).inst(),
    "reused tid": lambda ok: Trace().inst().event("thread_end" if ok else "thread").anchor(AWAY)
    .inst(),
}

MEMORY = {
    "value": lambda ok: written().load(b"AAAA" if ok else b"AAAB"),
    "overlap": lambda ok: written().store(b"B", DATA + 1).load(b"ABAA" if ok else b"AAAA"),
    "page edge": lambda ok: Trace().store(b"ABCD", DATA - 2).load(b"BC" if ok else b"BB", DATA - 1),
    "tag": lambda ok: written().load(b"A" if ok else b"B", DATA | 0x5a << 56),
    "unknown value": lambda ok: written().store(1, DATA + (1 if ok else 2)).load(b"AB"),
    "undescribed call": lambda ok: written().syscall(29, undescribed=ok).load(b"B"),
    "undecoded": lambda ok: written().event("undecoded" if ok else "other").inst().load(b"B"),
    "known again": lambda ok: written().syscall(29, undescribed=True).store(b"C")
    .load(b"CZ" if ok else b"AZ"),
    "debugger": lambda ok: resumed(written(), "debugger" if ok else "signal").anchor().load(b"B"),
    "kernel write": lambda ok: written().syscall(63)
    .event("write", by=1, addr=hex(DATA), value="4a" if ok else "4b").load(b"J"),
    "clobber": lambda ok: region(written(), "clobber", DATA - 8, 8 + ok, "mapping").load(b"B"),
    "huge clobber": lambda ok: region(written(), "clobber", DATA + (not ok), 2**62, "mapping")
    .load(b"B"),
    "volatile": lambda ok: region(Trace(), "volatile", DATA, 1 + ok, "shared").store(b"AA")
    .load(b"BB"),
    "volatile ends": lambda ok: region(region(Trace(), "volatile", DATA, 8, "shared"), "clobber",
                                       DATA, 8, "discarded" if ok else "mapping")
    .store(b"A").load(b"B"),
    "race with an earlier write": lambda ok: written().inst().thread(2, since=0 if ok else 1)
    .load(b"B"),
    "race hidden by its own write": lambda ok: written().inst().thread(2, since=0 if ok else 1)
    .store(b"B").load(b"A"),
    "race between two writes": lambda ok: written().inst().thread(2, since=0 if ok else 1)
    .store(b"B").thread(1).load(b"A"),
    "race with an earlier call": lambda ok: Trace().syscall(29, undescribed=ok).thread(2, since=0)
    .store(b"A").load(b"B"),
    "race with a mapping": lambda ok: region(Trace().inst(), "clobber", DATA, 4096, "mapping")
    .inst().thread(2, since=0 if ok else 2).store(b"A").load(b"B"),
    "race with a mapping beside it": lambda ok: region(Trace().inst(), "clobber", DATA + (not ok),
                                                       4096, "mapping")
    .inst().thread(2, since=0).store(b"A").load(b"B"),
    "race ends with the chunk": lambda ok: written().thread(2, since=0, count=1 + ok).inst()
    .load(b"B"),
    "race on another byte": lambda ok: Trace().thread(2).store(b"AA").thread(1)
    .store(b"C", DATA + (not ok)).thread(2, since=1).load(b"B"),
}

# The read is instruction 1, and what may excuse it comes later in the file.
LATER = {
    "concurrent": lambda ok: written().load(b"B").thread(2, since=1 if ok else 2).store(b"B"),
    "every byte": lambda ok: written().load(b"BB").thread(2, since=0).store(b"B" * (1 + ok)),
    "another thread": lambda ok: written().load(b"B").thread(1 + ok, since=0).store(b"B"),
    "call": lambda ok: written().load(b"B").thread(2, since=0).syscall(29, undescribed=ok),
}

ANCHORS = {
    "register": lambda ok: Trace().inst(regs={5: 1}).anchor(regs={5: 1 if ok else 2}).inst(),
    "sp": lambda ok: Trace().inst(regs={31: 16}).anchor(regs={31: 16 * ok}).inst(),
    "flags": lambda ok: Trace().inst(nzcv=2).anchor(nzcv=2 * ok).inst(),
    "vector": lambda ok: Trace().inst(v0=9).anchor(v0=9 * ok).inst(),
    "resume": lambda ok: (resumed(Trace().inst(), "sigreturn") if ok else Trace().inst())
    .anchor(regs={0: 1}).inst(),
    "own thread": lambda ok: Trace().inst(regs={1: 1}).thread(2).inst(regs={1: 2}).thread(1)
    .anchor(regs={1: 1 if ok else 2}).inst(),
}

STRUCTURE = {
    "access twice": lambda ok: Trace().inst(entries=[entry(2, DATA, b"A"),
                                                     entry(2, DATA + ok, b"A")]),
    "pc's slot": lambda ok: Trace().inst(regs={32 if ok else 33: 0}),
    "anchor's pc": lambda ok: Trace().inst(pc=START + 4 * (not ok)),
}

CASES = [pytest.param(rule, build, id=f"{rule}: {name}")
         for rule, cases in (("flow", FLOW), ("memory", MEMORY), ("anchors", ANCHORS),
                             ("structure", STRUCTURE)) for name, build in cases.items()]


@pytest.mark.parametrize("rule, build", CASES)
def test_the_last_instruction_breaks_one_rule(tmp_path, rule, build):
    assert broken(judge(build(True).save(tmp_path))) == {}
    assert broken(judge(build(False).save(tmp_path))) == {rule: build(False).n - 1}


@pytest.mark.parametrize("build", LATER.values(), ids=LATER)
def test_a_later_chunk_can_excuse_a_read(tmp_path, build):
    assert judge(build(True).save(tmp_path))["memory"]["excused"] == 1
    assert broken(judge(build(False).save(tmp_path))) == {"memory": 1}


def test_the_count_must_be_the_modules(tmp_path):
    assert judge(written().save(tmp_path, counted=1))["count"]["status"] == "ok"
    assert broken(judge(written().save(tmp_path, counted=2))) == {"count": None}


def test_without_a_meta_any_call_may_have_written(tmp_path):
    rules = judge(written().syscall(172).load(b"B").save(tmp_path, meta=False))
    assert broken(rules) == {} and rules["count"]["status"] == "skipped"
    assert broken(judge(written().inst().load(b"B").save(tmp_path, meta=False))) == {"memory": 2}


def test_a_memory_image_counts_as_written(tmp_path):
    for value, expected in (b"BC", {}), (b"BB", {"memory": 0}):
        trace = Trace().raw(struct.pack("<BxH4xQI4x3s", 9, 27, DATA - 1, 3, b"ABC")).load(value)
        path = trace.save(tmp_path, head=header(9, EFFECTS | HAS_FPR | CALL_META | MEMIMG))
        assert broken(judge(path)) == expected


def test_it_says_how_much_it_checked(tmp_path):
    rules = judge(busy_trace().save(tmp_path))
    counts = {name: (rule["checked"], rule["excused"]) for name, rule in rules.items()}
    del counts["structure"]
    assert counts == {"flow": (11, 1), "memory": (1, 0), "anchors": (1, 1), "count": (13, 0)}


def test_the_text_names_the_first_violations(tmp_path, tiptoe):
    trace = Trace().symbol("main", 0x1000)
    for _ in range(30):
        trace.inst(pc=START)
    result = tiptoe("verify", trace.save(tmp_path))
    assert result.returncode == 1
    assert "29 wrong" in result.stdout
    assert "instruction 1, thread 1, demo+0x1000 <main>" in result.stdout
    assert result.stdout.count("leads to") == 10


@pytest.mark.parametrize("value, outside, wrong", [(b"BAAA", "follow", {}), (b"CAAA", "run", {}),
                                                   (b"AAAA", "follow", {"memory": 1})])
def test_memory_is_checked_across_a_call_that_was_followed(tmp_path, value, outside, wrong):
    trace = written().event("write", by=0, addr=hex(DATA), value="42").leave().enter(AWAY)
    trace.lines[0]["outside"] = outside
    assert broken(judge(trace.anchor(AWAY, regs={0: 1}).load(value).save(tmp_path))) == wrong


def test_an_interval_that_is_not_recorded_excuses_what_came_before_it(tmp_path):
    trace = resumed(written().event("hit", number=2), "trigger", AWAY)
    region(trace, "clobber", 0, 2**56, "unrecorded").anchor(AWAY, regs={0: 1}).load(b"BBBB")
    assert broken(judge(trace.store(b"C").load(b"D").save(tmp_path))) == {"memory": 3}


def test_unrecorded_threads_excuse_every_later_read(tmp_path):
    trace = written().load(b"B").event("unrecorded_threads").store(b"C", DATA + 8)
    memory = judge(trace.load(b"D", DATA + 8).save(tmp_path))["memory"]
    assert (memory["violations"], memory["excused"]) == (1, 1)


def test_a_signal_handler_may_be_out_of_scope(tmp_path):
    trace = resumed(Trace().inst(), "signal", AWAY).leave(AWAY).svc(139, alone=True)
    assert broken(judge(trace.enter().anchor().inst().save(tmp_path))) == {}
