// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/* Runs exactly 1 + 2 * 30,000 + 3 instructions, and exits with 7. */
__asm__(".globl _start\n"
	"_start:	mov x9, #30000\n"
	"1:	subs x9, x9, #1\n"
	"	b.ne 1b\n"
	"	mov x0, #7\n"
	"	mov x8, #94\n"
	"	svc #0\n");
