// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/*
 * The fast engine's worst case. 99% of these instructions go to the hardware: half because the
 * interpreter does not know them, and half because it gives up on a NaN.
 */
__asm__(".globl _start\n"
	"_start:	mov x9, #1000\n"
	"	movi d2, #0xffffffffffffffff\n"
	"1:	.rept 100\n"
	"	frsqrte v0.4s, v1.4s\n"
	"	.endr\n"
	"	.rept 100\n"
	"	fadd d3, d2, d2\n"
	"	.endr\n"
	"	subs x9, x9, #1\n"
	"	b.ne 1b\n"
	"	mov x0, #0\n"
	"	mov x8, #94\n"
	"	svc #0\n");
