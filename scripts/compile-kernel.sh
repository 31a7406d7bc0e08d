#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: compile-kernel.sh LINK SOURCE NAME ARCH [MAKE_ARGUMENT]
# Points LINK at a kernel built from SOURCE, laid out as kernel.sh says. Its configuration is
# "make allnoconfig" with the guest's and the tests' fragments and NAME.config. Its headers/ is the
# build tree, less the object files.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kbuild() {
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$source" O="$PWD/objects" ARCH="$arch" \
		CROSS_COMPILE="${arch/arm64/aarch64}-linux-gnu-" KBUILD_BUILD_USER=tiptoe KBUILD_BUILD_HOST=tiptoe \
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
	local result=$1 source=$2 toolchain=$3 image=arch/x86/boot/bzImage
	shift 3
	[ "$arch" != arm64 ] || image=arch/arm64/boot/Image
	configure "$@"
	echo "  KBUILD  the $kernel kernel, which takes a while"
	kbuild "${image##*/}" modules

	mkdir "$result"/{boot,modules}
	cd objects
	cp modules.{order,builtin,builtin.modinfo} "$result/modules"
	cp include/config/kernel.release "$result/release"
	ln -s "headers/$image" "$result/image"
	find . -path ./scripts -prune -o -type f \( -name '*.[oa]' -o -name '.*.cmd' -o -name '.tmp_*' \) \
		-exec rm {} +
	mv "$PWD" "$result/headers"
}

kernel=$3 arch=$4
# As arguments, the options are part of the recipe, and their comments are not.
mapfile -t options < <(cd "$(dirname "$0")" &&
	grep -hs '^CONFIG_' {guest,tests,"$kernel"}{,-"$arch"}.config | sort -u)
cached "$1" "kernel-$kernel-$arch" build "$(realpath "$2")" "${5:-}" "${options[@]}"
