#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: deb.sh DIR
# Builds Debian's packages in DIR, from a copy of the source, because dpkg writes beside that.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

mkdir -p "$1/source"
rm -f "$1"/*.{deb,changes,buildinfo}
find "$1/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
cp -a Kbuild LICENSE* Makefile README.md bpf debian docs examples format kmod mk packaging scripts \
	user "$1/source"
(cd "$1/source" && env -u MAKEFLAGS -u BUILD DEB_BUILD_OPTIONS=noautodbgsym \
	dpkg-buildpackage --build=binary --no-sign --no-pre-clean)
ls "$1"/*.deb
