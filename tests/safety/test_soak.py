# SPDX-License-Identifier: MIT
"""A long recording of threads, signals and forks loses nothing, and its memory stays flat."""
import collections
import json
import os
import shutil
import signal
import statistics

import pytest

from harness import TIMEOUT, succeeded, tiptoe
from harness.filters import UNLOAD, script

INSTRUCTIONS = int(float(os.environ.get("TIPTOE_SOAK_INSTRUCTIONS", "1e9")))

DIVISOR = {"fast": 1, "step": 100}
SLOWEST_RATE = {"fast": 50_000, "step": 1000}

# A pass adds about 2,500 instructions to a lap of churn, so a long soak has about this many laps.
LAPS = 2000
FEWEST_PASSES = 8

CROWD = 4  # as in churn.c

STAGES = 10
GROWTH_KB = {"daemon": 1024, "kernel": 512}
KERNEL_MEMORY = "SUnreclaim|VmallocUsed|KernelStack|PageTables|Percpu"

Sample = collections.namedtuple("Sample", "laps descriptors references daemon kernel")


def soak(recorder, instructions, timeout):
    """Returns the summary, and a Sample from a pause after each stage."""
    passes = max(instructions // LAPS // 2500, FEWEST_PASSES)
    result = script(recorder.guest, f"""
        recorded() {{ tiptoe status --json | sed 's/.*"instructions":\\([0-9]*\\).*/\\1/'; }}
        sum() {{ awk "/^($1):/ {{ kb += \\$2 }} END {{ print kb }}" $2; }}
        mkfifo /tmp/ask.$$ /tmp/said.$$
        {recorder.shell(["churn", "paced"], "--json")} </tmp/ask.$$ >/tmp/said.$$ & daemon=$!
        exec 4>/tmp/ask.$$ 3</tmp/said.$$
        for stage in $(seq {STAGES}); do
            while
                echo {passes} >&4; read -r laps <&3 || exit
                [ $(recorded) -lt $((stage * {-(-instructions // STAGES)})) ]
            do :; done
            until before=$(recorded); sleep 1; [ $(recorded) = $before ]; do :; done
            echo $laps $(ls /proc/$daemon/fd | wc -l) $(cat /sys/module/tiptoe/refcnt) \\
                $(sum RssAnon /proc/$daemon/status) $(sum '{KERNEL_MEMORY}' /proc/meminfo)
        done
        exec 4>&-; wait $daemon; {UNLOAD}""", timeout=timeout)
    print(" ".join(Sample._fields), result.stdout, result.stderr, sep="\n")
    return json.loads(result.stderr), \
        [Sample(*map(int, line.split())) for line in result.stdout.splitlines()]


def check_file(path, timeout):
    """Returns how many instructions it holds, and the lines of its .meta that are counted."""
    verdict = json.loads(succeeded(tiptoe("verify", "--json", path, timeout=timeout)).stdout)
    lines = collections.defaultdict(list)
    with open(f"{path}.meta") as meta:
        for line in map(json.loads, meta):
            if line["type"] in ("end", "file", "thread", "signal"):
                lines[line["type"]].append(line)
    assert verdict["instructions"] == lines["end"][0]["counted"], path
    return verdict["instructions"], lines


@pytest.mark.arch("arm64")
def test_the_memory_of_finished_traces_is_given_back(guest):
    result = script(guest, f"""
        weigh_after() {{
            until tiptoe status --json | grep -q "\\"files\\":$1,"; do sleep 0.1; done
            until [ $(ls -l /proc/$daemon/fd | grep -c '\\.bin$') = 1 ]; do sleep 0.1; done
            awk '/^RssAnon/ {{ print $2 }}' /proc/$daemon/status
        }}
        # Huge pages come and go, 2 MB at a time, whatever the daemon holds.
        huge=/sys/kernel/mm/transparent_hugepage/enabled
        trap "echo $(sed 's/.*\\[\\(.*\\)].*/\\1/' $huge) >$huge" EXIT
        echo never >$huge
        mkfifo /tmp/ask.$$
        tiptoe record -- churn crowd </tmp/ask.$$ & daemon=$!
        exec 4>/tmp/ask.$$
        weigh_after 1; echo >&4; weigh_after {1 + CROWD}
        exec 4>&-; wait $daemon""")
    before, after = map(int, result.stdout.split())
    assert after - before < GROWTH_KB["daemon"]


@pytest.mark.slow
def test_a_long_recording_loses_nothing_and_its_memory_stays_flat(recorder):
    instructions = INSTRUCTIONS // DIVISOR[recorder.engine]
    timeout = TIMEOUT + instructions // SLOWEST_RATE[recorder.engine]
    summary, samples = soak(recorder, instructions, timeout)
    laps = samples[-1].laps

    total, first = check_file(recorder.dir / "trace.bin", timeout)
    assert (first["end"][0]["reason"], first["end"][0]["status"]) == ("exit", 0)
    assert len(first["thread"]) == 1 + 2 * laps
    assert sum(line["signal"] == signal.SIGUSR2 for line in first["signal"]) == 2 * laps
    kinds = collections.defaultdict(list)
    for line in first["file"]:
        count, child = check_file(recorder.dir / line["name"], timeout)
        kinds[line["cause"], child["end"][0]["reason"]].append(count)
        total += count
    assert total == summary["instructions"] >= instructions
    assert {kind: len(counts) for kind, counts in kinds.items()} == {
        ("fork", "exit"): laps * 3 // 4, ("fork", "exec"): laps // 4, ("exec", "exit"): laps // 4}
    # Children do equal work, which checks the count without the module's help. Only the first is
    # forked before there are threads.
    assert len(set(kinds["fork", "exit"][1:])) == len(set(kinds["fork", "exec"])) == 1

    assert len({(sample.descriptors, sample.references) for sample in samples}) == 1
    for name, limit in GROWTH_KB.items():
        # The first stage fills buffers and caches.
        sizes = [getattr(sample, name) for sample in samples[1:]]
        assert statistics.median(sizes[-3:]) - statistics.median(sizes[:3]) < limit, name
    # Gigabytes, which pytest would keep for three runs.
    shutil.rmtree(recorder.dir)
