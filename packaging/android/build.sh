#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: build.sh KERNEL_OUT [MAKE_ARGUMENT...]
# Builds ./tiptoe.ko for the arm64 kernel that was built in KERNEL_OUT, with the Clang on PATH. If
# that kernel was built with its symbol lists, an import that they lack fails the build.
here=$(dirname "$0")
# shellcheck source=scripts/lib.sh
. "$here/lib.sh"

[ $# -gt 0 ] || die "name the directory that the kernel was built in" "see ../README.md"
[ -f "$1/Module.symvers" ] || die "there is no Module.symvers in $1" \
	"build the kernel there, or copy in vmlinux.symvers from the same build under that name"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
MAKEFLAGS=-j$(nproc) "$here/module.sh" "$here" "$1" "$work" ARCH=arm64 \
	CROSS_COMPILE=aarch64-linux-gnu- LLVM_IAS=1 "${@:2}"
cp "$work/tiptoe.ko" .
echo "Built tiptoe.ko for $(<"$1/include/config/kernel.release")"
