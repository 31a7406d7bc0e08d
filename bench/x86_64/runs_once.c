// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/*
 * The worst case for access plans: each instruction touches memory and runs once, and no two have
 * the same bytes.
 */
__asm__(".globl _start\n"
	"_start:	lea table(%rip), %rbx\n"
	"	.set offset, 0\n"
	"	.rept 50000\n"
	"	add offset(%rbx), %al\n"
	"	.set offset, offset + 1\n"
	"	.endr\n"
	"	xor %edi, %edi\n"
	"	mov $231, %eax\n"
	"	syscall\n"
	"	.lcomm table, 50000\n");
