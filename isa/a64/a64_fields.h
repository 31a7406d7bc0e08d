/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Fields, conditions and branch classes, for every decoder. Names are the Arm manual's. */
#ifndef TIPTOE_A64_FIELDS_H
#define TIPTOE_A64_FIELDS_H

#include "isa/common/isa_types.h"

/* This register number means sp as a base, and zero anywhere else. */
#define A64_ZR 31
#define A64_LR 30

#define A64_N 8
#define A64_Z 4
#define A64_C 2
#define A64_V 1

static inline u32 a64_bits(u32 code, u32 high, u32 low)
{
	return (code >> low) & ((2U << (high - low)) - 1);
}

static inline bool a64_bit(u32 code, u32 bit)
{
	return (code >> bit) & 1;
}

static inline bool a64_matches(u32 code, u32 mask, u32 pattern)
{
	return (code & mask) == pattern;
}

static inline u64 a64_signed_bits(u32 code, u32 high, u32 low)
{
	return isa_sign_extend(code >> low, high - low + 1);
}

static inline u32 a64_rt(u32 code)
{
	return a64_bits(code, 4, 0);
}

static inline u32 a64_rn(u32 code)
{
	return a64_bits(code, 9, 5);
}

static inline u32 a64_rt2(u32 code)
{
	return a64_bits(code, 14, 10);
}

/* Also called Rs. */
static inline u32 a64_rm(u32 code)
{
	return a64_bits(code, 20, 16);
}

/* Whether the four-bit condition @cond holds. */
static inline bool a64_cond_holds(u32 cond, u32 nzcv)
{
	/* For each condition, a bit for each value of NZCV. */
	static const u16 truth[16] = { 0xf0f0, 0x0f0f, 0xcccc, 0x3333, 0xff00, 0x00ff,
				       0xaaaa, 0x5555, 0x0c0c, 0xf3f3, 0xaa55, 0x55aa,
				       0x0a05, 0xf5fa, 0xffff, 0xffff };

	return truth[cond] >> nzcv & 1;
}

static inline bool a64_is_svc(u32 code)
{
	return a64_matches(code, 0xffe0001f, 0xd4000001);
}

/* Each class has the negated and the pointer-authenticated forms too. Direct ones come first. */
enum a64_branch {
	A64_NO_BRANCH,
	A64_B_COND,
	A64_CBZ,
	A64_TBZ,
	A64_B_ALWAYS,
	A64_BL,
	A64_BR,
	A64_BLR,
	A64_RET,
	A64_BRANCH_CLASSES
};

static inline enum a64_branch a64_branch_class(u32 code)
{
	if (a64_bits(code, 28, 26) != 5)
		return A64_NO_BRANCH;
	if (a64_matches(code, 0x7c000000, 0x14000000))
		return a64_bit(code, 31) ? A64_BL : A64_B_ALWAYS;
	if (a64_matches(code, 0x7c000000, 0x34000000))
		return a64_bit(code, 25) ? A64_TBZ : A64_CBZ;
	if (a64_matches(code, 0xff000000, 0x54000000))
		return A64_B_COND;
	if (a64_matches(code, 0xfe9f0000, 0xd61f0000) && a64_bits(code, 22, 21) != 3)
		return A64_BR + a64_bits(code, 22, 21);
	return a64_matches(code, 0xffc0001f, 0x5500001f) ? A64_RET : A64_NO_BRANCH; /* retaasppc */
}

/* For a direct branch: how far its target is, in bytes. */
static inline u64 a64_branch_offset(u32 code, enum a64_branch branch)
{
	if (branch >= A64_B_ALWAYS)
		return 4 * a64_signed_bits(code, 25, 0);
	return 4 * a64_signed_bits(code, branch == A64_TBZ ? 18 : 23, 5);
}

static inline u32 a64_tested_bit(u32 code)
{
	return a64_bit(code, 31) << 5 | a64_bits(code, 23, 19);
}

/* @rt is what that register holds. */
static inline bool a64_branch_is_taken(u32 code, enum a64_branch branch, u64 rt, u32 nzcv)
{
	if (branch == A64_CBZ)
		return !!(a64_bit(code, 31) ? rt : (u32)rt) == a64_bit(code, 24);
	if (branch == A64_TBZ)
		return (rt >> a64_tested_bit(code) & 1) == a64_bit(code, 24);
	return branch != A64_B_COND || a64_cond_holds(a64_bits(code, 3, 0), nzcv);
}

/* For an indirect branch: whether its target is signed, and the register that holds it. */
static inline bool a64_branch_is_signed(u32 code)
{
	return !a64_bit(code, 31) || a64_bit(code, 11);
}

static inline u32 a64_branch_register(u32 code)
{
	return a64_branch_class(code) == A64_RET && a64_branch_is_signed(code) ? A64_LR :
										 a64_rn(code);
}

#endif
