# SPDX-License-Identifier: MIT
"""A freestanding program's trace: QEMU's log judges its registers, and a replay its accesses."""
import shutil
from itertools import groupby

from elftools.elf.elffile import ELFFile

from harness import BUILD, succeeded
from harness.qemu_log import run_logged
from harness.recording import Trace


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


class Run:
    """One program, recorded in the guest and logged by QEMU's `cpu` on the host."""

    def __init__(self, recorder, name, level, cpu):
        self.program = shutil.copy(BUILD / recorder.arch / "exact" / f"{name}-{level}",
                                   recorder.dir)
        self.output = succeeded(recorder.run([self.program], text=False)).stdout
        lines = Trace(recorder.dir / "trace.bin", second_opinion=False).dump("--state")
        self.insts = [line for line in lines if line["type"] == "inst"]
        self.emulated_output, self.truth = run_logged(recorder.arch, self.program, cpu,
                                                      recorder.dir)
        self.image = Image(self.program)

    def compare_states(self, unsettled):
        """For each instruction, `unsettled` gives the bits of each register that may differ."""
        # QEMU logs one state for all the iterations of a rep.
        firsts = [next(same) for _, same in groupby(
            zip(self.insts, unsettled),
            key=lambda pair: pair[0]["pc" if pair[0]["text"].startswith("rep") else "n"])]
        for (inst, ignored), expected in zip(firsts, self.truth):
            state = inst["state"]
            recorded = {**state["regs"], **state["vregs"], "nzcv": state["nzcv"], "pc": inst["pc"]}
            wrong = [f"{name} is {recorded[name]}, not {value:#x}"
                     for name, value in expected.items()
                     if (int(recorded[name], 16) ^ value) & ~ignored.get(name, 0)]
            assert not wrong, f"before {describe(inst)}: {wrong}"
        assert len(firsts) == len(self.truth)

    def check_memory(self):
        assert self._replay() == self._labelled("unknown_", "undecoded_")
        assert self.image.data() == self.output, "the recorded writes do not rebuild the data"
        assert {int(inst["pc"], 16) for inst in self.insts if inst.get("undecoded")} == \
            self._labelled("undecoded_")

    def _labelled(self, *prefixes):
        return {addr for label, addr in self.image.symbols.items() if label.startswith(prefixes)}

    def _replay(self):
        """Applies the writes to the image and checks the reads. Returns pcs with unknown values."""
        unknown = set()
        for inst in self.insts:
            code = bytes.fromhex(inst["code"])
            assert self.image.read(int(inst["pc"], 16), len(code)) == code, describe(inst)
            for access in inst["mem"]:
                addr = int(access["addr"], 16) % 2**56
                if access.get("value") is None:
                    unknown.add(int(inst["pc"], 16))
                elif access["op"] == "write":
                    self.image.write(addr, bytes.fromhex(access["value"]))
                else:
                    assert access["value"] == self.image.read(addr, access["size"]).hex(), \
                        f"the read at {addr:#x} by {describe(inst)}"
        return unknown
