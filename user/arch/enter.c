// SPDX-License-Identifier: MIT
#include "arch/enter.h"

#include <stdlib.h>
#include <ucontext.h>

/* Between our own frame and the code's, which may write its arguments there. */
#define STACK_GAP 512

/* The code keeps none of our registers, so the way back is in the thread's own storage. */
static _Thread_local struct way_back {
	ucontext_t context;
	volatile uint64_t result;
	volatile bool is_taken;
} * way_back;

static _Noreturn void come_back(uint64_t result)
{
	way_back->result = result;
	way_back->is_taken = true;
	setcontext(&way_back->context);
	abort();
}

#if defined(__aarch64__)

#define LINK_SLOT 30
#define SP_SLOT 31

uint64_t enter_return_address(void)
{
	return (uintptr_t)come_back;
}

/* It ends in a ret, because a br would need a landing pad. */
static _Noreturn void jump(uint64_t pc, struct qbdt_state *state, uint64_t return_addr)
{
	const uint64_t *new_regs = state->regs;
	const struct qbdt_vector *new_vectors = state->vectors;
	uint64_t new_nzcv = (uint64_t)(state->nzcv & 15) << 28;

	state->regs[LINK_SLOT] = return_addr ?: state->regs[LINK_SLOT];

	/* Plain copies only: any call, even a sanitizer's, would overwrite these registers. */
	register uint64_t target asm("x16") = pc;
	register const uint64_t *regs asm("x17") = new_regs;
	register const struct qbdt_vector *vectors asm("x1") = new_vectors;
	register uint64_t nzcv asm("x2") = new_nzcv;

	asm volatile(
		".arch_extension simd\n"
		".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
		"ldr q\\n, [x1, 16 * \\n]\n"
		".endr\n"
		"msr nzcv, x2\n"
		".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29\n"
		"ldr x\\n, [x17, 8 * \\n]\n"
		".endr\n"
		"ldr x30, [x17, 8 * 31]\n"
		"mov sp, x30\n"
		"ldr x30, [x17, 8 * 30]\n"
		"ldr x17, [x17, 8 * 17]\n"
		"ret x16"
		:
		: "r"(target), "r"(regs), "r"(vectors), "r"(nzcv)
		: "memory");
	__builtin_unreachable();
}

#elif defined(__x86_64__)

#include "arch/x86.h"

#define ARITHMETIC_FLAGS 0x8d5
#define SP_SLOT X86_SP_SLOT

/*
 * The landing is no function, as even a naked one may begin with a stack guard that overwrites rax.
 * Inlining would make several of it.
 */
__attribute__((noinline)) uint64_t enter_return_address(void)
{
	uint64_t landing;

	asm("lea 1f(%%rip), %0\n"
	    "jmp 2f\n"
	    "1: mov %%rax, %%rdi\n"
	    "and $-16, %%rsp\n"
	    "call %P1\n"
	    "2:"
	    : "=r"(landing)
	    : "X"(come_back));
	return landing;
}

/* What it pushes last lies below the red zone, which code in mid-function may be using. */
static _Noreturn void jump(uint64_t pc, struct qbdt_state *state, uint64_t return_addr)
{
	asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
		     "movdqu 16 * \\n(%%rbx), %%xmm\\n\n"
		     ".endr\n"
		     "mov 8 * 15(%%rax), %%rsp\n"
		     "jrcxz 1f\n"
		     "push %%rcx\n"
		     "1: lea -128(%%rsp), %%rsp\n"
		     "push %%rdx\n"
		     "push %%rsi\n"
		     ".irp name,rbx,rcx,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15,rbp\n"
		     "add $8, %%rax\n"
		     "mov (%%rax), %%\\name\n"
		     ".endr\n"
		     "mov -8 * 14(%%rax), %%rax\n"
		     "popf\n"
		     "ret $128"
		     :
		     : "a"(state->regs), "b"(state->vectors), "c"(return_addr), "d"(pc),
		       "S"(state->regs[X86_FLAGS_SLOT] & ARITHMETIC_FLAGS)
		     : "memory");
	__builtin_unreachable();
}

#endif

/* Its own frame is the lowest of ours, and small. */
static _Noreturn __attribute__((noinline)) void leave(uint64_t pc, struct qbdt_state *state)
{
	if (state->regs[SP_SLOT])
		jump(pc, state, 0);
	state->regs[SP_SLOT] = ((uintptr_t)__builtin_frame_address(0) - STACK_GAP) & -16UL;
	jump(pc, state, enter_return_address());
}

uint64_t enter_code(uint64_t pc, struct qbdt_state *state)
{
	struct way_back *volatile outer = way_back, own;

	own.is_taken = false;
	way_back = &own;
	getcontext(&own.context);
	if (!own.is_taken)
		leave(pc, state);
	way_back = outer;
	return own.result;
}
