/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The opcode maps, as the decoder reads them. */
#ifndef TIPTOE_X64_TABLES_H
#define TIPTOE_X64_TABLES_H

#include "x64_op.h"

/* Where the operands are, the result's place first. With VEX, a second "reg" is vvvv. */
enum x64_layout {
	X64_NO_OPERANDS,
	X64_ON_AX,
	X64_IN_OPCODE,
	X64_AX_AND_OPCODE,
	X64_RM, /* from here on there is a ModR/M byte */
	X64_RM_REG,
	X64_RM_CL,
	X64_REG_RM,
	X64_REG_REG_RM,
	X64_VVVV_RM, /* without VEX, as X64_RM */
	X64_LAYOUT_MASK = 15,
	X64_REG_IS_XMM = 1 << 4,
	X64_RM_IS_XMM = 1 << 5,
};

/* The size of r/m. */
enum x64_sizing {
	X64_BY_PREFIX,
	X64_BY_W, /* 4 or 8 */
	X64_BYTE,
	X64_STACK,
	X64_BYTE_SOURCE, /* these four have a result whose size is by prefix */
	X64_WORD_SOURCE,
	X64_DWORD_SOURCE,
	X64_HALF_SOURCE,
	X64_WHOLE, /* from here on, of vector instructions */
	X64_HALF,
	X64_QUARTER,
	X64_EIGHTH,
	X64_1_BYTE,
	X64_2_BYTES,
	X64_4_BYTES,
	X64_8_BYTES,
	X64_16_BYTES,
};

enum x64_immediate {
	X64_NO_IMMEDIATE,
	X64_ONE,
	X64_SIGNED_BYTE,
	X64_UNSIGNED_BYTE,
	X64_UP_TO_DWORD,
	X64_UP_TO_QWORD, /* these three go in the displacement */
	X64_NEAR_TARGET,
	X64_FAR_TARGET,
};

enum x64_trait {
	X64_DISCARDS = 1 << 0, /* its result */
	X64_LOCKABLE = 1 << 1,
	X64_IGNORES_REP = 1 << 2,
	X64_ONLY_MEMORY = 1 << 3,
	X64_ONLY_REGISTER = 1 << 4,
	X64_WITH_VEX = 1 << 5,
	X64_ONLY_VEX = 1 << 6,
	X64_ONLY_128 = 1 << 7,
	X64_ONLY_256 = 1 << 8,
	X64_ONLY_W0 = 1 << 9, /* with VEX, as the next */
	X64_ONLY_W1 = 1 << 10,
	X64_NEVER_ALIGNED = 1 << 11, /* otherwise, 16 bytes without VEX must be */
	X64_ALWAYS_ALIGNED = 1 << 12,
	X64_LOADS_ALONE = 1 << 13, /* with memory, there is no vvvv */
};

/* As a kind: the row is x64_groups[detail][reg], with this one's sizing and immediate if it has none. */
#define X64_GROUP X64_KINDS

struct x64_row {
	u8 kind, detail;
	u8 layout, sizing, immediate;
	u16 traits, features;
};

/* In VEX's order. */
enum x64_selector {
	X64_PLAIN,
	X64_66,
	X64_F3,
	X64_F2,
	X64_SELECTORS
};

extern const struct x64_row x64_one_byte[256];
/* After 0f, unless a selector gives another row. */
extern const struct x64_row x64_two_bytes[256];
/* After 0f, 0f 38 and 0f 3a. */
extern const struct x64_row x64_selected[3][X64_SELECTORS][256];
extern const struct x64_row x64_groups[][8];

#endif
