# SPDX-License-Identifier: MIT
"""A trace says what the CPU did: QEMU's log judges its registers, and a replay its accesses."""
import json
import re
import shutil

import pytest
from elftools.elf.elffile import ELFFile

from harness import BUILD, succeeded
from qemu_log import run_logged

# What each program is there for, as mnemonics that both of its builds must run.
PROGRAMS = {
    "integer": "blr udiv umulh rbit clz",
    "floating": "fdiv fsqrt fcvt fcmp scvtf",
    "neon": "ld3 st4 ld2 tbl fmla",
    "crypto": "aese aesd sha1c sha256h pmull crc32cw",
    "exclusive": "ldaxrb stlxrh ldxr stxr ldaxp stxp clrex",
    "lse": "ldadd swpal casal casp ldsminb stsmax ldapr",
    "addressing": "ldrsb ldur ldtr ldpsw stnp ld4r st3 dc prfm",
    "sve": "ld1w st4d ld1rqw ldff1b ldnf1h stnt1d",
}
NEEDS = {"lse": "LSE atomics", "unknown": "LSE atomics", "sve": "SVE"}

# start.S takes this many instructions to replace the flags and sp that the loader gave it.
INHERITED_FOR = {"nzcv": 1, "sp": 3}

# Of an instruction's text. Store-exclusives and predicated accesses may touch nothing.
ALWAYS_READS = re.compile(r"(ld|cas|swp)(?!.*, p\d)")
ALWAYS_WRITES = re.compile(r"(st(?!l?x)|swp|dc zva)(?!.*, p\d)")


class Image:
    """A program's symbols, and its memory as it is loaded."""

    def __init__(self, path):
        with open(path, "rb") as file:
            elf = ELFFile(file)
            self.symbols = {symbol.name: symbol["st_value"]
                            for symbol in elf.get_section_by_name(".symtab").iter_symbols()}
            self.memory = bytearray(self.symbols["_end"])
            for segment in elf.iter_segments("PT_LOAD"):
                self.write(segment["p_vaddr"], segment.data())

    def read(self, addr, size):
        assert addr + size <= len(self.memory), f"{addr:#x} is outside the program"
        return bytes(self.memory[addr:addr + size])

    def write(self, addr, value):
        assert addr + len(value) <= len(self.memory), f"{addr:#x} is outside the program"
        self.memory[addr:addr + len(value)] = value

    def data(self):
        return bytes(self.memory[self.symbols["__data_start"]:])


def describe(inst):
    return f"instruction {inst['n']}, '{inst['text']}' at {inst['pc']}"


pytestmark = [pytest.mark.stepped, pytest.mark.arch("arm64")]


def record(recorder, tiptoe, name, level):
    """Returns the program, its output while recorded, and the trace's instructions."""
    guest = recorder.guest
    if name in NEEDS and guest.cpu == "cortex-a72":
        pytest.skip(f"cortex-a72 has no {NEEDS[name]}")
    program = shutil.copy(BUILD / "arm64" / "exact" / f"{name}-{level}", guest.dir)
    output = succeeded(recorder.run([program], "-o", "t.bin", text=False))
    listing = succeeded(tiptoe("dump", "--json", "--state", guest.dir / "t.bin")).stdout
    lines = map(json.loads, listing.splitlines())
    return program, output.stdout, [line for line in lines if line["type"] == "inst"]


def compare_states(insts, truth):
    for n, (inst, expected) in enumerate(zip(insts, truth)):
        state = inst["state"]
        recorded = {**state["regs"], **state["vregs"], "nzcv": state["nzcv"], "pc": inst["pc"]}
        wrong = [f"{name} is {recorded[name]}, not {value:#x}" for name, value in expected.items()
                 if int(recorded[name], 16) != value and n >= INHERITED_FOR.get(name, 0)]
        assert not wrong, f"before {describe(inst)}"
    assert len(insts) == len(truth)


def replay(insts, image):
    """Applies the writes to `image` and checks the reads. Returns the pcs with unknown values."""
    unknown = set()
    for inst in insts:
        assert image.read(int(inst["pc"], 16), 4).hex() == inst["code"], describe(inst)
        for op, pattern in ("read", ALWAYS_READS), ("write", ALWAYS_WRITES):
            if pattern.match(inst["text"]):
                assert any(a["op"] == op for a in inst["mem"]), f"no {op} by {describe(inst)}"
        for access in inst["mem"]:
            addr = int(access["addr"], 16) % 2**56
            if access.get("value") is None:
                unknown.add(int(inst["pc"], 16))
            elif access["op"] == "write":
                image.write(addr, bytes.fromhex(access["value"]))
            else:
                assert access["value"] == image.read(addr, access["size"]).hex(), \
                    f"the read at {addr:#x} by {describe(inst)}"
    return unknown


def check(recorder, tiptoe, name, level):
    """Returns the instructions, after holding them to QEMU's log and the program's output."""
    program, output, insts = record(recorder, tiptoe, name, level)
    alone, truth = run_logged(program, "max" if name == "sve" else "neoverse-n1", recorder.dir)
    compare_states(insts, truth)
    assert output == alone

    image = Image(program)

    def labelled(*prefixes):
        return {addr for label, addr in image.symbols.items() if label.startswith(prefixes)}

    assert replay(insts, image) == labelled("unknown_", "undecoded_")
    assert image.data() == output, "the recorded writes do not rebuild the program's data"
    assert {int(i["pc"], 16) for i in insts if i.get("undecoded")} == labelled("undecoded_")
    succeeded(tiptoe("verify", recorder.dir / "t.bin"))
    return insts


def check_program(recorder, tiptoe, name, level):
    insts = check(recorder, tiptoe, name, level)
    assert len(insts) >= 5000
    assert set(PROGRAMS[name].split()) <= {inst["text"].split()[0] for inst in insts}


@pytest.mark.parametrize("level", ["O0", "O3"])
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "exclusive"])
def test_registers_and_accesses_are_exact(recorder, tiptoe, name, level):
    check_program(recorder, tiptoe, name, level)


@pytest.mark.matrix
@pytest.mark.parametrize("level", ["O0", "O3"])
def test_emulated_exclusives_are_exact(recorder, tiptoe, level):
    check_program(recorder, tiptoe, "exclusive", level)


def test_what_no_register_shows_is_marked(recorder, tiptoe):
    insts = check(recorder, tiptoe, "unknown", "O0")
    assert sum(inst.get("undecoded", False) for inst in insts) == 1
