#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: compile-kernel.sh LINK SOURCE NAME [MAKE_ARGUMENT]
# Points LINK at an arm64 kernel built from SOURCE, laid out as kernel.sh says. Its configuration is
# "make allnoconfig" with the guest's fragments, tests.config and NAME.config. Its headers/ is the
# build tree, less the object files.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kbuild() {
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$source" O="$PWD/objects" ARCH=arm64 \
		CROSS_COMPILE=aarch64-linux-gnu- KBUILD_BUILD_USER=tiptoe KBUILD_BUILD_HOST=tiptoe \
		${toolchain:+"$toolchain"} "$@"
}

# Kconfig silently drops an option that is misspelt or lacks what it depends on.
configure() {
	local lost
	printf '%s\n' "$@" >wanted
	kbuild KCONFIG_ALLCONFIG="$PWD/wanted" allnoconfig
	lost=$(comm -23 <(sort wanted) <(sort objects/.config) | xargs)
	[ -z "$lost" ] || die "these options did not take: $lost" \
		"add what they depend on to scripts/$kernel.config"
}

build() {
	local result=$1 source=$2 toolchain=$3
	shift 3
	configure "$@"
	echo "  KBUILD  the $kernel kernel, which takes a while"
	kbuild Image modules

	mkdir "$result"/{boot,modules}
	cd objects
	cp modules.{order,builtin,builtin.modinfo} "$result/modules"
	cp include/config/kernel.release "$result/release"
	ln -s headers/arch/arm64/boot/Image "$result/image"
	find . -path ./scripts -prune -o -type f \( -name '*.[oa]' -o -name '.*.cmd' -o -name '.tmp_*' \) \
		-exec rm {} +
	mv "$PWD" "$result/headers"
}

kernel=$3
# As arguments, the options are part of the recipe, and their comments are not.
mapfile -t options < <(cd "$(dirname "$0")" &&
	grep -h '^CONFIG_' {guest,guest-arm64,tests,"$kernel"}.config | sort -u)
cached "$1" "kernel-$kernel-arm64" build "$(realpath "$2")" "${4:-}" "${options[@]}"
