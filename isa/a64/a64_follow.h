/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The commonest instructions, for a loop that only follows: under emulation a handler's call and
 * return cost more than its work. These are the same handlers, inlined with the bits that their form
 * fixes. They note no changed registers and no reads, and append their writes at cpu->writes. One that
 * fails has changed nothing, and the instruction's ordinary handler is to be tried.
 * With A64_LOGS, their accesses go through the cache in a64_log.h instead. A replay sets A64_FOLLOWS to
 * false, and they then note all that the ordinary ones do.
 *
 * Include this before the interpreter's other headers.
 */
#ifndef TIPTOE_A64_FOLLOW_H
#define TIPTOE_A64_FOLLOW_H

#ifndef A64_FOLLOWS
#define A64_FOLLOWS true
#endif

#include "a64_run_alu.h"
#include "a64_run_branch.h"
#include "a64_run_memory.h"

#define A64_FORM_BITS 5

enum a64_followed {
	A64_NOT_FOLLOWED,
	A64_WENT_ON,
	A64_MAY_HAVE_WRITTEN,
	A64_BRANCHED, /* to cpu->next_pc, directly and without a link */
	A64_LEFT, /* by any other branch, which may have set cpu->btype */
};

ISA_INLINE bool one_general(struct a64_cpu *cpu, u32 code)
{
	return by_any_offset(cpu, code, false);
}

ISA_INLINE bool two_general(struct a64_cpu *cpu, u32 code)
{
	return pair(cpu, code, false);
}

/* Among instructions that have a handler, the first that fits decides. */
/* clang-format off */
#define A64_FORMS(FORM)										\
	FORM(1, 0x3f800000, 0x11000000, add_immediate, A64_WENT_ON) /* add, sub */		\
	FORM(2, 0x7f800000, 0x71000000, add_immediate, A64_WENT_ON) /* subs */			\
	FORM(3, 0x7fe0ffe0, 0x2a0003e0, move_register, A64_WENT_ON)				\
	FORM(4, 0x3fe00000, 0x0b000000, add_shifted, A64_WENT_ON) /* add, sub with lsl */	\
	FORM(5, 0x7fe0fc00, 0x6b000000, add_shifted, A64_WENT_ON) /* subs with no shift */	\
	FORM(6, 0x1f000000, 0x0a000000, logic_shifted, A64_WENT_ON)				\
	FORM(7, 0x7f800000, 0x12000000, logic_immediate, A64_WENT_ON) /* and */			\
	FORM(8, 0x7f800000, 0x53000000, bitfield, A64_WENT_ON) /* ubfm */			\
	FORM(9, 0x7f800000, 0x13800000, extract, A64_WENT_ON)					\
	FORM(10, 0x7f800000, 0x52800000, move_wide, A64_WENT_ON) /* movz */			\
	FORM(11, 0x9f000000, 0x90000000, address, A64_WENT_ON) /* adrp */			\
	FORM(12, 0x3fe00800, 0x1a800000, select_conditionally, A64_WENT_ON)			\
	FORM(13, 0xfffffb3f, 0xd503201f, nothing, A64_WENT_ON) /* nop, bti */			\
	FORM(14, 0xfe400000, 0xa8400000, two_general, A64_WENT_ON) /* ldp x */			\
	FORM(15, 0xfe400000, 0xa8000000, two_general, A64_MAY_HAVE_WRITTEN) /* stp x */		\
	FORM(16, 0x3e000000, 0x38000000, one_general, A64_MAY_HAVE_WRITTEN)			\
	FORM(24, 0xff000010, 0x54000000, branch_on_flags, A64_BRANCHED)				\
	FORM(25, 0x7e000000, 0x34000000, branch_on_zero, A64_BRANCHED)				\
	FORM(26, 0x7e000000, 0x36000000, branch_on_bit, A64_BRANCHED)				\
	FORM(27, 0xfc000000, 0x14000000, branch, A64_BRANCHED) /* b */				\
	FORM(28, 0xfc000000, 0x94000000, branch, A64_LEFT) /* bl */				\
	FORM(29, 0xffffffff, 0xd65f03c0, return_to, A64_LEFT)
/* clang-format on */

/* @form is a constant. */
ISA_INLINE enum a64_followed a64_follow_form(struct a64_cpu *cpu, u32 code, u32 form)
{
	switch (form) {
#define FORM(number, mask, pattern, handler, outcome) \
	case number:                                  \
		return handler(cpu, (code & ~(mask)) | (pattern)) ? (outcome) : A64_NOT_FOLLOWED;
		A64_FORMS(FORM)
#undef FORM
	default:
		return A64_NOT_FOLLOWED;
	}
}

/* Tests of single bits, because a switch would be an indirect branch again. */
#define A64_AMONG_1(first) a64_follow_form(cpu, code, first)
#define A64_AMONG_2(first) (form & 1 ? A64_AMONG_1((first) + 1) : A64_AMONG_1(first))
#define A64_AMONG_4(first) (form & 2 ? A64_AMONG_2((first) + 2) : A64_AMONG_2(first))
#define A64_AMONG_8(first) (form & 4 ? A64_AMONG_4((first) + 4) : A64_AMONG_4(first))
#define A64_AMONG_16(first) (form & 8 ? A64_AMONG_8((first) + 8) : A64_AMONG_8(first))

/* Runs @code, which is at cpu->regs.pc. Only the low A64_FORM_BITS of @form count. */
ISA_INLINE enum a64_followed a64_follow(struct a64_cpu *cpu, u32 code, u32 form)
{
	/* Form 16 has the most paths. Being near the root ranks them above what may overflow. */
	if (form & 16)
		return form & 8 ? A64_AMONG_8(24) : A64_AMONG_1(16);
	return A64_AMONG_16(0);
}

#endif
