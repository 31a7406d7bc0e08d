# SPDX-License-Identifier: MIT
"""Signed pointers, guarded pages, tags, SVE and awkward accesses: as untraced, and exact."""
import struct
from signal import SIGBUS, SIGILL, SIGSEGV

import pytest

from harness import succeeded, tiptoe
from harness.routines import (BUS_ADRALN, CODE, DATA, PATTERN, SEGV_ACCERR, SEGV_MAPERR,
                              SEGV_MTEAERR, SEGV_MTESERR, accesses, accesses_of,
                              assert_writes_explain_saved_data, fault_of, in_code_page,
                              pattern_read, run_routines, whole_accesses, word, writes)

pytestmark = pytest.mark.arch("arm64")

# From routines.h.
PAGE = 16384
END = DATA + PAGE

# From awkward_memory.c.
IGNORED_TAG, GOOD_TAG, BAD_TAG = (DATA | tag << 56 for tag in (0xa5, 3, 5))
KERNEL_ADDRESS = 0xffff800008000000

ADDRESS_BITS = 2**48 - 1
ADD_ONE, RET = "20040091", "c0035fd6"


def test_signed_branches_are_followed_and_a_forged_one_faults(recorder):
    trace = run_routines(recorder, "protected_code", "signed_code", needs=["paca"])
    assert (trace.said["signed_return"]["result"], trace.said["signed_branch"]["result"]) == (7, 42)
    retaa = trace.instructions_in("signed_return")[-1]
    assert retaa["text"] == "retaa"
    assert trace.of_type("inst")[retaa["n"] + 1]["symbol"].startswith("attempt+")

    braa, target = trace.instructions_in("signed_branch")[-1], trace.instructions_in("answer")[0]
    assert target["n"] == braa["n"] + 1
    [state] = [line["state"] for line in
               trace.dump("--state", "--from", str(braa["n"]), "--count", "1") if "state" in line]
    signed = int(state["regs"]["x2"], 16)
    assert signed > ADDRESS_BITS and signed & ADDRESS_BITS == int(target["pc"], 16)

    # A CPU with FPAC refuses the branch itself. Others jump to an address that cannot exist.
    assert trace.said["forged_branch"]["signal"] in (SIGSEGV, SIGILL)
    assert not trace.instructions_in("never_reached")


def test_a_signed_load_is_recorded_at_its_plain_address(recorder):
    trace = run_routines(recorder, "protected_code", "signed_data", needs=["paca"])
    assert accesses(trace, "signed_load") == [pattern_read(DATA + 8, 8)]
    assert accesses(trace, "signed_load_with_writeback") == [pattern_read(END - 16, 8)]
    assert trace.said["forged_load"]["signal"] in (SIGSEGV, SIGILL)
    assert accesses(trace, "forged_load") == []


@pytest.mark.debug
def test_a_call_to_a_landing_pad_runs(recorder):
    trace = run_routines(recorder, "protected_code", "guarded_landing_pad", needs=["bti"])
    assert [attempt["result"] for attempt in trace.attempts] == [7, 7, 1]
    assert [line["text"].split()[0] for line in in_code_page(trace)] == ["bti", "add", "ret"] * 2


@pytest.mark.debug
@pytest.mark.parametrize("routine, instructions_before", [
    ("plain_add", 0), ("plain_stadd", 0), ("plain_svc", 0), ("branch_to_stxr", 4)])
def test_a_branch_to_anything_else_in_a_guarded_page_is_illegal(recorder, routine,
                                                                instructions_before):
    trace = run_routines(recorder, "protected_code", f"guarded_{routine}", needs=["bti"])
    target = CODE + 4 * instructions_before
    *calls, load = trace.attempts
    assert [(call.get("signal"), call.get("addr"), call.get("pc")) for call in calls] == \
        [(SIGILL, target, target)] * 2
    assert [int(line["pc"], 16) for line in in_code_page(trace)] == [*range(CODE, target, 4)] * 2
    assert load["result"] == 1


def test_an_exclusive_pair_may_hold_a_branch_to_a_landing_pad(recorder):
    trace = run_routines(recorder, "protected_code", "guarded_branch_to_pad_in_pair", needs=["bti"])
    assert [attempt["result"] for attempt in trace.attempts] == [6, 6, 6]
    assert accesses_of(in_code_page(trace)).count(("write", DATA, word(6))) == 2


def record_execute_only(recorder):
    trace = run_routines(recorder, "protected_code", "execute_only")
    assert trace.said["call"]["result"] == 7
    assert [(int(line["pc"], 16), line["code"]) for line in in_code_page(trace)] == \
        [(CODE, ADD_ONE), (CODE + 4, RET)]
    return trace


@pytest.mark.debug
def test_code_mapped_with_prot_exec_alone_is_recorded(recorder):
    record_execute_only(recorder)


