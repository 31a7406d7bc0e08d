# SPDX-License-Identifier: MIT
"""What Android does to apps: it freezes them, talks to them by binder, and copies their code."""
import json
import shutil

import pytest

from harness import succeeded, tiptoe
from harness.bundle import MEMBER, MEMBER_OFFSET, write_apk
from harness.filters import UNLOAD, functions, modules, script
from harness.recording import Trace

pytestmark = [pytest.mark.phone, pytest.mark.debug]

GROUP = "/sys/fs/cgroup/app.$$"
# How a target is held, what then shows in its status or its group, and how it is let go.
HOLDS = {
    "frozen": (f"echo 1 >{GROUP}/cgroup.freeze", f"'frozen 1' {GROUP}/cgroup.events",
               f"echo 0 >{GROUP}/cgroup.freeze"),
    "stopped": ("kill -STOP $target", "stopped /proc/$target/status", "kill -CONT $target")}
# As long as an app's, which the kernel refuses as a name.
APK = "~~hWq0v3yFZ1xGkQmN8rT2aA==/com.example.bank-Zk3PqL9sYd7uVb1cXe5mRw==/base.apk"


@pytest.mark.stepped
@pytest.mark.parametrize("how", HOLDS)
def test_an_app_that_is_held_is_recorded_twice_and_pins_nothing(recorder, how):
    hold, sign, release = HOLDS[how]
    record = f"tiptoe record --format log --engine {recorder.engine} --pid $target --daemon"
    result = script(recorder.guest, f"""
        begin survivor threads
        mkdir {GROUP}; echo $target >{GROUP}/cgroup.procs
        for trace in first second; do
            {record} -o $trace.bin
            {release}
            until grep -qs '"name":"count' $trace.bin.meta; do sleep 0.1; done
            {hold}; until grep -q {sign}; do sleep 0.1; done
            tiptoe stop $(recordings)
        done
        {UNLOAD}; {release}; kill -USR1 $target; cat <&3""", timeout=60)
    assert result.stdout == "survived\n"
    assert [len(recorder.trace(f"{name}.bin").meta("thread")) for name in ("first", "second")] == \
        [3, 3]


def test_origin_reaches_the_call_that_brought_a_reply(recorder):
    if recorder.guest.debug:
        pytest.skip("the debug kernel has no binder")
    output = script(recorder.guest, f"""
        [ -e /dev/binder ] || modprobe binder_linux
        {recorder.shell(["binder"], "--no-children")}""").stdout
    trace = recorder.trace()
    (place, first), (same_place, second) = map(str.split, output.splitlines())
    assert (place, first, second) == (same_place, "1111", "2222")
    assert not any(call.get("undescribed") for call in trace.calls())
    for load in trace.instructions_in("take_reply")[::2]:
        answer = tiptoe("origin", "--json", trace.path, load["n"] + 1,
                        recorder.arch.pick(arm64="x0", x86_64="rax"))
        [source] = [line for line in map(json.loads, succeeded(answer).stdout.splitlines())
                    if line["type"] == "source"]
        latest = [call for call in trace.calls("ioctl") if call["n"] <= load["n"]][-1]
        assert (source["kind"], source["n"]) == ("syscall", latest["n"]), source


def loader(recorder, name, file="libapp.so", offset=0):
    shutil.copy(recorder.arch.programs / "libapp", recorder.dir / "libapp.so")
    return ["compat_loader", file, str(offset), name,
            str(recorder.arch.address_of("libapp", "Java_app_check"))]


def called(trace, name):
    return [module for module in trace.meta("module") if module["name"] == name]


def takes_names(guest):
    if guest.run("zcat /proc/config.gz | grep -q CONFIG_ANON_VMA_NAME=y").returncode:
        pytest.skip("this kernel has no CONFIG_ANON_VMA_NAME; the cfi guest's has")


@pytest.mark.parametrize("in_apk", [False, True], ids=["file", "apk"])
def test_a_library_that_is_read_into_memory_has_its_names(recorder, in_apk):
    write_apk(recorder.dir / APK, recorder.arch.programs / "libapp")
    path = f"{recorder.dir}/{APK}!/{MEMBER}" if in_apk else f"{recorder.dir}/libapp.so"
    command = loader(recorder, f"{path} (compat loaded)", *[APK, MEMBER_OFFSET] * in_apk)
    result = succeeded(recorder.run(command, "--module", "libapp.so", "--start", "Java_app_check"))
    trace = recorder.trace()
    [module] = called(trace, "libapp.so")
    assert (module["path"], module["base"]) == (path, result.stdout.split()[0])
    assert modules(trace) == {"libapp.so"} and functions(trace) == ["Java_app_check"]


def test_memory_that_only_claims_to_be_a_library_gets_none_of_its_names(recorder):
    trace = recorder.record(loader(recorder, "/usr/local/bin/liblog (compat loaded)"),
                            "--module", "[anon]")
    assert [module["path"] for module in called(trace, "[anon]")] == [""]
    assert functions(trace) == ["?"]


def test_a_file_that_the_target_may_not_read_gives_it_no_names(recorder):
    command = loader(recorder, "/tmp/private.so (compat loaded)")
    script(recorder.guest, "install -m 600 libapp.so /tmp/private.so; " +
           recorder.shell(command, "--run-as", "65534", "--module", "[anon]"))
    assert functions(recorder.trace()) == ["?"]


def test_a_library_that_was_read_in_before_we_came_has_its_names(recorder):
    takes_names(recorder.guest)
    command = loader(recorder, "'/tmp/libapp.so (compat loaded)'")
    script(recorder.guest, f"""
        cp libapp.so /tmp; mkfifo /tmp/go.$$; exec 4<>/tmp/go.$$
        input=/tmp/go.$$ begin {' '.join(command)} wait
        tiptoe record --engine {recorder.engine} --pid $target --module libapp.so --daemon
        echo >&4; cat <&3
        while [ -n "$(recordings)" ]; do sleep 0.1; done""")
    assert functions(Trace(recorder.dir / "trace.bin")) == ["Java_app_check"]


def test_anonymous_code_shows_the_name_that_it_was_given(recorder):
    takes_names(recorder.guest)
    result = succeeded(recorder.run(loader(recorder, "jit-code-cache"), "--module", "[anon]"))
    assert result.stdout.split()[1] == "named"
    assert [module["path"] for module in called(recorder.trace(), "[anon]")] == \
        ["[anon:jit-code-cache]"]
