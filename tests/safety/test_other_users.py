# SPDX-License-Identifier: MIT
"""What docs/reference/security.md says that a user without root cannot do to a recording."""
import subprocess

import pytest

from harness import TIPTOE, succeeded, tiptoe
from harness.filters import refused, script

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"

# In the guest's own file system, with the kernel's protections off so that only ours count. `kept`
# is root's, `open` is anyone's, and `untouched` fails if anything in `kept` has changed.
PLACES = f"""
    umask 0; mkdir -p /tmp/places.$$/open /tmp/places.$$/kept; cd /tmp/places.$$; chmod 755 . kept
    echo 0 >/proc/sys/fs/protected_symlinks; echo 0 >/proc/sys/fs/protected_hardlinks
    for name in file trace.bin 1.bin; do echo precious >kept/$name; done
    contents() {{ stat -c '%n %a %u %s %y' kept kept/*; }}
    before=$(contents)
    untouched() {{ [ "$(contents)" = "$before" ] || {{ ls -l kept >&2; exit 1; }}; }}
    plant() {{ {NOBODY} busybox ln "$@"; }}
    until_there_is() {{ until [ -e "$1" ]; do sleep 0.1; done; }}
"""

# Says each descriptor of its own, then each part of its recorder that it can reach.
PRY = """
    for path in /proc/$$/fd/*; do [ ! -e $path ] || echo ${path##*/}; done
    for path in fd/0 fd/3 fd/4 fd/5 fd/6 fd/7 fd/8 fd/9 mem maps environ; do
        if true </proc/$PPID/$path; then echo $path; fi 2>/dev/null
    done"""


def test_a_descriptor_of_the_device_is_useless_without_root(guest):
    assert succeeded(guest.run("stat -c '%a %U' /dev/tiptoe")).stdout == "600 root\n"
    succeeded(guest.run("chmod 666 /dev/tiptoe; bad_daemon descriptor_without_rights; status=$?; "
                        "chmod 600 /dev/tiptoe; exit $status"))


@pytest.mark.parametrize("option", [
    "--start=0x1000", pytest.param("--syscalls-only", marks=pytest.mark.slow)])
def test_a_target_inherits_no_descriptor_and_cannot_reach_the_recorders(guest, option):
    """The trigger never fires, so the shell runs at full speed."""
    def reached(*options):
        result = guest.run(["tiptoe", "record", option, *options, "--", "sh", "-c", PRY])
        return result.stdout.split()

    own = succeeded(guest.run([*NOBODY.split(), "sh", "-c", PRY])).stdout.split()
    assert reached("--run-as", "nobody") == own
    # Root can, which shows that the probe works.
    by_root = reached()
    assert by_root[:len(own) + 1] == [*own, "fd/0"] and "mem" in by_root


@pytest.mark.slow
def test_another_user_reads_no_ring_file_or_state_of_a_daemon(guest):
    result = script(guest, PLACES + f"""
        begin {NOBODY} survivor sleeps
        tiptoe record --uid nobody -o open/out --daemon --start 0x1000 2>/dev/null
        id=$(recordings)
        set -- /proc/$id/mem /proc/$id/map_files/* /proc/$id/fd/* /run/tiptoe/$id open/out \\
            open/out.log
        ls -l /proc/$id/map_files /proc/$id/fd | grep -c /dev/tiptoe
        {NOBODY} sh -c 'for path; do if true <$path; then echo read $path; fi; done
            ! ln -s /etc/passwd /run/tiptoe/1 && ! kill -0 '$id sh "$@" 2>/dev/null
        tiptoe stop $id >/dev/null 2>&1 || true""")
    assert int(result.stdout) > 2


