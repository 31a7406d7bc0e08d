#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: linux-source.sh LINK
# Points LINK at the unpacked source of Debian's Linux 6.1. It is shared: build outside it, with O=.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	apt_open bookworm "$(dpkg --print-architecture)"
	apt_unpack tree linux-source-6.1
	tar -x -f tree/usr/src/linux-source-6.1.tar.xz -C "$1" --strip-components=1 --no-same-owner
}

cached "$1" linux-source-6.1 build
