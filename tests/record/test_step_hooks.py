# SPDX-License-Identifier: MIT
"""A hook that stays silent, as where its function was inlined, costs only a throwaway process."""
import re

import pytest

from harness import succeeded
from harness.filters import UNLOAD, refused, script

pytestmark = [pytest.mark.arch("arm64"), pytest.mark.debug]

FAULT, STEP, SIGNAL = "arm64_force_sig_fault", "register_user_step_hook", "force_sig_info_to_task"


@pytest.fixture
def silence(guest):
    """silence(mask) loads the module afresh with those hooks deaf."""
    yield lambda mask: script(guest, f"{UNLOAD}; modprobe tiptoe silence_hooks={mask}")
    script(guest, UNLOAD)


def proven(guest):
    return re.findall(r"steps are caught through (\w+)", succeeded(guest.run(["dmesg"])).stdout)


def has_step_hooks(guest):
    return guest.run(["grep", "-qw", STEP, "/proc/kallsyms"]).returncode == 0


@pytest.mark.matrix
@pytest.mark.parametrize("mask, hook", [(1, STEP), (3, SIGNAL)])
def test_a_fallback_records_exactly(recorder, silence, mask, hook):
    if hook == STEP and not has_step_hooks(recorder.guest):
        hook = SIGNAL
    silence(mask)
    assert recorder.same_as_untraced(["counted"], status=7).count == 60_004
    assert proven(recorder.guest)[-1] == hook
    recorder.same_as_untraced(["signals", "blocked_sigtrap"])


def test_recordings_that_start_together_prove_the_hook_once(guest, silence):
    silence(1)
    before = len(proven(guest))
    result = script(guest, """
        for i in 1 2 3; do (tiptoe record -o $i.bin -- counted || echo $?) & done; wait""")
    assert result.stdout == "7\n" * 3
    assert len(proven(guest)) == before + 1


def test_the_first_hook_is_the_usual_one(guest, silence):
    silence(0)
    succeeded(guest.run("tiptoe record -- true"))
    assert proven(guest)[-1] == FAULT


def test_without_a_hook_no_target_is_touched(guest, silence):
    silence(7)
    refused(guest.run("ulimit -c unlimited; tiptoe record -- touch ran"), "no hook catches")
    result = script(guest, """
        begin long_lived spins
        tiptoe record -p $target || echo $?
        kill -USR1 $target; cat <&3""")
    assert result.stdout == "125\ncorrect\n"
    assert not list(guest.dir.iterdir())
