# SPDX-License-Identifier: MIT
"""A strict reader of KTAP: every line has to be one that the specification gives."""
import re

RESULT = re.compile(r"(ok|not ok) (\d+) ([^#]+?)( # SKIP .+)?")


def parse_level(lines, indent):
    def upcoming():
        while lines and lines[0].startswith(indent + "# "):
            lines.pop(0)
        return lines[0] if lines else ""

    def take():
        assert upcoming().startswith(indent), lines
        return lines.pop(0).removeprefix(indent)

    assert take() == "KTAP version 1"
    results = {}
    for number in range(1, int(re.fullmatch(r"1\.\.(\d+)", take())[1]) + 1):
        inner = parse_level(lines, indent + "  ") if upcoming().startswith(indent + "  ") else {}
        word, given, name, skip = RESULT.fullmatch(take()).groups()
        assert int(given) == number and name not in results
        assert not inner or (word == "not ok") == ("not ok" in inner.values())
        results |= {f"{name}/{part}": result for part, result in inner.items()}
        results[name] = "skip" if skip else word
    upcoming()
    return results


def parse_ktap(text):
    """Maps "test" and "test/subtest" to "ok", "not ok" or "skip"."""
    lines = text.splitlines()
    results = parse_level(lines, "")
    assert not lines
    return results


def failures(text):
    return {name for name, result in parse_ktap(text).items() if result == "not ok"}
