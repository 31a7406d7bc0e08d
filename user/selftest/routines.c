// SPDX-License-Identifier: MIT
#include "selftest/routines.h"

#define LABEL(name) ".globl " #name "; .hidden " #name "; " #name ":\n"
#define FUNCTION(name, body) \
	LABEL(name) body "\n.type " #name ", STT_FUNC; .size " #name ", . - " #name "\n"

#define OFFSETS(text) ".pushsection .rodata.walk_offsets, \"a\"\n" text "\n.popsection\n"
#define LINE(instruction) "9: " instruction "\n" OFFSETS(".long 9b - routine_walk")

/* clang-format off */
#if defined(__aarch64__)
#define WALK \
	LINE("mov x2, #2") \
	LINE("ldr x1, [x0]") \
	LINE("1: add x1, x1, x1") \
	LINE("str x1, [x0, x2, lsl #3]") \
	LINE("subs x2, x2, #1") \
	LINE("b.ne 1b") \
	LINE("ldrb w1, [x0, #1]") \
	LINE("strh w1, [x0, #24]") \
	LINE("ldr q0, [x0]") \
	LINE("str q0, [x0, #32]") \
	LINE("ret")
#define BEFORE_CALL "mov x8, x0; ldp x4, x5, [x1, #32]; ldp x2, x3, [x1, #16]; ldp x0, x1, [x1]\n"
#define CALL "svc #0\n"
#define RETURN "ret"
#define LOAD "ldr x0, [x0]; ret"
#define COUNT "1: ldxr x2, [x0]; add x2, x2, #1; stxr w3, x2, [x0]; cbnz w3, 1b\n" \
	"subs x1, x1, #1; b.ne 1b; ret"

const unsigned int walk_value_slot = 1, walk_count_slot = 2;

#define HAS_ZERO_FLAG(state) ((state)->nzcv & 4)
#define HAS_STEP_FLAG(frame) ((frame)->uc_mcontext.pstate & 1 << 21)

#elif defined(__x86_64__)
#define WALK \
	LINE("mov $2, %edx") \
	LINE("mov (%rdi), %rsi") \
	LINE("1: add %rsi, %rsi") \
	LINE("mov %rsi, (%rdi, %rdx, 8)") \
	LINE("sub $1, %rdx") \
	LINE("jne 1b") \
	LINE("movzbl 1(%rdi), %esi") \
	LINE("mov %si, 24(%rdi)") \
	LINE("movdqu (%rdi), %xmm0") \
	LINE("movdqu %xmm0, 32(%rdi)") \
	LINE("ret")
#define BEFORE_CALL "mov %rdi, %rax; mov 40(%rsi), %r9; mov 32(%rsi), %r8; mov 24(%rsi), %r10\n" \
	"mov 16(%rsi), %rdx; mov (%rsi), %rdi; mov 8(%rsi), %rsi\n"
#define CALL "syscall\n"
#define RETURN "ret"
#define LOAD "mov (%rdi), %rax; ret"
#define COUNT "1: mov $1, %eax; lock xadd %rax, (%rdi); dec %rsi; jne 1b; ret"

const unsigned int walk_value_slot = 4, walk_count_slot = 3;

#define HAS_ZERO_FLAG(state) ((state)->regs[17] & 1 << 6)
#define HAS_STEP_FLAG(frame) ((frame)->uc_mcontext.gregs[REG_EFL] & 1 << 8)

#else
/* Such a machine only reads traces, and the selftest says so before it would run these. */
#define WALK
#define BEFORE_CALL
#define CALL
#define RETURN
#define LOAD
#define COUNT

const unsigned int walk_value_slot, walk_count_slot;

#define HAS_ZERO_FLAG(state) ((void)(state), false)
#define HAS_STEP_FLAG(frame) ((void)(frame), false)
#endif

asm(OFFSETS(".balign 4\n" LABEL(walk_offsets))
    ".pushsection .text; .balign 16\n"
    LABEL(routines_start)
    FUNCTION(routine_call,
	     BEFORE_CALL LABEL(routine_call_site) CALL LABEL(routine_call_done) RETURN)
    FUNCTION(routine_walk, WALK)
    FUNCTION(routine_load, LOAD)
    FUNCTION(routine_count, COUNT)
    LABEL(routines_end)
    ".popsection");
/* clang-format on */

bool routines_has_zero_flag(const struct qbdt_state *state)
{
	return HAS_ZERO_FLAG(state);
}

bool routines_has_step_flag(const ucontext_t *frame)
{
	return HAS_STEP_FLAG(frame);
}
