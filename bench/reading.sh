#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: reading.sh BUILD [VM_OPTION...]
# Times the reading commands on the host, in a scratch directory. docs/reference/benchmark.md has the method.
# RECORDING is the whole path of a trace to use in place of a fresh one.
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
	if [ -n "${RECORDING-}" ]; then
		ln -s "$RECORDING" long.bin
	else
		tiptoe record --vm --timeout 1h "$@" -o long.bin -- python3 bench/scattered.py >/dev/null 2>errors
	fi
	long=$(number instructions tiptoe info long.bin)
	short=$((long / 10))
	tiptoe export long.bin --format qbdt --count $short -o short.bin 2>errors
}

# ask FILE COUNT LABEL WORD...: the command at nine moments, for which N stands. ADDR and PC stand
# for what the trace used a little earlier.
ask() {
	local file=$1 count=$2 label=$3 total=0 worst=0 part n words began took
	for part in 1 2 3 4 5 6 7 8 9; do
		n=$((count * part / 9 - 1000))
		tiptoe dump "$file" --from $((n - 100000)) --count 5000 --json >sample
		words=("${@:4}")
		words=("${words[@]/#N/$n}")
		words=("${words[@]/#ADDR/$(sed -n 's/.*"op":"write","addr":"\(\w*\)".*/\1/p;T;q' sample)/8}")
		words=("${words[@]/#PC/$(sed -n 's/^{"type":"inst"[^{]*"pc":"\(\w*\)".*/\1/p;T;q' sample)/1}")
		began=$EPOCHREALTIME
		measure tiptoe "${words[0]}" "$file" "${words[@]:1}" <packets
		took=$(calculate "($EPOCHREALTIME - $began) * 1000")
		total=$(calculate "$total + $took")
		worst=$(calculate "($took > $worst ? $took : $worst)")
	done
	printf '  %-24s %8.0f %8.0f %14.0f\n' "$label" "$(calculate "$total / 9")" "$worst" \
		"$(calculate "$scan * 1000 / ($total / 9)")"
}

# seeking FILE COUNT. A tenth is held to the scan of the whole, which comes first.
seeking() {
	local own_scan size
	measure tiptoe info "$1"
	own_scan=$seconds
	scan=${scan:-$seconds}
	rm -rf cache
	measure tiptoe index "$1"
	size=$(number size tiptoe index "$1")
	printf '%s: a scan takes %.2f s, and indexing %.2f times that, in %d MB; %.3f bytes an instruction\n' \
		"$1" "$own_scan" "$(calculate "$seconds / $own_scan")" $peak_mb "$(calculate "$size / $2")"
	printf '  %-24s %8s %8s %14s\n' 'Milliseconds' mean worst 'scan / mean'
	# shellcheck disable=SC2016
	printf '$bs#d5$g#67' >packets
	ask "$1" "$2" 'memory' at N --mem sp/256 --mem ADDR
	ask "$1" "$2" 'the stack' at N --stack
	ask "$1" "$2" 'the previous access' find --addr ADDR --from N --limit 1 --reverse
	ask "$1" "$2" 'the next access' find --addr ADDR --from N --limit 1
	ask "$1" "$2" 'the previous run' find --addr PC --from N --limit 1 --reverse
	ask "$1" "$2" 'the next run' find --addr PC --from N --limit 1
	ask "$1" "$2" 'a reverse step' gdbserver --from N
}

# The last system call's number is a constant that was set just before.
short_history() {
	local n call=svc name=x8
	[[ $(tiptoe at long.bin 0 --json) = *'"x8"'* ]] || call=syscall name=rax
	n=$(number n tiptoe find long.bin --insn $call --reverse --limit 1)
	measure tiptoe origin long.bin "$n" $name
	printf "origin of the last call's number: %.2f s, in %d MB\n" "$seconds" $peak_mb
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
	local short_cpu words
	words=("${@/FILE/short.bin}")
	measure tiptoe "${words[@]/LAST/$((short - 1))}"
	short_cpu=$cpu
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
	row find FILE --insn svc
	row find FILE --string no-such-text
	row find FILE --crypto
	row strings FILE
	row syscalls FILE
	row unpack FILE
	row origin FILE LAST sp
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
echo "Reading, on the host: a recording of $long instructions ($(($(stat -L -c %s long.bin) >> 20)) MB)," \
	"and its first tenth"
seeking long.bin "$long"
short_history
PYTHONPATH=$build/python python3 "$(dirname "$0")/exploring.py" long.bin "$scan"
seeking short.bin "$short"
tiptoe index long.bin >/dev/null
scanning
commands
