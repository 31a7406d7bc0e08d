# SPDX-License-Identifier: MIT
"""Strict readers of the exported formats, which share nothing with the product."""
import collections
import json
import struct

from harness import succeeded, tiptoe

Block = collections.namedtuple("Block", "tid code words entries is_full")


def export(source, format_name, out, *options):
    """Returns the summary."""
    return json.loads(succeeded(tiptoe("export", source, "--format", format_name, "-o", out,
                                       "--json", *options)).stdout)


def read_tenet(path, skip=0):
    """For each line: all registers as they then are, and the line's memory items."""
    lines, regs = [], {}
    for line in path.read_text().splitlines()[skip:]:
        memory = []
        for name, value in (item.split("=") for item in line.split(",")):
            if name in ("mr", "mw", "mrw"):
                addr, data = value.split(":")
                memory.append((name, int(addr, 16), bytes.fromhex(data)))
            else:
                regs[name] = int(value, 16)
        lines.append((dict(regs), memory))
    return lines


def read_drcov(path):
    """(base, end, path) of each module, and (module, offset, length) of each block."""
    head, _, rest = path.read_bytes().partition(b"BB Table: ")
    count, _, table = rest.partition(b" bbs\n")
    version, _, heading, columns, *rows = head.decode().splitlines()
    assert (version, columns) == ("DRCOV VERSION: 2", "Columns: id, base, end, entry, path")
    assert heading == f"Module Table: version 2, count {len(rows)}" and len(table) == 8 * int(count)
    modules = []
    for position, (number, base, end, _, name) in enumerate(row.split(", ") for row in rows):
        assert int(number) == position
        modules.append((int(base, 16), int(end, 16), name))
    return modules, [(module, offset, length)
                     for offset, length, module in struct.iter_unpack("<IhH", table)]


def read_x64dbg(path):
    """The header and the blocks. As in the viewer, a full dump starts afresh."""
    data, at = path.read_bytes(), 0

    def take(layout):
        nonlocal at
        at += struct.calcsize("<" + layout)
        return struct.unpack("<" + layout, data[at - struct.calcsize("<" + layout):at])

    magic, size = take("4sI")
    header = json.loads(take(f"{size}s")[0])
    assert (magic, header["ver"], header["compression"]) == (b"TRAC", 1, "")
    word, total = {"x86": ("I", 216), "x64": ("Q", 172)}[header["arch"]]
    blocks, words, tid = [], None, 0
    while at < len(data):
        kind, count, entry_count, last = take("4B")
        assert kind == 0 and count and entry_count <= 32 and last & 15 and not last & 0x70
        if count == total:
            words, tid = [0] * total, 0
        tid = take("I")[0] if last & 0x80 else tid
        (code,), index = take(f"{last & 15}s"), -1
        for gap, value in zip(take(f"{count}B"), take(f"{count}{word}")):
            index += gap + 1
            words[index] = value
        columns = [take(f"{entry_count}{letter}") for letter in ("B", word, word)]
        entries = [(addr, before, before if unchanged & 1 else take(word)[0])
                   for unchanged, addr, before in zip(*columns)]
        blocks.append(Block(tid, code, tuple(words), entries, count == total))
    return header, blocks


def read_perfetto(path):
    """(tid, the names from the outermost in, start, length, args) of each slice. They must nest."""
    stacks, times, slices = collections.defaultdict(list), {}, []
    for event in json.loads(path.read_text())["traceEvents"]:
        stack = stacks[event["tid"]]
        if event["ph"] == "M":
            continue
        assert event["ts"] >= times.get(event["tid"], 0), event
        times[event["tid"]] = event["ts"] + event.get("dur", 0)
        if event["ph"] != "E":
            stack.append(event)
        if event["ph"] != "B":
            names = tuple(each["name"] for each in stack)
            begun = stack.pop()
            slices.append((event["tid"], names, begun["ts"], times[event["tid"]] - begun["ts"],
                           {**begun["args"], **event["args"]}))
    assert not any(stacks.values())
    return slices
