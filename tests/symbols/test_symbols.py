# SPDX-License-Identifier: MIT
"""--symbols, --sysroot, demangling and LOC, against binutils."""
import re
import shutil

import pytest

from harness import objects, run, succeeded, tiptoe
from harness.crafted import BASE, Trace, sanitized
from harness.crafted_x64dbg import CODE, Recording

SOURCE = """
char secret[24] = "%s";
int check(void) { return secret[3]; }
int verify(void) __attribute__((alias("check")));
int method(void) __asm__("_ZN4shop7Licence5validEPKci");
int method(void) { return 1; }
"""
DEMANGLED = "shop::Licence::valid(char const*, int)"


def tool(name, *args, **options):
    return succeeded(run(f"aarch64-linux-gnu-{name}", *args, **options)).stdout


class Library:
    def __init__(self, path, secret):
        self.path = path
        tool("gcc", "-xc", "-", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "-o", path,
             input=SOURCE % secret)
        self.build_id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]
        self.at = {line.split(maxsplit=2)[2]: int(line.split()[0], 16)
                   for line in tool("nm", "-C", path).splitlines()}

    def trace(self, directory):
        trace = Trace()
        trace.lines[1].update(build_id=self.build_id, path="/usr/lib/a\\x5cb/demo")
        for name in "check", DEMANGLED:
            trace.anchor(BASE + self.at[name] + 4).inst()
        return trace.save(directory)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("library") / "demo", "one")


def names(path, *options):
    return [x.get("symbol") for x in objects("dump", path, *options) if x["type"] == "inst"]


NAMED = ["check+0x4", DEMANGLED + "+0x4"]


def test_an_elf_file_gives_names(library, tmp_path):
    path = library.trace(tmp_path)
    assert names(path) == [None, None]
    assert names(path, f"--symbols=demo={library.path}") == NAMED


@pytest.mark.parametrize("place", ["usr/lib/a\\b/demo", "lib/a\\b/demo", "demo",
                                   "usr/lib/debug/.build-id/{id[0]}{id[1]}/{rest}.debug"])
def test_a_sysroot_is_searched(library, tmp_path, place):
    copy = tmp_path / "корень" / place.format(id=library.build_id, rest=library.build_id[2:])
    copy.parent.mkdir(parents=True)
    shutil.copy(library.path, copy)
    assert names(library.trace(tmp_path), "--sysroot", tmp_path / "корень") == NAMED


def test_another_build_is_never_used(library, tmp_path):
    path, other = library.trace(tmp_path), Library(tmp_path / "demo", "two")
    refused = sanitized("dump", path, f"--symbols=demo={other.path}")
    passed_over = sanitized("dump", path, "--sysroot", tmp_path)
    assert (refused.returncode, passed_over.returncode) == (2, 0)
    for result in refused, passed_over:
        assert library.build_id in result.stderr and other.build_id in result.stderr
        assert "check" not in result.stdout


LISTS = {
    "plain": lambda at: f"{at['check']:x} check\n{at[DEMANGLED]:#x}\t{DEMANGLED}",
    "saved on Windows": lambda at: f"\ufeff# names\r\n\r\n {at[DEMANGLED]:#X}  {DEMANGLED} \r\n"
                                   f"{at['check']:08X} check\r\n",
    "quoted": lambda at: f'"{at["check"]:x}","check"\n"{at[DEMANGLED]:x}","{DEMANGLED}"\n',
    "run time": lambda at: f"{BASE + at['check']:x} check\n{BASE + at[DEMANGLED]:x} {DEMANGLED}",
}


@pytest.mark.parametrize("make", LISTS.values(), ids=LISTS)
def test_a_list_gives_names(library, tmp_path, make):
    (tmp_path / "list").write_text(make(library.at), newline="")
    assert names(library.trace(tmp_path), f"--symbols=DEMO={tmp_path}/list") == NAMED


@pytest.mark.parametrize("options", [[], ["-C"], ["-S"]])
def test_what_nm_prints_gives_names(library, tmp_path, options):
    result = tiptoe("dump", library.trace(tmp_path), "--symbols=demo=/dev/stdin",
                    input=tool("nm", *options, library.path) + "         U puts\n")
    assert "<verify+0x4>" in result.stdout and f"<{NAMED[1]}>" in result.stdout


def test_a_list_names_an_x64dbg_recording(tmp_path):
    (tmp_path / "list").write_text(f"{CODE:x} start\n")
    assert names(Recording().inst().inst().save(tmp_path),
                 f"--symbols=demo.exe={tmp_path}/list") == ["start", "start+0x1"]


