# SPDX-License-Identifier: MIT
"""The module uses access plans only to read, and does not wait for them for ever."""
import pytest

from harness import succeeded
from harness.aiming import UNLOAD

pytestmark = pytest.mark.arch("x86_64")


@pytest.mark.parametrize("scenario", ["random_plans", "bad_requests", "silence", "death"])
def test_a_bad_planner_harms_neither_the_kernel_nor_the_target(guest, scenario):
    succeeded(guest.run(["bad_planner", scenario]))
    succeeded(guest.run(UNLOAD, timeout=30))
