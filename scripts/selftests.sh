#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: selftests.sh LINK SOURCE ARCH
# Points LINK at some of the selftests of the kernel in SOURCE, built for ARCH, as GROUP/PROGRAM.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# build_group RESULT DIRECTORY [MAKE_ARGUMENT...]
build_group() {
	local output=$1/${2##*/}
	mkdir "$output"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$2" OUTPUT="$output" "${@:3}" all
	rm -f "$output"/*.o
}

build_arm64() {
	local result=$1 source=$2 tests=tools/testing/selftests scratch=$PWD group
	local cc=aarch64-linux-gnu-gcc

	# Some of the makefiles write beside their sources, whatever OUTPUT says.
	(cd "$source" &&
		cp -a --parents tools/include $tests/{arm64,rseq,lib.mk,*.h} "$scratch")

	# The only change: a busy host misses their time limits of 3 and 30 seconds even untraced.
	sed -i 's/alarm(td->timeout)/alarm(600)/' $tests/arm64/signal/test_signals_utils.c
	sed -i 's/alarm(t->timeout)/alarm(600)/' $tests/kselftest_harness.h

	# Static, so that the steps go to the tests rather than the loader.
	for group in signal abi pauth bti mte tags; do
		CFLAGS="-O2 -w -I$PWD/$tests" build_group "$result" $tests/arm64/$group CC="$cc -static"
	done
	build_group "$result" $tests/rseq CC=$cc TEST_GEN_PROGS="$result/rseq/basic_test"
}

build_x86_64() {
	local result=$1 tests=$2/tools/testing/selftests/x86 file

	# QEMU's watchpoints kill mov_ss_trap even untraced, so a copy runs its cases without them.
	sed '/^\tenable_watchpoint();/d' "$tests/mov_ss_trap.c" >mov_ss_trap_unwatched.c

	# Their makefile would build every other test too.
	mkdir "$result/x86"
	for file in "$tests"/{single_step_syscall,sigreturn,syscall_nt,sysret_rip,mov_ss_trap}.c \
		mov_ss_trap_unwatched.c; do
		x86_64-linux-gnu-gcc -O2 -g -std=gnu99 -pthread -w -static -no-pie -DCAN_BUILD_64 \
			"$file" -o "$result/x86/$(basename "$file" .c)"
	done
}

cached "$1" "selftests-$3" "build_$3" "$(realpath "$2")"
