# SPDX-License-Identifier: MIT
import shutil

import pytest

from harness import ROOT, run, succeeded
from harness.arch import ARM64
from harness.guest import Kind

# A Debian system with a compiler, entered from the guest.
IN_DEBIAN = """
mount -o loop,ro -t erofs root.img /mnt && mount -t proc proc /mnt/proc &&
mount --bind /dev /mnt/dev && mount -t tmpfs tmpfs /mnt/tmp && cp -r source /mnt/tmp &&
chroot /mnt make -C /tmp/source module && rmmod tiptoe &&
insmod /mnt/tmp/source/build/kmod/native/tiptoe.ko
"""


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.parametrize("guest", [Kind(ARM64, "6.1", "cortex-a72")], indirect=True, ids="-".join)
def test_make_module_builds_for_the_running_kernel(guest):
    release = guest.run(["uname", "-r"]).stdout.strip()
    succeeded(run(ROOT / "scripts/root.sh", guest.dir / "debian",
                  guest.arch.pick(arm64="arm64", x86_64="amd64"), "bookworm", "make", "findutils",
                  f"linux-headers-{release}", timeout=1800))
    shutil.copy(guest.dir / "debian/root.img", guest.dir)
    for directory in ("kmod", "mk", "scripts"):
        shutil.copytree(ROOT / directory, guest.dir / "source" / directory)
    for file in ("Kbuild", "Makefile"):
        shutil.copy(ROOT / file, guest.dir / "source")

    succeeded(guest.run(["unshare", "--mount", "sh", "-c", "modprobe loop &&" + IN_DEBIAN],
                        timeout=3600))
    succeeded(guest.run("tiptoe record -o /tmp/native.bin -- true"))
    (guest.dir / "root.img").unlink()
