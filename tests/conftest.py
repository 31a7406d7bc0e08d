# SPDX-License-Identifier: MIT
"""Fixtures, the choice of guests, and the closing count. docs/testing.md describes them."""
import collections

import pytest

import harness
from harness import cmocka
from harness.guest import Guest
from harness.recording import Recorder

# (kernel, CPU). The first runs every guest test, the second those marked "matrix".
GUESTS = [("6.12", "max"), ("6.1", "cortex-a72"), ("6.12", "cortex-a72"), ("6.1", "max")]
DEBUG_GUEST = ("debug", "max")

guests = {}
outcomes = {}


def kernel_and_cpu(text):
    kernel, _, cpu = text.partition("/")
    return kernel, cpu or "max"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="every kernel and CPU, and slow tests")
    parser.addoption("--guest", action="append", default=[], type=kernel_and_cpu,
                     metavar="KERNEL[/CPU]", help="only the guest tests, on this guest; may repeat")


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def guests_for(test, config):
    debug = test.get_closest_marker("debug")
    if debug and debug.kwargs.get("only"):
        return [key for key in config.getoption("guest") if key[0] == "debug"] or [DEBUG_GUEST]
    if config.getoption("guest"):
        return config.getoption("guest")
    if config.getoption("all"):
        once = test.get_closest_marker("slow") and not test.get_closest_marker("matrix")
        return GUESTS[:1 if once else None] + ([DEBUG_GUEST] if debug else [])
    return GUESTS[:2] if test.get_closest_marker("matrix") else GUESTS[:1]


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    chosen = any(mark.args[0] == "guest" for mark in marks)
    if "guest" in metafunc.fixturenames and not chosen:
        metafunc.parametrize("guest", guests_for(metafunc.definition, metafunc.config),
                             indirect=True, ids="-".join)


def guest_of(item):
    return item.callspec.params.get("guest") if hasattr(item, "callspec") else None


def engine_of(item):
    return item.callspec.params.get("recorder") if hasattr(item, "callspec") else None


def is_quick(item):
    """Stepping is slow, so "make test" does it only where a mark picks the test out."""
    return engine_of(item) != "step" or any(map(item.get_closest_marker, ("stepped", "matrix")))


def is_wanted(item, config):
    debug = item.get_closest_marker("debug")
    if debug and guest_of(item) == DEBUG_GUEST and engine_of(item) == "step" and \
            not debug.kwargs.get("step", True):
        return False
    if item.get_closest_marker("slow") and not config.getoption("all"):
        return False
    if config.getoption("guest"):
        return guest_of(item) in config.getoption("guest")
    return config.getoption("all") or guest_of(item) != DEBUG_GUEST and is_quick(item)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item, config)])
    order = [None, *GUESTS, DEBUG_GUEST, *config.getoption("guest")]
    items[:] = sorted((item for item in items if is_wanted(item, config)),
                      key=lambda item: order.index(guest_of(item)))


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
    if not (harness.REFERENCE / "tools" / "qbdt.py").is_file():
        pytest.skip(f"no independent reader in {harness.REFERENCE}; set TIPTOE_REFERENCE")
    return harness.REFERENCE


@pytest.fixture
def guest(request, tmp_path_factory, tmp_path):
    """A Guest, booted on first use, whose `dir` is the test's tmp_path."""
    if request.param not in guests:
        stop_guests()
        # Open to the guest's other users. On the host, its parent keeps them out.
        share = tmp_path_factory.getbasetemp()
        share.chmod(0o755)
        guests[request.param] = Guest(*request.param, share)
    guest = guests[request.param]
    tmp_path.chmod(0o777)
    guest.dir = tmp_path
    yield guest
    guest.reset()


@pytest.fixture(params=["step", "fast"])
def recorder(request, guest):
    """A test that takes this runs on every engine."""
    return Recorder(guest, request.param)
