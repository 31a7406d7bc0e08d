# SPDX-License-Identifier: MIT
"""make install, and what it installs."""
import os
import re
import shlex
import shutil

import pytest

from harness import ROOT, make, run, succeeded, tiptoe
from harness.arch import HOST
from harness.filters import script
from harness.guest import Kind
from harness.recording import Trace, record_without_the_checkout

PREFIX = "/opt/tip toe"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """It is staged with DESTDIR, so it has to work from another place than its prefix."""
    stage = tmp_path_factory.mktemp("stage")
    succeeded(make("install", f"DESTDIR={stage}", f"PREFIX={PREFIX}", "INSTALL_GUESTS=6.12"))
    yield stage / PREFIX[1:]
    succeeded(make("uninstall", f"DESTDIR={stage}", f"PREFIX={PREFIX}"))
    assert not [path for path in stage.rglob("*") if not path.is_dir()]


def test_nothing_leads_out_of_the_installation(installed):
    for path in installed.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(installed)


def test_the_installed_copy_records_without_the_checkout_or_the_cache(installed, tmp_path):
    assert record_without_the_checkout(installed / "bin/tiptoe", tmp_path).end["reason"] == "exit"


def test_the_python_package_finds_its_library_and_its_program(installed):
    directory, = installed.glob("lib/python3*/dist-packages")
    assert (directory / "tiptoe/py.typed").exists()
    succeeded(run("python3", "-B", "-c", "import sys, tiptoe; trace = tiptoe.open(sys.argv[1]); "
                  "assert trace.info().instructions == len(trace) > 0",
                  ROOT / "tests/released/traces/log-1/sleep.bin", cwd=directory))


def test_the_modules_source_is_whole(installed):
    [source] = installed.glob("src/tiptoe-*")
    for folder in "isa", "kmod":
        succeeded(run("diff", "-r", ROOT / folder, source / folder))
    assert source.name == tiptoe("--version").stdout.strip().replace(" ", "-")
    assert f"({source.name.partition('-')[2]})" in (ROOT / "debian/changelog").open().readline()


def commands():
    return re.findall(r"^  (\w+)", tiptoe("--help").stdout, re.M)


def test_each_command_has_a_manual_page_with_its_options(installed):
    for command in commands():
        page = (installed / f"share/man/man1/tiptoe-{command}.1").read_text().replace("\\-", "-")
        assert f"tiptoe-{command} - " in page
        for option in re.findall(r"--[a-z-]+", tiptoe(command, "--help").stdout):
            assert option in page


@pytest.mark.parametrize("line, expected", [
    ("rec", ["record", "recover"]), ("record --pa", ["--package", "--parallel"]),
    ("dump --js", ["--json"]),
    ("record --engine s", ["step"]), ("record -- sha256s", ["sha256sum"]),
    ("record -- ls --pa", [])])
def test_completion(installed, line, expected):
    complete = """
        . "$1/share/bash-completion/completions/tiptoe"
        COMP_WORDS=(tiptoe $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _tiptoe "$1/bin/tiptoe"; echo "${COMPREPLY[@]}" """
    result = succeeded(run("bash", "-c", complete, "bash", installed, line))
    assert sorted(set(result.stdout.split())) == expected


@pytest.mark.parametrize("name", ["qbdt", "tiptoe"])
def test_a_library_exports_its_header_and_nothing_else(installed, name):
    header = installed / f"include/{name}.h"
    text = succeeded(run("gcc", "-E", "-P", header)).stdout
    declared = set(re.findall(rf"^(?!typedef).*\b({name}_\w+)\(", text, re.M))
    symbols = succeeded(run("nm", "-D", "--defined-only", installed / f"lib/lib{name}.so")).stdout
    assert set(re.findall(r" [^A] (\w+)@@", symbols)) == declared
    for compiler, standard in ("gcc", "c11"), ("g++", "c++11"):
        succeeded(run(compiler, f"-std={standard}", "-pedantic", "-Wall", "-Werror",
                      "-fsyntax-only", header))


@pytest.fixture
def examples(installed, guest):
    """Builds them as their user would, and gives the guest the libraries that they need."""
    flags = succeeded(run("pkg-config", f"--define-variable=prefix={installed}",
                          f"--define-variable=libdir={installed}/lib", "--cflags", "--libs",
                          "libtiptoe",
                          env={**os.environ, "PKG_CONFIG_PATH": f"{installed}/lib/pkgconfig"}))
    for source in installed.glob("share/doc/tiptoe/examples/*.c"):
        succeeded(run("gcc", "-O1", "-Wall", "-Wextra", "-Werror", source,
                      *shlex.split(flags.stdout), "-o", guest.dir / source.stem))
    library = installed / "lib/libtiptoe.so.0"
    (guest.dir / "lib").mkdir()
    for path in [library, *re.findall(r"=> (/\S+)", succeeded(run("ldd", library)).stdout)]:
        if not re.search(r"/lib[cm]\.so", str(path)):
            shutil.copy(path, guest.dir / "lib")


@pytest.mark.stepped
@pytest.mark.parametrize("guest", [Kind(HOST, "6.12")], indirect=True, ids="-".join)
def test_the_examples(guest, examples):
    called, *watched = script(guest, """
        cp -r lib /tmp/example-libraries; export LD_LIBRARY_PATH=/tmp/example-libraries
        ./recorded_call 27
        begin library_target count
        ./watch_memory $target 4 3
        ./read_trace collatz.bin 'RET*' >returns
        rm -r $LD_LIBRARY_PATH""").stdout.splitlines()
    trace = Trace(guest.dir / "collatz.bin")
    assert re.fullmatch(rf"collatz\(27\) = 111: {trace.count} instructions and \d{{3}} branches "
                        "in collatz.bin", called)
    first, second, third = (int.from_bytes(bytes.fromhex(line.split()[-1]), "little")
                            for line in watched)
    assert (second, third) == (first + 1, first + 2)
    assert (guest.dir / "returns").read_text().split() == [str(trace.count - 1), "collatz:", "ret"]
