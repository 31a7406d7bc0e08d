#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: configured-root.sh LINK PACKAGE...
# Points LINK at a directory with root.img: a system for this machine's architecture in which,
# unlike in the guests' own roots, dpkg has really installed the PACKAGEs.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

build() {
	local result=$1 suite=$2
	shift 2
	apt_open "$suite" "$(dpkg --print-architecture)"
	# shellcheck disable=SC2016 # mmdebstrap's shell expands it
	mmdebstrap --quiet --variant=apt --include="$*" --format=null \
		--customize-hook='mkfs.erofs --quiet -x-1 --exclude-regex="^(dev|proc|sys|tmp)/" "$1/tmp/root.img" "$1"' \
		--customize-hook='download /tmp/root.img root.img' "$suite" - - <apt/sources.list
	mv root.img "$result"
}

cached "$1" configured-root build "$(host_suite)" "${@:2}"
