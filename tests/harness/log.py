# SPDX-License-Identifier: MIT
"""The blocks of a replay log, from docs/reference/log.md, for tests that change one."""
import ctypes
import dataclasses
import itertools
import struct

from harness.crafted import zstd

HEADER_SIZE, HEAD = 560, struct.Struct("<3Q6I")
BEGINS_SEGMENT, IS_END, IS_DATA = 1, 2, 4


@dataclasses.dataclass
class Block:
    n: int
    syscalls: int
    flags: int
    streams: list
    offset: int


def check_of(words, seed):
    for word, in struct.iter_unpack("<Q", words):
        seed = (seed ^ word) * 0x9e3779b97f4a7c15 % 2**64
        seed ^= seed >> 32
    return seed


def blocks_of(log):
    at = HEADER_SIZE
    while at < len(log):
        check, n, syscalls, flags, packed, *sizes = HEAD.unpack_from(log, at)
        assert check == check_of(log[at + 8:at + HEAD.size], at)
        plain = ctypes.create_string_buffer(sum(sizes))
        assert len(plain) == ctypes.CDLL("libzstd.so.1").ZSTD_decompress(
            plain, ctypes.c_size_t(len(plain)), log[at + HEAD.size:][:packed],
            ctypes.c_size_t(packed))
        ends = list(itertools.accumulate(sizes, initial=0))
        yield Block(n, syscalls, flags, [plain.raw[a:b] for a, b in zip(ends, ends[1:])], at)
        at += HEAD.size + packed


def with_blocks(log, blocks):
    """Its header and these, with checksums that are right."""
    made = log[:HEADER_SIZE]
    for block in blocks:
        frames = b"".join(zstd(stream) for stream in block.streams if stream)
        rest = HEAD.pack(0, block.n, block.syscalls, block.flags, len(frames),
                         *map(len, block.streams))[8:]
        made += struct.pack("<Q", check_of(rest, len(made))) + rest + frames
    return made
