#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: reading.sh BUILD [VM_OPTION...]
# Times the reading commands on the host, in a scratch directory. docs/reference/benchmark.md has the method.
# RECORDING names a trace to repeat, in place of a fresh one; SHORT is the smaller trace's length.
set -euo pipefail

build=$1
shift
export PATH=$build:$PATH XDG_CACHE_HOME=$PWD/cache
HEADER_SIZE=536
FOOTER_SIZE=16

calculate() {
	awk "BEGIN { printf \"%.4f\", $1 }"
}

# measure COMMAND...: sets seconds, cpu and peak_mb. Status 1 is only the answer "no".
measure() {
	local status=0 user system peak_kb
	/usr/bin/time -q -o timing -f '%e %U %S %M' "$@" >/dev/null 2>errors || status=$?
	if [ $status -gt 1 ]; then
		echo "$* failed: $(cat errors)" >&2
		exit 1
	fi
	read -r seconds user system peak_kb <timing
	cpu=$(calculate "$user + $system")
	peak_mb=$((peak_kb / 1024))
}

# number KEY COMMAND...: the first such number in its JSON.
number() {
	"${@:2}" --json | grep -o "\"$1\":[0-9]*" | sed -n '1s/.*://p'
}

make_traces() {
	if [ -z "${RECORDING-}" ]; then
		RECORDING=recording.bin
		seq 1 20000 >input
		tiptoe record --vm "$@" -o $RECORDING -- openssl dgst -sha256 input >/dev/null 2>errors
	fi
	"$build/host/repeat_trace" "$RECORDING" short.bin "${SHORT:-10000000}"
	short=$(number instructions tiptoe info short.bin)
	long=$((10 * short))
	"$build/host/repeat_trace" "$RECORDING" long.bin $long
	rm -r cache
}

seeking() {
	local n=$((long - 1000))
	measure tiptoe at long.bin $n
	echo "at, near the end, without an index: $seconds s"
	measure tiptoe at long.bin $n
	echo "at, once indexed: $seconds s"
	measure tiptoe dump long.bin --from $n --count 100
	echo "dump --from, once indexed: $seconds s; the index has $(du -ks cache | cut -f 1) kB"
}

# By turns, so that a change in the machine's speed falls on both alike.
scanning() {
	local index_offset plain=0 ours=0
	index_offset=$(tail -c $FOOTER_SIZE long.bin | od -An -N8 -tu8)
	head -c $((index_offset)) long.bin | tail -c +$((HEADER_SIZE + 1)) >blocks.zst
	for _ in 1 2 3; do
		measure zstd -q --test blocks.zst
		plain=$(calculate "$plain + $cpu / 3")
		measure tiptoe info long.bin
		ours=$(calculate "$ours + $cpu / 3")
	done
	rm blocks.zst
	zstd_cpu=$plain
	printf 'zstd decompresses it in %.2f s of CPU time, and info scans it in %.2f s: %.2f times\n' \
		"$plain" "$ours" "$(calculate "$ours / $plain")"
}

# row WORD...: the command on both traces, for which FILE stands; LAST is their last instruction.
row() {
	local short_cpu=0 words
	words=("${@/FILE/short.bin}")
	for _ in 1 2 3; do
		measure tiptoe "${words[@]/LAST/$((short - 1))}"
		short_cpu=$(calculate "$short_cpu + $cpu / 3")
	done
	words=("${@/FILE/long.bin}")
	measure tiptoe "${words[@]/LAST/$((long - 1))}"
	rm -f out*
	printf '%-44s %8.2f %8.2f %7.1f %7.1f %8d\n' "$*" "$short_cpu" "$cpu" \
		"$(calculate "$cpu / ($short_cpu + 0.001)")" "$(calculate "$cpu / $zstd_cpu")" $peak_mb
}

commands() {
	printf '%-44s %8s %8s %7s %7s %8s\n' 'CPU seconds' short long growth 'x zstd' 'peak MB'
	row info FILE
	row info FILE --stats
	row verify FILE
	row at FILE LAST --mem sp/256
	row find FILE --insn svc
	row find FILE --string no-such-text
	row find FILE --crypto
	row origin FILE LAST x1
	row taint FILE 0 sp
	row calls FILE --depth 3
	row cfg FILE -o out.json
	row diff FILE FILE
	row export FILE --format drcov -o out
	row export FILE --format perfetto -o /dev/null
	row export FILE --format tenet-text -o /dev/null
	row export FILE --format qbdt -o out
}

make_traces "$@"
echo "Reading, on the host: a recording repeated to $short and to $long instructions" \
	"($(($(stat -c %s long.bin) >> 20)) MB)"
seeking
scanning
commands
