# SPDX-License-Identifier: MIT
"""Lists the instructions that a bytecode machine ran, with their operands: bytecode.py TRACE"""
import sys
from collections import Counter

import tiptoe

if len(sys.argv) != 2:
    sys.exit(__doc__)
with tiptoe.open(sys.argv[1]) as trace:
    ran = [(handler.addr, handler) for handler in trace.handlers() if handler.addr is not None]
    # Most instructions lead to the next one, which gives their size.
    strides = Counter(b - a for (a, _), (b, _) in zip(ran, ran[1:]) if b > a)
    if not strides:
        sys.exit("no bytecode ran")
    size = strides.most_common(1)[0][0]
    for addr, handler in ran:
        code = trace[handler.n].peek(addr, size)
        operands = " ".join("??" if byte is None else f"{byte:02x}" for byte in code[1:])
        print(f"{handler.n:8}  {addr:#x}  op {handler.opcode:<3}  {operands}")
