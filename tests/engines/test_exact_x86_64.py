# SPDX-License-Identifier: MIT
"""An x86-64 trace says what the CPU did."""
import re

import pytest

from harness import succeeded
from harness.exactness import Run, describe
from harness.x86_operands import expected_bytes, recorded_bytes, split

pytestmark = pytest.mark.arch("x86_64")

# What each program is there for, as mnemonics that both of its builds must run.
PROGRAMS = {
    "integer": "call div idiv mul bswap bsr",
    "stack": "push pop pushfq popfq call jmp ret loop enter leave xlatb",
    "addressing": "wrgsbase movabs lodsw shld movbe bt btc bts btr nop prefetchw",
    "strings": "movsb movsq cmpsw cmpsd scasb lodsq stosw std",
    "locked": "xchg xadd cmpxchg cmpxchg8b cmpxchg16b sbb neg bts",
    "x87": "fild fbld fbstp fisttp fnstcw movntq paddw",
    "sse": "lddqu movhps pinsrb pextrw aesenc pcmpistri movntdq stmxcsr",
    "avx2": "vextracti128 vmaskmovps vpmaskmovd vmaskmovdqu vpgatherdd vgatherqps",
    "saved_state": "fnstenv fnsave frstor fxsave fxrstor64 xsave xsaveopt64 xrstor",
}

# start.S takes this many instructions to replace what the loader gave it.
INHERITED_FOR = 16

# The manuals leave these flags undefined, so a processor need not agree with QEMU.
CF, PF, AF, ZF, SF, OF = 0x1, 0x4, 0x10, 0x40, 0x80, 0x800
UNDEFINED_AFTER = {
    r"(add|adc|sub|sbb|neg|cmp|xadd|cmpxchg|popfq|(cmps|scas)[bwdq]|v?u?comis[sd])": 0,
    r"(and|or|xor|test)": AF,
    r"(sh[lr]d?|sa[lr])": AF | OF,
    r"i?mul": PF | AF | ZF | SF,
    r"(bs[fr]|[lt]zcnt|i?div)": CF | PF | AF | ZF | SF | OF,
}
ALSO_UNDEFINED_AFTER = {r"r[oc][lr]": OF, r"bt[crs]?": PF | AF | SF | OF}


def lookup(table, mnemonic, otherwise):
    return next((flags for pattern, flags in table.items() if re.fullmatch(pattern, mnemonic)),
                otherwise)


def unsettled(insts):
    """qemu-x86_64 keeps rcx and r11 across a system call, so the programs clear both after it."""
    flags, since_call = 0, 3
    for n, inst in enumerate(insts):
        ignored = dict.fromkeys(inst["state"]["regs"] if n < INHERITED_FOR else [], -1)
        yield {**ignored, **dict.fromkeys(["rcx", "r11"][since_call:], -1), "rflags": flags}
        repeats, mnemonic, operands = split(inst["text"])
        # With a count of 0, these change no flag.
        kept = flags if repeats or operands[-1] == "cl" else 0
        flags = lookup(UNDEFINED_AFTER, mnemonic, flags) | kept | \
            lookup(ALSO_UNDEFINED_AFTER, mnemonic, 0)
        since_call = 0 if mnemonic == "syscall" else since_call + 1


@pytest.mark.parametrize("level", ["O0", "O3"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_registers_and_accesses_are_exact(recorder, name, level):
    run = Run(recorder, name, level, "max")
    run.compare_states(unsettled(run.insts))
    assert run.output == (run.emulated_output if name != "saved_state" else
                          succeeded(recorder.guest.run([run.program], text=False)).stdout)
    bases = {segment: run.image.symbols.get(f"{segment}_base") for segment in ("fs", "gs")}
    for inst in run.insts:
        assert expected_bytes(inst, bases) in (recorded_bytes(inst), None), describe(inst)
    run.check_memory()
    assert len(run.insts) >= 5000
    assert set(PROGRAMS[name].split()) <= {split(inst["text"])[1] for inst in run.insts}
