/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The six status flags, kept in a form that is quick to make and to test, and the undefined ones. */
#ifndef TIPTOE_X64_FLAGS_H
#define TIPTOE_X64_FLAGS_H

#include "isa/common/isa_types.h"

#define X64_CF 0x001
#define X64_PF 0x004
#define X64_AF 0x010
#define X64_ZF 0x040
#define X64_SF 0x080
#define X64_DF 0x400
#define X64_OF 0x800
#define X64_STATUS (X64_CF | X64_PF | X64_AF | X64_ZF | X64_SF | X64_OF)

/* In @carries. The first three are where a sum's carries are, so an addition only has to mask them. */
#define X64_CARRY (1ULL << 63)
#define X64_CARRY_BELOW (1ULL << 62) /* OF is the difference of the two */
#define X64_HALF_CARRY 8
#define X64_FLIPS_PARITY 2
#define X64_FLIPS_SIGN 1

struct x64_flags {
	u64 result; /* sign-extended; it gives ZF, SF and PF */
	u64 carries;
};

/* What a shift drops of a word, to leave @size bytes. */
ISA_INLINE u32 x64_spare_bits(u32 size)
{
	return -8 * size & 63;
}

ISA_INLINE u64 x64_signed(u64 value, u32 spare)
{
	return (s64)(value << spare) >> spare;
}

ISA_INLINE u64 x64_unsigned(u64 value, u32 spare)
{
	return value << spare >> spare;
}

/* @carry and @overflow are 0 or 1. AF is clear. */
ISA_INLINE struct x64_flags x64_flags_of(u64 result, u32 spare, u64 carry, u64 overflow)
{
	return (struct x64_flags){ x64_signed(result, spare), carry << 63 | (carry ^ overflow)
										    << 62 };
}

/* The sum, or with all of @subtracts set the difference: its borrows are the carries of ~a + b. */
ISA_INLINE u64 x64_add(struct x64_flags *flags, u64 a, u64 b, u64 carry, u64 subtracts, u32 spare)
{
	const u64 term = a ^ subtracts, sum = term + b + carry;
	const u64 carries = (term & b) | ((term | b) & ~sum);

	flags->result = x64_signed(sum ^ subtracts, spare);
	flags->carries =
		(carries << spare & (X64_CARRY | X64_CARRY_BELOW)) | (carries & X64_HALF_CARRY);
	return sum ^ subtracts;
}

/* Takes CF from @old, and leaves OF as it is. */
ISA_INLINE void x64_keep_carry(struct x64_flags *flags, u64 old)
{
	const u64 change = (flags->carries ^ old) & X64_CARRY;

	flags->carries ^= change | change >> 1;
}

ISA_INLINE u32 x64_status_of(struct x64_flags flags)
{
	const u32 carry = flags.carries >> 63, below = flags.carries >> 62 & 1;
	const u32 is_even = 0x9669 >> ((flags.result ^ flags.result >> 4) & 15) & 1;

	return carry | ((is_even ^ flags.carries >> 1) & 1) * X64_PF |
	       (flags.carries & X64_HALF_CARRY) << 1 | !flags.result * X64_ZF |
	       ((flags.result >> 63 ^ flags.carries) & 1) * X64_SF | (carry ^ below) * X64_OF;
}

ISA_INLINE struct x64_flags x64_flags_from(u64 status)
{
	struct x64_flags flags =
		x64_flags_of(~status << 2 & 0x100, 0, status & 1, status >> 11 & 1);

	flags.carries |= (status & X64_AF) >> 1 | (~status & X64_PF) >> 1 | (status & X64_SF) >> 7;
	return flags;
}

/* As a trace has them. */
ISA_INLINE u32 x64_nzcv_of(u64 status)
{
	return (status >> 6 & 3) << 2 | (status & X64_CF) << 1 | (status >> 11 & 1);
}

/* A condition is the low four bits of an opcode. But for parity, it is a set of sixteen states. */
#define X64_IF_PARITY 10

ISA_INLINE u32 x64_states_for(u32 condition)
{
	enum {
		BELOW = 0xaaaa,
		C = 0xcccc,
		Z = 0xf0f0,
		S = 0xff00,
		O = C ^ BELOW
	};
	static const u16 even[] = { O, C, Z, C | Z, S, 0, S ^ O, Z | (S ^ O) };

	return even[condition / 2] ^ condition % 2 * 0xffff;
}

ISA_INLINE u64 x64_is_among(struct x64_flags flags, u32 states)
{
	const u32 sign = (flags.result >> 63 ^ flags.carries) & 1;

	return states >> (flags.carries >> 62 | !flags.result << 2 | sign << 3) & 1;
}

static inline bool x64_holds(struct x64_flags flags, u32 condition)
{
	if ((condition | 1) == (X64_IF_PARITY | 1))
		return (x64_status_of(flags) / X64_PF ^ condition) & 1;
	return x64_is_among(flags, x64_states_for(condition));
}

/*
 * Processors differ in the flags that the manuals leave undefined. A model has a rule for each class
 * of instructions. All of this is part of the log's format.
 */
enum x64_class {
	X64_OF_LOGIC,
	X64_OF_SHIFT_LEFT,
	X64_OF_SHIFT_RIGHT,
	X64_OF_ROTATION,
	X64_OF_ROTATION_BY_CL,
	X64_OF_DOUBLE_SHIFT,
	X64_OF_PRODUCT,
	X64_OF_WIDE_PRODUCT,
	X64_OF_QUOTIENT,
	X64_OF_BIT_TEST,
	X64_OF_SCAN,
	X64_OF_SCAN_OF_ZERO,
	X64_OF_ZERO_COUNT,
	X64_OF_MASKING,
	X64_OF_FIELD,
	X64_OF_AND_NOT,
	X64_CLASSES
};

/*
 * A flag is as its handler computes it, unless the rule has its bit, which makes it a constant, or
 * its second bit. That is the constant, or else keeps the flag as it was.
 */
#define X64_SECOND_BITS(flags) (((flags) << 8 | (flags) >> 8) & 0xffff)
#define X64_RULE_IS_KNOWN 0x002 /* without it, the class is left to the hardware */
/* OF tells whether a shift's last step changed the top bit, and a scan's flags are of its result, but: */
#define X64_BY_FIRST_STEP 0x020 /* or by a scan's source */
#define X64_BY_ALL_STEPS \
	0x200 /* of a rotation; a double shift of 64 bits takes in zeros until its last */

struct x64_model {
	u16 rules[X64_CLASSES];
};

static inline u32 x64_constant_flags(u32 rule)
{
	return rule & X64_STATUS;
}

static inline u32 x64_set_flags(u32 rule)
{
	return X64_SECOND_BITS(rule) & x64_constant_flags(rule);
}

static inline u32 x64_kept_flags(u32 rule)
{
	return X64_SECOND_BITS(rule) & X64_STATUS & ~rule;
}

/* Only @undefined follow the rule. */
static inline struct x64_flags x64_apply_rule(u32 rule, u32 undefined, u32 status,
					      struct x64_flags old)
{
	const u32 kept = x64_kept_flags(rule) & undefined;

	status &= ~(kept | (x64_constant_flags(rule) & undefined));
	return x64_flags_from(status | (x64_status_of(old) & kept) |
			      (x64_set_flags(rule) & undefined));
}

#endif