def test_code_that_the_target_cannot_read_is_recorded(recorder):
    load = record_execute_only(recorder).said["load"]
    if "result" in load:
        pytest.skip(f"this QEMU's {recorder.guest.cpu} CPU lacks EPAN, so Linux lets a program "
                    "read its PROT_EXEC pages")
    assert fault_of(load) == (SIGSEGV, SEGV_ACCERR, CODE)


@pytest.mark.matrix
def test_a_store_keeps_its_tag_and_an_untagged_load_sees_it(recorder):
    """Had verify not linked the two, it would have held the load to the earlier, untagged store."""
    trace = run_routines(recorder, "awkward_memory", "top_byte")
    assert accesses(trace, "store") == [("write", IGNORED_TAG, word(77))]
    assert accesses(trace, "load") == [("read", DATA, word(77))]
    assert trace.verdict["rules"]["memory"]["excused"] == 0


@pytest.mark.debug
def test_stg_writes_no_data_and_only_a_mismatched_tag_faults(recorder):
    trace = run_routines(recorder, "awkward_memory", "memory_tags", needs=["mte"])
    assert accesses(trace, "set_tag") == []
    assert accesses(trace, "store") == [("write", GOOD_TAG, word(77))]
    assert fault_of(trace.said["mismatch"]) == (SIGSEGV, SEGV_MTESERR, BAD_TAG)
    assert accesses(trace, "load") == [("read", GOOD_TAG, word(77))]


def test_a_store_exclusive_checks_the_tag_itself(recorder):
    trace = run_routines(recorder, "awkward_memory", "tag_changes_inside_the_pair", needs=["mte"])
    assert fault_of(trace.said["stxr"]) == (SIGSEGV, SEGV_MTESERR, GOOD_TAG)
    assert accesses(trace, "stxr_after_new_tag") == [("read", GOOD_TAG, word(100))]
    assert trace.said["load"]["result"] == 100


def record_add(recorder, place, adder):
    needs = ["atomics"] * (adder == "add_blind") + ["mte"] * ("match" in place)
    return run_routines(recorder, "awkward_memory", place, adder, needs=needs)


def assert_added_once(trace, adder, addr, old):
    """An exclusive pair may have to try again, so there may be more reads."""
    *reads, write = accesses(trace, adder)
    assert (set(reads), write) == ({("read", addr, word(old))}, ("write", addr, word(old + 5)))
    assert [value for _, _, value in accesses(trace, "load")] == [word(old + 5)]


both_adders = pytest.mark.parametrize("adder", ["add_blind", "add_exclusive"])
WRITABLE = {
    "untouched": (DATA, 0),
    "ignored_tag": (IGNORED_TAG, 100),
    "matching_tag": (GOOD_TAG, 100),
    "overridden_mismatch": (BAD_TAG, 100),
    "unprotected_by_handler": (DATA, 100),
}
UNWRITABLE = {
    "read_only": (SIGSEGV, SEGV_ACCERR, DATA),
    "tagged_read_only": (SIGSEGV, SEGV_ACCERR, IGNORED_TAG),
    "mismatched_tag": (SIGSEGV, SEGV_MTESERR, BAD_TAG),
    "misaligned": (SIGBUS, BUS_ADRALN, DATA + 12),
    "unmapped": (SIGSEGV, SEGV_MAPERR, DATA),
    "kernel": (SIGSEGV, SEGV_MAPERR, KERNEL_ADDRESS),
}


@pytest.mark.debug
@both_adders
@pytest.mark.parametrize("place", WRITABLE)
def test_an_atomic_add_happens_once(recorder, place, adder):
    assert_added_once(record_add(recorder, place, adder), adder, *WRITABLE[place])


@pytest.mark.debug
@both_adders
@pytest.mark.parametrize("place", UNWRITABLE)
def test_an_atomic_add_that_faults_writes_nothing(recorder, place, adder):
    trace = record_add(recorder, place, adder)
    assert fault_of(trace.said["add"]) == UNWRITABLE[place]
    assert writes(trace, adder) == []
    assert trace.said["add"]["pc"] not in [int(line["pc"], 16) for line in trace.of_type("inst")]


@pytest.mark.debug
@both_adders
def test_an_atomic_add_after_fork_changes_only_its_own_copy(recorder, adder):
    parent = record_add(recorder, "copy_on_write", adder)
    [(_, child)] = parent.rest
    assert_added_once(child, adder, DATA, 100)
    assert_added_once(parent, adder, DATA, 100)


@both_adders
def test_an_atomic_add_with_a_mismatched_tag_is_reported_in_asynchronous_mode(recorder, adder):
    trace = record_add(recorder, "late_mismatch", adder)
    assert (trace.said["late_fault"]["result"], trace.said["load"]["result"]) == (SEGV_MTEAERR, 105)


@pytest.mark.matrix
def test_an_exclusive_pair_may_hold_an_indirect_branch(recorder):
    trace = record_add(recorder, "ordinary", "add_across_branch")
    assert_added_once(trace, "add_across_branch", DATA, 100)


