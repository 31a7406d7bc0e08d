# SPDX-License-Identifier: MIT
"""What the tests of Android share."""
import tarfile
import zipfile

from harness import BUILD

MEMBER = "lib/arm64-v8a/libapp.so"
MEMBER_OFFSET = 16384


def unpack_bundle(to):
    [archive] = BUILD.glob("tiptoe-*-android.tar.gz")
    with tarfile.open(archive) as bundle:
        bundle.extractall(to)
    return to / archive.name.removesuffix(".tar.gz")


def write_apk(path, library):
    member = zipfile.ZipInfo(MEMBER)
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as apk:
        apk.writestr("classes.dex", bytes(5000), zipfile.ZIP_DEFLATED)
        member.extra = bytes(MEMBER_OFFSET - apk.fp.tell() - zipfile.sizeFileHeader - len(MEMBER))
        apk.writestr(member, library.read_bytes())
