#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: root.sh LINK ARCH [SUITE PACKAGE...]
# Points LINK at a directory with root.img: a read-only Debian system for ARCH, with the PACKAGEs
# on top of those below. No package's scripts are run; the little that they would do is done here.
# sysroot/ has the same files, for a debugger; and for amd64 there is a libZydis.so to link with.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PACKAGES=(
	age base-passwd bash busybox-static coreutils dash grep gzip kmod libc-bin libc6-dbg mount
	gdb-minimal luajit openssl python3 ripgrep sed sqlite3 strace util-linux valgrind xz-utils
)

build() {
	local result=$1 arch=$2 suite=$3 qemu=qemu-aarch64 applet
	shift 3
	if [ "$arch" = amd64 ]; then
		qemu='qemu-x86_64'
		# tiptoe needs the library, whose own package changes its name with each release.
		PACKAGES+=(libzydis-dev)
	fi
	apt_open "$suite" "$arch"
	apt_unpack_all tree "${PACKAGES[@]}" "$@"
	rm -rf tree/usr/share/{doc,info,locale,man}
	mkdir -p tree/{dev,mnt,proc,run,sys,tmp,var/tmp}
	chmod 1777 tree/var/tmp
	cp tree/usr/share/base-passwd/passwd.master tree/etc/passwd
	cp tree/usr/share/base-passwd/group.master tree/etc/group
	echo '127.0.0.1 localhost tiptoe' >tree/etc/hosts
	ln -s ../proc/self/mounts tree/etc/mtab
	$qemu tree/sbin/ldconfig -r tree
	for applet in $($qemu tree/bin/busybox --list); do
		[ -n "$(find tree/usr/{bin,sbin} -name "$applet")" ] ||
			ln -s busybox "tree/usr/bin/$applet"
	done
	[ "$arch" != amd64 ] || cp -L tree/usr/lib/*/libZydis.so "$result"
	# Uncompressed, so that the emulated CPU has nothing to do but read what it needs.
	mkfs.erofs --quiet --all-root -x-1 "$result/root.img" tree
	mv tree "$result/sysroot"
}

cached "$1" "root-$2" build "$2" "${3:-$(host_suite)}" "${@:4}"
