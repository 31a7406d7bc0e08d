# SPDX-License-Identifier: MIT
"""The state before each instruction of a program, as qemu-aarch64 logs it."""
import re
from itertools import repeat

from harness import run, succeeded

GENERAL = re.compile(r"(?:PC|X\d\d|SP)=(\w{16})")
FLAGS = re.compile(r"PSTATE=(\w)")
# A Q register, or the last 128 bits of a Z register, however many lines it takes.
VECTOR = re.compile(r"(?:[QZ]\d\d=|\[1-0\]=\w{16}:\w{16}:)(\w{16}):(\w{16})\b(?!:)")

NAMES = ["pc", *(f"x{i}" for i in range(31)), "sp", "nzcv", *(f"v{i}" for i in range(32))]


def parse(text):
    values = GENERAL.findall(text) + FLAGS.findall(text)
    values += [high + low for high, low in VECTOR.findall(text)]
    assert len(values) == len(NAMES), f"cannot read this entry of QEMU's log:\n{text}"
    return dict(zip(NAMES, map(int, values, repeat(16))))


def run_logged(program, cpu, directory):
    """Returns the program's output, and a dictionary of NAMES for each instruction."""
    log = directory / "qemu.log"
    result = succeeded(run("qemu-aarch64", "-cpu", cpu, "-singlestep", "-d", "cpu,fpu,nochain",
                           "-D", log, program, text=False))
    entries = log.read_text().split(" PC=")[1:]
    log.unlink()
    return result.stdout, [parse("PC=" + entry) for entry in entries]
