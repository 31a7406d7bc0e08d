# SPDX-License-Identifier: MIT
"""The target's files are read by a process without rights, whose failure costs only names."""
import pytest

from harness import elf
from harness.filters import entries, script
from harness.recording import Trace

# `use NAME` has the target call that library. `worker` is the pid of the recorder's grandchild.
RECORDING = """
    mkfifo /tmp/in.$$ /tmp/out.$$
    tiptoe record --start first --start other --start third -- comes_and_goes \\
        </tmp/in.$$ >/tmp/out.$$ &
    recorder=$!; exec 4>/tmp/in.$$ 3</tmp/out.$$; rm /tmp/in.$$ /tmp/out.$$
    use() { echo load ./lib$1.so $1 >&4; read -r answer <&3; }
    parser_under() {
        grep -ls "^[0-9]* (tiptoe-parser) [^Z] $1 " /proc/[0-9]*/stat | cut -d/ -f3
    }
    worker() { parser_under $(parser_under $recorder); }
    finish() { exec 4>&-; wait $recorder; }
    use first
"""


@pytest.fixture
def libraries(guest):
    for name in "first", "other", "third":
        elf.library(guest.arch, guest.dir / f"lib{name}.so", f"int {name}(int n) {{ return n; }}")


def named(guest):
    trace = Trace(guest.dir / "trace.bin")
    return [name for name in ("first", "other", "third") if entries(trace, name)]


@pytest.mark.matrix
def test_the_parser_has_no_rights_and_is_replaced_if_it_dies(guest, libraries):
    result = script(guest, RECORDING + """
        pid=$(worker)
        cat /proc/$pid/status /proc/$pid/limits; ls /proc/$pid/fd | sed 's/^/Fd: /'
        grep -c ' ...s ' /proc/$pid/maps | sed 's/^/Shared: /'
        kill -STOP $pid
        (until grep -qs libother /proc/[0-9]*/maps && ls -l /proc/$recorder/fd | grep -q libother
         do sleep 0.1; done; kill -KILL $pid) 4>&- &
        use other
        use third
        kill -KILL $(worker)
        while [ -n "$(worker)" ]; do sleep 0.1; done
        cp libthird.so libagain.so; echo unload load ./libagain.so third >&4; read -r answer <&3
        finish
        grep -ls '(tiptoe-parser)' /proc/[0-9]*/stat | wc -l | sed 's/^/Left: /'""")
    rows = [line.replace(":", " ").split() for line in result.stdout.splitlines()]
    for row in (["Uid", *["2147483646"] * 4], ["Gid", *["2147483646"] * 4], ["Groups"],
                ["CapPrm", "0" * 16], ["CapEff", "0" * 16], ["NoNewPrivs", "1"], ["Seccomp", "2"],
                ["Shared", "0"], ["Left", "0"]):
        assert row in rows
    assert [row for row in rows if row[0] == "Fd"] == [["Fd", "3"]]
    assert next(int(row[3]) for row in rows if row[:2] == ["Max", "data"]) < 2 << 30
    assert result.stderr.count("will have no names") == 1
    assert "libother.so will have no names: the process that reads them died" in result.stderr
    assert named(guest) == ["first", "third"]
    assert len(entries(Trace(guest.dir / "trace.bin"), "third")) == 2


@pytest.mark.slow
def test_a_parser_that_hangs_is_given_up(guest, libraries):
    result = script(guest, RECORDING + "kill -STOP $(worker); use other; use third; finish")
    assert "libother.so will have no names: reading them took more than" in result.stderr
    assert named(guest) == ["first", "third"]


@pytest.mark.stepped
@pytest.mark.parametrize("rule", ["--uid 2147483646",
                                  pytest.param("--cgroup parsing", marks=pytest.mark.slow)])
def test_the_parser_is_no_target(guest, rule):
    script(guest, f"""
        group=/sys/fs/cgroup/parsing; mkdir $group
        sh -c "echo \\$\\$ >$group/cgroup.procs; exec tiptoe record {rule} -o out" &
        until [ -n "$(recordings)" ]; do sleep 0.1; done
        sh -c "echo \\$\\$ >$group/cgroup.procs; exec setpriv --reuid 2147483646 counted" || true
        tiptoe stop $(recordings); wait; rmdir $group""")
    programs = [Trace(path).info["module"]["path"] for path in guest.dir.glob("out/*.bin")]
    assert any(path.endswith("/counted") for path in programs)
    assert not any(path.endswith("/tiptoe") for path in programs)


@pytest.mark.stepped
def test_a_child_from_before_the_recorders_exec_is_no_parser(guest):
    """Each of the two has had one exec since the fork."""
    script(guest, """
        sh -c 'sh -c "echo >up; while :; do :; done" & echo $! >pid
               until [ -e up ]; do sleep 0.1; done
               exec tiptoe record --pid $! --max-insns 1000'
        kill $(cat pid)""")
    assert Trace(guest.dir / "trace.bin").info["instructions"] == 1000
