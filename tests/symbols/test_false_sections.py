# SPDX-License-Identifier: MIT
"""Names come from what the loader uses, whatever the section headers say. binutils is the judge."""
import json
import re

import pytest

from harness import elf, objects, succeeded, tiptoe
from harness.arch import ARCHES, ARM64, X86_64
from harness.crafted import BASE, Trace, meta_of
from harness.crafted_x64dbg import Recording

SOURCE = """
int puts(const char *), atoi(const char *), abs(int);
int (*taken)(int);
int counter[4];
static __attribute__((noinline)) int private(int n) { return n * n + counter[1]; }
int first(const char *text) { taken = abs; return puts(text) + private(atoi(text)); }
int second(int n) { return abs(n) + private(n); }
"""
LINKS = {
    "gnu hash": [], "old hash": ["-Wl,--hash-style=sysv"], "now": ["-Wl,-z,now"],
    "gold": ["-fuse-ld=gold"],
}


def truth(arch, path):
    """The exported functions and the stubs, and then every function, by address."""
    listing = arch.tool("objdump", "-d", path)
    every = {int(at, 16): name for at, name in re.findall(r"^(\w+) <([^>]+)>:", listing, re.M)}
    return {at: name for at, name in every.items()
            if name in ("first", "second") or re.fullmatch(r"\w+@plt", name)}, every


def names_at(arch, path, addresses):
    """What tiptoe calls each address, in a trace that runs one instruction at each."""
    if arch == ARM64:
        trace = Trace()
        for at in addresses:
            trace.anchor(BASE + at).inst()
        saved = trace.save(path.parent)
    else:
        saved = path.with_name("x86.bin")
        trace = Recording()
        for at in addresses:
            trace.inst("90", ip=at)
        succeeded(tiptoe("export", trace.save(path.parent), "--format", "qbdt", "-o", saved))
        meta = Trace()
        meta.lines[0].update(arch="x86_64", module_base="0x0")
        meta.lines[1].update(base="0x0", slide="0x0")
        meta.lines[2].update(start="0x0", end="0x10000")
        meta_of(saved).write_text("".join(json.dumps(line) + "\n" for line in meta.lines[:3]))
    lines = objects("dump", saved, f"--symbols=demo={path}")
    return {at: line.get("symbol") for at, line
            in zip(addresses, (line for line in lines if line["type"] == "inst"))}


def check(arch, path, lie):
    wanted, every = truth(arch, path)
    assert {"puts@plt", "abs@plt", "first", "second"} <= set(wanted.values())
    got = names_at(arch, elf.spoil(path, lie), list(every))
    assert {at: got[at] for at in wanted} == wanted
    private, = (at for at, name in every.items() if name == "private")
    assert got[private] in (None, "private")
    return got[private]


@pytest.mark.parametrize("lie", elf.LIES, ids=lambda lie: lie.__name__)
@pytest.mark.parametrize("arch", ARCHES)
def test_exports_and_stubs_keep_their_names(tmp_path, arch, lie):
    check(arch, elf.library(arch, tmp_path / "demo", SOURCE), lie)


@pytest.mark.parametrize("arch, options", [
    *(pytest.param(arch, LINKS[name], id=f"{arch}-{name}") for arch in ARCHES for name in LINKS),
    pytest.param(ARM64, ["-mbranch-protection=standard", "-Wl,-z,pac-plt"], id="arm64-pac"),
    pytest.param(X86_64, ["-fcf-protection", "-Wl,-z,ibtplt"], id="x86_64-ibt")])
def test_each_way_of_linking(tmp_path, arch, options):
    check(arch, elf.library(arch, tmp_path / "demo", SOURCE, *options), elf.remove)


@pytest.mark.parametrize("arch", ARCHES)
def test_a_true_table_of_symbols_is_still_used(tmp_path, arch):
    def spoil_what_the_kernel_ignores(data):
        data[4:7] = b"\1\2\7"
    assert check(arch, elf.library(arch, tmp_path / "demo", SOURCE),
                 spoil_what_the_kernel_ignores) == "private"


@pytest.mark.parametrize("arch", ARCHES)
def test_a_table_that_was_stripped_to_one_name_hides_no_export(tmp_path, arch):
    path = elf.library(arch, tmp_path / "demo", SOURCE)
    wanted, every = truth(arch, path)
    arch.tool("strip", "--keep-symbol=private", path)
    assert {"private", *wanted.values()} <= set(names_at(arch, path, list(every)).values())
