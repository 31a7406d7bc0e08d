// SPDX-License-Identifier: MIT
// build: -mno-red-zone
/* Operands that the stack pointer implies, and instructions that move it while they use it. */
#include "program.h"

uint64_t cells[8];
uint8_t table[256];

static void pushes_and_pops(void)
{
	asm volatile("	push	8(%0)\n"
		     "	push	(%%rsp)\n"
		     "	push	%%rsp\n"
		     "	pop	%%rsp\n"
		     "	push	$-3\n"
		     "	push	8(%%rsp)\n"
		     /* The address is worked out after the pop. */
		     "	pop	8(%%rsp)\n"
		     "	pop	(%%rsp)\n"
		     "	pop	16(%0)\n"
		     "	pop	cells + 24(%%rip)\n"
		     "	pushw	2(%0)\n"
		     "	pushw	$7\n"
		     "	pop	%%ax\n"
		     "	popw	34(%0)\n"
		     "	push	%%fs\n"
		     "	movq	$0, (%%rsp)\n"
		     "	pop	%%gs\n"
		     "	cmp	%%rax, %0\n"
		     "	pushf\n"
		     "	xorb	$1, (%%rsp)\n"
		     "	popf\n"
		     :
		     : "r"(cells)
		     : "rax", "cc", "memory");
}

static void calls_and_jumps(void)
{
	asm volatile("	movq	$1f, (%0)\n"
		     "	call	*(%0)\n"
		     /* The target is read before the return address is pushed over it. */
		     "	movq	$1f, -8(%%rsp)\n"
		     "	call	*-8(%%rsp)\n"
		     "	push	$2f\n"
		     "	call	*(%%rsp)\n"
		     "	movq	$3f, 8(%0)\n"
		     "	jmp	*cells + 8(%%rip)\n"
		     "1:	ret\n"
		     "2:	ret	$8\n"
		     "3:	mov	$3, %%ecx\n"
		     "4:	loop	4b\n"
		     :
		     : "r"(cells)
		     : "rcx", "memory");
}

static void frames(void)
{
	asm volatile("	enter	$24, $0\n"
		     "	movq	$1, -8(%%rbp)\n"
		     "	movq	$2, -16(%%rbp)\n"
		     "	enter	$0, $0\n"
		     "	leave\n"
		     "	leave\n" ::
			     : "memory");
}

static void translate(uint64_t index)
{
	asm volatile("xlat; xlat; mov %%al, (%%rbx)" : "+a"(index) : "b"(table) : "memory");
}

void run(void)
{
	randomize(table, sizeof(table));
	for (int round = 0; round < ROUNDS(20, 60); round++) {
		randomize(cells, sizeof(cells));
		pushes_and_pops();
		calls_and_jumps();
		frames();
		translate(random64());
	}
}
