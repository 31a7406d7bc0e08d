#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: kernel.sh LINK NAME ARCH
# Points LINK at a kernel from kernels.list:
#   image     what QEMU boots
#   release   its "uname -r"
#   headers/  what modules are built against, on this machine
#   boot/     the modules that the guest's init loads, in the order of their names
#   modules/  the rest of the guest's /lib/modules/RELEASE
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

BOOT_MODULES=(virtio_pci virtio_console virtio_blk erofs overlay 9pnet_virtio 9p)
OTHER_MODULES=(loop)

# pick_modules RELEASE DIR MODULE...: copies them from ./tree with what they need, in load order.
# They are unpacked here, where that is not emulated.
pick_modules() {
	local release=$1 dir=$2 number=10 files file name
	shift 2
	mkdir -p "$dir"
	files=$(modprobe -C /dev/null -d tree -S "$release" --show-depends -a "$@" |
		sed -n 's|^insmod .*/\(lib/modules/[^ ]*\).*|tree/\1|p' | awk '!seen[$0]++')
	for file in $files; do
		name=${file##*/}
		[ "${dir##*/}" != boot ] || name=$((number++))-$name
		xz -dcf "$file" >"$dir/${name%.xz}"
	done
}

debian() {
	local result=$1 host_arch=$2 arch=$3 suite=$4 flavour=$5 headers release common kbuild
	apt_open "$suite" "$arch"
	headers=$(apt_dependency "linux-headers-$flavour" linux-headers-)
	release=${headers#linux-headers-}
	common=$(apt_dependency "$headers" 'linux-headers-.*-common')
	kbuild=$(apt_dependency "$headers" linux-kbuild-)
	apt_unpack tree "linux-image-$release"
	apt_unpack "$result" "$headers" "$common"
	# Kbuild's own programs have to run here.
	apt_open "$suite" "$host_arch"
	apt_unpack "$result" "$kbuild"
	ln -s "usr/src/$headers" "$result/headers"
	# shellcheck disable=SC2016 # make expands it
	sed -i 's|/usr/src/|$(realpath $(dir $(realpath $(lastword $(MAKEFILE_LIST))))..)/|' \
		"$result/headers/Makefile"

	echo "$release" >"$result/release"
	mv "tree/boot/vmlinuz-$release" "$result/image"
	[ -d tree/lib ] || ln -s usr/lib tree/lib
	depmod -b tree "$release"
	pick_modules "$release" "$result/boot" "${BOOT_MODULES[@]}"
	pick_modules "$release" "$result/modules" "${OTHER_MODULES[@]}"
	cp "tree/lib/modules/$release"/modules.{order,builtin,builtin.modinfo} "$result/modules"
}

line=$(awk -v name="$2" -v arch="$3" '$1 == name "" && $2 == arch' "$(dirname "$0")/kernels.list")
[ -n "$line" ] || die "scripts/kernels.list has no $3 kernel called '$2'"
read -r -a fields <<<"$line"
cached "$1" "kernel-$2-$3" "${fields[2]}" "$(dpkg --print-architecture)" "$3" "${fields[@]:3}"
