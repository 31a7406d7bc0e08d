# SPDX-License-Identifier: MIT
"""Small programs and libraries, and what packers do to the section headers of one."""
import random
import struct

SHT_SYMTAB = 2


def library(arch, path, source, *options):
    arch.tool("gcc", "-O1", "-xc", "-", "-shared", "-fPIC", "-fno-builtin", "-o", path, *options,
              input=source)
    return path


def change_sections(data, change):
    """`change` gets each header as [name, type, flags, addr, offset, size, link, ...]."""
    (start,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    for at in range(start + 64, start + 64 * count, 64):
        header = list(struct.unpack_from("<IIQQQQIIQQ", data, at))
        change(header)
        struct.pack_into("<IIQQQQIIQQ", data, at, *header)


def remove(data):
    data[40:48], data[60:64] = bytes(8), bytes(4)


def truncate(data):
    del data[struct.unpack_from("<Q", data, 40)[0] + 100:]


def point_past_the_end(data):
    struct.pack_into("<Q", data, 40, 1 << 40)


def point_at_code(data):
    struct.pack_into("<Q", data, 40, 0x203)


def zero(data):
    start, = struct.unpack_from("<Q", data, 40)
    data[start:] = bytes(len(data) - start)


def fill_with_junk(data):
    start, = struct.unpack_from("<Q", data, 40)
    data[start:] = random.Random(1).randbytes(len(data) - start)


def shift_offsets(data):
    change_sections(data, lambda header: header.__setitem__(4, header[4] + 24))


def shift_addresses(data):
    change_sections(data, lambda header: header.__setitem__(3, header[3] + 0x40))


def shift_strings(data):
    change_sections(data, lambda header: header.__setitem__(4, header[4] + 3 * (header[1] == 3)))


def move_symbols(data):
    def change(header):
        for at in range(header[4] + 32, header[4] + header[5], 24):
            if header[1] == SHT_SYMTAB:
                struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] + 4)
    change_sections(data, change)


LIES = [remove, truncate, point_past_the_end, point_at_code, zero, fill_with_junk, shift_offsets,
        shift_addresses, shift_strings, move_symbols]


def spoil(path, lie):
    data = bytearray(path.read_bytes())
    lie(data)
    path.write_bytes(data)
    return path


def elf_32_bit(arch, code=None):
    """A whole Arm or i386 program, at 0x10000. Its usual code exits with 5."""
    machine, flags, exits = arch.pick(
        arm64=(40, 0x5000000, struct.pack("<3I", 0xe3a00005, 0xe3a07001, 0xef000000)),
        x86_64=(3, 0, bytes.fromhex("bb05000000 b801000000 cd80")))
    header = b"\x7fELF\1\1\1" + bytes(9) + struct.pack(
        "<HHIIIIIHHHHHH", 2, machine, 1, 0x10054, 52, 0, flags, 52, 32, 1, 0, 0, 0)
    size = 84 + len(code or exits)
    return header + struct.pack("<8I", 1, 0, 0x10000, 0x10000, size, size, 5, 0x1000) + \
        (code or exits)


def elf_header(machine):
    return b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHI", 2, machine, 1) + bytes(40)


def write_program(path, contents):
    path.write_bytes(contents)
    path.chmod(0o755)
