/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What an instruction does with sp, other than arithmetic and moves to or from the frame pointer.
 * The module and the reading commands both tell a switch of stacks by it.
 */
#ifndef TIPTOE_SP_USE_H
#define TIPTOE_SP_USE_H

#include <linux/types.h>

enum tiptoe_sp_use {
	TIPTOE_SP_COPIED = 1 << 0,
	TIPTOE_SP_OF_CALLER = 1 << 1, /* the copy is from before the return address was pushed */
	TIPTOE_SP_REPLACED = 1 << 2,
	TIPTOE_SP_RESTORED = 1 << 3, /* replaced from a register that calls preserve */
};

#define TIPTOE_MAX_ALLOCA 1024 /* Clang replaces sp for one; a larger one may pass for a switch */
#define TIPTOE_MAX_ARRAY 16384 /* of variable length, which is freed by restoring sp */

/* Each such instruction is an add or a sub of an immediate. */
static inline unsigned int tiptoe_a64_sp_use(__u32 code)
{
	const __u32 first_preserved = 19, fp = 29, sp = 31, from = code >> 5 & 31, to = code & 31;

	if ((code & 0xbf800000) != 0x91000000 || from == to || from == fp || to == fp)
		return 0;
	if (to == sp)
		return from >= first_preserved ? TIPTOE_SP_RESTORED : TIPTOE_SP_REPLACED;
	return from == sp && !(code >> 10 & 0xfff) ? TIPTOE_SP_COPIED : 0;
}

/* As instructions number them. */
enum {
	TIPTOE_RBX = 3,
	TIPTOE_RSP,
	TIPTOE_RBP,
	TIPTOE_R12 = 12,
	TIPTOE_IN_MEMORY = 16,
};

static inline unsigned int tiptoe_x86_move_use(unsigned int to, unsigned int from)
{
	if (to == from || to == TIPTOE_RBP || from == TIPTOE_RBP)
		return 0;
	if (to != TIPTOE_RSP)
		return from == TIPTOE_RSP ? TIPTOE_SP_COPIED : 0;
	if (from == TIPTOE_RBX || (from >= TIPTOE_R12 && from < TIPTOE_IN_MEMORY))
		return TIPTOE_SP_RESTORED;
	return TIPTOE_SP_REPLACED;
}

/* It may look at 6 bytes, however short the instruction is. */
static inline unsigned int tiptoe_x86_sp_use(const __u8 *code)
{
	const unsigned int exchanged = TIPTOE_SP_COPIED | TIPTOE_SP_REPLACED;
	const __u8 *rex = code + (*code == 0x64); /* past fs: */
	const unsigned int mod = rex[2] >> 6, rm = rex[2] & 7;
	unsigned int reg, base, other;

	if (*code == 0x54 || *code == 0x5c) /* push rsp, pop rsp */
		return *code == 0x54 ? TIPTOE_SP_COPIED : TIPTOE_SP_REPLACED;
	if ((*rex & 0xf8) != 0x48)
		return 0;
	reg = (rex[2] >> 3 & 7) | (*rex & 4) << 1;
	base = (mod != 3 && rm == TIPTOE_RSP ? rex[3] & 7 : rm) | (*rex & 1) << 3;
	other = mod == 3 ? base : TIPTOE_IN_MEMORY;

	switch (rex[1]) {
	case 0x89: /* mov */
		return tiptoe_x86_move_use(other, reg);
	case 0x8b:
		return tiptoe_x86_move_use(reg, other);
	case 0x8d: /* lea */
		if (reg == TIPTOE_RSP || !mod)
			return tiptoe_x86_move_use(reg, base);
		if (base == TIPTOE_RSP && mod == 1 && rex[4] == sizeof(__u64))
			return TIPTOE_SP_COPIED | TIPTOE_SP_OF_CALLER;
		return 0;
	case 0x87: /* xchg */
		return reg == TIPTOE_RSP || other == TIPTOE_RSP ? exchanged : 0;
	case 0x94: /* xchg with rax */
		return *rex & 1 ? 0 : exchanged;
	default:
		return 0;
	}
}

#endif
