# SPDX-License-Identifier: MIT
"""x64dbg recordings as input."""
import random
import struct

import pytest

from harness import objects, succeeded, tiptoe
from harness.crafted import sanitized
from harness.crafted_x64dbg import CODE, HEAP, STACK, Recording, busy_recording, header


def instructions(path, *options):
    return [line for line in objects("dump", path, *options) if line["type"] == "inst"]


def accesses(inst):
    return [(access["op"] + "+read" * access.get("also_read", False), int(access["addr"], 16),
             access["value"]) for access in inst["mem"]]


@pytest.mark.parametrize("name, figures, row, code, pc, register, value", [
    ("boombox.trace64", (2163, 1032, 1537), 2, "48895c2420", "0x1400045dc", "rsp", "0x13ff28"),
    ("vmp3.trace32", (11644, 2655, 1435), 512, "80f99d", "0x429d95", "eax", "0x6407b735")])
def test_the_samples_give_their_figures(reference, name, figures, row, code, pc, register, value):
    path = reference / "samples" / name
    rows = instructions(path)
    assert (len(rows), len({x["pc"] for x in rows}), sum(len(x["mem"]) for x in rows)) == figures
    assert (rows[row]["code"], rows[row]["pc"]) == (code, pc)
    assert objects("at", path, row)[0]["regs"][register] == value
    assert objects("info", path)[0]["instructions"] == figures[0]
    succeeded(tiptoe("verify", path))


def test_boombox_agrees_with_the_log_that_it_was_made_from(reference):
    """Tenet's text has the widths and directions that x64dbg's format loses."""
    log = [[item.split("=") for item in line.split(",")]
           for line in (reference / "samples" / "boombox.tenet.log").read_text().split()]
    lines = objects("dump", "--state", reference / "samples" / "boombox.trace64")
    before_gap = {line["n"] - 1 for line in lines if line["type"] == "leave"}
    state, compared = {}, 0
    for inst, own, after in zip((x for x in lines if x["type"] == "inst"), log, log[1:]):
        state.update((name, int(value, 16)) for name, value in own if name[0] == "r")
        ours = {**inst["state"]["regs"], "rip": inst["pc"]}
        assert state == {name: int(ours[name], 16) for name in state}
        if inst["n"] in before_gap or any(access.get("also_read") for access in inst["mem"]):
            continue
        theirs = [("read" if name == "mr" else "write", int(value.split(":")[0], 16),
                   value.split(":")[1].lower()) for name, value in after if name[0] == "m"]
        assert bytes_of(accesses(inst)) == bytes_of(theirs), inst["text"]
        compared += len(theirs)
    assert compared > 400 and len(before_gap) > 400


def bytes_of(listed):
    return {(op, addr + at, byte) for op, addr, value in listed
            for at, byte in enumerate(bytes.fromhex(value))}


def test_vmp3_has_no_gaps(reference):
    kinds = {line["type"] for line in objects("dump", reference / "samples" / "vmp3.trace32")}
    assert kinds == {"inst"}


WORD = 0x8877665544332211
SHAPES = {
    "narrow load": ("8a03", [(HEAP, WORD)], [("read", HEAP, "11")]),
    "store of what is there": ("668903", [(HEAP, WORD)], [("write", HEAP, "1122")]),
    "compare": ("3803", [(HEAP, WORD)], [("read", HEAP, "11")]),
    "increment": ("fe03", [(HEAP, WORD, WORD + 1)], [("write+read", HEAP, "12")]),
    "vector store": ("0f1103", [(HEAP, 0), (HEAP + 8, 0, 1)],
                     [("write", HEAP, "00" * 8), ("write", HEAP + 8, "01" + "00" * 7)]),
    "ten bytes": ("db2b", [(HEAP, 0), (HEAP + 8, WORD)],
                  [("read", HEAP, "00" * 8), ("read", HEAP + 8, "1122")]),
    "push of what is there": ("ff33", [(HEAP, 0), (STACK - 8, 0)],
                              [("read", HEAP, "00" * 8), ("write", STACK - 8, "00" * 8)]),
    "short push": ("6650", [(STACK - 8, 0, 7 << 48)], [("write", STACK - 2, "0700")]),
    "neighbouring copy": ("a4", [(HEAP + 1, 0, 0x11), (HEAP, 0x11, 0x1111)],
                          [("write", HEAP + 1, "11"), ("read", HEAP, "11")]),
    "segment": ("658b0425" "30000000", [(0x7030, WORD)], [("read", 0x7030, "11223344")]),
    "index": ("42880c8b", [(HEAP + 12, WORD)], [("write", HEAP + 12, "11")]),
    "undefined": ("06", [(HEAP, 0, 1)], [("write", HEAP, "01" + "00" * 7)]),
}


