# SPDX-License-Identifier: MIT
"""The state before each instruction of a program, as QEMU's user-mode emulator logs it."""
import re
from itertools import repeat

from harness import QEMU, run, succeeded

ARM64_GENERAL = re.compile(r"(?:PC|X\d\d|SP)=(\w{16})")
ARM64_FLAGS = re.compile(r"PSTATE=(\w)")
# A Q register, or the last 128 bits of a Z register.
ARM64_VECTOR = re.compile(r"[QZ]\d\d=(?:\w{16}:)*(\w{16}):(\w{16})")
ARM64_NAMES = ["pc", *(f"x{i}" for i in range(31)), "sp", "nzcv", *(f"v{i}" for i in range(32))]

X86_GENERAL = re.compile(r"\bR\w[\w ]=(\w+)")
X86_VECTOR = re.compile(r"YMM\d\d=\w{16} \w{16} (\w{16}) (\w{16})")
X86_NAMES = [*"rax rbx rcx rdx rsi rdi rbp rsp".split(), *(f"r{i}" for i in range(8, 16)), "pc",
             "rflags", *(f"xmm{i}" for i in range(16))]

# The emulator, what each entry begins with, the names, and the patterns that find their values.
FORMATS = {
    "arm64": ("qemu-aarch64", " PC=", ARM64_NAMES, [ARM64_GENERAL, ARM64_FLAGS, ARM64_VECTOR]),
    "x86_64": ("qemu-x86_64", "RAX=", X86_NAMES, [X86_GENERAL, X86_VECTOR]),
}


def parse(text, names, patterns):
    values = ["".join(found) for pattern in patterns for found in pattern.findall(text)]
    assert len(values) == len(names), f"cannot read this entry of QEMU's log:\n{text}"
    return dict(zip(names, map(int, values, repeat(16))))


def run_logged(arch, program, cpu, directory):
    """Returns the program's output, and a dictionary of the registers for each instruction."""
    emulator, start, *layout = FORMATS[arch]
    log = directory / "qemu.log"
    result = succeeded(run(QEMU / emulator, "-cpu", cpu, "-one-insn-per-tb", "-D", log,
                           "-d", "cpu,fpu,nochain", program, text=False))
    entries = log.read_text().split(start)[1:]
    log.unlink()
    return result.stdout, [parse(start + entry, *layout) for entry in entries]
