# SPDX-License-Identifier: MIT
"""Builds x64dbg recordings byte by byte."""
import json
import struct

NAMES = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di", *(f"r{n}" for n in range(8, 16))]
CODE, STACK, HEAP = 0x401000, 0x8000, 0x500000


def header(**keys):
    text = json.dumps({"ver": 1, "arch": "x64", "compression": "", "path": "C:\\bin\\demo.exe",
                       **keys}).encode()
    return b"TRAC" + struct.pack("<I", len(text)) + text


class Recording:
    """Each method appends something and returns the recording."""

    def __init__(self, bits=64):
        self.word, count, self.xmm0 = ("Q", 172, 40) if bits == 64 else ("I", 216, 48)
        self.indexes = {name: at for at, name in enumerate([*NAMES[:bits // 4], "ip", "flags"])}
        self.indexes["xmm0"] = self.xmm0
        self.data = header(arch="x64" if bits == 64 else "x86")
        self.words = [0] * count
        self.words[self.indexes["sp"]] = STACK
        self.ip, self.offsets = CODE, []

    def raw(self, data):
        self.data += data
        return self

    def private(self, data):
        return self.raw(struct.pack("<BI", 0x80, len(data)) + data)

    def inst(self, code="90", mem=(), tid=None, flagged=True, **regs):
        """`regs` are as they were before it. `mem` has (address, before[, after])."""
        code, last = bytes.fromhex(code), list(self.words)
        for name, value in {"ip": self.ip, **regs}.items():
            self.words[self.indexes[name]] = value
        self.ip = self.words[self.indexes["ip"]] + len(code)
        listed = [at for at, word in enumerate(self.words) if word != last[at] or not self.offsets]
        tid = 1 if tid is None and not self.offsets else tid
        self.offsets.append(len(self.data))
        self.raw(bytes([0, len(listed), len(mem), len(code) | (0x80 if tid and flagged else 0)]))
        self.raw((struct.pack("<I", tid) if tid else b"") + code)
        self.raw(bytes(at - before - 1 for before, at in zip([-1, *listed], listed)))
        self.put(self.words[at] for at in listed).raw(bytes(len(entry) == 2 for entry in mem))
        return self.put(entry[part] for part in range(3) for entry in mem if part < len(entry))

    def put(self, words):
        return self.raw(b"".join(struct.pack("<" + self.word, word) for word in words))

    def save(self, directory):
        path = directory / "recording"
        path.write_bytes(self.data)
        return path


def busy_recording(bits=64):
    """Something of everything, with the thread id that lacks its flag."""
    word = bits // 8
    made = Recording(bits).inst("50", [(STACK - word, 0, 7)], ax=7, bx=HEAP).private(b"note")
    made.inst("8a0b", [(HEAP, 0x64636261)], sp=STACK - word).inst("ff03", [(HEAP, 1, 2)], cx=0x61)
    made.inst("e8fb0f0000", [(STACK - 2 * word, 0, made.ip + 5)]).inst(tid=1)
    made.inst("f3aa", [(HEAP, 2, 7)], tid=2, flagged=False, ip=CODE + 0x100, di=HEAP, cx=2)
    made.inst("f3aa", [(HEAP + 1, 0, 7)], ip=CODE + 0x100, di=HEAP + 1, cx=1)
    return made.inst("c3", [(STACK - word, CODE)], cx=0, xmm0=5).inst(ip=CODE, sp=STACK)
