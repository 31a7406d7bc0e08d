# SPDX-License-Identifier: MIT
"""Names follow the code that is mapped at each moment."""
import shutil

import pytest

from harness import elf, objects, succeeded, tiptoe
from harness.filters import entries, library_calls, modules
from harness.viewers import read_drcov

pytestmark = pytest.mark.stepped

PROGRAM = "comes_and_goes"


def library(recorder, name, *options):
    return elf.library(recorder.arch, recorder.dir / f"lib{name}.so", f"""
        int atoi(const char *);
        int {name}(int n) {{ return n + atoi("100"); }}""", *options)


def direct(recorder, commands, *options):
    trace = recorder.record([PROGRAM], *options, input=commands)
    return trace, [line.split() for line in trace.output.splitlines()]


def arguments_of(trace, function):
    return [int(call["args"][0], 16)
            for call in objects("calls", trace.path, "--function", function, "--depth", 1)]


def test_libraries_that_come_and_go(recorder):
    library(recorder, "first"), library(recorder, "other")
    first, other = "load ./libfirst.so first unload ", "load ./libother.so other unload "
    trace, said = direct(recorder, first + other + "block " + first + "unblock " + first,
                         "--start", "main")
    here, same, elsewhere, back = (row[0] for row in said)
    assert here == same == back != elsewhere
    assert (arguments_of(trace, "first"), arguments_of(trace, "other")) == ([1, 3, 4], [2])
    for line in entries(trace, "first"):
        state, = objects("at", trace.path, line["n"], "--mem", "libfirst.so:first")
        assert state["mem"][0]["addr"] == line["pc"]
    assert "not loaded" in tiptoe("at", trace.path, "end", "--mem", "first").stderr


@pytest.mark.parametrize("scope", [[], ["--module", PROGRAM]], ids=["whole", "scoped"])
def test_code_that_is_moved_keeps_its_names_and_other_code_does_not(recorder, scope):
    trace, said = direct(recorder, "triple move triple refill triple replace triple",
                         "--start", "main", *scope)
    assert said == [["3"], ["6"], ["9"], ["7"]]
    entry = entries(trace, "triple")[0]["pc"]
    ran = [line for line in trace.of_type("inst") if line["pc"] == entry]
    assert [line["loc"].partition("+")[0] for line in ran] == [PROGRAM] * 3 + ["[anon]"]
    assert arguments_of(trace, "triple") == [1, 2, 3]

    result = succeeded(tiptoe("export", trace.path, "--format=drcov", "-o", recorder.dir / "cov"))
    rows, blocks = read_drcov(recorder.dir / "cov")
    (number, (base, _, name)), = (row for row in enumerate(rows) if "@" in row[1][2])
    assert (hex(base), name) == (ran[3]["pc"], "[anon]@" + ran[3]["pc"])
    assert [block[1] for block in blocks if block[0] == number] == [0]
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    "lie", [elf.remove, pytest.param(elf.shift_offsets, marks=pytest.mark.slow)],
    ids=lambda lie: lie.__name__)
def test_a_library_without_true_section_headers(recorder, lie):
    elf.spoil(library(recorder, "bare", "-Wl,-soname,libinner.so.1"), lie)
    trace, _ = direct(recorder, "load ./libbare.so bare", "--module", "libinner.so",
                      "--start", "libinner.so!bare")
    assert library_calls(trace) == [("atoi", "100")] and entries(trace, "atoi@plt")
    assert trace.dump("--module", "libinner.so") == trace.dump("--module", "libbare.so")


def test_a_program_that_is_the_loaders_argument(recorder):
    path = shutil.copy(recorder.arch.programs / PROGRAM, recorder.dir / "t")
    loader = recorder.arch.pick(arm64="/lib/", x86_64="/lib64/") + recorder.arch.loader
    offset = recorder.arch.address_of(PROGRAM, "triple")
    for options in [], ["--start", f"FUN_{offset + 0x100000:08x}"]:
        trace = recorder.record([loader, "./t"], *options, input="triple")
        main, = (module for module in trace.info["modules"] if module["main"])
        assert trace.info["module"]["path"] == main["path"] == str(path)
        assert trace.info["module"]["base"] == main["base"]
        assert trace.info["recording"]["module_base"] == main["base"]
        assert not options or modules(trace) == {"t"} and entries(trace, "triple")
        if recorder.arch == "arm64":
            result = tiptoe("export", trace.path, "--format=tenet-text", "--count=1", "-o", "-")
            assert result.stdout.splitlines()[0] == "slide=" + main["base"]


@pytest.mark.parametrize("spelling", [
    "{:X}h", pytest.param("sub_{:X}", marks=pytest.mark.slow),
    pytest.param(PROGRAM + "!{:#x}", marks=pytest.mark.slow)])
def test_a_trigger_as_a_disassembler_spells_it(recorder, spelling):
    place = spelling.format(recorder.arch.address_of(PROGRAM, "triple"))
    trace, _ = direct(recorder, "triple", "--start", place)
    assert trace.of_type("inst")[0]["symbol"] == "triple"
