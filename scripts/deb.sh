#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: deb.sh DIR
# Builds Debian's packages in DIR, from a copy of the source, because dpkg writes beside that.
# DIR/guests is packed apart: it holds kernels and roots that were fetched, as debian/rules may not.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

mkdir -p "$1/source"
rm -f "$1"/*.{deb,changes,buildinfo}
find "$1/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
cp -a Kbuild LICENSE* Makefile ./*.md bpf debian docs examples format isa kmod mk packaging python scripts \
	user "$1/source"
(cd "$1/source" && env -u MAKEFLAGS -u BUILD DEB_BUILD_OPTIONS=noautodbgsym \
	dpkg-buildpackage --build=binary --no-sign --no-pre-clean -Ppkg.tiptoe.own-capstone)
scripts/fill.sh packaging/guests.control.in "$1/guests/DEBIAN/control" \
	"VERSION=$(dpkg-parsechangelog --show-field Version)"
dpkg-deb --root-owner-group -Zzstd --build "$1/guests" "$1"
rm -r "$1/guests"
ls "$1"/*.deb
