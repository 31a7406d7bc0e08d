#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: kernel.sh LINK NAME ARCH
# Points LINK at a kernel from kernels.list:
#   image     what QEMU boots
#   release   its "uname -r"
#   headers/  what modules are built against, on this machine
#   bin/      its compiler, for a kernel that is newer than this machine
#   boot/     the modules that the guest's init loads, in the order of their names
#   modules/  the rest of the guest's /lib/modules/RELEASE
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

BOOT_MODULES=(virtio_pci virtio_console virtio_blk erofs overlay 9pnet_virtio 9p)
OTHER_MODULES=(loop binder_linux)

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

# field FILE OFFSET SIZE: a number in a bzImage's header.
field() {
	od -An --endian=little -j$(($2)) -N"$3" -tu"$3" "$1"
}

# An x86 kernel would spend seconds unpacking itself. QEMU can start the ELF file inside it instead.
unpack_bzimage() {
	local start=$((($(field "$1" 0x1f1 1) + 1) * 512 + $(field "$1" 0x248 4)))
	# The payload ends with its unpacked size.
	dd if="$1" of=payload bs=1M iflag=skip_bytes,count_bytes skip=$start status=none \
		count=$(($(field "$1" 0x24c 4) - 4))
	xz -dc payload 2>/dev/null >"$1" || zstd -qdc payload >"$1"
}

# A newer release's headers need its compiler, and its Kbuild programs need its libraries.
add_compiler() {
	local result=$1 triplet=$2-linux-gnu version=$3 tool
	apt_unpack_all "$result/tools" "gcc-$version-${triplet//_/-}" libelf1t64
	borrow_libraries "$result" "$result"/tools/usr/{bin,libexec} "$result"/usr/lib/linux-kbuild-*
	mkdir "$result/bin"
	ln -s "../tools/usr/bin/$triplet-gcc-$version" "$result/bin/$triplet-gcc"
	for tool in as ld objcopy; do
		ln -s "../tools/usr/bin/$triplet-$tool" "$result/bin"
	done
	ln -s "../tools/usr/bin/$triplet-as" "$result/bin/as"
}

# Recent kernels have the image and the modules in packages of their own.
image_packages() {
	apt-cache "${APT_OPTIONS[@]}" depends "linux-image-$1" |
		grep -oP 'Depends: \Klinux-(base|binary|modules)-.*' || echo "linux-image-$1"
}

debian() {
	local result=$1 host_arch=$2 arch=$3 suite=$4 flavour=$5 compiler=${6:-}
	local headers release common kbuild images
	apt_open "$suite" "$arch"
	headers=$(apt_dependency "linux-headers-$flavour" linux-headers-)
	release=${headers#linux-headers-}
	common=$(apt_dependency "$headers" 'linux-headers-.*-common')
	kbuild=$(apt_dependency "$headers" linux-kbuild-)
	mapfile -t images < <(image_packages "$release")
	apt_unpack tree "${images[@]}"
	apt_unpack "$result" "$headers" "$common"
	# Kbuild's own programs have to run here.
	apt_open "$suite" "$host_arch"
	apt_unpack "$result" "$kbuild"
	[ -z "$compiler" ] ||
		add_compiler "$result" "$(sed 's/amd64/x86_64/; s/arm64/aarch64/' <<<"$arch")" "$compiler"
	ln -s "usr/src/$headers" "$result/headers"
	# shellcheck disable=SC2016 # make expands it
	sed -i 's|/usr/src/|$(realpath $(dir $(realpath $(lastword $(MAKEFILE_LIST))))..)/|' \
		"$result/headers/Makefile"

	echo "$release" >"$result/release"
	cp -L "$(find tree -name 'vmlinuz*' -type f -print -quit)" "$result/image"
	[ "$arch" != amd64 ] || unpack_bzimage "$result/image"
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
