# SPDX-License-Identifier: MIT
"""Strings, masks, gathers, saved state and locks: exactly the bytes that were touched."""
from signal import SIGSEGV

import pytest

from harness.routines import (CODE, DATA, END, PAGE, PATTERN, SEGV_ACCERR, SEGV_MAPERR, accesses,
                              accesses_of, assert_writes_explain_saved_data, fault_of,
                              in_code_page, pattern_read, run_routines, word, writes)

pytestmark = pytest.mark.arch("x86_64")

SI_KERNEL = 0x80
ONE = b"\xff"


def record_shapes(recorder, scenario, **options):
    return run_routines(recorder, "operand_shapes", scenario, **options)


def in_data(accesses):
    """Without those to the program's own stack and variables."""
    return [access for access in accesses if DATA <= access[1] < CODE]


def touched(trace, routine):
    return in_data(accesses(trace, routine))


def iterations(trace, routine):
    """The accesses of each record of its `rep` instruction."""
    return [accesses_of([line]) for line in trace.instructions_in(routine)
            if line["text"].startswith("rep")]


def assert_explain_data(recorder, trace, before=PATTERN[:PAGE]):
    written = (access for name in trace.said for access in in_data(writes(trace, name)))
    assert_writes_explain_saved_data(recorder, before, written)


@pytest.mark.matrix
def test_rep_has_one_record_for_each_iteration(recorder):
    trace = record_shapes(recorder, "strings")
    assert iterations(trace, "fill_nothing") == [[]]
    assert iterations(trace, "fill") == [[("write", END - 1, b"\x5a")]]
    assert iterations(trace, "search") == [[pattern_read(DATA + i, 1)] for i in range(5)]
    assert iterations(trace, "copy_backward") == [
        [pattern_read(DATA + i - 2, 1), ("write", DATA + i, PATTERN[i - 2:i - 1])]
        for i in range(15, 5, -1)]
    assert iterations(trace, "fill_too_far") == [[("write", END - i, b"\x5a")] for i in (3, 2, 1)]
    assert fault_of(trace.said["fill_too_far"]) == (SIGSEGV, SEGV_MAPERR, END)
    assert_explain_data(recorder, trace)


@pytest.mark.slow
def test_rep_over_a_mebibyte(recorder):
    trace = record_shapes(recorder, "long_fill", timeout=600)
    assert iterations(trace, "fill") == [[("write", DATA + i, b"\x5a")] for i in range(1 << 20)]


@pytest.mark.matrix
def test_masked_moves_touch_only_their_active_lanes(recorder):
    trace = record_shapes(recorder, "masks", needs=["avx2"])
    runs = (0, 4), (8, 8), (24, 8)
    assert touched(trace, "load_runs") == [pattern_read(DATA + at, size) for at, size in runs]
    # A wide lane goes by its upper half.
    assert touched(trace, "load_wide_lanes") == [pattern_read(DATA + 24, 8)]
    assert touched(trace, "store_three") == [("write", END - 12, ONE * 12)]
    assert touched(trace, "store_none") == []
    assert touched(trace, "store_runs") == \
        [("write", DATA + 64 + at, ONE * size) for at, size in runs]
    assert touched(trace, "store_bytes") == \
        [("write", DATA + 256, ONE * 2), ("write", DATA + 259, ONE)]
    assert_explain_data(recorder, trace)


@pytest.mark.parametrize("scenario, expected", [
    ("masked_loads_at_the_edge", {"load_three": [pattern_read(END - 12, 12)], "load_none": []}),
    ("masked_bytes_at_the_edge", {"store_bytes": [("write", END - 3, ONE * 3)]})],
    ids=["loads", "bytes"])
def test_lanes_that_are_not_active_may_lie_in_a_guard_page(recorder, scenario, expected):
    trace = record_shapes(recorder, scenario, needs=["avx2"])
    faulted = [routine for routine in expected if "signal" in trace.said[routine]]
    for routine in expected:
        assert touched(trace, routine) == ([] if routine in faulted else expected[routine])
    if faulted:
        pytest.skip(f"untraced too, this CPU faults on the idle lanes of {' and '.join(faulted)}")


@pytest.mark.matrix
def test_a_gather_reads_each_active_lane(recorder):
    trace = record_shapes(recorder, "gathers", needs=["avx2"])
    assert touched(trace, "gather_words") == \
        [pattern_read(END - 4 + 4 * index, 4) for index in (0, -20, -5, -100)]
    assert touched(trace, "gather_doubles") == [pattern_read(END - 80, 8), pattern_read(END - 8, 8)]
    assert fault_of(trace.said["gather_too_far"]) == (SIGSEGV, SEGV_MAPERR, END)


def offsets_touched(trace, routine, op, base):
    return {addr - base + i for its_op, addr, value in touched(trace, routine) if its_op == op
            for i in range(len(value))}


