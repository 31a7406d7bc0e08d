# SPDX-License-Identifier: MIT
"""Fixtures, the choice of guests, and the closing count. See docs/internals/testing.md."""
import collections
import gc

import pytest

import harness
from harness import cmocka
from harness.arch import ARCHES, ARM64, X86_64
from harness.guest import Guest, Kind, listed_kinds
from harness.recording import Recorder

MAIN = Kind(ARM64, "6.12", "max")
OLDER = Kind(ARM64, "6.1", "cortex-a72")
X86 = Kind(X86_64, "6.12", "max")
DEBUG = [Kind(ARM64, "debug", "max"), Kind(X86_64, "debug", "max")]
# These run every guest test, and the further kernels only those marked matrix.
THOROUGH = [MAIN, X86, OLDER, Kind(ARM64, "6.12", "cortex-a72"), Kind(ARM64, "6.1", "max"),
            Kind(X86_64, "6.1", "max")]
# The second has no PAN in hardware, so its kernel switches page tables instead.
PHONES = [Kind(ARM64, "cfi"), Kind(ARM64, "cfi", "cortex-a53")]
FURTHER = [kind for kind in [*listed_kinds(), *PHONES] if kind not in THOROUGH]
GUESTS = [*THOROUGH, *FURTHER, *DEBUG]

# A parsed trace is millions of objects without a cycle, which the collector would keep scanning.
gc.set_threshold(1_000_000)

guests = {}
outcomes = {}


def kind_of_guest(text):
    words = text.split("/")
    arch = ARCHES[ARCHES.index(words.pop(0))] if words[0] in ARCHES else ARM64
    return Kind(arch, *words)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="every kernel and CPU, and slow tests")
    parser.addoption("--no-guest", action="store_true", help="leave out the guest tests")
    parser.addoption("--guest", action="append", default=[], type=kind_of_guest,
                     metavar="[ARCH/]KERNEL[/CPU]",
                     help="only the guest tests, on this guest; may repeat")


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def guests_of(config):
    return config.getoption("guest") or GUESTS


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    chosen = any(mark.args[0] == "guest" for mark in marks)
    if "guest" in metafunc.fixturenames and not chosen:
        metafunc.parametrize("guest", guests_of(metafunc.config), indirect=True, ids="-".join)


def guest_of(item):
    return item.callspec.params.get("guest") if hasattr(item, "callspec") else None


def engine_of(item):
    return item.callspec.params.get("recorder") if hasattr(item, "callspec") else None


def has_mark(item, *names):
    return any(map(item.get_closest_marker, names))


def applies(item):
    """Whether the test means anything on its guest and engine."""
    kind, debug = guest_of(item), item.get_closest_marker("debug")
    if not kind:
        return True
    if any(mark.args != (kind.arch,) for mark in item.iter_markers("arch")):
        return False
    if kind.kernel == "debug":
        return engine_of(item) != "step" or not debug or debug.kwargs.get("step", True)
    return not (debug and debug.kwargs.get("only"))


def is_quick(item):
    """Stepping is slow, so "make test" does it only where a mark picks the test out."""
    kind, steps = guest_of(item), engine_of(item) == "step"
    matrix = item.get_closest_marker("matrix")
    is_matrix = bool(matrix) and not matrix.kwargs.get("slow")
    if kind == X86:
        return has_mark(item, "stepped") or not steps and (is_matrix or has_mark(item, "arch"))
    if kind == MAIN:
        return not steps or has_mark(item, "stepped")
    return kind not in GUESTS or kind == OLDER and not steps and is_matrix


def is_wanted(item, config):
    kind, slow = guest_of(item), has_mark(item, "slow")
    if not applies(item) or slow and not config.getoption("all") or \
            kind and config.getoption("no_guest"):
        return False
    if config.getoption("guest"):
        return kind in config.getoption("guest")
    if not config.getoption("all"):
        return is_quick(item)
    if kind in DEBUG:
        return has_mark(item, "debug")
    if kind in FURTHER:
        return has_mark(item, "matrix") or kind in PHONES and has_mark(item, "phone")
    return kind in (None, MAIN, X86) or not slow or has_mark(item, "matrix")


def group_of(item):
    """Tests that stay in one process. The main guest has too many for that."""
    kind = guest_of(item)
    return [*(kind or []), item.path.stem] if kind in (None, MAIN) else kind


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item, config)])
    order = [None, *guests_of(config), *dict.fromkeys(map(guest_of, items))]
    # In parallel, the main guest comes last: each process boots it once, and they end together.
    parallel = hasattr(config, "workerinput")
    items[:] = sorted((item for item in items if is_wanted(item, config)),
                      key=lambda item: (parallel and guest_of(item) == MAIN,
                                        order.index(guest_of(item)), has_mark(item, "last")))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("-".join(group_of(item))))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """A guest's last test answers for the leaks of them all, even if it was skipped."""
    if guest_of(item) in guests and guest_of(item) != guest_of(nextitem):
        guests[guest_of(item)].check_leaks()


def stop_guests():
    while guests:
        guests.popitem()[1].stop()


def pytest_sessionfinish():
    stop_guests()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        if outcomes.get(report.nodeid) != "failed":
            outcomes[report.nodeid] = report.outcome


def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_unconfigure():
    if outcomes:
        count = collections.Counter(outcomes.values())
        print(f"{count['passed']} passed, {count['failed']} failed, {count['skipped']} skipped")


@pytest.fixture(scope="session")
def tiptoe():
    """tiptoe(*args) runs the host's program; see harness.run()."""
    return harness.tiptoe


@pytest.fixture(scope="session")
def reference():
    """The directory with the independent reader, tools/qbdt.py, and its vectors/."""
    if not harness.REFERENCE:
        pytest.skip("TIPTOE_REFERENCE does not name the independent reader and its samples")
    return harness.REFERENCE


@pytest.fixture
def guest(request, tmp_path_factory, tmp_path):
    """A Guest, booted on first use, whose `dir` is the test's tmp_path."""
    if request.param not in guests:
        stop_guests()
        # Open to the guest's other users. On the host, its parent keeps them out.
        share = tmp_path_factory.getbasetemp()
        share.chmod(0o755)
        guests[request.param] = Guest(request.param, share)
    guest = guests[request.param]
    tmp_path.chmod(0o777)
    guest.dir = tmp_path
    yield guest
    guest.reset()


@pytest.fixture(params=["step", "fast"])
def recorder(request, guest):
    """A test that takes this runs on both engines."""
    return Recorder(guest, request.param)
