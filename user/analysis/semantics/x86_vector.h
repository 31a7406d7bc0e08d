/* SPDX-License-Identifier: MIT */
/* For the vector instructions. A two-operand form has its destination as its first source. */
#ifndef TIPTOE_X86_VECTOR_H
#define TIPTOE_X86_VECTOR_H

#include <sys/param.h>

#include "analysis/semantics/x86_flows.h"

/* The low bits of a detail are a size in bytes. */
enum {
	SIZE_MASK = 0x1f,
	CARRIES = 0x20,
	CANCELS = 0x40, /* with the same source twice, the result does not depend on it */
	HIGH = 0x80,
	UNARY = 0x100,
	ACCUMULATES = 0x200, /* the destination is a source too */
	SIGNED = 0x400,
};

#define WIDE_MOVES "movdqa32 movdqa64 movdqu8 movdqu16 movdqu32 movdqu64"

static inline unsigned int lane_of(const struct x86_step *s)
{
	return s->detail & SIZE_MASK;
}

static inline uint64_t to_loc(const struct x86_step *s)
{
	return s->operands[0].loc;
}

static inline unsigned int width_of(const struct x86_step *s)
{
	return s->operands[0].size;
}

static inline const struct x86_operand *first(const struct x86_step *s)
{
	return &s->operands[s->has_vex];
}

static inline const struct x86_operand *second(const struct x86_step *s)
{
	return &s->operands[s->has_vex + 1];
}

static inline unsigned int immediate(const struct x86_step *s)
{
	return s->operands[s->count - 1].value % 256;
}

static inline bool end(const struct x86_step *s)
{
	return x86_end(s, &s->operands[0]);
}

/* Puts the @size bytes at @from at @at, and takes the rest from the first source. */
static inline bool merge(const struct x86_step *s, unsigned int at, uint64_t from,
			 unsigned int size)
{
	uint64_t to = to_loc(s), rest = first(s)->loc;

	flow_copy(s->out, to, rest, at);
	flow_copy(s->out, to + at, from, size);
	flow_copy(s->out, to + at + size, rest + at + size,
		  width_of(s) - MIN(at + size, width_of(s)));
	return end(s);
}

/* These serve mask registers too. Without a size in the detail, they take the whole operand. */
bool x86_move_low(const struct x86_step *s);
bool x86_compare(const struct x86_step *s);

/* Copies the bytes that the instruction's accesses cover. The rest of a register @stays, or is zero. */
bool x86_move_accessed(const struct x86_step *s, const struct x86_operand *from, bool stays);

#endif
