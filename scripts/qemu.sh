#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: qemu.sh LINK
# Points LINK at a directory whose bin/ has Debian 13's QEMU, which runs on that release's libraries.
# Debian 12's lacks LSE2, MOPS and FPAC.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	local result=$1 arch=$2 name
	apt_open trixie "$arch"
	apt_unpack_all "$result/tools" qemu-system-arm qemu-system-x86 qemu-user
	rm -rf "$result"/tools/usr/share/{doc,locale,man}
	mkdir "$result/bin"
	# These two are static. The tests take their logs for the truth.
	mv "$result"/tools/usr/bin/qemu-{aarch64,x86_64} "$result/bin"
	find "$result/tools/usr/bin" -name 'qemu-*' ! -name 'qemu-system-*' -delete
	for name in qemu-system-{aarch64,x86_64}; do
		borrow_libraries "$result" "$result/tools/usr/bin/$name"
		# It would look for its firmware beside the loader.
		cat >"$result/bin/$name" <<-END
			#!/bin/sh
			usr=\${0%/*}/../tools/usr
			exec "\$usr/bin/$name" -L "\$usr/share/qemu" -L "\$usr/share/seabios" "\$@"
		END
		chmod +x "$result/bin/$name"
	done
}

cached "$1" qemu build "$(dpkg --print-architecture)"
