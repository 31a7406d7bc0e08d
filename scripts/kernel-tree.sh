#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: kernel-tree.sh TREE IMAGE ARCH BUILD >INITRAMFS
# For "tiptoe vm --kernel": checks TREE, which is the build tree or the headers of the kernel IMAGE,
# builds the module against it, and packs that with BUILD/ARCH's programs. TREE is only read.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/lib.sh
. "$scripts/lib.sh"
BASH_ARGV0=tiptoe

tree=$1 image=$2 arch=$3 programs=$4/$3
source=${scripts%/*}
fragments=("$scripts/guest.config" "$scripts/guest-$arch.config")
# What the kernel was built with. Its .config may have been changed since.
built=$tree/include/config/auto.conf

# The guest's init can load these.
declare -A MODULE_OF=(
	[CONFIG_VIRTIO_PCI]=virtio_pci [CONFIG_VIRTIO_BLK]=virtio_blk
	[CONFIG_VIRTIO_CONSOLE]=virtio_console [CONFIG_EROFS_FS]=erofs [CONFIG_OVERLAY_FS]=overlay
	[CONFIG_NET_9P]=9pnet [CONFIG_NET_9P_VIRTIO]=9pnet_virtio [CONFIG_9P_FS]=9p
)
# With these, the module does not build or does not load.
UNWANTED=(CONFIG_PREEMPT_RT CONFIG_MODULE_SIG_FORCE)
KEPT_DAYS=7

need_files() {
	local file
	for file; do
		[ -f "$file" ] || die "the kernel in $tree is not built: there is no ${file#"$tree"/}" \
			"run 'make ${image##*/} modules' for it"
	done
}

# Sets drivers to the modules that the guest has to load.
check_options() {
	local config=$built option lacking=()
	[ -f "$config" ] || config=$tree/.config
	drivers=()
	while IFS='=' read -r option _; do
		if [ -v "MODULE_OF[$option]" ] && grep -qx "$option=m" "$config"; then
			drivers+=("${MODULE_OF[$option]}")
		elif ! grep -qx "$option=y" "$config"; then
			lacking+=("$option=y")
		fi
	done < <(grep -h '^CONFIG_' "${fragments[@]}")
	for option in "${UNWANTED[@]}"; do
		! grep -qx "$option=y" "$config" || lacking+=("$option=n")
	done
	[ ${#lacking[@]} = 0 ] || die "the kernel in $tree needs ${lacking[*]}" \
		"change that and build it again; Linux's merge_config.sh can add ${fragments[*]}"
}

# The kernel names its compiler. module.sh sees to Clang.
build_module() {
	local compiler machine=${arch/arm64/aarch64} cross
	cross=${CROSS_COMPILE:-$machine-linux-gnu-}
	compiler=$(sed -n 's/^CONFIG_CC_VERSION_TEXT="\?\([^ ]*gcc[^ ]*\) .*/\1/p' "$built")
	[[ -z ${CROSS_COMPILE:-} && $("$compiler" -dumpmachine 2>/dev/null) = "$machine"-* ]] ||
		compiler=${cross}gcc
	echo "tiptoe: building the module for $release" >&2
	env -u KBUILD_OUTPUT MAKEFLAGS="-j$(nproc)" "$scripts/module.sh" "$source" "$tree" "$1" \
		ARCH="$arch" CROSS_COMPILE="$cross" CC="$compiler" >&2 ||
		die "cannot build the module against $tree" \
			"it needs the kernel's source, its compiler (or CROSS_COMPILE), and the symbols named above"
}

# Sets module. It is kept by content, since a tree that was unpacked can have any times.
find_module() {
	local kept=$CACHE/modules-for-trees key
	key=$({
		cat "$image" "$tree/Module.symvers" "$built" "$scripts"/{module,kernel-tree}.sh
		find "$source"/{Kbuild,isa,kmod} -type f -print0 | sort -z | xargs -0 cat
	} | sha256sum | cut -c1-32)
	module=$kept/$key.ko
	mkdir -p "$kept"
	if [ ! -f "$module" ]; then
		build_module "$work/module"
		cp "$work/module/tiptoe.ko" "$module.$$"
		mv "$module.$$" "$module"
	fi
	touch "$module"
	find "$kept" -type f -mtime +$KEPT_DAYS -delete 2>/dev/null || true
}

# An image that is packed in another way than by gzip keeps its release to itself.
check_release() {
	local own
	own=$(zcat -f "$image" 2>/dev/null | grep -aoP '\d+\.\d+\.\d[!-~]*(?= \([!-~]+@)' | sed -n 1p) ||
		true
	[ "${own:-$release}" = "$release" ] || die "$image is Linux $own, but $tree is for $release" \
		"give the headers of the same build"
}

# Sets modules to the directory that has modules.order: the build tree, or an installed one.
find_modules() {
	local top
	for modules in "$tree" "${tree%/build}" \
		{"$(dirname "$image")"{,/..},"$tree"/../../..}{,/usr}/lib/modules/"$release"; do
		[ ! -f "$modules/modules.order" ] || return 0
	done
	modules=
	top=$(dirname "$image")
	[ ${#drivers[@]} = 0 ] || die "the kernel needs these modules to boot: ${drivers[*]}" \
		"build them in, or install them with 'make modules_install INSTALL_MOD_PATH=$top'"
}

# Copies the drivers, with what they need, under names that sort in the order of loading.
add_drivers() {
	local installed=$work/installed/lib/modules/$release number=100 files file
	mkdir -p "$installed"
	cp "$work"/kernel/modules/* "$installed"
	# From Linux 6.2, the list has the names of object files.
	while read -r file; do
		for file in "$modules/${file%.*}".ko{,.gz,.xz,.zst}; do
			[ ! -f "$file" ] || printf '%s\0' "$file"
		done
	done <"$modules/modules.order" | xargs -0r ln -sfrt "$installed"
	depmod -b "$work/installed" "$release"
	files=$(modprobe -C /dev/null -d "$work/installed" -S "$release" --show-depends -a "$@") ||
		die "the kernel in $tree lacks some of its modules: $*" "run 'make modules' for it"
	while read -r file; do
		zstd -qdcf "$(realpath "$installed/$file")" >"$work/kernel/boot/$number-${file%.ko*}.ko"
		number=$((number + 1))
	done < <(sed -n 's|^insmod .*/\([^/ ]*\.ko[^/ ]*\).*|\1|p' <<<"$files" | awk '!seen[$0]++')
}

check_options
need_files "$image" "$built" "$tree"/{include/generated/utsrelease.h,Module.symvers}
[[ -x $programs/init && -x $programs/tiptoe ]] ||
	die "there are no $arch guests in $4" "'make' in tiptoe's source directory builds them"
release=$(cut -d'"' -f2 "$tree/include/generated/utsrelease.h")
check_release
find_modules

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/kernel/{boot,modules}
echo "$release" >"$work/kernel/release"
touch "$work"/kernel/modules/modules.{order,builtin,builtin.modinfo}
[ -z "$modules" ] || cp "$modules"/modules.{order,builtin,builtin.modinfo} "$work/kernel/modules"
[ ${#drivers[@]} = 0 ] || add_drivers "${drivers[@]}"
find_module
"$scripts/initramfs.sh" "$work/initramfs" "$work/kernel" "$programs"/{init,tiptoe} "$module" >&2
cat "$work/initramfs"
