#!/bin/bash
# SPDX-License-Identifier: MIT
# Builds ./tiptoe.ko for an Android device. ../README.md has the recipe.
here=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/lib.sh
. "$here/lib.sh"

USAGE="usage: ${0##*/} [--config FILE] [--symvers FILE] [--out DIR] TREE [MAKE_ARGUMENT...]"
# These describe the tools or the packaging. What depends on them shows under its own name.
HARMLESS='(CC|GCC|CLANG|AS|LD|LLD|PAHOLE|RUSTC|RUSTC_LLVM|BINDGEN)_VERSION(_TEXT)?'
HARMLESS+='|(CC|AS|LD|PAHOLE|RUSTC)_(HAS|HAVE|CAN|NO|SUPPORTS)_.*|(TOOLS_SUPPORT_)?RELR|WERROR'
HARMLESS+='|LOCALVERSION.*|TRIM_UNUSED_KSYMS|UNUSED_KSYMS_WHITELIST|MODULE_SIG_KEY'
HARMLESS+='|MODULE_SIG_PROTECT(_LIST)?|UAPI_HEADER_TEST|DEBUG_INFO_COMPRESSED.*'

# values FILE: the options that are set, sorted. FILE may be packed, or have come through "adb shell".
values() {
	zcat -f "$1" | tr -d '\r' | { grep -aoP '^CONFIG_\w+=.*' || true; } | sort
}

kbuild() {
	make -s -C "$source" O="$out" "${arguments[@]}" "$@" ||
		die "cannot run 'make $*' in $source" \
			"put the branch's Clang first on PATH, and install the tools that README.md lists"
}

check_branch() {
	local device tree
	device=$(zcat -f "$config" | grep -aoP '^# Linux/\S+ \K\d+\.\d+') || return 0
	tree=$(sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' "$source/Makefile" | paste -sd.)
	[ "$device" = "$tree" ] || die "the device runs Linux $device, but $source is Linux $tree" \
		"get the branch that 'uname -r' names on the device"
}

# An option can move a structure only if a header or the compiler's flags depend on it.
check_configuration() {
	local name lines=() hint="use the device's own release of the kernel, and that branch's tools"
	values "$out/.config" >"$work/result"
	grep -rhoP 'CONFIG_\K\w+' "$source"/{include,arch/arm64/include,{.,arch/arm64}/Makefile} \
		"$source"/scripts/Makefile.* | sed 's/_MODULE$/\n&/; s/\n.*//' | sort -u >"$work/used"
	for name in $(comm -3 "$work"/{device,result} | grep -oP '^\s*CONFIG_\K\w+' | sort -u |
		comm -12 - "$work/used" | { grep -vxE "$HARMLESS" || true; }); do
		lines+=("$(printf '  CONFIG_%s is %s on the device, and %s here' "$name" \
			"$(grep -oP "^CONFIG_$name=\K.*" "$work/device" || echo off)" \
			"$(grep -oP "^CONFIG_$name=\K.*" "$work/result" || echo off)")")
		[ "$name" != DEBUG_INFO_BTF ] || command -v pahole >/dev/null ||
			hint="install pahole (Debian's dwarves): without it, the kernel drops BTF"
	done
	[ ${#lines[@]} = 0 ] ||
		die "a module from $source could crash the device:$(printf '\n%s' "${lines[@]}")" "$hint"
}

prepare() {
	mkdir -p "$out"
	out=$(realpath "$out")
	zcat -f "$config" | tr -d '\r' >"$out/.config"
	# These name files of the machine that built the device's kernel.
	"$source/scripts/config" --file "$out/.config" -d TRIM_UNUSED_KSYMS -u MODULE_SIG_KEY \
		-u MODULE_SIG_PROTECT_LIST
	prefer_clang_of "$out/.config"
	arguments=(LLVM=1 "${arguments[@]}")
	kbuild olddefconfig
	check_configuration
	kbuild modules_prepare
	if [ -z "$symvers" ]; then
		echo "Compiling the kernel for its symbols' versions, which takes a while"
		kbuild vmlinux
		symvers=$out/vmlinux.symvers
	fi
	cp "$symvers" "$out/Module.symvers"
}

# A device exports only what its branch lists, though the tree was built with every symbol.
check_imports() {
	local lacking
	grep -qx CONFIG_TRIM_UNUSED_KSYMS=y "$work/device" || return 0
	find "$source"/{android,gki/aarch64/symbols} -type f \( -path '*/symbols/*' -o \
		-name 'abi_gki_aarch64*' \) ! -name '*.*' -exec cat {} + 2>/dev/null |
		tr -d '[:blank:]' | sort -u >"$work/listed" || true
	[ -s "$work/listed" ] || return 0
	lacking=$(llvm-nm -uj "$work/module/tiptoe.ko" | sort | comm -23 - "$work/listed" | xargs)
	[ -z "$lacking" ] || die "this branch does not export $lacking" \
		"add them to kmod/unexported.h, which finds functions by name"
}

options=$(getopt -n "${0##*/}" -o h -l config:,symvers:,out:,help -- "$@") || die "$USAGE"
eval set -- "$options"
config='' symvers='' out=kernel-out
while [ "$1" != -- ]; do
	case $1 in
	--config) config=$2 ;;
	--symvers) symvers=$2 ;;
	--out) out=$2 ;;
	*) echo "$USAGE" && exit ;;
	esac
	shift 2
done
[ $# -gt 1 ] || die "name the kernel's tree" "$USAGE"
[ -f "$2/Makefile" ] || die "$2 is not a kernel's tree: it has no Makefile"
tree=$(realpath "$2")
source=$tree
[ ! -d "$tree/source" ] || source=$(realpath "$tree/source")
arguments=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- LLVM_IAS=1 "${@:3}")
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

[ -z "$symvers" ] || grep -qsP '^0x\w+\t\w+\tvmlinux\t' "$symvers" ||
	die "$symvers is not a list of the kernel's symbols" "give the release's vmlinux.symvers"
touch "$work/device"
if [ -n "$config" ]; then
	[ -f "$config" ] || die "there is no file $config"
	values "$config" >"$work/device" || true
	grep -qx CONFIG_ARM64=y "$work/device" || die "$config is not an arm64 kernel's configuration" \
		"get it with 'adb pull /proc/config.gz'"
	check_branch
fi

if [ -f "$tree/include/config/auto.conf" ]; then
	out=$tree
	prefer_clang_of "$out/.config"
	[ -z "$config" ] || check_configuration
	[ -z "$symvers" ] || [ -f "$out/Module.symvers" ] || cp "$symvers" "$out/Module.symvers"
	[ -f "$out/Module.symvers" ] || die "there is no Module.symvers in $out" \
		"build the kernel there, or give --symvers the vmlinux.symvers of the same build"
	[ -z "$symvers" ] || cmp -s "$symvers" "$out/Module.symvers" ||
		die "$out has a Module.symvers that differs from $symvers" "delete it, or leave out --symvers"
else
	[ -n "$config" ] || die "$tree is not prepared, and there is no --config" \
		"give the device's configuration: 'adb pull /proc/config.gz'"
	prepare
fi

"$here/module.sh" "$here" "$out" "$work/module" "${arguments[@]}"
check_imports
cp "$work/module/tiptoe.ko" .
echo "Built tiptoe.ko for $(<"$out/include/config/kernel.release")"
