/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What comes before an opcode, and how long a ModR/M operand is. For every decoder of x86 code. */
#ifndef TIPTOE_X64_OPENING_H
#define TIPTOE_X64_OPENING_H

#include "isa/common/isa_types.h"

#define X64_MAX_CODE 15

enum x64_prefix {
	X64_OPERAND_PREFIX = 1 << 0,
	X64_ADDRESS_PREFIX = 1 << 1,
	X64_LOCK_PREFIX = 1 << 2,
	X64_REP_PREFIX = 1 << 3,
	X64_REPNE_PREFIX = 1 << 4,
	X64_FS_PREFIX = 1 << 5,
	X64_GS_PREFIX = 1 << 6,
	X64_SEGMENT_PREFIX = 1 << 7, /* one of the four others */
	X64_STRAY_REX = 1 << 8, /* another prefix follows it, so it counts for nothing */
};

#define X64_REX_B 1
#define X64_REX_X 2
#define X64_REX_R 4
#define X64_REX_W 8

struct x64_opening {
	u16 prefixes;
	u8 size;
	u8 rex;
	u8 repeats; /* the last prefix f2 or f3 */
};

/* Looks at no more than @size bytes. 32-bit code has no REX. */
static inline struct x64_opening x64_open(const u8 *code, u32 size, bool has_rex)
{
	static const u8 prefixes[256] = {
		[0x26] = X64_SEGMENT_PREFIX, [0x2e] = X64_SEGMENT_PREFIX,
		[0x36] = X64_SEGMENT_PREFIX, [0x3e] = X64_SEGMENT_PREFIX,
		[0x64] = X64_FS_PREFIX,	     [0x65] = X64_GS_PREFIX,
		[0x66] = X64_OPERAND_PREFIX, [0x67] = X64_ADDRESS_PREFIX,
		[0xf0] = X64_LOCK_PREFIX,    [0xf2] = X64_REPNE_PREFIX,
		[0xf3] = X64_REP_PREFIX,
	};
	struct x64_opening opening = {};

	for (; opening.size < size; opening.size++) {
		const u8 byte = code[opening.size];
		const bool is_rex = has_rex && byte >> 4 == 4;

		if (!is_rex && !prefixes[byte])
			break;
		opening.prefixes |= prefixes[byte] | (opening.rex ? X64_STRAY_REX : 0);
		opening.rex = is_rex ? byte : 0;
		if (prefixes[byte] & (X64_REP_PREFIX | X64_REPNE_PREFIX))
			opening.repeats = byte;
	}
	return opening;
}

static inline bool x64_has_sib(u8 modrm)
{
	return modrm < 0xc0 && (modrm & 7) == 4;
}

/* With rip for a base, or with none. */
static inline bool x64_lacks_base(u8 modrm, u8 sib)
{
	return modrm < 0x40 && ((x64_has_sib(modrm) ? sib : modrm) & 7) == 5;
}

static inline u32 x64_displacement_size(u8 modrm, u8 sib)
{
	return modrm >> 6 == 2 || x64_lacks_base(modrm, sib) ? 4 : modrm >> 6 == 1;
}

/* ins, outs, movs, cmps, stos, lods and scas. */
static inline bool x64_is_string_opcode(u32 opcode)
{
	return (opcode | 3) == 0x6f || (opcode >= 0xa4 && opcode <= 0xaf && (opcode | 1) != 0xa9);
}

#endif
