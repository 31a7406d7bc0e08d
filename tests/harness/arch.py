# SPDX-License-Identifier: MIT
"""The architectures, for tests that run on both."""
import functools
import os
import re

from harness import BUILD, run, succeeded


class Arch(str):
    """An architecture's name, which also knows its programs and tools."""

    @property
    def programs(self):
        return BUILD / self / "programs"

    def pick(self, *, arm64, x86_64):
        return {"arm64": arm64, "x86_64": x86_64}[self]

    def tool(self, name, *args, **options):
        """Runs its nm, objdump, strip or gcc on the host, and returns the output."""
        prefix = self.pick(arm64="aarch64", x86_64="x86_64")
        return succeeded(run(f"{prefix}-linux-gnu-{name}", *args, **options)).stdout

    def assemble(self, path, source):
        """A static program without libc, which begins at the source's _start."""
        self.tool("gcc", "-nostdlib", "-static", "-x", "assembler", "-", "-o", path,
                  input=".globl _start\n" + source)

    def address_of(self, program, symbol):
        """As nm shows it."""
        rows = map(str.split, self.tool("nm", self.programs / program).splitlines())
        return next(int(row[0], 16) for row in rows if row[-1] == symbol)

    def offsets_in(self, program, function):
        """Where its instructions begin, as objdump shows it."""
        listing = self.tool("objdump", "--no-show-raw-insn", f"--disassemble={function}",
                            self.programs / program)
        addresses = [int(text, 16) for text in re.findall(r"^ +(\w+):", listing, re.M)]
        return [address - addresses[0] for address in addresses]

    @functools.cache
    def call_number(self, name):
        """From the kernel's headers."""
        return int(self.tool("gcc", "-E", "-P", "-include", "asm/unistd.h", "-",
                             input=f"__NR_{name}").split()[-1])

    @property
    def call_size(self):
        """The length of the instruction that makes a system call."""
        return self.pick(arm64=4, x86_64=2)

    @property
    def loader(self):
        return self.pick(arm64="ld-linux-aarch64.so.1", x86_64="ld-linux-x86-64.so.2")


ARM64, X86_64 = ARCHES = Arch("arm64"), Arch("x86_64")
HOST = {"aarch64": ARM64, "x86_64": X86_64}[os.uname().machine]
