#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: bench.sh BUILD ARCHES [VM_OPTION...]
# Runs bench/run.sh in one guest of each architecture, from a copy of bench/ in its memory, with the
# programs on PATH; then bench/reading.sh on the host, which PARTS calls "reading".
set -euo pipefail

build=$(realpath "$1")
read -ra arches <<<"$2"
root=$PWD
shift 2
parts=${PARTS-}
guest_parts=${parts/reading/}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -r bench "$stage/bench"
cd "$stage"
if [ -z "$parts" ] || [ -n "${guest_parts// /}" ]; then
	for arch in "${arches[@]}"; do
		rm -rf bin
		cp -r "$build/$arch/programs" bin
		"$build/tiptoe" vm --timeout 1h --arch "$arch" --cpu max --accel mttcg "$@" -- \
			env PARTS="$guest_parts" sh -c \
			'mkdir -p /usr/local && cp -r bin /usr/local && cp -r bench /tmp && cd /tmp && bench/run.sh'
		echo
	done
fi
if [ -z "$parts" ] || [ "$parts" != "$guest_parts" ]; then
	"$root/scripts/packages.sh" time zstd
	"$root/bench/reading.sh" "$build" --arch "${arches[0]}" "$@"
fi
