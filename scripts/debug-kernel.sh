#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: debug-kernel.sh LINK SOURCE
# Points LINK at an arm64 kernel built from SOURCE with debug.config, laid out as kernel.sh says.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kbuild() {
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$source" O="$PWD/objects" ARCH=arm64 \
		CROSS_COMPILE=aarch64-linux-gnu- KBUILD_BUILD_USER=tiptoe KBUILD_BUILD_HOST=tiptoe "$@"
}

# Kconfig silently drops an option that is misspelt or lacks what it depends on.
configure() {
	local lost
	printf '%s\n' "$@" >wanted
	kbuild KCONFIG_ALLCONFIG="$PWD/wanted" allnoconfig
	lost=$(comm -23 <(sort wanted) <(sort objects/.config) | xargs)
	[ -z "$lost" ] || die "these options did not take: $lost" \
		"add what they depend on to scripts/debug.config"
}

build() {
	local result=$1 source=$2
	shift 2
	configure "$@"
	echo "  KBUILD  the debug kernel, which takes a while"
	kbuild Image modules

	mkdir "$result"/{boot,headers,modules}
	(cd "$source" &&
		cp -a --parents Makefile include scripts arch/arm64/{Makefile,include} "$result/headers")
	cd objects
	cp -a --parents .config Module.symvers include scripts arch/arm64/include "$result/headers"
	cp modules.{order,builtin,builtin.modinfo} "$result/modules"
	cp include/config/kernel.release "$result/release"
	cp arch/arm64/boot/Image "$result/image"
}

# As arguments, the options are part of the recipe, and their comments are not.
mapfile -t options < <(grep '^CONFIG_' "$(dirname "$0")/debug.config" | sort)
cached "$1" kernel-debug-arm64 build "$(realpath "$2")" "${options[@]}"
