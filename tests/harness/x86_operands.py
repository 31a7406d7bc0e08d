# SPDX-License-Identifier: MIT
"""The bytes that an instruction touches, from Capstone's text; the recorder decodes with Zydis."""
import re

SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xword": 10, "tbyte": 10, "xmmword": 16,
         "ymmword": 32}
MEMORY = re.compile(r"(?:(\w+) )?(?:ptr )?(?:(\ws):)?\[(.*)\]")
ZERO_FLAG = 0x40

NO_ACCESS = re.compile(r"lea$|nop|prefetch")
# No text says what these touch. tests/engines/test_operand_shapes.py does.
IRREGULAR = re.compile(r".*(mask|gather|save|rstor|env)|enter")
# Of a first operand. Others are only read, and any other first operand is read and written.
ONLY_READ = re.compile(r"cmp(?!xchg)|test|push|call|jmp|bt$|i?(mul|div)$|ldmxcsr"
                       r"|f[ib]?(ld|add|sub|mul|div|com)")
ONLY_WRITTEN = re.compile(r"v?mov|set|pop|stos|f[inb]?st|v?p?extr|stmxcsr")


def split(text):
    """Returns whether it repeats, the mnemonic without prefixes, and the operands."""
    prefixes, mnemonic, operands = re.fullmatch(r"((?:lock |rep\w* )*)(\w+) ?(.*)", text).groups()
    return "rep" in prefixes, mnemonic, operands.split(", ")


def wide_name(register):
    """Of a register of 16 bits or more."""
    return re.sub(r"^e?([a-z]{2})$", r"r\1", register) if register[0] != "r" else \
        re.sub(r"(?<=\d)[dw]$", "", register)


def address(expression, registers):
    total, bits = 0, 64
    for sign, term, scale in re.findall(r"(-?) ?(\w+)(?:\*(\d))?", expression):
        if term[0].isdigit():
            value = int(term, 0)
        else:
            value = registers[wide_name(term)]
            bits = bits if wide_name(term) == term else 32
        total += int(sign + "1") * value * int(scale or 1)
    return total % 2**bits


def bit_string_offset(register, size, registers):
    half = 1 << 8 * size - 1
    return ((registers[wide_name(register)] + half) % (2 * half) - half) // (8 * size) * size


def implied(mnemonic, size, registers):
    """(op, address, size) of what no operand names."""
    rsp = registers["rsp"]
    if mnemonic in ("push", "pushfq", "call"):
        return [("write", rsp - size, size)]
    if mnemonic in ("pop", "popfq", "ret"):
        return [("read", rsp, size)]
    if mnemonic == "leave":
        return [("read", registers["rbp"], 8)]
    if mnemonic == "xlatb":
        return [("read", registers["rbx"] + registers["rax"] % 256, 1)]
    return []


def directions(mnemonic, position, inst):
    if mnemonic.startswith("cmpxchg"):
        after = {**inst["state"]["regs"], **inst["regs"]}
        return ["read", "write"] if int(after["rflags"], 16) & ZERO_FLAG else ["read"]
    if mnemonic != "xchg" and (position or ONLY_READ.match(mnemonic)):
        return ["read"]
    return ["write"] if ONLY_WRITTEN.match(mnemonic) else ["read", "write"]


def as_bytes(accesses):
    return sorted((op, addr + i) for op, addr, size in accesses for i in range(size))


def recorded_bytes(inst):
    return as_bytes((access["op"], int(access["addr"], 16), access["size"])
                    for access in inst["mem"])


def expected_bytes(inst, segment_bases):
    """A sorted list of (op, address), or None for an irregular instruction."""
    repeats, mnemonic, operands = split(inst["text"])
    if IRREGULAR.match(mnemonic):
        return None
    registers = {name: int(value, 16) for name, value in inst["state"]["regs"].items()}
    registers["rip"] = int(inst["pc"], 16) + len(bytes.fromhex(inst["code"]))
    if NO_ACCESS.match(mnemonic) or repeats and not registers["rcx"] and mnemonic != "ret":
        return []
    accesses = implied(mnemonic, 2 if inst["code"].startswith("66") else 8, registers)
    if mnemonic == "pop":
        registers["rsp"] += accesses[0][2]
    for position, operand in enumerate(operands):
        if memory := MEMORY.fullmatch(operand):
            size = SIZES[memory[1]]
            addr = segment_bases.get(memory[2], 0) + address(memory[3], registers)
            if re.fullmatch("bt[crs]?", mnemonic) and not operands[1][0].isdigit():
                addr += bit_string_offset(operands[1], size, registers)
            accesses += [(op, addr, size) for op in directions(mnemonic, position, inst)]
    return as_bytes(accesses)
