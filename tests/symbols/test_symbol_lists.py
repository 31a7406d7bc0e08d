# SPDX-License-Identifier: MIT
"""--symbols with the lists of other tools: each is read rightly, or refused with line and cause."""
import re

import pytest

from harness import elf, objects, run, succeeded
from harness.arch import ARM64
from harness.crafted import BASE, BL_PLUS_256, Trace, sanitized

METHOD, MANGLED = "shop::Licence::valid(char const*, int)", "_ZN4shop7Licence5validEPKci"
SOURCE = f"""
int puts(const char *);
char secret[24] = "x";
__thread int own[200];
int a_function_with_quite_a_long_name(void) {{ return puts(secret) + own[3]; }}
int add(int n) {{ for (int i = 0; i < 9; i++) n += puts(secret + n); return n; }}
int method(void) __asm__("{MANGLED}");
int method(void) {{ return secret[1] * 77; }}
"""
FUNCTIONS = {"a_function_with_quite_a_long_name": "a_function_with_quite_a_long_name",
             "add": "add", MANGLED: METHOD}


def trace_of(directory, offsets, size=0x30000, symbols=(), **module):
    trace = Trace()
    trace.lines[1].update(end=hex(BASE + size), **module)
    trace.lines[2].update(end=hex(BASE + size - 0x20000))
    for symbol in symbols:
        trace.symbol(*symbol)
    for offset in offsets:
        trace.anchor(BASE + offset).inst()
    return trace.save(directory)


