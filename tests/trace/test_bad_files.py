# SPDX-License-Identifier: MIT
"""Bad traces and bad .meta files, through the commands, under the sanitizers."""
import json
import os
import random
import struct
import unicodedata

import pytest

from harness import objects, succeeded
from harness.crafted import (BLOCKS, COMPRESSED, DATA, EFFECTS, HAS_FPR, HEADER_SIZE, Trace, blocks,
                             busy_trace, header, meta_of, sanitized, zstd)

COMMANDS = ["info", "dump", "verify"]
FLAGS = EFFECTS | HAS_FPR

NOT_TRACES = {
    "empty": (b"", "is empty", 0),
    "foreign": (b"\x7fELF" + bytes(1000), "not a QBDT trace", 0),
    "half a header": (header()[:100], "truncated", 100),
    "old version": (header(3), "version 3", 4),
    "new version": (header(10), "version 10", 4),
    "architecture": (header(arch=7), "architecture 7", 8),
    "slots": (header(slots=2**31), "register slots", 12),
    "unknown flag": (header(flags=FLAGS | 1 << 12), "unknown flags 0x1000", 48),
    "version and flags": (header(5), "those of version 7", 48),
    "two compressions": (header(flags=FLAGS | COMPRESSED | BLOCKS), "both compression", 48),
    "endless name": (header(name=b"x" * 256), "name has no end", 56),
}


def assert_refused(result, *words):
    assert result.returncode == 2
    for word in (*words, "hint: "):
        assert word in result.stderr


@pytest.mark.parametrize("data, cause, offset", NOT_TRACES.values(), ids=NOT_TRACES)
def test_what_is_not_a_trace_is_refused(tmp_path, data, cause, offset):
    path = tmp_path / "след 1.bin"
    path.write_bytes(data)
    for command in COMMANDS:
        assert_refused(sanitized(command, path), path.name, cause, f"byte offset {offset})")


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(sanitized("info", tmp_path / "none"), "No such file")
    assert_refused(sanitized("dump", tmp_path), "not a regular file")
    assert_refused(sanitized("info", tmp_path / "pipe"), "not a regular file")
    path = Trace().save(tmp_path)
    assert_refused(sanitized("info", meta_of(path)), f"name {path}\n")


def second_block(data):
    return data.index(b"\x28\xb5\x2f\xfd", HEADER_SIZE + 1)


def test_a_truncated_trace_is_read_with_a_warning(tmp_path):
    path = busy_trace().save(tmp_path, block_size=1000)
    data = path.read_bytes()
    path.write_bytes(data[:second_block(data) + 20])
    for command in "info", "dump":
        result = succeeded(sanitized(command, path))
        for word in "warning", "truncated", f"offset {second_block(data)})", "hint: ":
            assert word in result.stderr
    assert [line["loc"] for line in objects("dump", path)] == ["demo+0x1000", "demo+0x1004"]
    assert objects("info", path)[0]["complete"] is False
    result = sanitized("verify", path)
    assert result.returncode == 1 and "truncated after 2 instructions" in result.stdout


def test_a_damaged_trace_is_read_up_to_the_damage(tmp_path):
    path = busy_trace().save(tmp_path, block_size=1000)
    data = bytearray(path.read_bytes())
    offset = second_block(data)
    data[offset + 4] = 0xff
    path.write_bytes(data)
    for command in "info", "dump":
        assert_refused(sanitized(command, path), "damaged", f"byte offset {offset})")
    assert "demo+0x1004" in sanitized("dump", path).stdout
    result = sanitized("verify", path)
    assert result.returncode == 1 and f"byte offset {offset})" in result.stdout


def test_an_unknown_record_is_damage(tmp_path):
    trace = Trace().inst()
    offset = HEADER_SIZE + len(trace.records)
    assert_refused(sanitized("dump", trace.raw(b"\x63").inst().save(tmp_path)), "unknown kind",
                   f"byte offset {offset})")


def test_bombs_are_refused(tmp_path):
    # 128 GiB of zeros, as a frame of run-length blocks.
    bomb = b"\x28\xb5\x2f\xfd\x00\x38" + b"\x02\x00\x10\x00" * 2**20 + b"\x01\x00\x00"
    anchor = struct.pack("<B287x", 1)
    threads = b"".join(struct.pack("<B7xQ", 2, tid) + anchor for tid in range(140000))
    for data, cause in ((header(flags=FLAGS | BLOCKS) + bomb, "more than 64 MiB"),
                        (header(flags=FLAGS | COMPRESSED) + bomb, "first anchor"),
                        (header(4, EFFECTS | COMPRESSED) + zstd(threads), "131072 threads"),
                        (header(flags=FLAGS | BLOCKS) + blocks([Trace().records])[:-8]
                         + struct.pack("<II", 2**32 - 1, 0x51424249), "footer is damaged")):
        (tmp_path / "bomb").write_bytes(data)
        assert_refused(sanitized("info", tmp_path / "bomb"), cause)


