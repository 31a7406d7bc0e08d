// SPDX-License-Identifier: GPL-2.0-only
#include "flow.h"

#include <asm/insn.h>

/* As instructions number them. */
enum {
	RBX = 3,
	RSP,
	RBP,
	R12 = 12,
	IN_MEMORY = 16,
};

enum {
	PUSH_RSP = 0x54,
	POP_RSP = 0x5c,
	FS_PREFIX = 0x64,
	XCHG = 0x87,
	MOV_FROM_REGISTER = 0x89,
	MOV_TO_REGISTER = 0x8b,
	LEA = 0x8d,
	XCHG_RAX_RSP = 0x94,
};

static unsigned int use_of_move(unsigned int to, unsigned int from)
{
	if (to == from || to == RBP || from == RBP)
		return 0;
	if (to != RSP)
		return from == RSP ? TIPTOE_SP_COPIED : 0;
	return from == RBX || (from >= R12 && from < IN_MEMORY) ? TIPTOE_SP_RESTORED :
								  TIPTOE_SP_REPLACED;
}

unsigned int tiptoe_sp_use_of(const u8 *code)
{
	const u8 *rex = code + (*code == FS_PREFIX), modrm = rex[2];
	const bool has_sib = X86_MODRM_MOD(modrm) != 3 && X86_MODRM_RM(modrm) == RSP;
	unsigned int reg, base, other;

	if (*code == PUSH_RSP || *code == POP_RSP)
		return *code == PUSH_RSP ? TIPTOE_SP_COPIED : TIPTOE_SP_REPLACED;
	if ((*rex & 0xf8) != 0x48)
		return 0;
	reg = X86_MODRM_REG(modrm) + (X86_REX_R(*rex) ? 8 : 0);
	base = (has_sib ? X86_SIB_BASE(rex[3]) : X86_MODRM_RM(modrm)) + (X86_REX_B(*rex) ? 8 : 0);
	other = X86_MODRM_MOD(modrm) == 3 ? base : IN_MEMORY;

	switch (rex[1]) {
	case MOV_FROM_REGISTER:
		return use_of_move(other, reg);
	case MOV_TO_REGISTER:
		return use_of_move(reg, other);
	case LEA:
		if (reg == RSP || !X86_MODRM_MOD(modrm))
			return use_of_move(reg, base);
		return base == RSP && X86_MODRM_MOD(modrm) == 1 && rex[4] == sizeof(u64) ?
			       TIPTOE_SP_COPIED | TIPTOE_SP_OF_CALLER :
			       0;
	case XCHG:
		return reg == RSP || other == RSP ? TIPTOE_SP_COPIED | TIPTOE_SP_REPLACED : 0;
	case XCHG_RAX_RSP:
		return X86_REX_B(*rex) ? 0 : TIPTOE_SP_COPIED | TIPTOE_SP_REPLACED;
	default:
		return 0;
	}
}
