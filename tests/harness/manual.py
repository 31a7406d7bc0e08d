# SPDX-License-Identifier: MIT
"""Runs the commands on a page of the manual, and checks their output against it."""
import re
import shlex

from harness import ROOT, TIPTOE, run

# What differs between runs and compilers: addresses, counts of instructions, offsets, registers.
VARIES = r"0x[0-9a-f]+|\b\d{4,}\b|\b\d+(?=\.bin)|\b[wx]\d+\b"


def transcript(page, heading=None):
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    text = "".join(re.findall(r"```console\n(.*?)```", text, re.S))
    return [part.splitlines() for part in re.split(r"^\$ ", text, flags=re.M)[1:]]


def hold(shown, output, values):
    """Each line of `shown` must come in `output`, in order. Notes what its numbers are now."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in shown if line.strip() not in ("", "...")):
        pattern = f"({VARIES})".join(re.escape(part).replace("…", ".*")
                                     for part in re.split(VARIES, line))
        match = next(filter(None, (re.fullmatch(pattern, other) for other in lines)), None)
        assert match, f"{line}\nis not in\n{output}"
        for old, new in zip(re.findall(VARIES, line), match.groups()):
            known = values.setdefault(old, new)
            # The page gives one instruction one number. Only diff has a second run's.
            assert known == new or not old.isdigit() or line.startswith("B "), line


def follow(guest, page, heading=None):
    """The pages show AArch64, so another guest only records. Returns the verbs that were used."""
    values, verbs = {}, set()
    for command, *shown in transcript(page, heading):
        command = re.sub(VARIES, lambda old: values.get(old[0], old[0]), command)
        verbs.update(re.findall(r"^tiptoe (\w+)", command))
        if "--vm" in command:
            result = guest.run(re.sub(" --vm( --writable)?", "", command), timeout=1800)
        elif guest.arch == "arm64" or not command.startswith("tiptoe"):
            result = run("sh", "-c", re.sub("^tiptoe", shlex.quote(str(TIPTOE)), command),
                         cwd=guest.dir)
        else:
            continue
        assert result.returncode < 2, (command, result.stderr)
        if guest.arch == "arm64":
            hold(shown, result.stdout + result.stderr, values)
    return verbs
