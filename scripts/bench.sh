#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: bench.sh BUILD [VM_OPTION...]
# Runs bench/run.sh in one guest, from a copy of bench/ in its memory, with the programs on PATH.
set -euo pipefail

build=$(realpath "$1")
shift
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -r bench "$stage/bench"
cp -r "$build/arm64/programs" "$stage/bin"
cd "$stage"
"$build/tiptoe" vm --timeout 1h "$@" -- \
	env PARTS="${PARTS-}" sh -c 'mkdir -p /usr/local && cp -r bin /usr/local && cp -r bench /tmp && cd /tmp && bench/run.sh'