@pytest.mark.slow
@pytest.mark.parametrize("how", ["-s", ""], ids=["symbolic", "hard"])
def test_links_at_the_names_of_files_give_way_to_private_files(guest, how):
    result = script(guest, PLACES + f"""
        mkdir -m 777 open/out
        begin survivor spins; first=$target
        begin survivor spins
        set -- open/out.log open/out/$first.bin open/out/$first.bin.meta open/out/$target.bin.meta
        for path in "$@" open/trace.bin open/trace.bin.meta; do
            plant {how} $PWD/kept/file $path
        done
        for path in open/out/$first.bin.old open/trace.bin.old open/trace.bin.old.meta; do
            plant {how} $PWD/kept/1.bin $path
        done
        tiptoe record -p $first,$target -o open/out --daemon --last 10
        until_it_has instructions; id=$(recordings)
        kill -USR2 $id; until_there_is open/out/saved-1/$first.bin.meta
        tiptoe stop $id >&2; kill $first $target
        tiptoe record -o open/trace.bin --snapshot --qbdt-version 9 --max-insns 1 -- true
        untouched
        stat -c '%a %U %h %F' "$@" open/trace.bin open/trace.bin.meta open/out/saved-1/$first.bin
        stat -c '%a %U' open/out/saved-1""")
    assert result.stdout == "600 root 1 regular file\n" * 7 + "700 root\n"


@pytest.mark.slow
def test_a_link_at_the_name_of_a_childs_trace_gives_way(guest):
    """The target plants it before the exec that begins its next file."""
    result = script(guest, PLACES + """
        tiptoe record --syscalls-only --run-as nobody -o open/trace.bin -- sh -c '
            ln -s $PWD/kept/file open/trace.$$-2.bin; ln kept/file open/trace.$$-2.bin.meta
            echo $$ >open/pid; exec true'
        untouched
        stat -c '%a %U %h %F' open/trace.$(cat open/pid)-2.bin open/trace.$(cat open/pid)-2.bin.meta
        """)
    assert result.stdout == "600 root 1 regular file\n" * 2


@pytest.mark.parametrize("output, target", [
    ("open/link/", "--uid 4242"),
    *(pytest.param(*case, marks=pytest.mark.slow) for case in [
        ("open/link", "--uid 4242"), ("open/link/new", "--uid 4242 --daemon"),
        ("open/link/trace.bin", "true"), ("roots/trace.bin", "true")])])
def test_another_users_link_to_a_directory_is_refused(guest, output, target):
    result = guest.run(PLACES + f"""
        plant -s $PWD/kept open/link; ln -s open/link roots
        tiptoe record --duration 1s -o {output} {target}; status=$?
        untouched; exit $status""")
    refused(result, "another user's symbolic link", "hint: ", "real path")


@pytest.mark.slow
def test_a_link_that_appears_midway_is_refused(guest):
    result = guest.run(PLACES + """
        mkdir open/real; ln -s real open/out
        tiptoe record --syscalls-only --run-as nobody -o open/out/trace.bin -- sh -c '
            until [ -e open/out/trace.bin.meta ]; do :; done
            ln -s $PWD/kept open/link; mv -T open/link open/out; /bin/echo ran on; :'
        status=$?; untouched; exit $status""")
    refused(result, "another user's symbolic link")
    assert result.stdout == "ran on\n"


@pytest.mark.slow
def test_links_of_root_of_the_user_of_sudo_and_in_proc_are_followed(guest):
    result = script(guest, PLACES + """
        mkdir real; ln -s real roots; plant -s ../roots/ open/link; ln -s loop loop
        record() { tiptoe record --max-insns 1 -o $1 -- true; }
        (export SUDO_UID=65534; record open/link/a)
        record /proc/self/cwd/roots/b
        if record loop/c; then exit 1; fi
        echo real/*""")
    assert result.stdout == "real/a real/a.meta real/b real/b.meta\n"
    assert "Too many levels" in result.stderr


@pytest.mark.slow
def test_vm_keeps_to_its_own_directory_when_that_is_swapped_for_a_link(tmp_path):
    kept = tmp_path / "kept"
    kept.mkdir()
    (kept / "trace.bin").write_text("precious")
    with subprocess.Popen([TIPTOE, "record", "--vm", "--timeout", "5m", "--syscalls-only", "--",
                           "sh", "-c", "echo; read line"],
                          cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        scratch, = tmp_path.glob("trace.bin.guest.*")
        scratch.rename(tmp_path / "moved")
        scratch.symlink_to(kept)
        process.communicate(b"\n")
    assert process.returncode == 0 and (kept / "trace.bin").read_text() == "precious"
    succeeded(tiptoe("verify", tmp_path / "trace.bin"))
    assert (tmp_path / "trace.bin").stat().st_mode & 0o777 == 0o600