def test_width_and_direction_come_from_the_code(tmp_path):
    made = Recording()
    for code, mem, _ in SHAPES.values():
        made.inst(code, mem, bx=HEAP, si=HEAP, di=HEAP + 1, r9=3)
    rows = dict(zip(SHAPES, instructions(made.save(tmp_path)), strict=True))
    assert {name: accesses(row) for name, row in rows.items()} == {
        name: shape[2] for name, shape in SHAPES.items()}
    assert rows["store of what is there"]["mem"][0]["op_is_inferred"]
    assert "op_is_inferred" not in rows["increment"]["mem"][0]
    assert not any("undecoded" in row for row in rows.values())
    assert "cannot tell a read from a write" in tiptoe("dump", made.save(tmp_path)).stdout


def test_writes_that_were_left_out_make_memory_unknown(tmp_path):
    path = Recording().inst("8a03", [(HEAP, WORD)], bx=HEAP).inst("0f05").inst().save(tmp_path)
    assert instructions(path)[1]["undecoded"]
    assert [objects("at", path, n, "--mem", "rbx/9")[0]["mem"][0]["value"] for n in (1, 2)] == [
        "1122334455667788??", "??" * 9]


@pytest.mark.parametrize("bits", [32, 64])
def test_private_blocks_threads_repeats_and_gaps(tmp_path, bits):
    made = busy_recording(bits)
    result = succeeded(sanitized("dump", made.save(tmp_path)))
    assert result.stderr.count("warning") == 1 and f"offset {made.offsets[5]})" in result.stderr
    lines = objects("dump", made.save(tmp_path))
    assert [(line["type"], line["tid"]) for line in lines] == [
        *[("inst", 1)] * 4, ("leave", 1), ("enter", 1), ("inst", 1), ("thread", 2),
        *[("inst", 2)] * 4]
    rows, cx = instructions(made.save(tmp_path)), "rcx" if bits == 64 else "ecx"
    assert lines[4]["pc"] == hex(CODE + 0x1005)
    assert rows[1]["regs"] == {cx: "0x61"} and rows[4]["regs"] == {}
    assert [row["regs"][cx] for row in rows[5:7]] == ["0x1", "0x0"]
    assert rows[6]["vregs"] == {"xmm0": "0x5"}


def test_a_thread_is_followed_across_a_switch(tmp_path):
    made = Recording().inst().inst(tid=2, ip=0x900, ax=2).inst(tid=1, ip=CODE + 1, ax=1)
    lines = objects("dump", made.inst(tid=2, ip=0x950, ax=2).save(tmp_path))
    assert [line["n"] for line in lines if line["type"] == "enter"] == [3]
    assert not any(line.get("regs") for line in lines)


def test_ids_without_their_flag_are_read_as_meant(tmp_path):
    listings = []
    for flagged in True, False:
        rng, made, tid = random.Random(1), Recording(32), 1
        for _ in range(500):
            tid += rng.choice([1, 0x100, 0x90, 0x10000])
            for at in range(3):
                mem = [(HEAP, rng.getrandbits(32))] * rng.randrange(2)
                made.inst("8b03" if mem else rng.choice(["90", "83c001", "b801000000"]), mem,
                          tid=None if at == 1 else tid, flagged=flagged or at or not made.offsets,
                          bx=HEAP, ax=rng.choice([0, 1, rng.getrandbits(32)]))
        result = succeeded(tiptoe("dump", made.save(tmp_path)))
        assert ("without their flag" in result.stderr) != flagged
        listings.append(result.stdout)
    assert listings[0] == listings[1]


