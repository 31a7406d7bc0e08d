# SPDX-License-Identifier: MIT
"""Follows docs/guides/recipes.md, and checks the answers against what the programs say."""
import re
import shutil
import struct

import pytest

from harness import BUILD, objects, run, succeeded, tiptoe
from harness.data_flow import ask, find, ties
from harness.manual import follow

QUERY = "with recursive c(x) as (select 1 union all select x+1 from c where x<40) " \
    "select x*3 from c"


def recipe(guest, heading):
    assert follow(guest, "guides/recipes.md", heading)


def packed(guest, name):
    for file in name, name + ".upx":
        shutil.copy(BUILD / "deps" / f"packed-{guest.arch}" / file, guest.dir)


def code_and_entry(path):
    """The executable segments by address, and the entry point."""
    data = path.read_bytes()
    entry, table = struct.unpack_from("<QQ", data, 24)
    segments = [struct.unpack_from("<IIQQQQ", data, table + 56 * i) for i in range(data[56])]
    return {addr: data[offset:offset + size] for kind, flags, offset, addr, _, size in segments
            if kind == 1 and flags & 1}, entry


def check_unpacked(guest, name):
    saved = guest.dir / "saved.elf"
    *_, last = objects("unpack", guest.dir / "trace.bin", "-o", saved)
    (code, entry), (original, original_entry) = map(code_and_entry, (saved, guest.dir / name))
    assert entry == original_entry and last["loc"].endswith(f"+{entry:#x}")
    assert {addr: code[addr][:len(data)] for addr, data in original.items()} == original
    assert not succeeded(run("readelf", "-aW", saved)).stderr
    return guest.arch.tool("objdump", "-d", saved) if name == "base64" else None


def test_a_packed_program_is_saved_as_it_was_before_packing(guest):
    packed(guest, "base64")
    recipe(guest, "Unpack a program")
    listing = check_unpacked(guest, "base64")
    stubs = set(re.findall(r"^\w+ <\w+@plt>:", listing, re.M))
    assert len(stubs) > 5
    assert stubs <= set(guest.arch.tool("objdump", "-d", guest.dir / "base64").splitlines())
    made = [line["text"] for line in objects("strings", "--made", guest.dir / "trace.bin")]
    assert {"aGVsbG8=", "bug-coreutils@gnu.org"} <= set(made) and "/etc/ld.so.cache" not in made


@pytest.mark.slow
def test_so_is_a_static_one(guest):
    packed(guest, "busybox")
    # On AArch64, UPX 4.2 leaves a static program an exit handler that it has unmapped.
    assert guest.run("tiptoe record --format log -- ./busybox.upx true", timeout=3600).returncode \
        == guest.run("./busybox.upx true").returncode
    check_unpacked(guest, "busybox")


def test_a_trigger_can_be_an_offset_in_the_unpacked_image(recorder):
    packed(recorder, "base64")
    entry = code_and_entry(recorder.dir / "base64")[1]
    trace = recorder.record(["./base64.upx", "/etc/hosts"], "--start-all", f"base64.upx+{entry:#x}")
    assert trace.of_type("inst")[0]["loc"].endswith(f"]+{entry:#x}")
    assert trace.calls()[-1]["name"] == "exit_group"


@pytest.mark.slow
def test_the_cipher_the_key_and_its_source(guest):
    recipe(guest, "Find a cipher and its key")
    path = guest.dir / "trace.bin"
    assert "AES" in {line["algorithm"] for line in find(path, "--crypto")}
    fetch, *_ = objects("calls", path, "--function", "EVP_CIPHER_fetch", "--depth", "1")
    *_, init = objects("calls", path, "--function", "EVP_CipherInit_ex", "--depth", "1")
    key, iv = (objects("at", path, init["n"], "--mem", f"{addr}/{size}")[0]["mem"][0]["value"]
               for addr, size in zip(init["args"][3:], (32, 16)))
    (guest.dir / "body").write_bytes((guest.dir / "secret.enc").read_bytes()[16:])
    assert succeeded(guest.run(["openssl", "enc", "-d", "-" + fetch["strings"][0]["text"], "-K",
                                key,
                                "-iv", iv, "-in", "body"])).stdout == "attack at dawn"
    sources = ask("origin", path, init["n"], init["args"][3] + "/32", "--all")["source"]
    assert b"".join(bytes.fromhex(source["value"]) for source in sources
                    if source.get("file") == "password") == b"correct horse"


