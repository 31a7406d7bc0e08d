# SPDX-License-Identifier: MIT
"""A place is armed when its library is mapped, and a place that cannot be found is explained."""
import shlex
import shutil
import zipfile

import pytest

from harness import objects, succeeded, tiptoe
from harness.filters import entries, functions, library_calls, modules, refused, script

PLUGIN = "libplugin.so"


@pytest.fixture
def plugin(guest):
    return shutil.copy(guest.arch.programs / "libplugin", guest.dir / PLUGIN)


def host(scenario, path=f"./{PLUGIN}", *variables):
    return ["env", f"PLUGIN={path}", *variables, "plugin_host", scenario]


@pytest.mark.matrix(slow=True)
@pytest.mark.debug
def test_one_call_in_a_stripped_library_of_a_guarded_program(recorder, plugin):
    """The job in docs/reference/filters.md."""
    offset = recorder.arch.address_of("libplugin", "plugin_check")
    recorder.arch.tool("strip", plugin)
    trace = recorder.same_as_untraced(host("guarded"), "--module", PLUGIN, "--start",
                                      f"{PLUGIN}+{offset:#x}")
    assert modules(trace) == {PLUGIN} and trace.of_type("inst")[0]["loc"] == f"{PLUGIN}+{offset:#x}"
    assert library_calls(trace) == [("strlen", "wrong guess"),
                                    ("strcmp", "wrong guess", "open sesame")]
    assert 'arg1="open sesame"' in succeeded(tiptoe("dump", trace.path)).stdout
    assert not trace.rest and trace.summary["hits"] == 1
    assert "\nModule " in succeeded(tiptoe("info", trace.path)).stdout
    assert objects("info", recorder.dir)[0]["program"].endswith("/plugin_host")


@pytest.mark.debug
@pytest.mark.parametrize("option, place, function", [
    ("--start", "plugin_setup", "plugin_setup"),
    ("--start", " LibPlugin.so : plugin_check ", "plugin_check"),
    ("--rwatch", f"{PLUGIN}:plugin_loads", "plugin_setup")])
def test_a_place_is_armed_at_each_load_and_disarmed_between(recorder, plugin, option, place,
                                                            function):
    trace = recorder.same_as_untraced(host("briefly"), option, place, "--exclude", "libc.so.6")
    assert trace.summary["hits"] == 3 and functions(trace)[0] == function
    assert "[anon]" not in modules(trace)


def test_a_scope_lasts_as_long_as_its_library(recorder, plugin):
    trace = recorder.same_as_untraced(host("briefly"), "--module", plugin.as_posix())
    assert modules(trace) == {PLUGIN}
    assert len(entries(trace, "plugin_setup")) == len(entries(trace, "plugin_check")) == 3


@pytest.mark.debug
@pytest.mark.parametrize("options", [["--start", "plugin_check"], []])
def test_threads_that_spin_meanwhile_are_armed_too(recorder, plugin, options):
    trace = recorder.same_as_untraced(host("for_other_threads"), "--module", PLUGIN, *options)
    assert len({line["tid"] for line in entries(trace, "plugin_check")}) == 2


