// SPDX-License-Identifier: MIT
// build: -m32 -static -nostdlib
/* A 32-bit program that reads a byte, and exits with it. */
__asm__(".globl _start\n"
	"_start:	push $0\n"
	"	mov $3, %eax\n"
	"	xor %ebx, %ebx\n"
	"	mov %esp, %ecx\n"
	"	mov $1, %edx\n"
	"	int $0x80\n"
	"	pop %ebx\n"
	"	mov $1, %eax\n"
	"	int $0x80\n");
