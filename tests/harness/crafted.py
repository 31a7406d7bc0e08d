# SPDX-License-Identifier: MIT
"""Builds AArch64 traces and their .meta files byte by byte, without libqbdt."""
import ctypes
import json
import struct

from harness import BUILD, run

HEADER_SIZE = 536
EFFECTS, HAS_FPR, COMPRESSED, BLOCKS, CALL_META, MEMIMG = 0xf, 0x40, 0x80, 0x100, 0x400, 0x800
BASE = 0x7f0000000000
START = BASE + 0x1000
DATA = 0x500000

NOP, SVC, RET, RETAA, BR_X1 = 0xd503201f, 0xd4000001, 0xd65f03c0, 0xd65f0bff, 0xd61f0020
LOAD, STORE = 0xf9400020, 0xf9000020
BL_PLUS_256, B_EQ_PLUS_32 = 0x94000040, 0x54000100


def header(version=7, flags=EFFECTS | HAS_FPR, arch=1, slots=34, name=b"/bin/demo"):
    return struct.pack("<4I5Q256sI220x", 0x51424454, version, arch, slots, BASE, BASE, BASE,
                       BASE + 0x10000, flags, name, 3)


def zstd(data):
    library = ctypes.CDLL("libzstd.so.1")
    frame = ctypes.create_string_buffer(len(data) + 1024)
    size = library.ZSTD_compress(frame, ctypes.c_size_t(len(frame)), data,
                                 ctypes.c_size_t(len(data)), 1)
    return ctypes.string_at(frame, size)


def blocks(pieces):
    frames, index, position = b"", b"", 0
    for piece in pieces:
        frame = zstd(piece)
        index += struct.pack("<QQII", position, HEADER_SIZE + len(frames), len(piece), len(frame))
        frames += frame
        position += len(piece)
    return frames + index + struct.pack("<QII", HEADER_SIZE + len(frames), len(pieces), 0x51424249)


def entry(direction, addr, value):
    """`value` is bytes, or the size of an access whose value is unknown."""
    if isinstance(value, int):
        return struct.pack("<BBH4xQ16x", direction, 4, value, addr)
    return struct.pack("<BBH4xQ16s", direction, 0, len(value), addr, value)