def test_a_cut_off_end_keeps_the_whole_blocks(tmp_path):
    made = Recording().inst().private(b"abc").inst("ff03", [(HEAP, 1, 2)], bx=HEAP)
    path, private = made.save(tmp_path), made.offsets[1] - 8
    for size in [*range(private + 1, private + 8), *range(private + 9, len(made.data), 3)]:
        path.write_bytes(made.data[:size])
        result = succeeded(tiptoe("dump", path, "--json"))
        assert len(result.stdout.splitlines()) == 1 and "truncated" in result.stderr
        assert f"offset {private if size < private + 8 else private + 8})" in result.stderr
    assert tiptoe("verify", path).returncode == 1


def test_seeking_gives_what_reading_does(tmp_path):
    made = Recording(32)
    for n in range(3000):
        made.inst("40", tid=1 + n // 7 % 3, ax=n, ip=CODE + n % 50)
    made.data += made.data[made.offsets[1]:] * 24
    path = made.save(tmp_path)
    for n in 0, 28672, 70000:
        (state,) = objects("at", path, n, "--mem", "0/1")
        number = (n - 1) % 2999 + 1 if n else 0
        assert (state["regs"]["eax"], state["tid"]) == (hex(number), 1 + number // 7 % 3)


GOOD = Recording().inst().inst().data
BAD = {
    "short": (header()[:20], "ends inside its header", 8),
    "long header": (b"TRAC" + struct.pack("<I", 2**32 - 1), "longer than 100 KiB", 4),
    "no JSON": (b"TRAC\2\0\0\0{]", "not a JSON object", 8),
    "version": (header(ver=2), '"ver" is not 1', 8),
    "architecture": (header(arch="arm"), "neither x86 nor x64", 8),
    "compression": (header(compression="lz4"), "names a compression", 8),
    "type": (GOOD + b"\x01" + bytes(20), "unknown type", len(GOOD)),
    "entries": (GOOD + b"\0\0\x21\x01" + bytes(999), "more than 32", len(GOOD)),
    "no code": (GOOD + bytes(20), "not of 1 to 15 bytes", len(GOOD)),
    "register": (GOOD + b"\0\1\0\1\x90\xac" + bytes(8), "does not exist", len(GOOD)),
    "threads": (header() + b"".join(b"\0\0\0\x81" + struct.pack("<IB", tid, 0x90)
                                    for tid in range(5000)), "4096 threads",
                len(header()) + 9 * 4096),
}


@pytest.mark.parametrize("data, cause, offset", BAD.values(), ids=BAD)
def test_damage_gives_an_offset_and_a_cause(tmp_path, data, cause, offset):
    (tmp_path / "bad").write_bytes(data)
    result = sanitized("info", tmp_path / "bad")
    assert result.returncode == 2
    for word in cause, f"byte offset {offset})", "hint: ":
        assert word in result.stderr


@pytest.mark.parametrize("bits", [32, 64])
def test_every_reading_command_takes_a_recording(tmp_path, bits):
    path = busy_recording(bits).save(tmp_path)
    for command, *options in (["info", "--stats"], ["verify"], ["at", 3], ["calls"],
                              ["cfg", "-o", tmp_path / "out.dot"], ["find", "--insn", "call"],
                              ["origin", 3, f"{HEAP:#x}/1"], ["taint", 1, f"{HEAP:#x}/1"],
                              ["diff", path], ["export", "--format=tenet-text", "-o",
                                               tmp_path / "out.txt"]):
        succeeded(sanitized(command, path, *options))
