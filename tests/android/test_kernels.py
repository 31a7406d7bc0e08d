# SPDX-License-Identifier: MIT
"""Ways in which a phone's kernel is booted."""
import pytest

from harness import succeeded, tiptoe
from harness.ktap import failures

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("options, sign", [
    (["--kernel", "cfi", "--cpu", "cortex-a53"], "emulated: Privileged Access Never"),
    # More than eight CPUs get the interrupt controller that pseudo-NMIs need.
    (["--kernel", "cfi", "--cpus", "9", "--append", "irqchip.gicv3_pseudo_nmi=1"],
     "Pseudo-NMIs enabled"),
    # Only callbacks that are offloaded are lazy.
    (["--append", "rcu_nocbs=all"], "Offload RCU callbacks from CPUs: 0-1")],
    ids=["software PAN", "pseudo-NMIs", "lazy RCU"])
def test_the_selftest_passes(options, sign):
    report = succeeded(tiptoe("vm", *options, "--", "sh", "-c", "dmesg >&2; tiptoe selftest",
                              timeout=900))
    assert sign in report.stderr and not failures(report.stdout)
    assert report.stdout.endswith(" 0 skipped\n")
