// SPDX-License-Identifier: MIT
// build: -ffreestanding -nostdlib -static -fno-pie -fno-stack-protector -mgeneral-regs-only
// build: -Wl,--section-start=.text=0x600000
// build arm64: -mno-outline-atomics
/*
 * Reads a kernel address, then computes, maps, forks and makes calls until its input ends. Without
 * libc it holds no random value, so another word in its trace that looks like a kernel address is one.
 */
#include "plain_target.h"

#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/mman.h>

#include "assembly_calls.h"

#define WORDS 8

void start(void);

static void check(int condition)
{
	if (!condition)
		call(99, 0, 0, 0, 0, 0, __NR_exit);
}

static void map(long addr, long protection)
{
	check(call(addr, PLAIN_DATA_SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0, __NR_mmap) == addr);
}

static void fork_and_wait(void)
{
	long child = call(SIGCHLD, 0, 0, 0, 0, 0, __NR_clone);
	int status = 0;

	if (!child)
		call(PLAIN_STATUS, 0, 0, 0, 0, 0, __NR_exit);
	check(call(child, (long)&status, 0, 0, 0, 0, __NR_wait4) == child &&
	      status == PLAIN_STATUS << 8);
}

void start(void)
{
	long *data = (long *)PLAIN_DATA, kernel = 0, got;
	char byte;

	check(call(0, (long)&kernel, sizeof(kernel), 0, 0, 0, __NR_read) == sizeof(kernel));
	map(PLAIN_DATA, PROT_READ | PROT_WRITE);
	/* For a daemon that takes these words for an iovec or a msghdr. */
	for (int i = WORDS; i < 2 * WORDS; i++)
		data[i] = i % 2 ? WORDS : kernel;
	for (long round = 0; (got = call(0, (long)&byte, 1, 0, 0, 0, __NR_read)); round++) {
		if (got > 0)
			call(PLAIN_HELD_FD, 0, 0, 0, 0, 0, __NR_close);
		call(kernel, (long)&data[WORDS], 2, PLAIN_DATA + PLAIN_DATA_SIZE - 3, -1, 5000,
		     __NR_getppid);
		for (int i = 0; i < WORDS; i++)
			check(__atomic_fetch_add(&data[i], i, __ATOMIC_SEQ_CST) == round * i);
		map(2 * PLAIN_DATA, round % 2 ? PROT_READ | PROT_EXEC : PROT_NONE);
		if (round % 4 == 3)
			fork_and_wait();
	}
	call(PLAIN_STATUS, 0, 0, 0, 0, 0, __NR_exit);
}
