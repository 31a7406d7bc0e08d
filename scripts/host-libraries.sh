#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: host-libraries.sh DIR [CAPSTONE_LINK ARCH]
# Writes DIR/cflags and DIR/libs, as pkg-config gives them. A Capstone 5 that the machine lacks is
# fetched only if CAPSTONE_LINK is given, and is then known to later runs through DIR/capstone.pc.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

pkg_config=${PKG_CONFIG:-pkg-config}
capstone='capstone >= 5, capstone < 6'
libraries=(libbpf libelf minizip ncursesw zlib libzstd jansson libutf8proc)
mkdir -p "$1"
PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$(realpath "$1")
export PKG_CONFIG_PATH
[ -f "$1/capstone/lib/libcapstone.a" ] || rm -f "$1/capstone.pc"

if [ $# -gt 1 ] && ! $pkg_config --exists "$capstone"; then
	"$(dirname "$0")/libraries.sh" "$2" "$3"
	ln -sfn "$(realpath "$2")" "$1/capstone"
	# shellcheck disable=SC2016 # pkg-config expands it
	printf '%s\n' 'includedir=${pcfiledir}/capstone/include' 'Name: capstone' 'Version: 5' \
		'Description: fetched' 'Libs: ${pcfiledir}/capstone/lib/libcapstone.a' >"$1/capstone.pc"
fi
for library in "${libraries[@]}"; do
	$pkg_config --exists "$library" || die "pkg-config does not find $library" \
		"install what docs/guides/installing.md lists; on Debian, 'make packages' does"
done
$pkg_config --exists "$capstone" || die "pkg-config does not find Capstone 5" \
	"install it, or name its directory in PKG_CONFIG_PATH; on Debian, 'make capstone' fetches it"

# A file that stays the same keeps its time, so that nothing is compiled again.
update() {
	cmp -s "$1" - <<<"$2" || echo "$2" >"$1"
}
update "$1/cflags" "$($pkg_config --cflags "${libraries[@]}") -idirafter $($pkg_config --variable=includedir capstone)"
update "$1/libs" "$($pkg_config --libs capstone "${libraries[@]}")"