@pytest.mark.parametrize("length", [pytest.param(32, marks=pytest.mark.debug), 256])
def test_sve_accesses_follow_the_active_lanes_and_the_vector_length(recorder, length):
    trace = run_routines(recorder, "access_shapes", f"sve_{length}", needs=["sve"])
    assert trace.said["vector_length"]["result"] == length
    assert accesses(trace, "three_lanes") == [pattern_read(END - 12, 12)]
    assert accesses(trace, "no_lanes") == []
    assert accesses(trace, "scaled_offset") == [pattern_read(END - 2 * length, length)]
    assert accesses(trace, "predicate") == [pattern_read(END - length // 8, length // 8)]
    assert accesses(trace, "gather") == [pattern_read(END - back, 8) for back in (88, 48, 8)]
    assert accesses(trace, "even_lanes") == [
        ("write", END - length + 4 * lane, struct.pack("<I", lane + 1))
        for lane in range(0, length // 4, 2)]
    assert_writes_explain_saved_data(recorder, PATTERN[:PAGE], writes(trace, "even_lanes"))


@pytest.mark.stepped
def test_the_stages_of_a_copy_or_a_set_add_up_to_the_whole(recorder):
    """Another thread keeps moving this one, so a long stage may be left without values."""
    trace = run_routines(recorder, "access_shapes", "mops", needs=["mops"])
    written = []
    for line in trace.instructions_in("mops_copy"):
        if line["mem"]:
            source, destination = whole_accesses(line)
            assert (source["op"], destination["op"]) == ("read", "write")
            value = pattern_read(source["addr"], destination["size"])[2]
            if len(value) <= 1024:
                assert source["value"] == destination["value"] == value.hex()
            written.append(("write", destination["addr"], value))
    for line in trace.instructions_in("mops_set"):
        for access in whole_accesses(line):
            assert access["op"] == "write" and access["value"] in (None, "5a" * access["size"])
            written.append(("write", access["addr"], b"\x5a" * access["size"]))
    assert sum(len(value) for _, _, value in written) == 2 * (0 + 1 + 10_000)
    assert_writes_explain_saved_data(recorder, PATTERN, written)


def test_a_set_that_signals_interrupt_loses_no_byte(recorder):
    trace = run_routines(recorder, "access_shapes", "interrupted_set", needs=["mops"],
                         options=["--start", "mops_set"])
    spans = sorted((int(access["addr"], 16), access["size"])
                   for line in trace.instructions_in("mops_set") for access in line["mem"])
    assert [addr for addr, _ in spans] + [DATA + 2**23] == \
        [DATA] + [addr + size for addr, size in spans]
    assert sum(line["text"].startswith("setm") for line in trace.of_type("inst")) > 1


def test_a_long_copy_has_its_values_and_its_origin(recorder):
    trace = run_routines(recorder, "access_shapes", "long_copies", needs=["mops"])
    done = trace.instructions_in("mops_set")[-1]["n"]
    saved = recorder.dir / "raw"
    succeeded(tiptoe("at", trace.path, done, "--mem", f"{DATA + 0x8000:#x}/30000", "-o", saved))
    assert saved.read_bytes() == PATTERN[:20_000] + b"\x5a" * 10_000
    for offset in 0, 9000, 19_999:
        answer = succeeded(tiptoe("origin", trace.path, done, f"{DATA + 0x8000 + offset:#x}/1"))
        assert "cpyf" in answer.stdout and "unrecorded" not in answer.stdout


@pytest.mark.matrix
@pytest.mark.debug
def test_dc_zva_is_one_aligned_write_of_zeros(recorder):
    trace = run_routines(recorder, "access_shapes", "zeroing")
    size = 4 << (trace.said["zero_block_id"]["result"] & 15)
    assert accesses(trace, "zero_block") == [("write", DATA + PAGE // 2, bytes(size))]
    assert_writes_explain_saved_data(recorder, b"\xaa" * PAGE, writes(trace, "zero_block"))


@pytest.mark.matrix
def test_loads_at_the_edge_of_a_mapping_have_their_address_and_size(recorder):
    trace = run_routines(recorder, "access_shapes", "loads")
    assert accesses(trace, "negative_index") == [pattern_read(DATA, 8)]
    for routine, size in {"ldur_q": 16, "ld3_2d": 48, "ld4_16b": 64, "ld1r_4s": 4}.items():
        assert accesses(trace, routine) == [pattern_read(END - size, size)], routine


def test_atomics_show_old_and_new_values_and_a_failed_compare_writes_nothing(recorder):
    trace = run_routines(recorder, "access_shapes", "atomics", needs=["atomics"])
    old, new = pattern_read(END - 16, 16), word(1) + word(2)
    assert accesses(trace, "casp_equal") == [old, old, ("write", END - 16, new)]
    assert accesses(trace, "casp_unequal") == [("read", END - 16, new)]
    assert accesses(trace, "byte_add") == [("read", END - 1, b"\0"), ("write", END - 1, b"\xf0")]
    assert_writes_explain_saved_data(recorder, PATTERN[:PAGE],
                                     writes(trace, "casp_equal") + writes(trace, "byte_add"))
