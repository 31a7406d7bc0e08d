# SPDX-License-Identifier: MIT
"""The Android bundle, in a root that has only what Android's has; and JNI."""
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, run, succeeded
from harness.bundle import MEMBER, unpack_bundle, write_apk
from harness.filters import library_calls, modules, refused, script
from harness.recording import Trace

JDK = Path("/usr/lib/jvm/default-java")
PACKAGES = """\
com.example.bank 10123 0 /data/user/0/com.example.bank default:targetSdkVersion=34 3003 0 1
com.example.bank.helper 10124 0 /data/user/0/com.example.bank.helper default none 0 1
com.example.twin 10124 0 /data/user/0/com.example.twin default none 0 1
"""

# Defines `phone COMMAND`, which runs in a root without a C library, /etc, /run or /tmp.
PHONE = """
    mount -t tmpfs tmpfs /tmp
    root=/tmp/phone; mkdir -p $root/dev $root/proc $root/sys $root/system $root/data/system
    mkdir -p $root/data/local/tmp
    for place in dev proc sys; do mount -o rbind /$place $root/$place; done
    touch $root/system/build.prop
    cp tiptoe $root/data; cp packages.list $root/data/system
    phone() { env -i /usr/sbin/chroot $root /data/tiptoe "$@"; }
"""

pytestmark = [pytest.mark.arch("arm64"), pytest.mark.phone]


def on_phone(guest, text):
    shutil.copy(unpack_bundle(guest.dir) / "tiptoe", guest.dir)
    (guest.dir / "packages.list").write_text(PACKAGES)
    return guest.run(["unshare", "--mount", "sh", "-ec", PHONE + text])


def record_app(recorder, *options):
    """The trace of the bank's app, which starts between two others."""
    write_apk(recorder.dir / "base.apk", recorder.arch.programs / "libapp")
    result = succeeded(on_phone(recorder.guest, f"""
        mkdir -p $root/data/app; cp base.apk $root/data/app
        phone record --engine {recorder.engine} --package ' package:com.Example.bank' \\
            --module libapp.so --start Java_app_check {' '.join(options)} -o /data/out --daemon
        zygote $root/data/app/base.apk 16384 \\
            {recorder.arch.address_of('libapp', 'Java_app_check')} 10122 10123 10124
        phone status
        phone stop $(ls /dev/tiptoe-recordings)
        cp -r $root/data/out .
        rmdir /sys/fs/cgroup/uid_*/pid_* /sys/fs/cgroup/uid_*"""))
    pids = re.findall(r"^\d+$", result.stdout, re.M)
    assert result.stdout.count("4 app: checked") == 3
    assert "com.example.bank" in result.stdout.lower()
    assert [path.name for path in recorder.dir.glob("out/*.bin")] == [f"{pids[1]}.bin"]
    return recorder.trace(f"out/{pids[1]}.bin")


@pytest.mark.matrix(slow=True)
@pytest.mark.parametrize("version", ["7", pytest.param("8", marks=pytest.mark.slow)])
def test_an_apps_library_is_recorded_with_its_jni_and_log_calls(recorder, version):
    trace = record_app(recorder, "--qbdt-version", version)
    assert trace.info["os"] == "android"
    assert modules(trace) == {"libapp.so"}
    assert trace.meta("module")[0]["path"].endswith(f"base.apk!/{MEMBER}")
    *jni, log = library_calls(trace)
    assert log == ("__android_log_write", "app", "checked")
    slots = dict(enumerate(jni, 4))
    assert [slots[slot] for slot in (4, 6, 33, 61, 167, 170, 215, 232)] == [
        ("GetVersion",), ("FindClass", "one"), ("GetMethodID", "two", "three"),
        ("CallVoidMethod",), ("NewStringUTF", "one"), ("ReleaseStringUTFChars", "two"),
        ("RegisterNatives",), ("GetObjectRefType",)]
    assert trace.of_type("call")[6 - 4]["function"] == {"7": 0, "8": 289}[version]


def test_the_bundle_records_system_calls_alone_and_says_who_shares_a_uid(guest):
    result = succeeded(on_phone(guest, """
        phone record --syscalls-only --package com.example.twin -o /data/out --daemon
        setpriv --reuid 10124 true
        phone stop $(ls /dev/tiptoe-recordings)
        cp -r $root/data/out ."""))
    assert "recorded too: com.example.bank.helper" in result.stderr
    assert "exit_group" in [call["name"] for path in guest.dir.glob("out/*.bin")
                            for call in Trace(path).calls()]


def test_the_selftest_needs_no_tmp(guest):
    report = succeeded(on_phone(guest, "phone selftest; rmdir $root/data/local/tmp")).stdout
    assert report.endswith("# 27 passed, 0 failed, 0 skipped\n")


def test_an_unknown_package_is_explained(guest):
    refused(on_phone(guest, "phone record --package BANK -o /data/out"),
            "no app is called 'BANK'", "com.example.bank, com.example.bank.helper")
    refused(guest.run("tiptoe record --package com.example.bank"), "packages.list", "use --uid")


@pytest.mark.slow
def test_every_slot_has_the_name_and_the_arguments_that_jni_h_gives_it(recorder):
    table = (JDK / "include/jni.h").read_text().partition("struct JNINativeInterface_ {")[2]
    declared = re.findall(r"JNICALL ?\* ?(\w+)\)\s*\(([^)]*)\)", table)[:229]
    assert [(call["name"], len(call["args"])) for call in record_app(recorder).of_type("call")[:-1]
            ] == [(name, arguments.replace(", ...", "").count(",") + 1)
                  for name, arguments in declared]


@pytest.mark.slow
def test_jni_calls_under_openjdk(guest):
    succeeded(run(ROOT / "scripts/root.sh", guest.dir / "debian", "arm64", "bookworm",
                  "openjdk-17-jre-headless", timeout=1800))
    shutil.copy(guest.dir / "debian/root.img", guest.dir)
    succeeded(run(JDK / "bin/javac", "--release", "17", "-d", guest.dir,
                  ROOT / "tests/android/jni/Greeter.java"))
    guest.arch.tool("gcc", "-O2", "-shared", "-fPIC", f"-I{JDK}/include", f"-I{JDK}/include/linux",
                    ROOT / "tests/android/jni/greeter.c", "-o", guest.dir / "libgreeter.so")
    result = script(guest, """
        modprobe loop; unshare --mount sh -ec '
        mount -o loop,ro -t erofs root.img /mnt; mount -t proc proc /mnt/proc
        mount -t tmpfs tmpfs /mnt/tmp; cp Greeter.class libgreeter.so /mnt/tmp
        tiptoe record --module libgreeter.so --start Java_Greeter_greet -- chroot /mnt \\
            /usr/lib/jvm/java-17-openjdk-arm64/bin/java -Xint -XX:+UseSerialGC -cp /tmp Greeter'
        """, timeout=1800)
    (guest.dir / "root.img").unlink()
    assert result.stdout == "hello, analyst\n"
    assert library_calls(Trace(guest.dir / "trace.bin")) == [
        ("GetStringUTFChars",), ("snprintf", "hello, %s"), ("ReleaseStringUTFChars", "analyst"),
        ("FindClass", "Greeter"), ("GetStaticMethodID", "say", "(Ljava/lang/String;)V"),
        ("NewStringUTF", "hello, analyst"), ("CallStaticVoidMethod",)]
