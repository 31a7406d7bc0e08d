#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: android.sh OUT PROGRAM
# Packs the Android bundle.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=$(basename "$1" .tar.gz)
bundle=$work/$name

mkdir -p "$bundle/module"
aarch64-linux-gnu-strip "$2" -o "$bundle/tiptoe"
cp -r LICENSE LICENSES "$bundle"
# Android has no descriptions of terminals, which the viewer needs.
infocmp -x xterm-256color | tic -x -o "$bundle/terminfo" -
cp docs/guides/android.md "$bundle/README.md"
cp -r isa kmod Kbuild packaging/android/* scripts/{lib,module}.sh "$bundle/module"
rm -r "$bundle"/module/{isa,kmod}/x86
tar -czf "$1" -C "$work" --owner=0 --group=0 --sort=name "$name"
