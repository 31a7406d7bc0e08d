// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/* The fast engine's worst case: 99% of these instructions are ones that it leaves to the hardware. */
__asm__(".globl _start\n"
	"_start:	mov x9, #1000\n"
	"1:	.rept 200\n"
	"	frsqrte v0.4s, v1.4s\n"
	"	.endr\n"
	"	subs x9, x9, #1\n"
	"	b.ne 1b\n"
	"	mov x0, #0\n"
	"	mov x8, #94\n"
	"	svc #0\n");
