# SPDX-License-Identifier: MIT
"""--last, --max-bytes, --daemon and --run-as."""
import json
import re

import pytest

from harness import succeeded
from harness.filters import refused, script
from harness.recording import Trace

SEGFAULT = 128 + 11


def effects(lines):
    return [(line["pc"], len(line["mem"])) for line in lines]


@pytest.mark.stepped
@pytest.mark.parametrize("limit", [pytest.param(1, marks=pytest.mark.slow), 3000])
def test_last_keeps_exactly_the_instructions_before_a_crash(recorder, limit):
    command = ["long_lived", "crashes"]
    whole = recorder.same_as_untraced(command, status=SEGFAULT).of_type("inst")
    trace = recorder.same_as_untraced(command, "--last", str(limit), status=SEGFAULT)
    assert effects(trace.of_type("inst")) == effects(whole[-limit:])
    assert trace.of_type("inst")[-1]["symbol"].startswith("crashes")
    assert (trace.end["signal"], trace.end["addr"], len(trace.rest)) == (11, "0x8", 1)
    assert trace.end["dropped"] > 20_000


def test_last_needs_no_more_memory_as_the_run_goes_on_and_saves_on_request(guest):
    result = script(guest, """
        mkfifo /tmp/said.$$
        tiptoe record --last 10k -- survivor threads >/tmp/said.$$ & daemon=$!
        exec 3</tmp/said.$$; read -r target <&3
        for digits in 6 8; do
            until tiptoe status --json | grep -qE "instructions.:[0-9]{$digits}"; do sleep 0.1; done
            grep RssAnon /proc/$daemon/status
        done
        kill -USR2 $daemon
        until grep -qs '"type":"end"' trace.saved-1.bin.meta; do sleep 0.1; done
        kill -USR1 $target; cat <&3; wait""")
    early, late = map(int, re.findall(r"RssAnon:\s*(\d+)", result.stdout))
    assert late < early + 2048 and result.stdout.endswith("survived\n")
    for name, reason in ("trace.saved-1.bin", "saved"), ("trace.bin", "exit"):
        trace = Trace(guest.dir / name)
        assert (trace.count, trace.end["reason"]) == (10_000, reason)


@pytest.mark.parametrize("limit", [32 << 10, 200 << 10])
def test_max_bytes_ends_with_whole_files_within_the_limit(recorder, limit):
    trace = recorder.same_as_untraced(["sh", "-c", "counted; counted; counted; exit 3"],
                                      "--max-bytes", str(limit), status=3)
    assert limit / 2 < sum(path.stat().st_size for path in recorder.dir.iterdir()) <= limit
    assert trace.end["reason"] == trace.summary["stopped"] == "max-bytes"


def test_a_daemon_reports_start_up_errors_before_it_detaches(guest):
    def start(*words):
        return guest.run(["tiptoe", "record", "--daemon", *words])

    refused(start("-o", "/no/such/trace.bin", "--", "true"), "cannot write")
    result = start("--start", "triggers:twise", "--", "triggers", "loop")
    refused(result, "near names: twice")
    assert result.stdout == "" and start("--", "no-such-program").returncode == 127
    assert succeeded(guest.run(["tiptoe", "status", "--json"])).stdout == ""


def test_status_and_stop_manage_a_daemon(guest):
    result = script(guest, """
        tiptoe record --daemon --json -- survivor spins >/dev/null
        until_it_has instructions; tiptoe status; tiptoe stop $(recordings); tiptoe status""")
    started = json.loads(result.stderr.splitlines()[0])
    assert re.search(rf"^{started['id']} .* survivor -> trace.bin$", result.stdout, re.MULTILINE)
    assert result.stderr.endswith("nothing is being recorded\n")
    assert json.loads((guest.dir / started["log"]).read_text())["stopped"] == "interrupted"


@pytest.mark.parametrize("user, ids", [("nobody", "65534 65534 65534"), ("4321", "4321 4321 4321")])
def test_run_as_drops_the_programs_privileges_and_not_the_files(guest, user, ids):
    result = guest.run(["tiptoe", "record", "--run-as", user, "--syscalls-only", "-o", "/tmp/as",
                        "--", "sh", "-c", "echo $(id -u) $(id -g) $(id -G); cat /tmp/as"])
    assert result.stdout == ids + "\n" and "Permission denied" in result.stderr
    trace = guest.run(["tiptoe", "record", "--run-as", user, "--max-insns", "1k", "--", "id", "-u"])
    assert succeeded(trace).stdout == ids.split()[0] + "\n"
