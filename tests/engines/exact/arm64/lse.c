// SPDX-License-Identifier: MIT
// build: -march=armv8.2-a+rcpc
/* LSE atomics, with the forms that discard the old value, which the module has to emulate. */
#include "atomics.h"

uint64_t pair[2] __attribute__((aligned(16)));

static void minima_and_maxima(uint64_t value)
{
	asm volatile(".irp op, smax, umin, add, smin, eor, umax, clr, set\n"
		     "	ld\\op\\()b	%w0, w9, [%1]\n"
		     "	ld\\op\\()ah	%w0, w9, [%1]\n"
		     "	ld\\op\\()l	%w0, w9, [%1]\n"
		     "	ld\\op\\()al	%0, x9, [%1]\n"
		     "	ror	%0, %0, #13\n"
		     "	st\\op\\()b	%w0, [%1]\n"
		     "	st\\op\\()lh	%w0, [%1]\n"
		     "	st\\op	%w0, [%1]\n"
		     "	st\\op\\()l	%0, [%1]\n"
		     ".endr\n"
		     "	swp	%0, xzr, [%1]\n"
		     "	ldapr	x9, [%1]\n"
		     "	ldaprb	w9, [%1]\n"
		     "	stllrh	w9, [%1]\n"
		     "	ldlar	w9, [%1]\n"
		     : "+r"(value)
		     : "r"(pair)
		     : "x9", "memory");
}

/* Each casp fails, and then succeeds with what it fetched. */
static void pairs(uint64_t value)
{
	asm volatile("	mov	x12, %1\n"
		     "	mvn	x13, %1\n"
		     ".irp r, x, w\n"
		     "	mov	x10, #1\n"
		     "	mov	x11, #2\n"
		     "	casp	\\r\\()10, \\r\\()11, \\r\\()12, \\r\\()13, [%0]\n"
		     "	caspal	\\r\\()10, \\r\\()11, \\r\\()12, \\r\\()13, [%0]\n"
		     ".endr\n"
		     :
		     : "r"(pair), "r"(value)
		     : "x10", "x11", "x12", "x13", "memory");
}

void run(void)
{
	for (int round = 0; round < ROUNDS(10, 20); round++) {
		exercise_every_width();
		minima_and_maxima(random64());
		pairs(random64());
	}
}
