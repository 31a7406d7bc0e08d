# SPDX-License-Identifier: MIT
"""The module does not trust its daemon. No misuse harms the kernel or the target."""
import json

import pytest

from harness import succeeded
from harness.filters import UNLOAD
from harness.kernel_bytes import kernel_secret


def misuse(guest, *command):
    """The module traces only once an ordinary recording has proved its hook."""
    succeeded(guest.run("tiptoe record --max-insns 1 -o /tmp/proof.bin -- true"))
    result = succeeded(guest.run(command))
    succeeded(guest.run(UNLOAD, timeout=30))
    return result.stdout


@pytest.mark.debug
@pytest.mark.parametrize("scenario", ["arguments", "ring_headers"])
def test_bad_requests_are_refused(guest, scenario):
    succeeded(guest.run(["bad_daemon", scenario]))


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("scenario", ["random_plans", "bad_requests", "silence", "death"])
def test_access_plans_are_used_only_to_read_and_not_awaited_for_ever(guest, scenario):
    misuse(guest, "bad_descriptors", scenario)


@pytest.mark.debug
@pytest.mark.parametrize("first_seed, count, least", [
    (1, 5, {"questions": 1, "taken": 1}),
    pytest.param(100, 60, {"instructions": 5000, "plans": 20, "taken": 200, "refused": 200},
                 marks=[pytest.mark.slow, pytest.mark.matrix])], ids=["few", "many"])
def test_random_requests_answers_tails_and_ends(guest, first_seed, count, least):
    reached = json.loads(misuse(guest, "random_daemon", first_seed, count, *kernel_secret(guest)))
    assert all(reached[what] >= least[what] for what in least), reached
