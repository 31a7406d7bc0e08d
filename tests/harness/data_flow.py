# SPDX-License-Identifier: MIT
"""What the tests of find, origin and taint share."""
import collections
import json

from harness import objects, tiptoe
from harness.crafted import DATA, LOAD, Trace, entry

WORD = b"password"
NUMBER = int.from_bytes(WORD, "little")


def loaded(trace, value=WORD, addr=DATA):
    return trace.inst(LOAD, regs={0: int.from_bytes(value, "little")},
                      entries=[entry(1, addr, value)])


def opened(name="key", flags=0):
    return Trace().syscall(56, -100, DATA, flags, result=3, strings=[{"arg": 1, "text": name}])


def from_file(name="key"):
    return opened(name).syscall(63, 3, DATA, 8, result=8, entries=[entry(2, DATA, WORD)])


def kinds(path, *question):
    return [source["kind"] for source in ask("origin", path, *question)["source"]]


def find(*args):
    result = tiptoe("find", *args, "--json")
    assert result.returncode == (0 if result.stdout else 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def ask(*args):
    """The lines of origin or taint, by type."""
    lines = collections.defaultdict(list)
    for line in objects(*args):
        lines[line["type"]].append(line)
    lines["summary"], = lines["summary"]
    return lines


def ties(findings, key):
    """For each byte of the value, the offsets or addresses that the findings tie it to."""
    tied = collections.defaultdict(set)
    for finding in findings:
        if key not in finding:
            continue
        start = finding[key] if key != "addr" else int(finding[key], 16)
        others = range(start, start + finding["size"])
        own = [at for first, last in finding["bytes"] for at in range(first, last + 1)]
        for i, at in enumerate(own):
            tied[at] |= {others[i]} if finding["one_to_one"] else set(others)
    return dict(tied)
