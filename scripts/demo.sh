#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: demo.sh BUILD
# Records Debian's sha256sum in a guest, and shows the trace.
set -euo pipefail

tiptoe=$1/tiptoe
trace=$1/demo/trace.bin

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

mkdir -p "$1/demo"
show "$tiptoe" record --vm -o "$trace" -- sha256sum LICENSE
show "$tiptoe" info "$trace"
show "$tiptoe" verify "$trace"
show "$tiptoe" dump --count 25 "$trace"
printf '\nFor all of it: %s dump %s | less\n' "$tiptoe" "$trace"
