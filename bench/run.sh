#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs in a guest, in a scratch directory. docs/reference/benchmark.md explains the method.
set -euo pipefail
shopt -s inherit_errexit

if [ "$(uname -m)" = x86_64 ]; then
	ALL_PARTS='step_engine fast_engine cold_code worst_case following bystanders'
	LOADER=ld-linux-x86-64.so.2
else
	ALL_PARTS='step_engine fast_engine backlog worst_case scale threads waiting following running_outside bystanders'
	LOADER=ld-linux-aarch64.so.1
fi
PTRACE_STEPS=5000
KEY=000102030405060708090a0b0c0d0e0f

# record OPTION... -- COMMAND...: sets seconds, peak_kb, instructions, interpreted, bytes and rate.
record() {
	local timing
	rm -f trace.*
	timing=$(measure tiptoe record --json "$@" 2>summary)
	read -r seconds peak_kb <<<"$timing"
	timing=$(sed -n 's/.*"instructions":\([0-9]*\),"interpreted":\([0-9]*\),.*"bytes":\([0-9]*\).*/\1 \2 \3/p' summary)
	read -r instructions interpreted bytes <<<"$timing"
	rate=$(calculate "$instructions / $seconds")
}

calculate() {
	awk "BEGIN { printf \"%.4f\", $1 }"
}

# root N X: by halving, as the guest's awk has no logarithm.
root() {
	awk -v n="$1" -v x="$2" 'BEGIN {
		for (step = 65536; step > 0.0001; step /= 2) {
			power = 1
			for (i = 0; i < n; i++) power *= found + step
			if (power <= x) found += step
		}
		print found
	}'
}

ptrace_seconds() {
	measure ptrace_stepper $PTRACE_STEPS "$@" | cut -d ' ' -f 1
}

# against_ptrace OPTION COMMAND...: also sets ptrace and ratio. ptrace runs before and after, so that
# a change in the machine's speed falls on both alike.
against_ptrace() {
	local option=$1 before after
	shift
	before=$(ptrace_seconds "$@")
	record "$option" -- "$@"
	after=$(ptrace_seconds "$@")
	ptrace=$(calculate "2 * $PTRACE_STEPS / ($before + $after)")
	ratio=$(calculate "$rate / $ptrace")
}

step_row() {
	local lackey
	against_ptrace --engine=step "$@"
	lackey=$(measure valgrind --tool=lackey --trace-mem=yes --sim-hints=fallback-llsc \
		--log-file=lackey.log "$@" | cut -d ' ' -f 1)
	lackey=$(calculate "$(grep -c '^I ' lackey.log) / $lackey")
	rm lackey.log
	printf '%-10s %12d %9.0f %9.0f %9.0f %9.1f %9.1f\n' "$1" "$instructions" "$ptrace" "$lackey" \
		"$rate" "$ratio" "$(calculate "$rate / $lackey")"
}

step_engine() {
	echo 'The step engine, in instructions a second'
	printf '%-10s %12s %9s %9s %9s %9s %9s\n' program instructions ptrace lackey tiptoe \
		'x ptrace' 'x lackey'
	step_row sha256sum lines.1k
	step_row gzip -c lines.200
	step_row sort lines.200
}

# ratio_row COMMAND...: multiplies its ratios into product and qbdt_product.
ratio_row() {
	against_ptrace --format=log "$@"
	product=$(calculate "$product * $ratio")
	record -- "$@"
	qbdt_product=$(calculate "$qbdt_product * $rate / $ptrace")
	printf '%-10s %12d %9.0f %9.1f %9.1f\n' "$1" "$instructions" "$ptrace" "$ratio" \
		"$(calculate "$rate / $ptrace")"
}

cold_code() {
	echo 'Programs that mostly start and end. ptrace is in instructions a second, and the rest in times that.'
	printf '%-10s %12s %9s %9s %9s\n' program instructions ptrace log QBDT
	product=1 qbdt_product=1
	ratio_row true
	ratio_row date
	ratio_row ls -l /
	ratio_row sqlite3 :memory: 'select 1'
	printf 'Geometric mean: %.0f times ptrace with the log, and %.0f times as QBDT\n' \
		"$(root 4 "$product")" "$(root 4 "$qbdt_product")"
	echo 'The worst case, in which every instruction is new:'
	ratio_row runs_once
}

