# SPDX-License-Identifier: MIT
"""find, on crafted traces and on recordings of Debian's programs."""
import random
import struct
import zlib

import pytest

from harness import crafted, crafted_x64dbg, succeeded
from harness.crafted import DATA, START, Trace, entry
from harness.data_flow import ask, find

KEY = "000102030405060708090a0b0c0d0e0f"


def numbers(*args):
    return [line["n"] for line in find(*args)]


@pytest.fixture
def busy(tmp_path):
    return crafted.busy_trace().save(tmp_path)


@pytest.mark.parametrize("text, expected", [
    ("svc", [6, 7, 11]), (" SVC  #0x0 ", [6, 7, 11]), ("ldr", [2, 9]), ("?[dt]r", []),
    ("str x0, [x1]", [1]), ("x0,[x1]", [1, 2, 9]), ("*r x0", [1, 2, 9]), ("b", []), ("bl", [3])])
def test_instructions(busy, text, expected):
    assert numbers(busy, "--insn", text) == expected


def test_an_x86_instruction(tmp_path):
    made = crafted_x64dbg.Recording(32).inst().inst("0f31").inst("0f01f9").inst("f0ff00").inst()
    assert numbers(made.save(tmp_path), "--insn", "rdtsc") == [1]
    assert numbers(made.save(tmp_path), "--insn", "inc") == [3]


def test_changed_code_is_looked_at_again(tmp_path):
    path = Trace().inst().inst(crafted.RET, pc=START).inst(pc=START).save(tmp_path)
    assert numbers(path, "--insn", "nop") == [0, 2]


@pytest.mark.parametrize("value, expected", [
    ("0x3837363534333231", [1, 2]), ("38373635", []), ("0X38373635", [1, 2]), ("ff00", [5, 8]),
    ("65280", [5, 8]), ("-2", [6]), ("5", [5]), ("0x31", [])])
def test_values(busy, value, expected):
    assert numbers(busy, "--value", value) == expected


def test_accesses_to_an_address(busy):
    assert numbers(busy, "--addr", hex(DATA + 7)) == [1, 2, 7]
    assert [line["type"] for line in find(busy, "--addr", f"{DATA + 24:#x}/2")] == ["inst", "write"]
    assert numbers(busy, "--addr", "helper") == [4]


def test_thread_switches(busy):
    assert [(line["n"], line["from_tid"], line["tid"]) for line in find(busy, "--switches")] == \
        [(10, 1, 2), (12, 2, 1)]


def test_a_search_can_be_narrowed(busy):
    assert numbers(busy, "--insn", "svc", "--tid", 2) == [11]
    assert numbers(busy, "--insn", "svc", "--from", 7, "--count", 2) == [7]
    assert numbers(busy, "--insn", "svc", "--module", "demo", "--limit", 1) == [6]
    assert numbers(busy, "--string", "input, and", "--from", 3) == [7]


def test_a_key_written_byte_by_byte_is_found_when_it_is_whole(tmp_path):
    trace, key = Trace(), b"s3cr3t-key"
    for at in [3, 9, 0, 1, 8, 7, 2, 6, 5, 4]:
        trace.store(key[at:at + 1], DATA + 60 + at | 0x2a << 56)
    trace.load(key, DATA + 60).store(b"!" + key, DATA + 59).store(b"S", DATA + 60)
    path = trace.store(b"s", DATA + 60).save(tmp_path)
    assert [(line["n"], line["addr"]) for line in find(path, "--string", key.decode())] == \
        [(9, hex(DATA + 60)), (13, hex(DATA + 60))]
    for text in (key.hex(), "0x" + key.hex().upper(), key.hex(" "), "\\x73\\x33\\x63"):
        assert numbers(path, "--bytes", text)[-1] == 13


def test_bytes_agree_with_a_plain_model_of_memory(tmp_path):
    chance, trace, memory, expected = random.Random(1), Trace(), bytearray(b"?" * 200), []
    for n in range(1500):
        at, value = chance.randrange(180), bytes(chance.choices(b"aaabc", k=chance.randint(1, 16)))
        old = bytes(memory)
        memory[at:at + len(value)] = value
        trace.store(value, DATA + at)
        expected += [(n, DATA + start) for start in range(200)
                     if memory.startswith(b"aabaa", start) and not old.startswith(b"aabaa", start)]
    assert len(expected) > 100
    assert [(line["n"], int(line["addr"], 16))
            for line in find(trace.save(tmp_path), "--string", "aabaa")] == expected


def test_strings_in_other_places(busy, tmp_path):
    assert [(line["op"], line["syscall"]) for line in find(busy, "--string", "/etc/none")] == \
        [("read", "openat")]
    assert [(line["n"], line["op"]) for line in find(busy, "--bytes", "6d6f7265 00ff")] == \
        [(7, "write")]
    assert {line["op"] for line in find(busy, "--bytes", "c0035fd6")} == {"fetch"}
    path = Trace().store("clé🔑".encode("utf-16le")).save(tmp_path)
    assert [line["encoding"] for line in find(path, "--string", "clé🔑")] == ["utf-16le"]