def rewrite_meta(path, change):
    meta_of(path).write_bytes(change(meta_of(path).read_bytes()))
    return path


USELESS = {
    "empty": (lambda text: b"", "does not begin"),
    "foreign": (lambda text: b"\xff\0junk\n" + text, "does not begin"),
    "later": (lambda text: text.replace(b'"version": 1', b'"version": 2'), "another version"),
    "base": (lambda text: text.replace(b'_base": "0x7', b'_base": "0x6'), "another trace"),
    "size": (lambda text: text.replace(b'file_size": ', b'file_size": 1'), "another trace"),
}


@pytest.mark.parametrize("change, cause", USELESS.values(), ids=USELESS)
def test_a_useless_meta_is_ignored(tmp_path, change, cause):
    alone = sanitized("dump", busy_trace().save(tmp_path, meta=False))
    assert alone.stderr == ""
    result = succeeded(sanitized("dump", rewrite_meta(busy_trace().save(tmp_path), change)))
    assert result.stdout == alone.stdout
    assert "warning: ignoring" in result.stderr and cause in result.stderr


SPOILED = {
    "half-written": (lambda text: text[:text.index(b'"signal"')], "ends early"),
    "junk": (lambda text: text.replace(b'"write"', b"\0"), "not a JSON object"),
    "missing key": (lambda text: text.replace(b'"value"', b'"other"'), '"value" is missing'),
    "odd hex": (lambda text: text.replace(b'"00ff"', b'"0ff"'), '"value" is missing or malformed'),
    "n goes back": (lambda text: text.replace(b'"write", "n": 8', b'"write", "n": 1'), "lower"),
    "endless line": (lambda text: text.replace(b"00ff", b"0" * 2**24), "longer than 16 MiB"),
    "other call": (lambda text: text.replace(b'"index": 1', b'"index": 5'), "no such system call"),
}


@pytest.mark.parametrize("change, cause", SPOILED.values(), ids=SPOILED)
def test_a_meta_is_trusted_up_to_its_damage(tmp_path, change, cause):
    path = rewrite_meta(busy_trace().save(tmp_path), change)
    result = succeeded(sanitized("dump", path))
    assert result.stderr.count("warning") == 1 and cause in result.stderr
    assert '"/etc/none"' in result.stdout and "demo+0x1808" in result.stdout
    assert "SIGSEGV" not in result.stdout and "--- end" not in result.stdout
    verdict = json.loads(sanitized("verify", "--json", path).stdout)
    assert (verdict["meta"], verdict["rules"]["count"]["status"]) == ("partial", "skipped")


def test_a_meta_saved_by_an_editor_reads_the_same(tmp_path):
    path = busy_trace().save(tmp_path)
    before = sanitized("dump", path).stdout
    between = b'\r\n{"type":"new"}\r\n\r\n'
    rewrite_meta(path, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", between))
    after = sanitized("dump", path)
    assert (after.stdout, after.stderr) == (before, "")


@pytest.mark.parametrize("meta", [True, False])
def test_hostile_text_stays_text(tmp_path, meta):
    evil = 'é\033]0;x\007\x9b\u202e\r\n"%n'
    trace = Trace().symbol(evil, 0x1000).store(b'a"\n\\').inst(pc=0)
    trace.syscall(49, DATA, strings=[{"arg": 0, "text": evil}])
    trace.event("resume", pc="0x8", causes=[evil]).line(type="file", name=evil).anchor(8).inst()
    trace.lines[0].update(command=[evil], kernel=evil)
    trace.lines[1].update(name=evil, path=evil)
    path = trace.load(b"bbbb").save(tmp_path, meta, reason="error", message=evil,
                                    head=header(name=evil.encode() + b"\xff"))
    for command in "info", "dump":
        text = sanitized(command, path).stdout
        assert "é\\x1b]0;x\\x07" in text
        for shown in text, json.dumps(objects(command, path), ensure_ascii=False):
            assert all(unicodedata.category(c)[0] != "C" for c in shown.replace("\n", ""))
            assert "\\u00" not in shown


def test_mutated_files_do_no_harm(tmp_path):
    rng = random.Random(1)
    oddities = [None, -1, 2**63 - 1, "0xffffffffffffffff", "", "x", [], [[1]], {}, 1.5, True, 0]
    statuses = set()
    for _ in range(60):
        trace = busy_trace()
        for _ in range(2):
            line = rng.choice(trace.lines)
            line[rng.choice(list(line))] = rng.choice(oddities)
        records = bytearray(trace.records)
        for at in rng.sample([at for at, byte in enumerate(records) if byte], 2):
            records[at] = rng.choice([0, 1, 3, 16, 17, 0x80, 0xff])
        trace.records = bytes(records)
        path = trace.save(tmp_path)
        for command in ["info"], ["dump"], ["dump", "--json", "--from=3"], ["verify"]:
            statuses.add(sanitized(*command, path).returncode)
    assert statuses == {0, 1, 2}