def test_addresses_from_ghidra_are_pointed_out(library, tmp_path):
    (tmp_path / "list").write_text(f"{library.at['check'] + 0x100000:x} check\n")
    result = tiptoe("dump", library.trace(tmp_path), f"--symbols=demo={tmp_path}/list")
    assert "Ghidra" in result.stderr and f"demo+{library.at['check']:#x}" in result.stderr


def test_names_from_a_list_stay_text(tmp_path):
    (tmp_path / "list").write_bytes(b'1000 a"{\x1b[2J\xff\\')
    assert names(Trace().inst().save(tmp_path), f"--symbols=demo={tmp_path}/list") == [
        'a"{\\x1b[2J\\xff\\x5c']


@pytest.mark.parametrize("contents, cause", [
    (b"10 a\nmain 20\n", "line 2 of list: it does not begin with a hexadecimal address "
                         "(byte offset 5)"),
    (b"10\n", "no name"), (b"", "no names"), ("10 a".encode("utf-16-le"), "UTF-16"),
    (b"10 " + b"a" * 70000, "longer than 64 KiB"), (b"\x7fELF\2\1", "not a sound ELF")],
    ids=["address", "name", "empty", "UTF-16", "long", "ELF"])
def test_a_bad_list_is_refused(tmp_path, contents, cause):
    (tmp_path / "list").write_bytes(contents)
    result = sanitized("dump", Trace().inst().save(tmp_path), "--symbols=demo=list", cwd=tmp_path)
    assert result.returncode == 2 and cause in result.stderr and "hint: " in result.stderr


@pytest.mark.parametrize("option, cause", [
    ("--symbols=demo", "MODULE=FILE"), ("--symbols=other=x", "no module called 'other'"),
    ("--symbols=demo=none", "No such file"), ("--symbols=demo=.", "Is a directory"),
    ("--sysroot=none", "No such file")])
def test_a_bad_option_is_explained(tmp_path, option, cause):
    result = tiptoe("dump", Trace().inst().save(tmp_path), option, cwd=tmp_path)
    assert result.returncode == 2 and cause in result.stderr


def test_names_in_the_meta_are_demangled_unless_they_explode(tmp_path):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    bomb = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    assert len(tool("c++filt", bomb[:110])) > 10000
    trace = Trace().symbol("_ZdlPv@plt", 0x1000, 4).symbol(bomb, 0x1004, 4).inst().inst()
    assert names(trace.save(tmp_path)) == ["operator delete(void*)@plt", bomb]


def test_each_form_of_a_location(library, tmp_path):
    check, method, secret = (BASE + library.at[name] for name in ("check", DEMANGLED, "secret"))
    places = {"secret": (secret, 24), " demo:secret+0x8 / 2 ": (secret + 8, 2),
              "verify/1k": (check, 1024), f"/lib/demo+{check - BASE:#X}/0x10": (check, 16),
              f"/lib/demo+{check - BASE:x}": (check, 64), "shop::Licence::valid/1": (method, 1),
              f"demo:{DEMANGLED}/1": (method, 1), "_ZN4shop7Licence5validEPKci/1": (method, 1),
              "0XB400000000000010/1": (16, 1), "abcdef00/1": (0xabcdef00, 1)}
    (state,) = objects("at", library.trace(tmp_path), 0, f"--symbols=demo={library.path}",
                       *(f"--mem={text}" for text in places))
    assert [(int(x["addr"], 16), x["size"]) for x in state["mem"]] == list(places.values())


@pytest.mark.parametrize("text, cause", [("nothing", "--symbols"), ("other:f", "no module"),
                                         ("f", "could be f(")])
def test_a_location_that_is_unknown_or_ambiguous(tmp_path, text, cause):
    path = Trace().symbol("_Z1fi", 0x1000).symbol("_Z1fv", 0x2000).inst().save(tmp_path)
    result = tiptoe("at", path, 0, "--mem", text)
    assert result.returncode == 2 and cause in result.stderr


def test_a_library_that_is_loaded_again_shows_the_same_of_two_names(tmp_path):
    again = BASE + 0x100000
    trace = Trace().inst()
    trace.line(type="module", id=1, name="demo", base=hex(again), slide=hex(again))
    trace.event("map", start=hex(again), end=hex(again + 0x10000), module=1)
    path = trace.anchor(again + 0x1000).inst().save(tmp_path)
    (tmp_path / "names").write_text("1000 alias\n1000 best\n")
    assert names(path, "--symbols", f"demo={tmp_path / 'names'}") == ["best", "best"]
