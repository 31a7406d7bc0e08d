# SPDX-License-Identifier: MIT
import pytest

from harness import make, succeeded


@pytest.mark.parametrize("linter", succeeded(make("-s", "linters")).stdout.split())
def test_lint(linter):
    succeeded(make("--keep-going", f"lint-{linter}", timeout=1800))
