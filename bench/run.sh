#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs in a guest, in a scratch directory. docs/benchmark.md explains the method.
set -euo pipefail

ROUNDS=${ROUNDS:-3}
PTRACE_STEPS=8000

# field NAME: a number from the summary of the last recording.
field() {
	sed "s/.*\"$1\":\([0-9]*\).*/\1/" summary
}

# record OPTION... -- COMMAND...: prints seconds and peak kB.
record() {
	rm -f trace.*
	measure tiptoe record --json "$@" 2>summary
}

median() {
	sort -g | awk '{ values[NR] = $1 } END { print values[int((NR + 1) / 2)] }'
}

# rate COUNT SECONDS...
rate() {
	awk '{ printf "%.0f\n", $1 / $2 }' <<<"$*"
}

# The rounds take turns, so that a change in the machine's speed falls on all three alike.
compare() {
	local name=$1 timing
	shift
	rm -f ./*.rates
	for _ in $(seq "$ROUNDS"); do
		timing=$(measure ptrace_stepper $PTRACE_STEPS "$@")
		rate $PTRACE_STEPS "$timing" >>ptrace.rates
		timing=$(record -- "$@")
		rate "$(field instructions)" "$timing" >>tiptoe.rates
	done
	timing=$(measure valgrind --tool=lackey --trace-mem=yes --sim-hints=fallback-llsc \
		--log-file=lackey.log "$@")
	echo "$name $(field instructions) $(field bytes) $(median <ptrace.rates)" \
		"$(rate "$(grep -c '^I ' lackey.log)" "$timing") $(median <tiptoe.rates)" |
		awk '{ printf "%-10s %12d %10d %10d %10d %9.1f %9.1f %8.2f\n",
			$1, $2, $4, $5, $6, $6 / $4, $6 / $5, $3 / $2 }'
	rm lackey.log
}

seq 1 1500 | awk '{ print ($1 * 7919) % 10007, "line", $1 }' >text
head -n 150 text >short

echo "Linux $(uname -r), $(nproc) CPUs, under emulation: only the ratios mean anything."
printf '\n%-10s %12s %32s %19s %8s\n' '' '' 'instructions a second' 'tiptoe against' bytes
printf '%-10s %12s %10s %10s %10s %9s %9s %8s\n' program instructions ptrace lackey tiptoe \
	ptrace lackey each
compare sha256sum sha256sum text
compare gzip gzip -c short
compare sort sort short
compare sqlite3 sqlite3 :memory: 'select 1'

echo
read -r seconds _ < <(record --max-insns 1 -- true)
echo "Starting, recording one instruction and closing the file: $seconds s"
for instructions in 500k 5M; do
	read -r seconds peak < <(record --max-insns $instructions -- sh -c 'exec sha256sum /usr/bin/sqlite3 /usr/bin/bash')
	echo "$instructions instructions: $seconds s, at most $((peak / 1024)) MB in the daemon"
done