# Multiplies the ratios of its log and of its QBDT into product and qbdt_product.
fast_row() {
	local alone
	alone=$(measure "$@" | cut -d ' ' -f 1)
	against_ptrace --format=log "$@"
	product=$(calculate "$product * $ratio / 1000")
	printf '%-10s %12d %7.0f %7.2f %8.0f %7.0f %6.3f' "$1" "$instructions" "$ptrace" \
		"$(calculate "100 - 100 * $interpreted / $instructions")" "$ratio" \
		"$(calculate "$seconds / $alone")" "$(calculate "$bytes / $instructions")"
	record -- "$@"
	qbdt_product=$(calculate "$qbdt_product * $rate / $ptrace / 300")
	printf ' %9.0f %6.2f\n' "$(calculate "$rate / $ptrace")" "$(calculate "$bytes / $instructions")"
}

fast_engine() {
	echo 'The fast engine. ptrace is in instructions a second, and bytes are for each instruction.'
	printf '%-10s %12s %7s %7s %23s %16s\n' '' '' '' % 'with --format log' 'as QBDT'
	printf '%-10s %12s %7s %7s %8s %7s %6s %9s %6s\n' program instructions ptrace stepped \
		'x ptrace' '/ alone' bytes 'x ptrace' bytes
	product=1 qbdt_product=1
	fast_row sha256sum lines.50k
	fast_row gzip -c lines.5k
	fast_row xz -1 -c lines.5k
	fast_row sqlite3 :memory: 'create table t(a, b); with recursive c(n) as (select 1 union all
		select n + 1 from c where n < 2500) insert into t select n * 7919 % 10007, hex(n) from c;
		create index i on t(a); select count(distinct b), avg(a) from t'
	fast_row python3 -S -c 'print(len(sorted({str(n * n): n / 3 for n in range(3000)}.items())))'
	fast_row openssl enc -aes-128-cbc -base64 -K $KEY -iv $KEY -in lines.12k
	fast_row sort lines.12k
	printf 'Geometric mean: %.0f times ptrace with the log, and %.0f times as QBDT\n' \
		"$(calculate "1000 * $(root 7 "$product")")" "$(calculate "300 * $(root 7 "$qbdt_product")")"
}

# target_seconds OPTION...: how long the target itself takes, as its .meta says.
target_seconds() {
	record "$@" -- sort lines.12k
	calculate "$(sed -n 's/^{"type":"end".*"time_ns":\([0-9]*\).*/\1/p' trace.bin.meta) / 1e9"
}

backlog() {
	local log=() qbdt=()
	for _ in 1 2 3; do
		log+=("$(target_seconds --format log)")
		qbdt+=("$(target_seconds)")
	done
	printf 'sort ends after %.2f s with the log, and after %.2f s while QBDT is written behind it\n' \
		"$(median "${log[@]}")" "$(median "${qbdt[@]}")"
}

worst_case() {
	local step=0 fast=0
	for _ in 1 2 3; do
		record --engine step -- falls_back
		step=$(calculate "$step + $seconds")
		record --engine fast -- falls_back
		fast=$(calculate "$fast + $seconds")
	done
	printf 'Instructions that all fall back: fast runs at %.2f of step\n' "$(calculate "$step / $fast")"
}

scale() {
	record --max-insns 1 -- true
	echo "Starting, recording one instruction and closing the file: $seconds s"
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		cat lines.50k
	done >lines.500k
	for input in lines.50k lines.500k; do
		record --format log -- sha256sum $input
		echo "$instructions instructions: $seconds s, at most $((peak_kb / 1024)) MB in the daemon"
	done
}

