# SPDX-License-Identifier: MIT
"""A silent log on the debug kernel means something: each kind of bug fails a test there."""
import shutil

import pytest

from harness import BUILD, succeeded

pytestmark = pytest.mark.debug(only=True)

REPORTS = {
    "sleep": "BUG: sleeping function called from invalid context",
    "lock-order": "WARNING: possible circular locking dependency",
    "rcu": "WARNING: suspicious RCU usage",
    "use-after-free": "BUG: KASAN: use-after-free in use_after_free",
    "vmalloc": "BUG: KASAN: vmalloc-out-of-bounds in overrun_vmalloc",
    "shift": "UBSAN: shift-out-of-bounds",
    "list": "WARNING: .* at lib/list_debug.c",
}


@pytest.fixture
def doomed(guest):
    """The guest, with bugs.ko at hand. The reboot to come would forget earlier tests' leaks."""
    guest.check_leaks()
    shutil.copy(BUILD / f"kmod/bugs-{guest.name}/bugs.ko", guest.dir)
    return guest


@pytest.mark.parametrize("fault", ["failslab", "fail_page_alloc"])
def test_allocations_can_be_made_to_fail(guest, fault):
    # Opening takes a slab object, and reading this file takes a page.
    victim = "echo 1 >/proc/self/make-it-fail; read -r line </proc/self/environ"
    # The victim's streams and directory are off 9p, which a failed allocation breaks for good.
    result = guest.run(f"""
        set -e
        cd /sys/kernel/debug/{fault}
        [ ! -e require-start ] || {{ echo 0 >require-start; echo 0xffffffffffffffff >require-end; }}
        [ ! -e min-order ] || echo 0 >min-order
        echo N >ignore-gfp-wait; echo Y >task-filter; echo 0 >verbose; echo 100 >times
        echo 100 >probability
        bash -c '{victim}' </dev/null 2>&1 | cat
        echo 0 >probability""")
    assert "Cannot allocate memory" in succeeded(result).stdout


@pytest.mark.parametrize("bug", REPORTS)
def test_a_bug_fails_the_test(doomed, bug):
    # Lockdep turns itself off after a report, so the case before this one has to have rebooted.
    assert doomed.run("grep debug_locks: /proc/lockdep_stats").stdout.split()[1] == "1"
    with pytest.raises(pytest.fail.Exception, match=REPORTS[bug]):
        doomed.run(f"insmod bugs.ko bug={bug}")


def test_a_leak_is_found(doomed):
    succeeded(doomed.run("insmod bugs.ko bug=leak"))
    with pytest.raises(pytest.fail.Exception, match="(?s)leaked memory.*lost on purpose"):
        doomed.check_leaks()


def test_a_module_that_cannot_be_unloaded_is_found(doomed):
    succeeded(doomed.run("sleep 10000 </dev/tiptoe &"))
    with pytest.raises(pytest.fail.Exception, match="cannot unload"):
        doomed.check_leaks()