@pytest.mark.debug(step=False)
def test_a_library_that_an_unrecorded_sibling_loads_is_armed(recorder, plugin):
    script(recorder.guest, f"""
        input=/tmp/in.$$; mkfifo $input; exec 4<>$input
        begin {shlex.join(host("for_one_thread"))}
        tiptoe record --engine {recorder.engine} --tid $target --start plugin_check --daemon
        echo >&4; wait
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    assert len(entries(recorder.trace(), "plugin_check")) == 1


def test_a_library_in_another_mount_namespace(recorder, plugin):
    inside = f"mount -t tmpfs none /mnt && cp {PLUGIN} /mnt/库.so && PLUGIN=/mnt/库.so " \
        "plugin_host briefly"
    trace = recorder.same_as_untraced(["unshare", "-m", "sh", "-c", inside], "--start",
                                      "/mnt/库.so:plugin_check", "--module", "库.so")
    assert modules(trace) == {"库.so"} and len(entries(trace, "plugin_check")) == 3


def test_a_library_that_is_mapped_from_an_apk(recorder, plugin):
    member = zipfile.ZipInfo(f"lib/{recorder.arch.pick(arm64='arm64-v8a', x86_64='x86_64')}/"
                             + PLUGIN)
    with zipfile.ZipFile(recorder.dir / "base.apk", "w") as apk:
        apk.writestr("classes.dex", bytes(5000), zipfile.ZIP_DEFLATED)
        member.extra = bytes(4096 - apk.fp.tell() - zipfile.sizeFileHeader - len(member.filename))
        apk.writestr(member, plugin.read_bytes())
    command = host("from_archive", "base.apk", "OFFSET=4096",
                   f"ENTRY={recorder.arch.address_of('libplugin', 'plugin_idle')}")
    trace = recorder.same_as_untraced(command, "--start", f"{PLUGIN}:plugin_idle")
    assert functions(trace) == ["plugin_idle"] and modules(trace) == {PLUGIN}
    assert trace.meta("module")[-1]["path"].endswith(f"base.apk!/{member.filename}")


def test_a_library_that_a_failed_mprotect_made_executable(recorder, plugin):
    command = host("before_a_hole", PLUGIN,
                   f"ENTRY={recorder.arch.address_of('libplugin', 'plugin_idle')}")
    trace = recorder.same_as_untraced(command, "--start", f"{PLUGIN}:plugin_idle")
    assert functions(trace) == ["plugin_idle"]


@pytest.mark.parametrize("options, scenario, words", [
    (["--start", f"{PLUGIN}:plugin_chek"], "guarded", ["no symbol", "near names: plugin_check"]),
    (["--start", "Plugin_Check"], "guarded", ["has a symbol", "near names: plugin_check"]),
    (["--start", "plugin_idle"], "guarded", ["never fired", "libc.so.6", PLUGIN]),
    (["--module", PLUGIN], "never", [f"{PLUGIN} was never loaded", "libc.so.6"]),
    (["--module", "libplugn.so"], "guarded", [f"near names: {PLUGIN}"]),
    pytest.param(["--start", f"{PLUGIN}+0x100700"], "guarded", ["Ghidra", f"{PLUGIN}+0x700"],
                 marks=pytest.mark.arch("arm64")),
    pytest.param(["--start", f"{PLUGIN}+0x101100"], "guarded", ["Ghidra", f"{PLUGIN}+0x1100"],
                 marks=pytest.mark.arch("x86_64")),
    pytest.param(["--start", f"{PLUGIN}+0x702"], "guarded", ["no instruction starts"],
                 marks=pytest.mark.arch("arm64")),
    (["--start", "libc.so.6:free_mem"], "never", ["could be any of these", "libc.so.6+0x"]),
    (["--start", "libc.so.6:strlen"], "never", ["picks the real function", "__strlen_"]),
    (["--start", "0xffff000000001000"], "never", ["no address of a program"]),
    (["--range", "main+8..main"], "never", ["does not come after"])])
def test_a_place_that_is_wrong_or_never_reached_is_explained(guest, plugin, options, scenario,
                                                             words):
    refused(guest.run(["env", f"PLUGIN=./{PLUGIN}", "tiptoe", "record", *options, "--",
                       "plugin_host", scenario]), *words)
    assert not (guest.dir / "trace.bin").exists()


def test_an_ambiguous_module_lists_its_candidates(guest, plugin):
    (guest.dir / "other").mkdir()
    shutil.copy(guest.arch.programs / "libone", guest.dir / "other" / PLUGIN)
    command = host("guarded", f"./{PLUGIN}", f"LD_PRELOAD=./other/{PLUGIN}")
    code = guest.arch.pick(arm64="0", x86_64="0x1000")
    refused(guest.run(["tiptoe", "record", "--start", f"{PLUGIN}+{code}", "--", *command]),
            f"{guest.dir}/other/{PLUGIN}", f"{guest.dir}/{PLUGIN}")


@pytest.mark.parametrize("options, words", [
    ("--start +0x10", "not a location"), ("--start 0xZZ", "not a location"),
    ("--range main", "not a range"), ("--watch key/0", "from 1 to"), ("--max-hits 1", "--start"),
    ("--outside run --start f", "needs a trigger and a scope"), ("--pid 1", "one kind of target"),
    ("--snapshot --qbdt-version 7", "version 9"), ("--last 5 --snapshot", "choose one"),
    ("--syscalls-only --start f", "--all-syscalls")])
def test_options_that_cannot_work_are_refused_at_once(options, words):
    refused(tiptoe("record", *options.split(), "--", "true"), words)
