# SPDX-License-Identifier: MIT
"""Makes a test of each case of a cmocka program. The program runs once, when first needed."""
import functools
import re

import pytest

from harness import BUILD, ROOT, run

# A file may have macros of its own: CASE(name), and CASE_OF_X(name, 7) for a case called name_7.
CASE = re.compile(r"^#.*|\b(?:cmocka_unit_test|CASE)\w*\(\s*(\w+)(?:, (\d+)\))?", re.MULTILINE)


class Program(pytest.File):
    def collect(self):
        names = ("_".join(filter(None, parts)) for parts in CASE.findall(self.path.read_text()))
        for name in dict.fromkeys(filter(None, names)):
            yield Case.from_parent(self, name=name)
        yield CleanExit.from_parent(self, name="exits_cleanly")

    @functools.cached_property
    def result(self):
        return run(BUILD / "unit" / self.path.stem, cwd=ROOT)


class Case(pytest.Item):
    def runtest(self):
        result = self.parent.result
        output = result.stdout + result.stderr
        verdicts = set(re.findall(rf"\[ *(OK|FAILED|SKIPPED) *\] {self.name}$", output, re.M))
        if verdicts == {"SKIPPED"}:
            said = re.search(rf"RUN *\] {self.name}\n(.*?)\[  SKIPPED", result.stdout, re.S)
            pytest.skip(said[1].strip() or "the case gave no reason")
        if verdicts != {"OK"}:
            pytest.fail(output, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class CleanExit(Case):
    """The sanitizers report leaks only after the last case."""

    def runtest(self):
        result = self.parent.result
        if result.returncode:
            pytest.fail(result.stdout + result.stderr, pytrace=False)
