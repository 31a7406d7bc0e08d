#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: bench.sh BUILD [VM_OPTION...]
# Runs bench/run.sh in one guest, from a copy of bench/ in its memory, with the programs on PATH;
# then bench/reading.sh on the host, which PARTS calls "reading".
set -euo pipefail

build=$(realpath "$1")
root=$PWD
shift
parts=${PARTS-}
guest_parts=${parts/reading/}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -r bench "$stage/bench"
cp -r "$build/arm64/programs" "$stage/bin"
cd "$stage"
if [ -z "$parts" ] || [ -n "${guest_parts// /}" ]; then
	"$build/tiptoe" vm --timeout 1h "$@" -- env PARTS="$guest_parts" \
		sh -c 'mkdir -p /usr/local && cp -r bin /usr/local && cp -r bench /tmp && cd /tmp && bench/run.sh'
fi
if [ -z "$parts" ] || [ "$parts" != "$guest_parts" ]; then
	"$root/scripts/packages.sh" graphviz time zstd
	echo
	"$root/bench/reading.sh" "$build" "$@"
fi
