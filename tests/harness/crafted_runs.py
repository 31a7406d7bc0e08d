# SPDX-License-Identifier: MIT
"""Crafted AArch64 runs with calls and branches, for the tests of calls, cfg and info --stats."""
import harness
from harness.crafted import BASE, NOP, RET, START, STORE, Trace, entry, sanitized
from harness.crafted_x64dbg import CODE, Recording

__all__ = ["CODE", "NOP", "Recording"]

STACK = 0x7ffff000
LR, SP = 30, 31
GO_PROLOGUE = 0xf9400b90  # ldr x16, [x28, #16]
MAIN, F, G, H, OUTSIDE = 0x1000, 0x2000, 0x3000, 0x4000, 0x20000


def objects(*args):
    """The lines that a command prints with --json, under the sanitizers."""
    return harness.objects(*args, program=sanitized)


class Run(Trace):
    """A trace whose methods move the pc as the instruction would. Places are offsets from BASE."""

    def __init__(self, **symbols):
        super().__init__(anchored=False)
        self.records = bytearray(self.records)
        for name, addr in symbols.items():
            self.symbol(name, addr)
        self.anchor(START, {SP: STACK})

    @property
    def here(self):
        return self.pcs[self.tid] - BASE

    def branch(self, word, to, regs=None):
        self.inst(word, regs=regs)
        self.pcs[self.tid] = BASE + to
        return self

    def distance(self, to, bits):
        return (to - self.here) // 4 % 2**bits

    def nops(self, count=1):
        for _ in range(count):
            self.inst()
        return self

    def put(self, **regs):
        return self.inst(regs={SP if name == "sp" else int(name[1:]): value
                               for name, value in regs.items()})

    def copy_sp(self):
        return self.inst(0x910003e2)  # mov x2, sp

    def replace_sp(self, sp):
        return self.inst(0x9100003f, regs={SP: sp})  # mov sp, x1

    def write(self):
        return self.inst(STORE, entries=[entry(2, 0x500000, b"x")])

    def call(self, to):
        return self.branch(0x94000000 | self.distance(to, 26), to, {LR: BASE + self.here + 4})

    def jump(self, to):
        return self.branch(0x14000000 | self.distance(to, 26), to)

    def jump_if(self, to, taken):
        return self.branch(0x54000001 | self.distance(to, 19) << 5, to if taken else self.here + 4)

    def jump_through_register(self, to):
        return self.branch(0xd61f0220, to)

    def ret(self, to):
        return self.branch(RET, to)

    def resume(self, to, sp, *causes, x0=0):
        self.event("resume", pc=hex(BASE + to), causes=causes)
        return self.anchor(BASE + to, {SP: sp, 0: x0})

    def signal(self, number, at=None):
        return self.event("signal", signal=number, code=0, handled=True,
                          pc=hex(BASE + (self.here if at is None else at)))

    def sigreturn(self, to, sp, *causes):
        return self.ret(0xf000).syscall(139).resume(to, sp, "sigreturn", *causes)

    def leave_scope(self):
        """After the branch that leaves it."""
        return self.leave(self.pcs[self.tid])

    def come_back(self, to, sp, x0=0):
        return self.enter(BASE + to).anchor(BASE + to, {SP: sp, 0: x0})

    def save(self, directory, **options):
        self.records = bytes(self.records)
        return super().save(directory, **options)


def program():
    return Run(main=MAIN, f=F, g=G, h=H)


def tree(path, *options):
    """Such as ["main", " f=0x7", "  g tail_call unwound"]."""
    return [" " * call["depth"] + call.get("symbol", call.get("loc", call["pc"])) +
            (f"={call['result']}" if "result" in call else "") +
            "".join(f" {word}" for word in (call["kind"], call["end"])
                    if word not in ("call", "running", "returned", "unfinished"))
            for call in objects("calls", path, *options)]