def test_a_string_in_a_snapshot(tmp_path):
    trace, contents = Trace(), bytes(4090) + b"across two pieces"
    trace.records = struct.pack("<BBHIQII", 9, 0, 24 + len(contents), 0, DATA, len(contents), 0) + \
        contents + trace.records
    head = crafted.header(9, crafted.EFFECTS | crafted.HAS_FPR | crafted.MEMIMG)
    match, = find(trace.inst().save(tmp_path, head=head), "--string", "across two pieces")
    assert (match["op"], match["addr"]) == ("image", hex(DATA + 4090))


def test_unknown_bytes_are_not_zeros(tmp_path):
    trace = Trace().store(b"ab").store(b"c", DATA + 8).inst(entries=[entry(2, DATA + 8, 1)])
    path = trace.store(b"d", DATA + 9).save(tmp_path)
    assert find(path, "--bytes", "616200") == find(path, "--string", "cd") == []


@pytest.mark.parametrize("options, message", [
    ([], "nothing to find"), (["--crypto", "--switches"], "--switches is a second"),
    (["--bytes", "abc"], "'c' is not a pair"), (["--bytes", ""], "from 1 to 1024"),
    (["--string", "x" * 1025], "from 1 to 1024"), (["--value", "1" * 21], "64 bits"),
    (["--value", "key"], "--string"), (["--insn", ","], "mnemonic"), (["--addr", "nil"], "nil")])
def test_a_bad_search_gets_its_cause(busy, tiptoe, options, message):
    result = tiptoe("find", busy, *options)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def algorithms(path):
    return {line["algorithm"] for line in find(path, "--crypto")}


# The first two rows of the S-box in FIPS 197.
S_BOX = bytes.fromhex("637c777bf26b6fc53001672bfed7ab76ca82c97dfa5947f0add4a2af9ca472c0")


@pytest.mark.parametrize("stride, expected", [(1, {"AES"}), (3, set())])
def test_an_s_box_is_known_by_where_its_bytes_are(tmp_path, stride, expected):
    trace = Trace()
    for index in [*range(32)] * 2:
        trace.load(S_BOX[index:index + 1], DATA + index * stride).load(b"x", DATA + 999 + index)
    assert algorithms(trace.save(tmp_path)) == expected


@pytest.mark.parametrize("distance, expected", [(0, {"CRC-32"}), (20001, set())])
def test_signs_count_only_close_together(tmp_path, distance, expected):
    trace = Trace().inst()
    nop = trace.records[-44:]
    for index in range(1, 7):
        trace.load(struct.pack("<I", zlib.crc32(bytes([index])) ^ zlib.crc32(b"\0")))
        trace.raw(nop * distance).n += distance
    assert algorithms(trace.save(tmp_path)) == expected


def test_constants_in_x86_code(tmp_path):
    made = crafted_x64dbg.Recording(32)
    for constant in (0x5a827999, 0x6ed9eba1, 0x8f1bbcdc):
        made.inst("8d8418" + struct.pack("<I", constant).hex())
    made.inst("2d" + struct.pack("<I", 2**32 - 0xca62c1d6).hex())
    assert algorithms(made.inst().save(tmp_path)) == {"SHA-1"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("command, expected", [
    ("sha256sum in", {"SHA-256"}),
    ("sort in", set()),
    slow("md5sum in", {"MD5"}),
    slow("sha1sum in", {"SHA-1"}),
    slow("sha512sum in", {"SHA-512"}),
    slow("b2sum in", {"BLAKE2b"}),
    slow("cksum in", {"CRC-32"}),
    slow("gzip -k in", {"CRC-32"}),
    slow("openssl dgst -sha256 in", {"SHA-256"}),
    slow(f"openssl enc -chacha20 -K {KEY}{KEY} -iv {KEY} -in in -out out", {"ChaCha/Salsa20"}),
    slow(f"openssl enc -aes-128-cbc -K {KEY} -iv {KEY} -in in -out out", {"AES"}),
    slow("ciphers", {"AES", "Blowfish", "Camellia", "DES", "RIPEMD-160", "BLAKE2s", "SHA-3", "SM3",
                     "Poly1305", "SipHash", "Adler-32", "CRC-32", "CRC-64", "xxHash"}),
], ids=lambda value: " ".join(value.split()[:3]) if isinstance(value, str) else "")
def test_the_algorithms_in_real_programs(guest, command, expected):
    (guest.dir / "in").write_text("".join(f"{line * 7919 % 1000}\n" for line in range(100)))
    succeeded(guest.run(f"tiptoe record -- {command}", timeout=280))
    path = guest.dir / "trace.bin"
    if guest.arch == "x86_64" and command in ("cksum in", "ciphers"):
        # There cksum multiplies with pclmulqdq too, and liblzma does so instead of using a table.
        expected = expected - {"CRC-64"} | {"GHASH/CRC"}
    assert algorithms(path) == expected
    assert ask("taint", path, 0, "0x10/1")["summary"]["unmodelled"] == 0
