#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: packed.sh LINK ARCH
# Points LINK at a directory with some of Debian's programs for ARCH, and NAME.upx: each, packed by UPX.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	local result=$1 arch=$2
	apt_open "$(host_suite)" "$arch"
	apt_unpack program coreutils busybox-static
	apt_open "$(host_suite)-backports" "$(dpkg --print-architecture)"
	apt_unpack packer upx-ucl
	for program in program/usr/bin/{sha256sum,base64} program/bin/busybox; do
		cp "$program" "$result"
		packer/usr/bin/upx-ucl -qqq -o "$result/${program##*/}.upx" "$program"
	done
}

cached "$1" "packed-$2" build "$2"
