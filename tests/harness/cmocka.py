# SPDX-License-Identifier: MIT
"""Makes a test of each case of a cmocka program. The program runs once, when first needed."""
import functools
import os
import re

import pytest

from harness import BUILD, REFERENCE, ROOT, run

CASE = re.compile(r"^#.*|\bcmocka_unit_test\w*\(\s*(\w+)", re.MULTILINE)


class Program(pytest.File):
    def collect(self):
        for name in dict.fromkeys(filter(None, CASE.findall(self.path.read_text()))):
            yield Case.from_parent(self, name=name)
        yield CleanExit.from_parent(self, name="exits_cleanly")

    @functools.cached_property
    def result(self):
        return run(BUILD / "unit" / self.path.stem, cwd=ROOT,
                   env={**os.environ, "TIPTOE_REFERENCE": str(REFERENCE)})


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
