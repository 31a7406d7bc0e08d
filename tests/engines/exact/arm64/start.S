/* SPDX-License-Identifier: MIT */
/*
 * Gives every register a value that owes nothing to the environment, calls run(), and writes all
 * writable memory, stack included, to standard output.
 */
	.text
	.globl	_start
_start:
	/* The test counts on the flags and sp being set by the first three instructions. */
	msr	nzcv, xzr
	ldr	x0, =stack_top
	mov	sp, x0
	.irp	n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
	ldr	x\n, =0x0123456789abcdef + 0x0101010101010101 * \n
	dup	v\n\().2d, x\n
	.endr
	movi	v31.16b, #0x31
	msr	fpcr, xzr
	msr	fpsr, xzr

	bl	run

	mov	x0, #1
	ldr	x1, =__data_start
	ldr	x2, =_end
	sub	x2, x2, x1
	mov	x8, #64		/* write */
	svc	#0
	sub	x0, x0, x2
	mov	x8, #93		/* exit */
	svc	#0

	.bss
	.balign	16
	.skip	8192
stack_top:

	.section .note.GNU-stack, "", %progbits
