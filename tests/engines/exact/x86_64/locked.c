// SPDX-License-Identifier: MIT
/* Exchanges, compares and locked arithmetic. With one thread, every value can be known. */
#include "atomics.h"

uint64_t pair[2] __attribute__((aligned(16)));

static void arithmetic(uint64_t value)
{
	asm volatile(".irp op, add, adc, sub, sbb, or, xor, and\n"
		     "	lock \\op	%b0, 1(%1)\n"
		     "	lock \\op	%0, 8(%1)\n"
		     "	ror	$13, %0\n"
		     ".endr\n"
		     ".irp op, incw, decl, negq, notb\n"
		     "	lock \\op	(%1)\n"
		     ".endr\n"
		     "	lock btsl	$3, (%1)\n"
		     "	xchg	%w0, 3(%1)\n"
		     "	xadd	%k0, 4(%1)\n"
		     /* The address's own register is exchanged. */
		     "	mov	%1, %%rax\n"
		     "	xchg	%%rax, (%%rax)\n"
		     "	mov	%1, %%rax\n"
		     "	lock xadd %%rax, 8(%%rax)\n"
		     : "+r"(value)
		     : "r"(pair)
		     : "rax", "cc", "memory");
}

/* Each fails, and then succeeds with what it fetched. */
static void compares(uint64_t value)
{
	asm volatile(".irp op, cmpxchg8b, cmpxchg16b\n"
		     "	not	%%rbx\n"
		     "	mov	$1, %%eax\n"
		     "	mov	$2, %%edx\n"
		     "	lock \\op (%2)\n"
		     "	lock \\op (%2)\n"
		     ".endr\n"
		     "	cmpxchg	%%cx, 6(%2)\n"
		     "	cmpxchg	%%cx, 6(%2)\n"
		     : "+b"(value)
		     : "c"(value >> 7), "r"(pair)
		     : "rax", "rdx", "cc", "memory");
}

void run(void)
{
	for (int round = 0; round < ROUNDS(10, 25); round++) {
		exercise_every_width();
		arithmetic(random64());
		compares(random64());
	}
}