def test_which_file_a_request_opened(guest):
    succeeded(guest.run("""
        set -e
        mkdir www /sys/fs/cgroup/web; echo page >www/doc.html
        sh -c 'echo $$ >/sys/fs/cgroup/web/cgroup.procs
               exec busybox httpd -f -p 127.0.0.1:8080 -h www' & server=$!
        until wget -qO- http://127.0.0.1:8080/doc.html; do sleep 0.1; done
        tiptoe record --cgroup web -o web & recorder=$!
        until [ -n "$(ls web/*.bin 2>/dev/null)" ]; do
            wget -qO- http://127.0.0.1:8080/ || sleep 0.1
        done
        wget -qO- http://127.0.0.1:8080/d%6fc.html
        kill $server; wait $server || true
        kill $recorder; wait $recorder || true; rmdir /sys/fs/cgroup/web"""))
    recipe(guest, "Follow a request through a server")
    opened, = (call for call in objects("syscalls", guest.dir / "web")
               if call.get("name") == "openat" and call["strings"][0]["text"] == "doc.html")
    sources = ask("origin", opened["file"], opened["n"], opened["args"][1] + "/8")["source"]
    assert ties(sources, "index") == {0: {5}, 1: {7, 8}, **{at: {at + 7} for at in range(2, 8)}}
    assert all(source["path"].startswith("TCP:[127.0.0.1:8080->") for source in sources)


def handlers(guest):
    return [line for line in objects("handlers", guest.dir / "trace.bin")
            if line["type"] == "handler"]


def check_program(ran, names, size):
    """`names` are the opcodes by address. Returns the addresses in the order that they ran."""
    order = [(int(line["addr"], 16) - int(ran[0]["addr"], 16)) // size for line in ran]
    pairs = {(line["opcode"], names[at]) for line, at in zip(ran, order)}
    assert len(pairs) == len(dict(pairs)) == len({name for _, name in pairs})
    return order


def test_the_handlers_of_sqlite_are_its_opcodes(guest):
    (guest.dir / "query.sql").write_text(QUERY + ";")
    recipe(guest, "List what a virtual machine ran")
    rows = succeeded(guest.run(["sqlite3", ":memory:", "explain " + QUERY])).stdout.splitlines()[2:]
    names = [row.split()[1] for row in rows]
    ran = [names[at] for at in check_program(handlers(guest), names, 24)]
    assert (ran[0], ran[-1], ran.count("Multiply"), set(ran)) == ("Init", "Halt", 40, set(names))


def test_so_are_the_threaded_ones_of_luajit(guest):
    (guest.dir / "sum.lua").write_text("local s = 0 for i = 1, 30 do s = s + i * 2 end print(s)")
    succeeded(guest.run("tiptoe record -- luajit -joff sum.lua"))
    listing = succeeded(guest.run("luajit -bl sum.lua")).stdout
    names = ["FUNCV", *re.findall(r"^\d{4} +(?:=> )?(\w+)", listing, re.M)]
    ran = handlers(guest)
    # Before the script, and for print(), it runs the headers of C functions.
    start = next(i for i, line in enumerate(ran) if line["opcode"] != ran[0]["opcode"])
    own = [line for line in ran[start:] if line["opcode"] != ran[0]["opcode"]]
    assert [names[at] for at in check_program(own, names, 4)] == \
        names[:6] + ["MULVN", "ADDVV", "FORL"] * 30 + names[9:]


def as_strace(line):
    """Without what the two may spell differently, or what differs between two runs."""
    if line.startswith(("set_tid_address", "getpid", "sysinfo")):
        return line.partition("(")[0]
    line = re.sub(r'"(\\.|[^"\\])*"(\.\.\.)?', lambda text: text[0] if text[0].startswith('"/')
                  else "DATA", line)
    line = re.sub(r" +=", " =", line).replace("AT_FDCWD</tmp>", "AT_FDCWD").replace("SIGIO",
                                                                                    "SIGPOLL")
    line = re.sub(r"= -\d+ E", "= -1 E", re.sub(r"(= \w+)(<.*>| \(flags .*)$", r"\1", line))
    return re.sub(r"0x[0-9a-f]+|\b\d+\b", lambda number: str(int(number[0], 0))
                  if not re.match(r"0\d", number[0]) else number[0],
                  re.sub(r"(pipe|socket):\[\d+\]", r"\1", line))


@pytest.mark.parametrize("command", [
    ["sha256sum", "/etc/passwd"], pytest.param(["sort", "/etc/passwd"], marks=pytest.mark.slow),
    pytest.param(["gzip", "-ncf", "/etc/passwd"], marks=pytest.mark.slow),
    pytest.param(["sqlite3", "/tmp/none.db", "select 1"], marks=pytest.mark.slow),
], ids=lambda command: command[0])
def test_syscalls_agrees_with_strace(guest, command):
    def in_tmp(*words):
        succeeded(guest.run(["sh", "-c",
                             'cd /tmp; rm -f none.db; setarch -R "$@" <>/dev/null >&0 2>&0',
                             "sh", *words, *command]))
    in_tmp("strace", "-qqy", "-s256", "-o", guest.dir / "seen")
    in_tmp("tiptoe", "record", "-o", guest.dir / "trace.bin", "--")
    theirs = (guest.dir / "seen").read_text().splitlines()[1:]
    ours = re.findall(r"^ *\d+  (.*)",
                      succeeded(tiptoe("syscalls", guest.dir / "trace.bin")).stdout,
                      re.M)
    assert list(map(as_strace, ours)) == list(map(as_strace, theirs))
