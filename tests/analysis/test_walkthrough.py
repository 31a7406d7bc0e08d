# SPDX-License-Identifier: MIT
"""Runs the commands in docs/guides/walkthrough.md, and checks their output against the page."""
import re
import shlex

import pytest

from harness import ROOT, TIPTOE, run, succeeded
from harness.data_flow import ask, find, ties

# What differs between runs and compilers: addresses, counts of instructions, offsets, registers.
VARIES = r"0x[0-9a-f]+|\b\d{5,}\b|\b[wx]\d+\b"


def transcript():
    page = (ROOT / "docs/guides/walkthrough.md").read_text()
    text = "".join(re.findall(r"```console\n(.*?)```", page, re.S))
    return [part.splitlines() for part in re.split(r"^\$ ", text, flags=re.M)[1:]]


def hold(shown, output, values):
    """Each line of `shown` must come in `output`, in order. Notes what its numbers are now."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in shown if line.strip() not in ("", "...")):
        pattern = f"({VARIES})".join(map(re.escape, re.split(VARIES, line)))
        match = next(filter(None, (re.fullmatch(pattern, other) for other in lines)), None)
        assert match, f"{line}\nis not in\n{output}"
        for old, new in zip(re.findall(VARIES, line), match.groups()):
            known = values.setdefault(old, new)
            # The page gives one instruction one number. Only diff has a second run's.
            assert known == new or not old.isdigit() or line.startswith("B "), line


@pytest.mark.arch("arm64")
def test_the_walkthrough(guest):
    (guest.dir / "tests").symlink_to(ROOT / "tests")
    values, verbs = {}, set()
    for command, *shown in transcript():
        command = re.sub(VARIES, lambda old: values.get(old[0], old[0]), command)
        verbs.update(re.findall(r"^tiptoe (\w+)", command))
        if "--vm" in command:
            result = guest.run(command.replace(" --vm", ""))
        else:
            result = run("sh", "-c", re.sub("^tiptoe", shlex.quote(str(TIPTOE)), command),
                         cwd=guest.dir)
        assert result.returncode < 2, (command, result.stderr)
        hold(shown, result.stdout + result.stderr, values)
    assert verbs == {"record", "find", "origin", "taint", "diff", "cfg"}
    assert succeeded(run("grep", "-c", "<path", guest.dir / "check.svg")).stdout != "0\n"


@pytest.mark.arch("x86_64")
def test_its_answers_are_the_same_for_another_architecture(guest):
    (guest.dir / "key").write_text("FJB&HWBI*TBT")
    succeeded(guest.run("tiptoe record -- licence key"))
    path = guest.dir / "trace.bin"
    unmasked, decoded = (ask("origin", path, match["n"], match["addr"] + "/12", "--after")["source"]
                         for match in find(path, "--string", "OPEN-SESAME!"))
    table = guest.arch.address_of("licence", "masked")
    assert f"licence+{table:#x}" in [source.get("loc") for source in unmasked]
    assert ties(decoded, "offset") == {at: {(at + 4) % 12} for at in range(12)}
    read, = find(path, "--string", "FJB&HWBI*TBT")
    sinks = ask("taint", path, read["n"], read["addr"] + "/12", "--after")["sink"]
    assert [(sink["times"], sink["symbol"].partition("+")[0]) for sink in sinks
            if sink["kind"] == "branch"] == [(12, "check")]
