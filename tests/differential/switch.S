/* SPDX-License-Identifier: MIT */
/*
 * Swaps every register for one instruction. With none to spare, x0 crosses to and from the
 * instruction's page in tpidr_el0. The offsets are those of struct cpu.
 */
	.arch	armv9-a+sme

#define SP 248
#define PSTATE 264
#define VECTORS 288

.macro	general op
	.irp	n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
	\op	x\n, [x0, #8 * \n]
	.endr
.endm

/* Leaves x1 at the predicates. */
.macro	vectors op
	add	x1, x0, #VECTORS
	.rept	2
	addvl	x1, x1, #16
	.endr
	.irp	n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	\op	z\n, [x1, #\n - 32, mul vl]
	.endr
.endm

.macro	predicates op
	.irp	n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	\op	p\n, [x1, #\n, mul vl]
	.endr
.endm

.macro	callee_saved op
	.irp	n, 19,20,21,22,23,24,25,26,27,28,29,30
	\op	x\n, [x9, #8 * (\n - 16)]
	.endr
	.irp	n, 8,9,10,11,12,13,14,15
	\op	d\n, [x9, #8 * (\n + 8)]
	.endr
.endm

	.bss
	.balign	8
caller:	.skip	192	/* sp, tpidr_el0, where the state goes, callee-saved registers */

	.text
	.globl	switch_enter, switch_leave, switch_abort

/* void switch_enter(const struct cpu *before, struct cpu *after, const u32 *slot) */
switch_enter:
	adr	x9, caller
	callee_saved str
	mov	x10, sp
	mrs	x11, tpidr_el0
	stp	x10, x11, [x9]
	str	x1, [x9, #16]
	vectors	ldr
	ldr	p0, [x1, #16, mul vl]
	wrffr	p0.b
	predicates ldr
	ldr	x1, [x0, #SP]
	mov	sp, x1
	ldr	x1, [x0, #PSTATE]
	msr	nzcv, x1
	ldr	x1, [x0]
	msr	tpidr_el0, x1
	adr	x1, slot
	str	x2, [x1]
	general	ldr
	ldr	x0, slot
	br	x0

switch_leave:
	ldr	x0, caller + 16
	general	str
	mrs	x1, tpidr_el0
	str	x1, [x0]
	mov	x1, sp
	str	x1, [x0, #SP]
	mrs	x1, nzcv
	str	x1, [x0, #PSTATE]
	vectors	str
	predicates str
	rdffr	p0.b
	str	p0, [x1, #16, mul vl]
switch_abort:
	smstop
	adr	x9, caller
	ldp	x10, x11, [x9]
	mov	sp, x10
	msr	tpidr_el0, x11
	callee_saved ldr
	ret

	.bss
slot:	.skip	8

	.section .note.GNU-stack, "", %progbits
