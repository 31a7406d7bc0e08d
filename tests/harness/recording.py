# SPDX-License-Identifier: MIT
"""Recording in a guest, and reading the result on the host."""
import functools
import json
import re
import shlex
import sys

import pytest

from harness import BUILD, REFERENCE, ROOT, objects, run, succeeded, tiptoe

# The independent reader is slow, so larger traces meet it only where a test asks.
SECOND_OPINION_LIMIT = 200_000


def read_independently(path):
    return succeeded(run(sys.executable, "-B", REFERENCE / "tools" / "qbdt.py", path)).stdout


def parse(lines):
    """In one call, which takes half the time."""
    return json.loads(f"[{','.join(lines)}]")


class Trace:
    """One file. Making this object verifies it."""

    def __init__(self, path, second_opinion=True):
        self.path = path
        self.verdict = json.loads(succeeded(tiptoe("verify", "--json", path)).stdout)
        assert self.verdict["meta"] == "whole"
        self.count = self.verdict["instructions"]
        if second_opinion and REFERENCE and self.count <= SECOND_OPINION_LIMIT:
            assert f" inst={self.count} " in read_independently(path)

    @functools.cached_property
    def info(self):
        return json.loads(succeeded(tiptoe("info", "--json", self.path)).stdout)

    @functools.cached_property
    def text(self):
        return succeeded(tiptoe("dump", "--json", self.path)).stdout.splitlines()

    @functools.cached_property
    def lines(self):
        return parse(self.text)

    @property
    def end(self):
        return self.meta("end")[0]

    def dump(self, *options):
        return objects("dump", *options, self.path)

    def meta(self, kind):
        lines = map(json.loads, self.path.with_name(self.path.name + ".meta").open())
        return [line for line in lines if line["type"] == kind]

    def of_type(self, kind):
        start = f'{{"type":"{kind}"'
        return parse(line for line in self.text if line.startswith(start))

    def calls(self, *names):
        return [line for line in self.of_type("syscall") if not names or line["name"] in names]

    def function_calls(self, *options):
        return objects("calls", *options, self.path)

    def instructions_in(self, function):
        named = re.compile(f'"type":"inst",[^{{]*"symbol":"{function}["+]')
        return parse(line for line in self.text if function in line and named.match(line, 1))

    def others(self, **options):
        """The recording's other files, as (its `file` line, Trace)."""
        return [(line, Trace(self.path.with_name(line["name"]), **options))
                for line in self.meta("file")]


def record_without_the_checkout(program, directory):
    """Has an installed program record in one of its own guests, with the cache hidden too."""
    hide = "".join(f"mount -t tmpfs tmpfs {shlex.quote(str(path))} && " for path in (
        (BUILD / "arm64/root.img").resolve().parents[1], BUILD.resolve(), ROOT))
    if run("unshare", "--map-root-user", "--mount", "true").returncode:
        pytest.skip("cannot make a mount namespace to hide the checkout in")
    succeeded(run("unshare", "--map-root-user", "--mount", "sh", "-c", hide + 'exec "$@"', "sh",
                  program, "record", "--vm", "--timeout", "4m", "--", "true", cwd=directory))
    return Trace(directory / "trace.bin")


class Recorder:
    """Runs tiptoe record in a guest."""

    def __init__(self, guest, engine):
        self.guest, self.engine, self.dir, self.arch = guest, engine, guest.dir, guest.arch

    def words(self, command, *options):
        return ["tiptoe", "record", "--engine", self.engine, *options, "--", *command]

    def shell(self, command, *options):
        return shlex.join(self.words(command, *options))

    def throttled(self, command, *options):
        """A script that records with a daemon that is stopped most of the time."""
        return f"""
            {self.shell(command, *options)} &
            while kill -STOP $! 2>/dev/null && ! grep -qs zombie /proc/$!/status; do
                sleep 0.1; kill -CONT $! 2>/dev/null; sleep 0.01
            done
            wait $!"""

    def run(self, command, *options, **run_options):
        return self.guest.run(self.words(command, *options), **run_options)

    def trace(self, name="trace.bin"):
        return Trace(self.dir / name)

    def record(self, command, *options, second_opinion=True, **run_options):
        """For a command that succeeds. Returns the verified trace, which has its `output`."""
        output = succeeded(self.run(command, *options, **run_options)).stdout
        trace = Trace(self.dir / "trace.bin", second_opinion)
        trace.output = output
        return trace

    def same_as_untraced(self, command, *options, status=0, **run_options):
        """Checks the output and the status against an untraced run. Returns the verified trace."""
        alone = self.guest.run(command, text=False, **run_options)
        assert alone.returncode == status, alone
        traced = self.run(command, "--json", *options, text=False, **run_options)
        *errors, summary = traced.stderr.splitlines(keepends=True) or [b""]
        assert (traced.returncode, traced.stdout, b"".join(errors)) == \
            (alone.returncode, alone.stdout, alone.stderr), traced.stderr
        trace = self.trace()
        trace.output, trace.summary = traced.stdout, json.loads(summary)
        trace.rest = trace.others()
        return trace