@pytest.mark.matrix
def test_saved_state_covers_the_parts_asked_for_and_no_others(recorder):
    trace = record_shapes(recorder, "saved_state", needs=["avx2", "xsave"])
    avx = END - 832
    mxcsr, xmm, in_use, ymm = map(set, [range(24, 28), range(160, 416), range(512, 520),
                                        range(576, 832)])
    controls, header = set(range(32)), set(range(512, 576))
    x87 = {32 + 16 * register + i for register in range(8) for i in range(10)}
    # The last 48 bytes of the legacy area are the program's own.
    legacy = set(range(464))
    for routine, op, base, at_least, at_most in [
            ("save_legacy", "write", DATA, mxcsr | x87 | xmm, legacy),
            ("restore_legacy", "read", DATA, mxcsr | x87 | xmm, legacy),
            ("save_sse", "write", DATA + 1024, mxcsr | xmm | {512}, controls | xmm | in_use),
            ("save_avx", "write", avx, mxcsr | xmm | {512} | ymm, legacy | in_use | ymm),
            ("restore_avx", "read", avx, mxcsr | xmm | in_use | ymm, legacy | header | ymm)]:
        assert at_least <= offsets_touched(trace, routine, op, base) <= at_most, routine
    before = bytearray(b"\xaa" * PAGE)
    before[avx - DATA + 512:avx - DATA + 576] = bytes(64)
    assert_explain_data(recorder, trace, before)


@pytest.mark.matrix
def test_bit_strings_compares_and_hints(recorder):
    trace = record_shapes(recorder, "scalars")
    assert trace.said["no_access"]["result"] == END and touched(trace, "no_access") == []
    assert touched(trace, "test_far_bit") == [pattern_read(END - 8, 8)]
    old = pattern_read(END - 8, 4)
    assert touched(trace, "set_bit_behind") == \
        [old, ("write", END - 8, old[2][:3] + bytes([old[2][3] | 0x80]))]
    assert touched(trace, "swap_equal") == [pattern_read(DATA, 8)] * 2 + [("write", DATA, word(77))]
    assert touched(trace, "swap_unequal") == [("read", DATA, word(77))]
    assert_explain_data(recorder, trace)


def test_a_nested_frame_and_an_mmx_mask_are_exact_or_marked(recorder):
    trace = record_shapes(recorder, "rarities", decoded=False)
    for routine, read, written in [("nested_frame", range(2032, 2048), range(992, 1024)),
                                   ("store_mmx_bytes", [], [128, 129, 131])]:
        if not any(line.get("undecoded") for line in trace.instructions_in(routine)):
            assert offsets_touched(trace, routine, "read", DATA) == set(read)
            assert offsets_touched(trace, routine, "write", DATA) == set(written)


def test_a_locked_add_to_an_untouched_page_happens_once(recorder):
    assert touched(record_shapes(recorder, "untouched_page"), "add") == \
        [("read", DATA, word(0)), ("write", DATA, word(5)), ("read", DATA, word(5))]


@pytest.mark.parametrize("scenario, fault", [
    ("read_only_page", (SEGV_ACCERR, DATA)), ("half_mapped", (SEGV_MAPERR, END)),
    ("kernel_address", (SEGV_MAPERR, 0xffffffff81000000)), ("impossible_address", (SI_KERNEL, 0))],
    ids=lambda value: value if isinstance(value, str) else "")
def test_a_locked_add_that_faults_has_no_record(recorder, scenario, fault):
    trace = record_shapes(recorder, scenario)
    assert fault_of(trace.said["add"]) == (SIGSEGV, *fault) and not trace.instructions_in("add")


@pytest.mark.matrix
def test_code_that_the_target_cannot_read_is_recorded_and_stays_unreadable(recorder):
    trace = record_shapes(recorder, "execute_only", needs=["ospke"])
    assert [line["text"] for line in in_code_page(trace)] == ["lea rax, [rsi + 1]", "ret"]
    assert trace.said["load"]["signal"] == SIGSEGV


def test_code_may_straddle_pages_and_end_with_its_mapping(recorder):
    trace = record_shapes(recorder, "code_at_the_edges")
    assert [(int(line["pc"], 16) - CODE, line["text"]) for line in trace.dump("--module", "[anon]")
            if line["type"] == "inst"] == [(PAGE - 2, "mov eax, 1"), (PAGE + 3, "ret"),
                                           (2 * PAGE - 6, "mov eax, 2"), (2 * PAGE - 1, "ret")]


def test_an_instruction_may_change_the_next(recorder):
    trace = record_shapes(recorder, "patched_just_before")
    assert (trace.said["call"]["result"], in_code_page(trace)[1]["text"]) == (2, "mov eax, 2")


def test_an_instruction_may_change_the_next_through_another_mapping(recorder):
    trace = record_shapes(recorder, "patched_through_another_mapping")
    assert trace.said["call"]["result"] == 2
    assert [line["text"] for line in in_code_page(trace)
            if line["text"].startswith("mov eax")] == ["mov eax, 1"] * 3 + ["mov eax, 2"]


def stored_counts(recorder, scenario, *options):
    trace = recorder.same_as_untraced(["locked", scenario], *options)
    assert trace.output == b"4000\n"
    counter = recorder.arch.address_of("locked", "counter")
    return [value and int.from_bytes(value, "little")
            for _, addr, value in writes(trace, f"with_{scenario}") if addr == counter]


@pytest.mark.matrix
@pytest.mark.parametrize("scenario", ["xadd", "cmpxchg", "add"])
def test_four_threads_store_each_count_once(recorder, scenario):
    assert sorted(stored_counts(recorder, scenario)) == list(range(1, 4001))


def test_a_contended_sum_that_no_register_shows_is_not_guessed(recorder):
    counts = stored_counts(recorder, "add", "--parallel")
    known = [count for count in counts if count is not None]
    assert len(counts) == 4000 and len(known) == len(set(known))
