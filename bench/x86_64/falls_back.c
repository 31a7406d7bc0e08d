// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/*
 * The fast engine's worst case. 99% of these instructions go to the hardware: half because the
 * interpreter does not know them, and half because it gives up on a NaN.
 */
__asm__(".globl _start\n"
	"_start:	mov $1000, %ecx\n"
	"	pcmpeqb %xmm2, %xmm2\n"
	"1:	.rept 100\n"
	"	rsqrtps %xmm1, %xmm0\n"
	"	.endr\n"
	"	.rept 100\n"
	"	addsd %xmm2, %xmm3\n"
	"	.endr\n"
	"	dec %ecx\n"
	"	jnz 1b\n"
	"	xor %edi, %edi\n"
	"	mov $231, %eax\n"
	"	syscall\n");