# With --last the daemon encodes nothing, and leaves the CPUs to the threads.
threads() {
	local count parallel
	for count in 1 4; do
		record --parallel --last 1 -- busy $count 1 $((4000000 / count)) 0
		parallel=$seconds
		record --last 1 -- busy $count 1 $((4000000 / count)) 0
		printf 'Busy threads: %d. In turns %.2f s, with --parallel %.2f s: %.2f times as long\n' \
			$count "$seconds" "$parallel" "$(calculate "$seconds / $parallel")"
	done
}

least() {
	calculate "$1 < $2 ? $1 : $2"
}

waiting() {
	local alone=1000 armed=1000 work=(busy 1 1 2500000000 0)
	for _ in 1 2; do
		alone=$(least "$alone" "$(measure "${work[@]}" | cut -d ' ' -f 1)")
		record --start finish -- "${work[@]}"
		armed=$(least "$armed" "$seconds")
	done
	printf 'Waiting for a trigger: %.2f s against %.2f s alone, %+.1f%%\n' "$armed" "$alone" \
		"$(calculate "100 * $armed / $alone - 100")"
}

# beyond_start INPUT OPTION... -- COMMAND...: how much longer it takes on INPUT than on an empty file.
beyond_start() {
	local input=$1 start
	shift
	record "$@" lines.0
	start=$seconds
	record "$@" "$input"
	calculate "$seconds - $start"
}

median() {
	printf '%s\n' "$@" | sort -n | sed -n "$(($# / 2 + 1))p"
}

# With only the loader in scope, all else is followed and its writes are kept.
following_row() {
	local input=$1 recorded=() followed=() slow fast
	shift
	for _ in 1 2 3; do
		recorded+=("$(beyond_start "$input" -- "$@")")
		followed+=("$(beyond_start "$input" --module "$LOADER" -- "$@")")
	done
	slow=$(median "${recorded[@]}")
	fast=$(median "${followed[@]}")
	printf '%-10s %9.2f %9.2f %9.1f\n' "$1" "$slow" "$fast" "$(calculate "$slow / $fast")"
}

following() {
	echo 'Following, in seconds more than on an empty input'
	printf '%-10s %9s %9s %9s\n' program recorded followed ratio
	following_row lines.50k sha256sum
	following_row lines.5k gzip -c
	following_row lines.12k sort
}

running_outside() {
	local inside outside alone
	echo 'With --outside run, in seconds'
	printf '%12s %12s %9s %9s %9s\n' 'in scope' 'words out' alone recorded added
	for work in '10000 1000' '10000 10000000' '100000 1000'; do
		read -r inside outside <<<"$work"
		alone=$(measure busy 1 20 "$inside" "$outside" | cut -d ' ' -f 1)
		record --start caller --range caller..caller+0x200 --outside run -- busy 1 20 "$inside" "$outside"
		printf '%12d %12d %9.2f %9.2f %9.2f\n' "$instructions" $((20 * outside)) "$alone" "$seconds" \
			"$(calculate "$seconds - $alone")"
	done
}

bystanders() {
	rmmod tiptoe
	echo -n "An untraced system call: $(call_cost) ns without the module, "
	modprobe tiptoe
	echo -n "$(call_cost) ns with it idle, "
	mkfifo started
	tiptoe record -- sh -c 'echo $$ >started; read -r _ <started' 2>/dev/null &
	read -r _ <started
	echo "$(call_cost) ns during a recording"
	echo >started
	wait
}

seq 1 50000 | awk '{ print ($1 * 7919) % 10007, "line", $1 }' >lines.50k
for count in 0 200 1k 5k 12k; do
	head -n "${count/k/000}" lines.50k >lines.$count
done

setting='under emulation: only the ratios mean anything'
if [[ $(dmesg) =~ 'Hypervisor detected: KVM'|'KVM: hypervisor services' ]]; then
	setting='under KVM'
fi
echo "Linux $(uname -r), $(nproc) CPUs, $setting."
for part in ${PARTS:-$ALL_PARTS}; do
	echo
	if [[ " $ALL_PARTS " = *" $part "* ]]; then
		$part
	else
		echo "$(uname -m) has no part '$part', only: $ALL_PARTS"
	fi
done