class Trace:
    """Each method appends something and returns the trace."""

    def __init__(self, anchored=True):
        self.records = b""
        self.lines = [{"type": "meta", "version": 1, "arch": "arm64", "module_base": hex(BASE),
                       "engine": "step", "pid": 1, "command": ["demo", "it's"]}]
        self.n = self.calls = 0
        self.pcs = {}
        self.line(type="module", id=0, name="demo", path="/bin/demo", base=hex(BASE),
                  slide=hex(BASE), main=True)
        self.event("map", start=hex(BASE), end=hex(BASE + 0x10000), module=0, tid=0)
        self.thread(1, anchored=anchored)

    def raw(self, record):
        self.records += record
        return self

    def line(self, **keys):
        self.lines.append(keys)
        return self

    def event(self, kind, **keys):
        return self.line(type=kind, n=self.n, **({"tid": self.tid} if "tid" not in keys else {}),
                         **keys)

    def symbol(self, name, addr, size=0x100):
        return self.line(type="symbol", module=0, name=name, addr=hex(addr), size=size)

    def thread(self, tid, since=None, count=1000, anchored=True):
        self.tid = tid
        self.raw(struct.pack("<B7xQ", 2, tid))
        self.event("chunk", count=count, **({} if since is None else {"since": since}))
        return self.anchor(START) if anchored and tid not in self.pcs else self

    def anchor(self, pc=None, regs=None, nzcv=0, v0=0):
        pc = self.pcs[self.tid] = self.pcs[self.tid] if pc is None else pc
        slots = [(regs or {}).get(slot, 0) for slot in range(32)]
        return self.raw(struct.pack("<B7xQ34QQ504x", 1, pc, *slots, nzcv << 28, pc, v0))

    def inst(self, word=NOP, pc=None, regs=None, nzcv=0, v0=None, entries=()):
        pc = self.pcs[self.tid] if pc is None else pc
        self.pcs[self.tid] = pc + 4
        self.n += 1
        regs = regs or {}
        self.raw(struct.pack("<BB6xQI", 6, 4, pc, word))
        self.raw(struct.pack("<4B4xQB7x", 0, nzcv, len(regs), len(entries), pc, v0 is not None))
        self.raw(b"".join(struct.pack("<B7xQ", *diff) for diff in regs.items()))
        if v0 is not None:
            self.raw(struct.pack("<8xQ8x", v0))
        return self.raw(b"".join(entries))

    def leave(self, addr=0):
        return self.raw(struct.pack("<BB6xQQ", 3, 3, addr, self.pcs[self.tid] - 4))

    def enter(self, addr=None):
        return self.raw(struct.pack("<BB6xQ8x", 3, 4, addr or self.pcs[self.tid]))

    def store(self, value, addr=DATA):
        return self.inst(STORE, entries=[entry(2, addr, value)])

    def load(self, value, addr=DATA):
        return self.inst(LOAD, entries=[entry(1, addr, value)])

    def svc(self, nr, *args, result=0, **keys):
        """An SVC record alone."""
        if result is not None:
            keys["result"] = hex(result % 2**64)
        self.event("syscall", index=self.calls, nr=nr, **keys)
        self.calls += 1
        args = [arg % 2**64 for arg in (*args, 0, 0, 0, 0, 0, 0)[:6]]
        return self.raw(struct.pack("<B7x8Q", 4, self.pcs.get(self.tid, START), nr, *args))

    def syscall(self, nr, *args, result=0, entries=(), **keys):
        self.svc(nr, *args, result=result, **keys)
        return self.inst(SVC, regs={0: result % 2**64} if result else {}, entries=entries)

    def save(self, directory, meta=True, block_size=None, head=None, **end):
        """Writes the files, and returns the trace's path. `end` changes the `end` line."""
        data = (head or header()) + self.records
        if block_size:
            data = header(flags=EFFECTS | HAS_FPR | BLOCKS) + blocks(
                [self.records[at:at + block_size]
                 for at in range(0, len(self.records), block_size)])
        path = directory / "trace.bin"
        path.write_bytes(data)
        meta_of(path).unlink(missing_ok=True)
        if meta:
            last = {"type": "end", "n": self.n, "counted": self.n, "file_size": len(data),
                    "reason": "exit", "status": 0, **end}
            meta_of(path).write_text("".join(json.dumps(x) + "\n" for x in [*self.lines, last]))
        return path


def meta_of(path):
    return path.with_name(path.name + ".meta")


def sanitized(*args, **options):
    """Runs tiptoe under ASan and UBSan, which must have nothing to say."""
    result = run(BUILD / "unit" / "tiptoe", *args, **options)
    assert result.returncode in (0, 1, 2), result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def busy_trace():
    """Something of everything that a recording holds."""
    trace = Trace().inst().symbol("main", 0x1000).store(b"12345678").load(b"12345678")
    trace.inst(BL_PLUS_256, regs={30: START + 16}).inst(RET, pc=START + 268)
    trace.symbol("helper", 0x110c).inst(pc=START + 16, nzcv=6, v0=5, regs={31: 0xff00})
    trace.syscall(56, -100, DATA, result=-2, strings=[{"arg": 1, "text": "/etc/none"}])
    trace.syscall(63, 0, DATA, 40, result=40,
                  entries=[entry(2, DATA, b"a line of input,"), entry(2, DATA + 16, b" and more")])
    trace.event("write", by=7, addr=hex(DATA + 25), value="00ff")
    trace.event("signal", signal=11, code=1, pc=hex(START + 28), addr="0x8", handled=True)
    trace.event("clobber", addr="0xf000", size=4096, cause="signal-frame")
    trace.event("resume", pc=hex(START + 0x800), causes=["signal"]).anchor(START + 0x800)
    trace.event("undecoded").inst(0xffffffff).load(4)
    trace.line(type="module", id=1, name="[anon]", base="0x1000", slide="0x1000")
    trace.event("map", start="0x1000", end="0x2000", module=1)
    trace.thread(2, since=8).anchor(0x1000).inst().syscall(93, 0, result=None).event("thread_end")
    return trace.thread(1).inst().line(type="file", name="trace.9.bin", pid=9, parent_pid=1,
                                       cause="fork")
