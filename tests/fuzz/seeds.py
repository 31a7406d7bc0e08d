# SPDX-License-Identifier: MIT
"""seeds.py TARGET DIRECTORY: prepares a directory for a fuzz target, with its seeds in corpus/."""
import io
import struct
import sys
import zipfile
from pathlib import Path

from harness import ROOT, succeeded, tiptoe
from harness.arch import ARCHES, ARM64
from harness.crafted import (BLOCKS, CALL_META, COMPRESSED, DATA, EFFECTS, HAS_FPR, MEMIMG, START,
                             blocks, busy_trace, header, meta_of, zstd)
from harness.crafted_x64dbg import busy_recording
from harness.log import blocks_of


def qbdt(path):
    flags, records = EFFECTS | HAS_FPR, busy_trace().leave().enter().anchor().inst().records
    image = struct.pack("<BxHIQI4x", 9, 32, 0, DATA, 8) + b"contents"
    call = struct.pack("<BBBxH2x10Q", 7, 1, 1, 20, *range(10)) + b"\0\2\0\0hi\0\0"
    result = struct.pack("<BBBxHH6QI4x2i", 8, 7, 1, 20, 72, *range(9))
    message = struct.pack("<BBB5x3Q48s4s", 5, 0, 3, 1, 2, 3, b"Class", b"sel")
    return [header() + records, header(flags=flags | COMPRESSED) + zstd(records),
            header(flags=flags | BLOCKS) + blocks([records[:1000], records[1000:]]),
            header(9, flags | CALL_META | MEMIMG) + image + records + call + result + message,
            header(4, EFFECTS) + struct.pack("<B7xQ264xQ", 1, START, START), x86_trace(path)]


def logs(path):
    """The streams of the first block of some short ones."""
    released, made, seeds = ROOT / "tests/released/traces", path.with_name("seed.log"), []
    for trace, start in ((path, 0), (released / "7a151e8/arm64-threads.bin", 0),
                         (released / "7a151e8/arm64-v8.bin", 90),
                         (released / "log-1/sleep.bin", 30000)):
        succeeded(tiptoe("export", trace, "--format", "log", "--qbdt-version", 9, "--from", start,
                         "--count", 400, "-o", made))
        streams = next(block.streams for block in blocks_of(made.read_bytes()) if block.streams[0])
        seeds.append(b"".join(struct.pack("<H", len(stream)) + stream for stream in streams))
    return seeds


def x86_trace(path):
    exported = path.with_name("x86.bin")
    succeeded(tiptoe("export", busy_recording().save(path.parent), "--format", "qbdt",
                     "-o", exported))
    return exported.read_bytes()


def library(path, arch):
    path = path.with_name("library")
    arch.tool("gcc", "-xc", "-", "-shared", "-fPIC", "-nostdlib", "-o", path,
              "-Wl,--build-id,-soname,a.so,-z,max-page-size=16,-z,norelro,-z,noseparate-code",
              input="int key, g(void); int f(void) { return g() + key; }")
    return path.read_bytes()


def images(path):
    libraries, archive = [library(path, arch) for arch in ARCHES], io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr(zipfile.ZipInfo("lib/a.so"), libraries[0])
    return [*libraries, archive.getvalue()]


def symbols(path):
    return [library(path, ARM64), b'\xef\xbb\xbf# names\r\n0x1000 main\n"1100","a b"\n  U puts\n'
            b"0000000000001800 0000000000000010 T _ZNSt6vectorIiSaIiEE9push_backERKi\n"]


def sessions(path):
    """A line is a packet's body. The first is sent as it is, to try the framing."""
    def command(text):
        return f"qRcmd,{text.encode().hex()}"

    return ["\n".join(lines).encode() for lines in (
        ["+$?#3f-\x03$g#00", "qSupported:multiprocess+;swbreak+", "Hgp1.1", "g", "p1f", "m500000,8",
         f"Z0,{START + 16:x},4", "Z2,500000,8", "vCont;c:p1.-1", "vCont;s:p1.1;c", "c", "bs", "bc"],
        ["$QStartNoAckMode#b0", "qHostInfo", "QPassSignals:e;14;", "C0b", "qfThreadInfo", "T1",
         "qXfer:siginfo:read::0,80", "qXfer:threads:read::0,fff", "qMemoryRegionInfo:1000"],
        ["", "qXfer:features:read:target.xml:10,200", "qXfer:libraries-svr4:read::0,fff",
         f"vFile:open:{b'/proc/1/maps'.hex()},0,0", "vFile:pread:1,40,8", "vFile:fstat:1",
         "vFile:close:1", "qXfer:auxv:read::0,100"],
        ["", *map(command, ["goto end-3", "last-write 0x500000/4", "origin x0", "taint main",
                            "stack", "call", "reverse on"]), "s"])]


TARGETS = {
    "qbdt": qbdt,
    "log": logs,
    "x64dbg": lambda path: [busy_recording(bits).data for bits in (32, 64)],
    "meta": lambda path: [meta_of(path).read_bytes()],
    "symbols": symbols,
    "loc": lambda path: [b"0x1000/16", b"/bin/demo+0x1000/4k", b"demo:main+8", b"a::f(int)",
                         b"a::f"],
    "place": lambda path: [b"0x1000/16", b"/lib/a.so+0x10/8", b"a.so:key+8", b"f/4",
                           b"../a.so+0x1000..a.so:a::f(int)"],
    "image": images,
    "gdb": sessions,
}


def prepare(target, directory):
    (directory / "corpus").mkdir(parents=True, exist_ok=True)
    path = busy_trace().symbol("_ZN1a1fEi", 0x1800).save(directory)
    for number, seed in enumerate(TARGETS[target](path)):
        (directory / "corpus" / str(number)).write_bytes(seed)


if __name__ == "__main__":
    prepare(sys.argv[1], Path(sys.argv[2]))
