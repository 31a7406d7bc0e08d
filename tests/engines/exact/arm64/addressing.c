// SPDX-License-Identifier: MIT
// build: -march=armv8-a
/* A tour of the addressing modes. Loads and stores take turns, so each reads what others wrote. */
#include "program.h"

uint8_t area[1536] __attribute__((aligned(512)));

/* x9 starts in the middle of the area, and x10 to x12 and v0 to v3 are free. */
#define TOUR(code)                                       \
	asm volatile("mov x9, %0\n" code                 \
		     :                                   \
		     : "r"(area + 768 + random64() % 16) \
		     : "x9", "x10", "x11", "x12", "v0", "v1", "v2", "v3", "v30", "v31", "memory")

static void single_registers(void)
{
	TOUR(".irp op, \"ldrb w10\", \"strh w10\", \"ldrsb x10\", \"str x10\", \"ldrsh w10\", "
	     "\"str w10\", \"ldrsw x10\", \"strb w10\", \"ldrh w10\", \"ldr x10\", \"str xzr\", "
	     "\"ldr q0\", \"str b0\", \"str d0\", \"ldr h1\", \"str s1\", \"ldr s2\", \"str q0\"\n"
	     "	\\op, [x9, #48]\n"
	     "	\\op, [x9, #-37]\n"
	     "	\\op, [x9, #21]!\n"
	     "	\\op, [x9], #-19\n"
	     "	mov	x11, #-77\n"
	     "	\\op, [x9, x11]\n"
	     "	mov	w11, #-2\n"
	     "	\\op, [x9, w11, sxtw]\n"
	     "	mov	x11, #0xffffffff0000003f\n"
	     "	\\op, [x9, w11, uxtw]\n"
	     ".endr\n"
	     "	mov	w12, #-2\n"
	     "	ldr	x10, [x9, w12, sxtw #3]\n"
	     "	str	q0, [x9, w12, sxtw #4]\n"
	     "	mov	x12, #9\n"
	     "	strh	w10, [x9, x12, lsl #1]\n"
	     "	ldtr	x10, [x9, #-3]\n"
	     "	sttrh	w10, [x9, #200]\n"
	     "	ldtrsb	x10, [x9, #201]\n"
	     "	ldr	x9, [x9]\n");
}

static void pairs(void)
{
	TOUR(".irp op, \"ldp x10, x11\", \"stp w11, w10\", \"ldpsw x10, x11\", \"stp xzr, x10\", "
	     "\"ldp q0, q1\", \"stp s1, s0\", \"ldp d2, d3\", \"stp q3, q0\", \"ldp w10, w11\"\n"
	     "	\\op, [x9, #-64]\n"
	     "	\\op, [x9, #48]!\n"
	     "	\\op, [x9], #-32\n"
	     ".endr\n"
	     "	ldnp	x10, x11, [x9, #8]\n"
	     "	stnp	q1, q2, [x9, #-96]\n"
	     "	stp	x10, x11, [sp, #-16]!\n"
	     "	ldr	q0, [sp], #16\n"
	     "	ldp	x9, x10, [x9]\n");
}

static void structures(void)
{
	TOUR("	mov	x11, #-45\n"
	     ".irp op, ld, st\n"
	     "	\\op\\()1	{v0.8b}, [x9], #8\n"
	     "	\\op\\()1	{v30.4s, v31.4s, v0.4s, v1.4s}, [x9], x11\n"
	     "	\\op\\()2	{v31.4h, v0.4h}, [x9]\n"
	     "	\\op\\()3	{v1.2d-v3.2d}, [x9], #48\n"
	     "	\\op\\()4	{v0.16b-v3.16b}, [x9], #64\n"
	     "	\\op\\()1	{v1.b}[13], [x9], #1\n"
	     "	\\op\\()2	{v2.h, v3.h}[5], [x9], x11\n"
	     "	\\op\\()3	{v0.s-v2.s}[3], [x9]\n"
	     "	\\op\\()4	{v0.d-v3.d}[1], [x9], #32\n"
	     ".endr\n"
	     "	ld1r	{v0.4s}, [x9], #4\n"
	     "	ld4r	{v0.4h-v3.4h}, [x9]\n");
}

static void literals_tags_and_caches(void)
{
	TOUR("	b	2f\n"
	     "	.balign	16\n"
	     "1:	.quad	0x8877665584332211, 0x0102030405060708\n"
	     "2:\n"
	     ".irp op, \"ldr w10\", \"ldrsw x10\", \"ldr x10\", \"ldr s0\", \"ldr d0\", \"ldr q0\", "
	     "\"prfm pldl1keep\"\n"
	     "	\\op, 1b\n"
	     ".endr\n"
	     "	orr	x11, x9, #0x3c00000000000000\n"
	     "	str	x10, [x11, #8]\n"
	     "	ldr	x12, [x9, #8]\n"
	     "	prfm	pstl2strm, [x9, #64]\n"
	     "	dc	cvau, x9\n"
	     "	ic	ivau, x9\n");
}

/* The result is the same for any block size from 64 to 512 bytes. */
static void zero_blocks(void)
{
	for (size_t at = 512 + 5; at < 1024; at += 64)
		asm volatile("dc zva, %0" : : "r"(area + at) : "memory");
}

void run(void)
{
	for (int round = 0; round < ROUNDS(3, 4); round++) {
		randomize(area, sizeof(area));
		single_registers();
		pairs();
		structures();
		literals_tags_and_caches();
		if (!round)
			zero_blocks();
	}
}
