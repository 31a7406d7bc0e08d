#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: root.sh LINK [SUITE PACKAGE...]
# Points LINK at a directory with root.img: a read-only Debian arm64 system, with the PACKAGEs on
# top of those below. No package's scripts are run; the little that they would do is done here.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PACKAGES=(
	base-passwd bash busybox-static coreutils dash grep gzip kmod libc-bin libc6-dbg mount
	gdb-minimal luajit openssl python3 sed sqlite3 strace util-linux valgrind xz-utils
)

build() {
	local result=$1 suite=$2 applet
	shift 2
	apt_open "$suite" arm64
	apt_unpack_all tree "${PACKAGES[@]}" "$@"
	rm -rf tree/usr/share/{doc,info,locale,man}
	mkdir -p tree/{dev,mnt,proc,run,sys,tmp,var/tmp}
	chmod 1777 tree/var/tmp
	cp tree/usr/share/base-passwd/passwd.master tree/etc/passwd
	cp tree/usr/share/base-passwd/group.master tree/etc/group
	echo '127.0.0.1 localhost tiptoe' >tree/etc/hosts
	ln -s ../proc/self/mounts tree/etc/mtab
	qemu-aarch64 tree/sbin/ldconfig -r tree
	for applet in $(qemu-aarch64 tree/bin/busybox --list); do
		[ -n "$(find tree/usr/{bin,sbin} -name "$applet")" ] ||
			ln -s busybox "tree/usr/bin/$applet"
	done
	# Uncompressed, so that the emulated CPU has nothing to do but read what it needs.
	mkfs.erofs --quiet --all-root -x-1 "$result/root.img" tree
}

cached "$1" root-arm64 build "${2:-$(host_suite)}" "${@:3}"
