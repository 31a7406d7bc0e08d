/* SPDX-License-Identifier: MIT */
/*
 * Gives every register a value that owes nothing to the environment, calls run(), and writes all
 * writable memory, stack included, to standard output.
 */
	.text
	.globl	_start
_start:
	/* The test counts on rsp being set by the first instruction, and the others by the 16th. */
	mov	$stack_top, %esp
	.set	value, 0x0123456789abcdef
	.irp	r, ax,bx,cx,dx,si,di,bp,8,9,10,11,12,13,14,15
	movabs	$value, %r\r
	.set	value, value + 0x0101010101010101
	.endr
	.irp	n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	add	%rbx, %rax
	movq	%rax, %xmm\n
	punpcklqdq %xmm\n, %xmm\n
	.endr

	call	run

	mov	$1, %edi
	mov	$__data_start, %esi
	mov	$_end, %edx
	sub	%esi, %edx
	mov	$1, %eax	/* write */
	syscall
	xor	%ecx, %ecx
	xor	%r11d, %r11d
	sub	%eax, %edx
	mov	%edx, %edi
	mov	$60, %eax	/* exit */
	syscall

	/* This file is linked first. */
	.data
	.globl	__data_start
__data_start:

	.bss
	.balign	16
	.skip	8192
stack_top:

	.section .note.GNU-stack, "", %progbits
