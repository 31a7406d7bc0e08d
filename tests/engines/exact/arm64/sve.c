// SPDX-License-Identifier: MIT
// build: -march=armv8.2-a+sve2
/* SVE accesses, some of them next to a page that cannot be read. */
#include <asm/unistd.h>
#include <linux/mman.h>
#include <linux/prctl.h>

#include "program.h"

#define PAGE 4096

/* One length for each build: a change after SVE has been used loses the V registers on 6.12. */
#ifdef __OPTIMIZE__
#define VECTOR_BYTES 64
#else
#define VECTOR_BYTES 16
#endif

uint8_t pages[2][PAGE] __attribute__((aligned(PAGE)));
int8_t narrow[104];
int32_t wide[104];

static void call(long number, long first, long second, long third)
{
	register long x0 asm("x0") = first, x1 asm("x1") = second, x2 asm("x2") = third;
	register long x8 asm("x8") = number;

	asm volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
}

/* x9 is 1,024 bytes before the guard page, and x10 is 12 before it. */
#define TOUR(code)                                                             \
	asm volatile("sub x9, %0, #1024\nsub x10, %0, #12\nmov x11, #5\n" code \
		     :                                                         \
		     : "r"(pages[1])                                           \
		     : "x9", "x10", "x11", "z0", "z1", "z2", "z3", "p0", "p1", "cc", "memory")

static void contiguous(void)
{
	TOUR("	ptrue	p0.s, vl3\n"
	     "	ld1w	z0.s, p0/z, [x10]\n"
	     "	st1h	z0.s, p0, [x9, #-3, mul vl]\n"
	     "	ldr	p1, [x9, #7, mul vl]\n" /* random lanes */
	     "	ld1b	z1.b, p1/z, [x9, #1, mul vl]\n"
	     "	st1b	z1.b, p1, [x9, x11]\n"
	     "	ld1sb	z2.d, p1/z, [x9, x11]\n"
	     "	st1w	z2.d, p1, [x9, x11, lsl #2]\n"
	     "	ld3h	{z0.h-z2.h}, p1/z, [x9, #-3, mul vl]\n"
	     "	st4d	{z0.d-z3.d}, p1, [x9, #4, mul vl]\n"
	     "	ldnt1w	z3.s, p1/z, [x9]\n"
	     "	ld1rh	z0.s, p0/z, [x9, #6]\n"
	     "	ld1rqw	z1.s, p0/z, [x9, #-32]\n"
	     "	str	z3, [x9, #-2, mul vl]\n"
	     "	ldr	z2, [x9, #2, mul vl]\n"
	     "	str	p0, [x9, #-9, mul vl]\n"
	     "	prfb	pldl1keep, p0, [x9]\n");
}

static void speculative(void)
{
	TOUR("	ptrue	p0.b\n"
	     "	setffr\n"
	     "	ldff1b	z0.b, p0/z, [x10, xzr]\n"
	     "	rdffr	p1.b\n"
	     "	st1b	z0.b, p1, [x9]\n"
	     "	setffr\n"
	     "	ldnf1h	z1.s, p0/z, [x10]\n");
}

static void scattered(void)
{
	TOUR("	ldr	p1, [x9, #11, mul vl]\n"
	     "	index	z1.s, #15, #-7\n"
	     "	ld1w	z0.s, p1/z, [x9, z1.s, sxtw #2]\n"
	     "	st1b	z0.s, p1, [x9, z1.s, sxtw]\n"
	     "	index	z2.d, x9, #13\n"
	     "	ld1sh	z3.d, p1/z, [z2.d, #6]\n"
	     "	stnt1d	z3.d, p1, [z2.d, x11]\n"
	     "	ld1d	z2.d, p1/z, [z2.d]\n");
}

static __attribute__((noinline)) void work(void)
{
	for (int round = 0; round < ROUNDS(1, 12); round++) {
		randomize(pages[0] + PAGE - 1280, 768);
		randomize(narrow, sizeof(narrow));
		contiguous();
		speculative();
		scattered();
		for (size_t i = 0; i < COUNT(wide) - 3; i++) /* for the vectorizer */
			wide[i] += narrow[i] * pages[0][PAGE - 1024 + i];
	}
}

void run(void)
{
	call(__NR_prctl, PR_SVE_SET_VL, VECTOR_BYTES, 0);
	randomize(pages[0] + PAGE - 16, 16);
	call(__NR_mprotect, (long)pages[1], PAGE, 0);
	work();
	call(__NR_mprotect, (long)pages[1], PAGE, PROT_READ | PROT_WRITE);
}
