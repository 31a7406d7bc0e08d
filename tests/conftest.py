# SPDX-License-Identifier: MIT
"""Fixtures, the choice of guests, and the closing count. docs/testing.md describes them."""
import collections

import pytest

import harness
from harness import cmocka
from harness.guest import Guest

# (kernel, CPU). The first runs every guest test, the second those marked "matrix".
GUESTS = [("6.12", "max"), ("6.1", "cortex-a72"), ("6.12", "cortex-a72"), ("6.1", "max")]

outcomes = {}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="every kernel and CPU, and slow tests")


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    chosen = any(mark.args[0] == "guest" for mark in marks)
    if "guest" in metafunc.fixturenames and not chosen:
        guests = GUESTS[:2] if metafunc.definition.get_closest_marker("matrix") else GUESTS[:1]
        if metafunc.config.getoption("all"):
            guests = GUESTS
        metafunc.parametrize("guest", guests, indirect=True, ids="-".join)


def pytest_collection_modifyitems(config, items):
    def guest_number(item):
        wanted = item.callspec.params.get("guest") if hasattr(item, "callspec") else None
        return GUESTS.index(wanted) if wanted else -1

    if not config.getoption("all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    items.sort(key=guest_number)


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


@pytest.fixture(scope="session")
def guests(tmp_path_factory):
    # Open to the guest's other users. On the host, its parent keeps them out.
    share = tmp_path_factory.getbasetemp()
    share.chmod(0o755)
    guests = {key: Guest(*key, share) for key in GUESTS}
    yield guests
    for guest in guests.values():
        guest.stop()


@pytest.fixture
def guest(request, guests, tmp_path):
    """A Guest, booted on first use, whose `dir` is the test's tmp_path."""
    guest = guests[request.param]
    for other in set(guests.values()) - {guest}:
        other.stop()
    tmp_path.chmod(0o777)
    guest.dir = tmp_path
    yield guest
    guest.reset()
