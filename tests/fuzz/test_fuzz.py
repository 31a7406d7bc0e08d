# SPDX-License-Identifier: MIT
"""A short, seeded run of each fuzz target under the sanitizers. `make fuzz` is the long one."""
import os
import sys

import pytest

from harness import BUILD, ROOT, run, succeeded

RUNS = 300


@pytest.mark.parametrize("target", "qbdt log x64dbg meta symbols loc place image gdb".split())
def test_mutated_input_does_no_harm(tmp_path, target):
    env = {**os.environ, "FUZZ_TARGET": target, "PYTHONPATH": f"{ROOT}/tests"}
    succeeded(run(sys.executable, "-B", ROOT / "tests/fuzz/seeds.py", target, tmp_path, env=env))
    result = succeeded(run(BUILD / "unit" / "mutate", RUNS, *sorted(tmp_path.glob("corpus/*")),
                           cwd=tmp_path, env=env))
    assert RUNS / 20 < int(result.stdout) < RUNS, "the mutations should reach both outcomes"
