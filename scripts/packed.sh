#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: packed.sh LINK ARCH
# Points LINK at a directory with Debian's sha256sum for ARCH, and packed: the same, packed by UPX.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	local result=$1 arch=$2
	apt_open "$(host_suite)" "$arch"
	apt_unpack program coreutils
	apt_open "$(host_suite)-backports" "$(dpkg --print-architecture)"
	apt_unpack packer upx-ucl
	cp program/usr/bin/sha256sum "$result"
	packer/usr/bin/upx-ucl -qqq -o "$result/packed" "$result/sha256sum"
}

cached "$1" "packed-$2" build "$2"
