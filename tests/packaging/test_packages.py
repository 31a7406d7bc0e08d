# SPDX-License-Identifier: MIT
"""Debian's packages."""
import shutil

import pytest

from harness import BUILD, ROOT, make, run, succeeded, tiptoe
from harness.arch import HOST
from harness.recording import Trace, record_without_the_checkout

pytestmark = pytest.mark.slow

# DKMS makes its signing key when it first builds a module, and depmod its tables.
NOT_OURS = ("/var/lib/dkms/mok.", "/usr/lib/modules/{release}/modules.")


@pytest.fixture(scope="module")
def packages():
    succeeded(make("deb", timeout=3600))
    return [path for path in BUILD.glob("deb/*.deb") if "guests" not in path.name]


def test_the_guests_package_gives_the_program_its_vm(packages, tmp_path):
    for package in *BUILD.glob("deb/tiptoe_*.deb"), *BUILD.glob("deb/tiptoe-guests_*.deb"):
        succeeded(run("dpkg-deb", "--extract", package, tmp_path))
    assert record_without_the_checkout(tmp_path / "usr/bin/tiptoe", tmp_path).end["status"] == 0


def test_they_pass_lintian(packages):
    result = run("lintian", "--fail-on", "error,warning", *BUILD.glob("deb/*.changes"))
    assert (result.returncode, result.stdout) == (0, "")


def test_in_a_clean_guest_they_install_record_and_leave_nothing(packages, tmp_path):
    kernel = HOST.pick(arm64="kernel-6.1", x86_64="kernel-x86_64-6.1")
    release = (BUILD / "deps" / kernel / "release").read_text().strip()
    needed = {word.split()[0] for package in packages for word in succeeded(
        run("dpkg-deb", "--field", package, "Depends")).stdout.split(",")} - {"libtiptoe0"}
    succeeded(run(ROOT / "tests/packaging/configured-root.sh", tmp_path / "debian", "systemd",
                  f"linux-headers-{release}", *sorted(needed), timeout=3600))
    for file in *packages, tmp_path / "debian/root.img", ROOT / "tests/packaging/in-clean-guest.sh":
        shutil.copy(file, tmp_path)
    succeeded(tiptoe("vm", "--arch", HOST, "--kernel", "6.1", "--writable", "--timeout", "1h", "--",
                     "./in-clean-guest.sh", cwd=tmp_path, timeout=3700))
    (tmp_path / "root.img").unlink()

    def said(name):
        return (tmp_path / name).read_text().splitlines()

    assert release in said("modules")[0] and said("modules")[0].endswith(": installed")
    assert Trace(tmp_path / "trace.bin").end["status"] == 0
    assert said("result") == ["Result=success"] and "recorded" in str(said("web.log"))
    assert {"exit", "interrupted"} <= {Trace(path).end["reason"]
                                       for path in tmp_path.glob("web/*.bin")}
    assert not said("named") and not said("loaded")
    assert not [path for path in set(said("before")) ^ set(said("after"))
                if not path.startswith(tuple(start.format(release=release) for start in NOT_OURS))]
