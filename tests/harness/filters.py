# SPDX-License-Identifier: MIT
"""For tests of triggers, scopes and live targets."""
import itertools

from harness import succeeded

# A thread lets go at its next trap, and a closed device's last user may still be on its way out.
UNLOAD = "until rmmod tiptoe 2>/dev/null; do sleep 0.1; done"

# Shell functions. `begin COMMAND` sets $target to the pid that it says; its other output is on 3.
SHELL = """
    set -e
    begin() {
        mkfifo /tmp/said.$$; "$@" >/tmp/said.$$ <${input:-/dev/null} &
        exec 3</tmp/said.$$; rm /tmp/said.$$; read -r target <&3
    }
    recordings() { tiptoe status --json | sed 's/.*"id":\\([0-9]*\\).*/\\1/'; }
    until_it_has() { until tiptoe status --json | grep -q "\\"$1\\":[1-9]"; do sleep 0.1; done; }
"""


def script(guest, text, **options):
    return succeeded(guest.run(SHELL + text, **options))


def function_of(line):
    return line.get("symbol", "?").partition("+")[0]


def functions(trace):
    """Those that ran, in order, each once for each visit."""
    return [name for name, _ in itertools.groupby(map(function_of, trace.of_type("inst")))]


def entries(trace, function):
    return [line for line in trace.instructions_in(function) if line["symbol"] == function]


def modules(trace):
    return {line["loc"].rpartition("+")[0] for line in trace.of_type("inst")}


def library_calls(trace):
    return [(line["name"], *(string["text"] for string in line["strings"]))
            for line in trace.of_type("call")]


def refused(result, *words, status=125):
    """Checks for our own failure status, and a message with each of `words`."""
    assert result.returncode == status, result
    for word in words:
        assert word in result.stderr
