/* SPDX-License-Identifier: MIT */
/* The routes of data_routes.c that are in assembly. */
#ifndef ROUTES_H
#define ROUTES_H

#include <sys/auxv.h>

/* x0 points to the input, and x1 to the slot. */
#define ROUTE(name, code)                                                                        \
	do {                                                                                     \
		asm volatile("mov x0, %0; mov x1, %1;" code                                      \
			     :                                                                   \
			     : "r"(in), "r"(slot)                                                \
			     : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "v0", "v1", "v2", "v3", \
			       "cc", "memory");                                                  \
		deliver(name);                                                                   \
	} while (0)

static void atomics(void)
{
	ROUTE("cas", "ldp x2, x3, [x0]; str x2, [x1]; ldr x4, [x0, #251];"
		     "casal x4, x3, [x1]; str x4, [x1, #8]");
	ROUTE("cas_fails", "ldp x2, x3, [x0]; str x2, [x1]; ldr x4, [x0, #16];"
			   "casal x4, x3, [x1]; str x4, [x1, #8]");
	ROUTE("swap", "ldp x2, x3, [x0]; str x2, [x1]; swp x3, x4, [x1]; str x4, [x1, #8]");
	ROUTE("add", "ldp w2, w3, [x0]; str w2, [x1]; ldadd w3, w4, [x1]");
}

/* Among these are those whose read and write sets Capstone has had wrong. */
static void instructions(void)
{
	ROUTE("cmp", "ldp x2, x3, [x0]; cmp x2, x3; tst x2, x3; cmn x3, #1; stp x2, x3, [x1]");
	ROUTE("writeback", "ldr x2, [x0, #8]!; ldr x3, [x0], #8; str x2, [x1], #8; str x3, [x1]");
	ROUTE("signed", "mov x2, #32; ldrsw x2, [x0, x2, lsl #2]; str x2, [x1]");
	ROUTE("unchanged", "ldr x2, [x0]; str x2, [x1]; ldr x2, [x0, #251]; str x2, [x1]");
	ROUTE("stxr", "ldr x2, [x0]; 1: ldxr x3, [x1]; stxr w4, x2, [x1]; cbnz w4, 1b");
	ROUTE("constant", "ldr x2, [x0]; movk x2, #0x4141, lsl #16; str x2, [x1]");
	ROUTE("bfi", "ldp x2, x3, [x0]; bfi x2, x3, #16, #24; str x2, [x1]");
	ROUTE("reversed", "ldp x2, x3, [x0]; rev x2, x2; extr x2, x2, x3, #24; str x2, [x1]");
	ROUTE("xor", "ldp w2, w3, [x0]; eor w2, w2, w3; eor w3, w3, w3; stp w2, w3, [x1]");
	ROUTE("and", "ldr x2, [x0, #8]; mov x3, #0xff00; and x2, x2, x3; str x2, [x1]");
	ROUTE("shift", "ldr w2, [x0]; lsr w2, w2, #12; str w2, [x1]");
	ROUTE("select", "ldp w2, w3, [x0]; cmp x1, #0; csel w2, w2, w3, eq; str w2, [x1]");
	ROUTE("set", "ldrb w2, [x0, #9]; cmp w2, #9; cset w2, eq; str w2, [x1]");
	ROUTE("lane", "ldr q0, [x0]; add x0, x0, #64; ld1 {v0.s}[2], [x0];"
		      "ins v0.b[0], v0.b[15]; str q0, [x1]");
	ROUTE("ld2_zip", "ld2 {v0.8h, v1.8h}, [x0]; zip2 v2.16b, v0.16b, v1.16b;"
			 "ext v3.16b, v0.16b, v1.16b, #5; stp q2, q3, [x1]");
	ROUTE("xtn2", "ldp q0, q1, [x0]; xtn2 v0.16b, v1.8h; str q0, [x1]");
	ROUTE("fcvtn2", "ldp q0, q1, [x0]; fcvtn2 v0.4s, v1.2d; str q0, [x1]");
	ROUTE("shuffle",
	      "ldr q0, [x0, #32]; movi v1.8b, #3; tbl v0.8b, {v0.16b}, v1.8b; str s0, [x1]");
	ROUTE("lookup", "ldrb w2, [x0, #7]; add x0, x0, #100; ldrb w2, [x0, x2]; strb w2, [x1]");
	if (getauxval(AT_HWCAP) & HWCAP_ATOMICS)
		atomics();
}

static void spoil_registers(int number)
{
	asm volatile("mov x3, %0; dup v3.2d, x3" : : "r"((long)number) : "x3", "v3");
}

/* getpid, and kill with SIGUSR1 */
#define ACROSS_A_SIGNAL                                                           \
	"ldr x3, [x0, #40]; ldr q3, [x0, #60]; mov x5, x1; mov x8, #172; svc #0;" \
	"mov x1, #10; mov x8, #129; svc #0; str x3, [x5]; str q3, [x5, #16]"

#endif
