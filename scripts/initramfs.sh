#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: initramfs.sh OUT KERNEL_DIR INIT TIPTOE MODULE
# Packs all of a guest that depends on its kernel or on our build; user/vm/guest/system.c uses it.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

out=$1 kernel=$2 init=$3 tiptoe=$4 module=$5
release=$(<"$kernel/release")
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"

cp -r "$kernel/boot" "$tree"
install "$init" "$tree/init"
install -D "$tiptoe" "$tree/ours/usr/bin/tiptoe"
install -D -m 644 "$module" "$tree/ours/usr/lib/modules/$release/tiptoe.ko"
cp "$kernel"/modules/* "$tree/ours/usr/lib/modules/$release"
depmod -b "$tree/ours/usr" "$release"

(cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$out.part"
mv "$out.part" "$out"
