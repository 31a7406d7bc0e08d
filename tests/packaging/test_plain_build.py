# SPDX-License-Identifier: MIT
"""The host target, as a distribution runs it: with no network, and no dpkg, apt or sudo."""
import os

import pytest

from harness import BUILD, ROOT, run, succeeded

# A .pc file of one's own hides the machine's.
OLD_CAPSTONE = "Name: capstone\nDescription: old\nVersion: 4.0.2\n"


def make_offline(directory, pkg_config_path, *args):
    if run("unshare", "--map-root-user", "--net", "true").returncode:
        pytest.skip("cannot make a namespace without a network")
    for name in "apt-cache", "apt-get", "dpkg", "dpkg-deb", "dpkg-query", "sudo":
        (directory / name).write_text(f"#!/bin/sh\necho $0 >>{directory}/used; exit 1\n")
        (directory / name).chmod(0o755)
    result = run("unshare", "--map-root-user", "--net", "make", f"BUILD={directory}/build", *args,
                 cwd=ROOT, env={"PATH": f"{directory}:{os.environ['PATH']}",
                                "XDG_CACHE_HOME": f"{directory}/used",
                                "PKG_CONFIG_PATH": str(pkg_config_path)})
    assert not (directory / "used").exists()
    return result


def test_without_capstone_5_it_says_how_to_get_it(tmp_path):
    (tmp_path / "capstone.pc").write_text(OLD_CAPSTONE)
    result = make_offline(tmp_path, tmp_path, "host")
    assert result.returncode and "Capstone 5" in result.stderr and "make capstone" in result.stderr


def test_only_our_own_tests_make_warnings_errors(tmp_path):
    commands = succeeded(make_offline(tmp_path, BUILD / "host", "--dry-run", "host")).stdout
    assert "-Wall" in commands and "-Werror" not in commands


@pytest.mark.slow
def test_it_builds_and_installs(tmp_path):
    succeeded(make_offline(tmp_path, BUILD / "host", "CFLAGS=-O0", "install-host",
                           f"DESTDIR={tmp_path}/stage"))
    succeeded(run(tmp_path / "stage/usr/local/bin/tiptoe", "verify",
                  ROOT / "tests/released/traces/7a151e8/arm64-threads.bin"))
