#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: module.sh SOURCE HEADERS DIR [MAKE_ARGUMENT...]
# Builds SOURCE/Kbuild in DIR. Before Linux 6.13, Kbuild puts objects beside their sources, so it
# is given a tree of links to them.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

suits_kbuild() {
	[[ $1 =~ ^[[:alnum:]/._+@~-]+$ ]]
}

[ -f "$2/Makefile" ] || die "there are no kernel headers in $2" "install them, or set KDIR"
mkdir -p "$3"
source=$(realpath "$1") headers=$(realpath "$2") result=$(realpath "$3")
shift 3
suits_kbuild "$headers" || die "Kbuild cannot work in $headers" \
	"set XDG_CACHE_HOME or KDIR to a path without spaces or punctuation"

# A kernel that was built with Clang needs the same of its modules, unless the caller names one.
toolchain=() config=$headers/include/config/auto.conf
if grep -qx CONFIG_CC_IS_CLANG=y "$config" && [[ ! " $*" =~ \ (LLVM=|CC=[^\ ]*clang) ]]; then
	prefer_clang_of "$config"
	toolchain=(CC=clang)
	! grep -qx CONFIG_LD_IS_LLD=y "$config" || toolchain+=(LLVM=1)
	! grep -qx CONFIG_AS_IS_LLVM=y "$config" || toolchain+=(LLVM_IAS=1)
fi

work=$result
if ! suits_kbuild "$work"; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
fi
find "$work" -xtype l -delete
cp -sf "$source/Kbuild" "$work"
for dir in "$source"/{isa,kmod}; do
	[ ! -d "$dir" ] || cp -rsf "$dir" "$work"
done
# A module's BTF needs the kernel's vmlinux, which headers do not have.
make -s -C "$headers" M="$work" CONFIG_DEBUG_INFO_BTF_MODULES= "$@" "${toolchain[@]}" modules
[ "$work" = "$result" ] || cp "$work"/*.ko "$result"
touch "$result"/*.ko
