// SPDX-License-Identifier: MIT
// build: -march=armv8-a -mno-outline-atomics
/* Load-exclusive and store-exclusive, which the module has to emulate. */
#include "atomics.h"

uint64_t pair[2] __attribute__((aligned(16)));
/* The first store to it takes a copy-on-write fault inside the pair. */
uint32_t untouched[2048];

static void pairs(uint64_t value)
{
	asm volatile("1:	ldaxp	x9, x10, [%0]\n"
		     "	adds	x9, x9, %1\n"
		     "	adc	x10, x10, %1\n"
		     "	stlxp	w11, x9, x10, [%0]\n"
		     "	cbnz	w11, 1b\n"
		     "2:	ldxp	w9, w10, [%0]\n"
		     "	stxp	w11, w10, w9, [%0]\n"
		     "	cbnz	w11, 2b\n"
		     :
		     : "r"(pair), "r"(value)
		     : "x9", "x10", "x11", "cc", "memory");
}

/* Both stores must fail: one follows clrex, and the other a store that used up the monitor. */
static void failures(uint64_t value)
{
	asm volatile("	ldxr	x9, [%0]\n"
		     "	clrex\n"
		     "	stxr	w10, %1, [%0]\n"
		     "1:	ldxr	x9, [%0]\n"
		     "	stxr	w10, x9, [%0]\n"
		     "	cbnz	w10, 1b\n"
		     "	stxr	w10, %1, [%0]\n"
		     :
		     : "r"(pair), "r"(value)
		     : "x9", "x10", "memory");
}

void run(void)
{
	__atomic_fetch_add(&untouched[1024], 1, __ATOMIC_RELAXED);
	for (int round = 0; round < ROUNDS(10, 24); round++) {
		exercise_every_width();
		pairs(random64());
		failures(random64());
	}
}
