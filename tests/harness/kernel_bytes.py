# SPDX-License-Identifier: MIT
"""Eight bytes of the kernel whose place and value are known, and the search for them in a trace."""
import collections
import json
import subprocess

from harness import TIMEOUT, TIPTOE, succeeded

NOTE = ".note.gnu.build-id"
NOTE_HEADER = 16

Secret = collections.namedtuple("Secret", "address word")


def kernel_secret(guest):
    """An aligned word of the module's build id."""
    output = succeeded(guest.run(f"cd /sys/module/tiptoe; cat sections/{NOTE} notes/{NOTE}",
                                 text=False)).stdout
    line, _, note = output.partition(b"\n")
    start = int(line, 16)
    offset = NOTE_HEADER + -start % 8
    assert start >> 48 == 0xffff and len(note) >= offset + 8
    return Secret(start + offset, int.from_bytes(note[offset:offset + 8], "little"))


def is_kernels(address):
    """Whatever the top byte is."""
    return bool(int(address, 16) >> 55 & 1)


def listing(path):
    """A line at a time, as a loop in random code can make millions."""
    with subprocess.Popen(["timeout", str(TIMEOUT), TIPTOE, "dump", "--json", path],
                          stdout=subprocess.PIPE, encoding="utf-8") as dump:
        yield from dump.stdout
    assert dump.returncode == 0


def shows(text, secret):
    """As a number or as bytes."""
    return f"{secret.word:x}" in text or secret.word.to_bytes(8, "little").hex() in text


def lines_without_kernel_bytes(path, secret):
    """Checks each line as it yields it."""
    assert not shows(path.with_name(path.name + ".meta").read_text(), secret)
    for text in listing(path):
        assert not shows(text, secret)
        line = json.loads(text)
        assert line["type"] != "inst" or not is_kernels(line["pc"]), line
        for access in [line] if line["type"] == "write" else line.get("mem", []):
            assert not (is_kernels(access["addr"]) and access.get("value")), line
        for string in line.get("strings", []):
            assert not is_kernels(line["args"][string["arg"]]), line
        yield line


def assert_no_kernel_bytes(path, secret):
    """Returns the trace's lines."""
    return list(lines_without_kernel_bytes(path, secret))
