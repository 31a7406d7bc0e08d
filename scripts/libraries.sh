#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: libraries.sh LINK ARCH [PACKAGE...]
# Points LINK at include/ and lib/, with the static libraries of Capstone 5 and of the PACKAGEs.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	local result=$1 suite=$2 arch=$3
	shift 3
	# Debian 12's Capstone 4 cannot decode LSE atomics, pointer authentication or SVE.
	apt_open trixie "$arch"
	apt_unpack tree libcapstone-dev
	if [ $# -gt 0 ]; then
		apt_open "$suite" "$arch"
		apt_unpack tree "$@"
	fi
	mkdir "$result/lib"
	mv tree/usr/include "$result"
	mv tree/usr/lib/*/*.a "$result/lib"
}

cached "$1" "libraries-$2" build "$(host_suite)" "${@:2}"