def read(path, text):
    path.with_name("list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"--symbols=demo={path.with_name('list')}"


def names(path, text):
    return [x.get("symbol") for x in objects("dump", path, read(path, text)) if x["type"] == "inst"]


def refusal(path, text):
    result = sanitized("dump", path, read(path, text))
    assert (result.returncode, result.stdout) == (2, "") and "hint: " in result.stderr
    return result.stderr


def places_in(path):
    return {row[-1]: int(row[0], 16) for row in map(str.split, ARM64.tool("nm", path).splitlines())
            if len(row) == 3}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return elf.library(ARM64, tmp_path_factory.mktemp("lists") / "demo", SOURCE, "-g")


def check(library, directory, text):
    at = places_in(library)
    path = trace_of(directory, [at[name] + 4 for name in FUNCTIONS])
    assert names(path, text) == [name + "+0x4" for name in FUNCTIONS.values()]
    state, = objects("at", path, 0, read(path, text), "--mem=secret")
    assert int(state["mem"][0]["addr"], 16) == BASE + at["secret"]


@pytest.mark.parametrize("command", [
    "nm", "nm -l", "nm -S", "nm -C", "nm -D", "nm -n -S -l -C", "objdump -t", "objdump -T",
    "objdump -tC", "objdump -TC", "objdump -tT --special-syms", "readelf -sW", "readelf -sWC",
    "readelf -W --dyn-syms"])
def test_what_binutils_print(library, tmp_path, command):
    check(library, tmp_path, ARM64.tool(*command.split(), library))


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_what_linkers_write(tmp_path, linker):
    ARM64.tool("gcc", "-O1", "-fPIC", "-xc", "-", "-c", "-o", tmp_path / "a.o", input=SOURCE)
    succeeded(run("ld.lld" if linker == "lld" else f"aarch64-linux-gnu-ld.{linker}", "-shared",
                  "a.o", "-o", "demo", "-Map=map", "-z", "max-page-size=4096", cwd=tmp_path))
    check(tmp_path / "demo", tmp_path, (tmp_path / "map").read_text())


@pytest.mark.parametrize("command, cause", [
    ("readelf -s", "-W"), ("nm -t d", "decimal"), ("nm -P", "hexadecimal address"),
    ("nm -f sysv", "hexadecimal address"), ("nm -A", "hexadecimal address"),
    ("objdump -d", "hexadecimal address")])
def test_what_cannot_be_read_rightly_is_refused(library, tmp_path, command, cause):
    path = trace_of(tmp_path, [0], size=0x20000 + max(
        at for name, at in places_in(library).items() if name in FUNCTIONS) + 0x100)
    message = refusal(path, ARM64.tool(*command.split(), library))
    assert re.search(r"line \d+ of .*" + cause, message)


# `add` is 352 bytes at 0x3060, and the method 7,860 bytes at 0x38f0. None of these was saved by
# the tool that it is named for.
PROBES = [0x3064, 0x31bc, 0x31c0, 0x38f0]
SIZED = ["add+0x4", "add+0x15c", None, METHOD]
UNSIZED = ["add+0x4", "add+0x15c", "add+0x160", METHOD]
GHIDRA = f'''"Name","Location","Function Signature","Function Size"
"add","00103060","int add(int a\\, int b)","352"
"{METHOD.replace(",", chr(92) + ",")}","001038f0","undefined valid()","7860"
'''
IDA = f"""add\t.text\t0000000000003060\t00000160\t00000040\t\tR\t.
{METHOD}\t.text\t00000000000038F0\t00001EB4\t000000A0\t00000000\tR\t.
"""
IDA_MAP = """
 Start         Length     Name                   Class
 0001:0000000000000000 0000000000000018H .init                  CODE
 0002:{:016X} 0000000000005000H .text                  CODE

  Address         Publics by Value

 0001:0000000000000000       .init_proc
 0002:{:016X}       add
 0002:{:016X}       """ + MANGLED + "\n\nProgram entry point at 0002:00000010\n"
LISTS = {
    "Ghidra's functions": (GHIDRA, SIZED),
    "Ghidra, rebased to 0": (GHIDRA.replace('"001', '"000'), SIZED),
    "Ghidra, rebased to the run": (GHIDRA.replace('"001', f'"{BASE >> 20:x}'), SIZED),
    "Ghidra, as UTF-16": (GHIDRA.replace("\n", "\r\n").encode("utf-16"), SIZED),
    "Ghidra, as big-endian UTF-16": (("\ufeff" + GHIDRA).encode("utf-16-be"), SIZED),
    "Ghidra, from a spreadsheet": ("\ufeffsep=;\r\nMy functions;;\r\n;;\r\n"
                                   f"NAME;Location;Function Size\r\nadd;103060;352\r\n"
                                   f"{METHOD};001038f0;7860\r\n;;\r\n", SIZED),
    "Ghidra's symbols": ('"Name","Location","Type","Namespace"\n'
                         '"puts","External[ ? ]","External Function","<EXTERNAL>"\n'
                         '"add","ram:00103060","Function","Global"\n'
                         '"LAB_00103064","00103064","Instruction Label","add"\n'
                         '"n","Stack[-0x14]:4","Local Var","add"\n'
                         '"valid(char const*, int)","001038f0","Function","shop::Licence"\n',
                         UNSIZED),
    "Ghidra without a header": (f'"00103060","add"\n"001038f0","{METHOD}"\n', UNSIZED),
    "spaces within quotes": (f'"3060 ","add "\n" 38f0","{METHOD}"\n', UNSIZED),
    "further columns": (f'"3060","add","Function"\n38f0,{METHOD},Function,Global\n', UNSIZED),
    "a header of one's own": (f"Address Name\n0x3060 add  # mine\n0x38F0 {METHOD}\r", UNSIZED),
    "sizes of no stated base": (f"addr,size,name\n3060,352,add\n38f0,7860,{METHOD}\n", UNSIZED),
    "IDA's functions": ("Function name\tSegment\tStart\tLength\tLocals\tArguments\tR\tF\n" + IDA,
                        SIZED),
    "IDA's functions without a header": (IDA, SIZED),
    "IDA's names": (f"add\t0000000000003060\t\n{METHOD}\t00000000000038F0\tP\n", UNSIZED),
    "IDA's map": (IDA_MAP.format(0, 0x60, 0x8f0), UNSIZED),
    "IDA's map with starts": (IDA_MAP.format(0x3000, 0x60, 0x8f0), UNSIZED),
    "radare2's afl": (f"0x00003060    9    352 add\n0x000038f0   3 7900 -> 7860 {MANGLED}\n",
                      SIZED),
    "radare2's f": (f"0x00003060 352 add\n0x000038f0 7860 {MANGLED}\n", SIZED),
    "radare2's is": ("[Symbols]\n\nnth paddr      vaddr      bind   type size lib name\n――――\n"
                     "1   0x00002060 0x00003060 GLOBAL FUNC 352      add\n"
                     f"2   0x000028f0 0x000038f0 LOCAL  FUNC 7860     {MANGLED} {METHOD}\n"
                     "3   ---------- ---------- GLOBAL FUNC 16       imp.puts\n", SIZED),
    "perf": (f"3060 160 add\n38f0 1eb4 {METHOD}\n", SIZED),
    "perf, at run time": (f"{BASE + 0x3060:#x} 0x160 add\n{BASE + 0x38f0:#x} 0x20 {METHOD}", SIZED),
}


@pytest.mark.parametrize("text, expected", LISTS.values(), ids=LISTS)
def test_what_disassemblers_write(tmp_path, text, expected):
    assert names(trace_of(tmp_path, PROBES, text="0x3000", text_size=0x5000), text) == expected


@pytest.mark.parametrize("text, line, cause", [
    ("3060 add\n38f0 check 7860\n", 2, "more columns"),
    ("3060  FUNC  add\n", 1, "more columns"),
    ("3060 31c0 add\n", 1, "an end"),
    ("3060 9 352 add\n", 1, "more numbers"),
    ("3060 160 add\n38f0 check\n", 2, "as other lines are"),
    ("3060 T add,/src/a.c:9\n", 1, "more columns"),
    ("00003060 g     F .text;00000160   add\n", 1, "more columns"),
    ("00003060 g     F .text\t00000160   add\tchecked\n", 1, "more columns"),
    ('"3060 T add"\t"/src/a.c:9"\n', 1, "hexadecimal address"),
    ("P\t00003060\tadd\n", 1, "add a header"),
    ("3060,352,add\n", 1, "add a header"),
    ("Name,Location\nadd,1.03E+05\n", 2, "not hexadecimal"),
    ("Address,Name\n3060,a,b\n", 2, "in quotes"),
    (IDA_MAP.format(0, 0x60, 0x8f0), 4, "where .text starts"),
    (IDA_MAP.format(0x3000, 0x3060, 0x38f0), 9, "an address or an offset"),
    ("  Address         Publics by Value\n\n 0004:0000000000000060   add\n", 3, "does not list")])
def test_what_is_in_doubt_is_refused(tmp_path, text, line, cause):
    message = refusal(trace_of(tmp_path, PROBES), text)
    assert f"line {line} of" in message and cause in message


def test_calls_show_that_an_unlisted_segment_is_text(tmp_path):
    def publics(*offsets):
        return "Publics by Value\n" + "".join(f" 0004:{at:016X}  f{at:x}\n" for at in offsets)

    trace = Trace()
    trace.lines[1].update(text="0x3000", text_size=0x5000)
    for offset in 0x3060, 0x38f0:
        trace.anchor(BASE + offset - 256).inst(BL_PLUS_256).anchor(BASE + offset).inst().inst()
    path = trace.save(tmp_path)
    assert names(path, publics(0x60, 0x8f0))[1::3] == ["f60", "f8f0"]
    for offsets in (0x60,), (0x70, 0x900), (0x60, 0x64, 0x8f0):
        assert "line 2 of" in refusal(path, publics(*offsets))


def test_in_a_large_library_something_must_say_whether_addresses_are_ghidras(tmp_path):
    bare, large = '"00103060","add"\n', 0x400000
    path = trace_of(tmp_path, [0x3060, 0x103060], large)
    assert "Ghidra's for 0x3060" in refusal(path, bare)
    assert names(path, "Location,Name\n" + bare)[0] == "add"
    assert names(path, "Address,Name\n" + bare) == names(path, "103060 add\n") == [None, "add"]
    assert names(trace_of(tmp_path, [0x3060], large, [("known", 0x2000)]),
                 '"00102000","known"\n' + bare) == ["add"]


def test_the_list_of_another_build_is_refused(tmp_path):
    path = trace_of(tmp_path, PROBES, symbols=[("one", 0x1000), ("two", 0x1100), ("six", 0x1200)])
    assert "elsewhere" in refusal(path, "1010 one\n1110 two\n1210 six\n3060 add\n")
    assert "another build" in refusal(trace_of(tmp_path, PROBES, text="0x3000", text_size=9),
                                      IDA_MAP.format(0, 0x60, 0x8f0))
