// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Which instructions are interpreted. A row that is missing leaves its opcode to the hardware. So it is
 * where QEMU's emulator departs from processors: ret with a count, and shifts of a ymm by an xmm.
 */
#include "x64_tables.h"

#include "x64_vec.h"

/* clang-format off */
#define ROW(kind, detail, layout, sizing, immediate, traits, features) \
	{ kind, detail, layout, sizing, immediate, traits, features }
#define OP(kind, detail, layout, sizing, immediate, traits) \
	ROW(X64_##kind, detail, X64_##layout, X64_##sizing, X64_##immediate, traits, 0)
#define GROUP(name, layout, sizing, immediate) OP(GROUP, name, layout, sizing, immediate, 0)
#define X64_NONE X64_NO_IMMEDIATE

/* An opcode for bytes, and the next for the other sizes. */
#define SIZES(opcode, kind, detail, layout, immediate, traits)			\
	[opcode] = OP(kind, detail, layout, BYTE, immediate, traits),		\
	[(opcode) + 1] = OP(kind, detail, layout, BY_PREFIX, immediate, traits)

#define ARITHMETIC(opcode, operation, traits)						\
	SIZES(opcode, ARITHMETIC, operation, RM_REG, NONE, (traits) ?: X64_LOCKABLE),	\
	SIZES((opcode) + 2, ARITHMETIC, operation, REG_REG_RM, NONE, traits),		\
	SIZES((opcode) + 4, ARITHMETIC, operation, ON_AX, UP_TO_DWORD, traits)

#define FOUR_CONDITIONS(opcode, first, ...)			\
	[(opcode) + (first)] = IF((first), __VA_ARGS__),	\
	[(opcode) + (first) + 1] = IF((first) + 1, __VA_ARGS__),\
	[(opcode) + (first) + 2] = IF((first) + 2, __VA_ARGS__),\
	[(opcode) + (first) + 3] = IF((first) + 3, __VA_ARGS__)
#define IF(condition, kind, ...) OP(kind, condition, __VA_ARGS__, 0)
#define CONDITIONS(opcode, ...)									\
	FOUR_CONDITIONS(opcode, 0, __VA_ARGS__), FOUR_CONDITIONS(opcode, 4, __VA_ARGS__),	\
	FOUR_CONDITIONS(opcode, 8, __VA_ARGS__), FOUR_CONDITIONS(opcode, 12, __VA_ARGS__)

enum {
	IMMEDIATES,
	SHIFTS,
	UNARIES,
	BYTE_STEPS,
	STEPS_AND_BRANCHES,
	STORES,
	BIT_TESTS,
	FENCES,
	HINTS,
	WRITE_HINTS,
	LOWEST_BITS,
	WORD_SHIFTS,
	DWORD_SHIFTS,
	QWORD_SHIFTS,
};

const struct x64_row x64_one_byte[256] = {
	ARITHMETIC(0x00, X64_ADD, 0),
	ARITHMETIC(0x08, X64_OR, 0),
	ARITHMETIC(0x10, X64_ADC, 0),
	ARITHMETIC(0x18, X64_SBB, 0),
	ARITHMETIC(0x20, X64_AND, 0),
	ARITHMETIC(0x28, X64_SUB, 0),
	ARITHMETIC(0x30, X64_XOR, 0),
	ARITHMETIC(0x38, X64_SUB, X64_DISCARDS),
	[0x50 ... 0x57] = OP(PUSH, 0, IN_OPCODE, STACK, NONE, X64_DISCARDS),
	[0x58 ... 0x5f] = OP(POP, 0, IN_OPCODE, STACK, NONE, 0),
	[0x63] = OP(MOVE, true, REG_RM, DWORD_SOURCE, NONE, 0),
	[0x68] = OP(PUSH, 0, NO_OPERANDS, STACK, UP_TO_DWORD, 0),
	[0x69] = OP(MULTIPLY, 0, REG_RM, BY_PREFIX, UP_TO_DWORD, 0),
	[0x6a] = OP(PUSH, 0, NO_OPERANDS, STACK, SIGNED_BYTE, 0),
	[0x6b] = OP(MULTIPLY, 0, REG_RM, BY_PREFIX, SIGNED_BYTE, 0),
	CONDITIONS(0x70, JUMP_IF, NO_OPERANDS, STACK, NEAR_TARGET),
	SIZES(0x80, GROUP, IMMEDIATES, RM, UP_TO_DWORD, 0),
	[0x83] = GROUP(IMMEDIATES, RM, BY_PREFIX, SIGNED_BYTE),
	SIZES(0x84, ARITHMETIC, X64_AND, RM_REG, NONE, X64_DISCARDS),
	SIZES(0x86, EXCHANGE, false, RM_REG, NONE, X64_LOCKABLE),
	SIZES(0x88, STORE, 0, RM_REG, NONE, 0),
	SIZES(0x8a, MOVE, false, REG_RM, NONE, 0),
	[0x8d] = OP(ADDRESS, 0, REG_RM, BY_PREFIX, NONE, X64_ONLY_MEMORY),
	[0x90 ... 0x97] = OP(EXCHANGE, false, AX_AND_OPCODE, BY_PREFIX, NONE, 0),
	[0x98] = OP(MOVE, true, ON_AX, HALF_SOURCE, NONE, 0),
	[0x99] = OP(SPREAD_SIGN, 0, NO_OPERANDS, BY_PREFIX, NONE, 0),
	SIZES(0xa4, STRING, X64_MOVS, NO_OPERANDS, NONE, 0),
	SIZES(0xa6, STRING, X64_CMPS, NO_OPERANDS, NONE, 0),
	SIZES(0xa8, ARITHMETIC, X64_AND, ON_AX, UP_TO_DWORD, X64_DISCARDS),
	SIZES(0xaa, STRING, X64_STOS, NO_OPERANDS, NONE, 0),
	SIZES(0xac, STRING, X64_LODS, NO_OPERANDS, NONE, 0),
	SIZES(0xae, STRING, X64_SCAS, NO_OPERANDS, NONE, 0),
	[0xb0 ... 0xb7] = OP(ADDRESS, 0, IN_OPCODE, BYTE, UP_TO_QWORD, 0),
	[0xb8 ... 0xbf] = OP(ADDRESS, 0, IN_OPCODE, BY_PREFIX, UP_TO_QWORD, 0),
	SIZES(0xc0, GROUP, SHIFTS, RM, UNSIGNED_BYTE, 0),
	[0xc3] = OP(RETURN, 0, NO_OPERANDS, STACK, NONE, X64_IGNORES_REP),
	SIZES(0xc6, GROUP, STORES, RM, UP_TO_DWORD, 0),
	[0xc9] = OP(LEAVE, 0, NO_OPERANDS, STACK, NONE, 0),
	SIZES(0xd0, GROUP, SHIFTS, RM, ONE, 0),
	SIZES(0xd2, GROUP, SHIFTS, RM_CL, NONE, 0),
	[0xe3] = OP(JUMP_IF_NO_COUNT, 0, NO_OPERANDS, STACK, NEAR_TARGET, 0),
	[0xe8] = OP(CALL, 0, NO_OPERANDS, STACK, FAR_TARGET, 0),
	[0xe9] = OP(JUMP, 0, NO_OPERANDS, STACK, FAR_TARGET, 0),
	[0xeb] = OP(JUMP, 0, NO_OPERANDS, STACK, NEAR_TARGET, 0),
	[0xf5] = OP(SET_FLAG, 0xf5, NO_OPERANDS, BY_W, NONE, 0),
	SIZES(0xf6, GROUP, UNARIES, RM, NONE, 0),
	[0xf8] = OP(SET_FLAG, 0xf8, NO_OPERANDS, BY_W, NONE, 0),
	[0xf9] = OP(SET_FLAG, 0xf9, NO_OPERANDS, BY_W, NONE, 0),
	[0xfc] = OP(SET_FLAG, 0xfc, NO_OPERANDS, BY_W, NONE, 0),
	[0xfd] = OP(SET_FLAG, 0xfd, NO_OPERANDS, BY_W, NONE, 0),
	[0xfe] = GROUP(BYTE_STEPS, RM, BYTE, NONE),
	[0xff] = GROUP(STEPS_AND_BRANCHES, RM, BY_PREFIX, NONE),
};

const struct x64_row x64_two_bytes[256] = {
	[0x0d] = GROUP(WRITE_HINTS, RM, BY_W, NONE),
	[0x18] = GROUP(HINTS, RM, BY_W, NONE),
	[0x1f] = OP(NOP, 0, RM, BY_PREFIX, NONE, X64_DISCARDS),
	CONDITIONS(0x40, MOVE_IF, REG_REG_RM, BY_PREFIX, NONE),
	CONDITIONS(0x80, JUMP_IF, NO_OPERANDS, STACK, FAR_TARGET),
	CONDITIONS(0x90, SET_IF, RM, BYTE, NONE),
	[0xa3] = OP(BIT, X64_KEEP_BIT, RM_REG, BY_PREFIX, NONE, X64_DISCARDS),
	[0xa4] = OP(SHIFT_DOUBLE, X64_SHL, RM_REG, BY_W, UNSIGNED_BYTE, 0),
	[0xa5] = OP(SHIFT_DOUBLE, X64_SHL | X64_BY_CL, RM_REG, BY_W, NONE, 0),
	[0xab] = OP(BIT, X64_SET_BIT, RM_REG, BY_PREFIX, NONE, X64_LOCKABLE),
	[0xac] = OP(SHIFT_DOUBLE, X64_SHR, RM_REG, BY_W, UNSIGNED_BYTE, 0),
	[0xad] = OP(SHIFT_DOUBLE, X64_SHR | X64_BY_CL, RM_REG, BY_W, NONE, 0),
	[0xaf] = OP(MULTIPLY, 0, REG_REG_RM, BY_PREFIX, NONE, 0),
	SIZES(0xb0, COMPARE_EXCHANGE, 0, RM_REG, NONE, X64_LOCKABLE | X64_ONLY_MEMORY),
	[0xb3] = OP(BIT, X64_RESET_BIT, RM_REG, BY_PREFIX, NONE, X64_LOCKABLE),
	[0xb6] = OP(MOVE, false, REG_RM, BYTE_SOURCE, NONE, 0),
	[0xb7] = OP(MOVE, false, REG_RM, WORD_SOURCE, NONE, 0),
	[0xba] = GROUP(BIT_TESTS, RM, BY_PREFIX, UNSIGNED_BYTE),
	[0xbb] = OP(BIT, X64_FLIP_BIT, RM_REG, BY_PREFIX, NONE, X64_LOCKABLE),
	[0xbc] = OP(BITS, X64_BSF, REG_RM, BY_PREFIX, NONE, 0),
	[0xbd] = OP(BITS, X64_BSR, REG_RM, BY_PREFIX, NONE, 0),
	[0xbe] = OP(MOVE, true, REG_RM, BYTE_SOURCE, NONE, 0),
	[0xbf] = OP(MOVE, true, REG_RM, WORD_SOURCE, NONE, 0),
	SIZES(0xc0, EXCHANGE, true, RM_REG, NONE, X64_LOCKABLE | X64_ONLY_MEMORY),
	[0xc3] = OP(STORE, 0, RM_REG, BY_W, NONE, X64_ONLY_MEMORY),
	[0xc8 ... 0xcf] = OP(SWAP_BYTES, 0, IN_OPCODE, BY_W, NONE, 0),
};

/* An integer instruction that not every processor has. */
#define EXTRA(kind, detail, layout, sizing, traits, feature) \
	ROW(X64_##kind, detail, X64_##layout, X64_##sizing, 0, traits, X64_HAS_##feature)
#define BMI_TRAITS (X64_ONLY_VEX | X64_ONLY_128)
#define BMI(version, kind, detail, layout) EXTRA(kind, detail, layout, BY_W, BMI_TRAITS, BMI##version)

/* A vector instruction's operands: X is an xmm register, G a general one, and M is either or memory. */
#define BOTH_XMM (X64_REG_IS_XMM | X64_RM_IS_XMM)
#define XXM (X64_REG_REG_RM | BOTH_XMM)
#define XM (X64_REG_RM | BOTH_XMM)
#define MX (X64_RM_REG | BOTH_XMM)
#define XXG (X64_REG_REG_RM | X64_REG_IS_XMM)
#define XG (X64_REG_RM | X64_REG_IS_XMM)
#define GX (X64_RM_REG | X64_REG_IS_XMM)
#define GM (X64_REG_RM | X64_RM_IS_XMM)
#define BYTE X64_UNSIGNED_BYTE
enum { B, W, D, Q };

#define VECTOR(kind, operation, lane, layout, sizing, immediate, traits, features)		\
	ROW(X64_VECTOR_##kind, (operation) | (lane) << X64_LANE_SHIFT, layout, X64_##sizing,	\
	    immediate, (traits) | X64_WITH_VEX, features)
#define MOVE(operation, ...) VECTOR(MOVE, X64_##operation, __VA_ARGS__)
#define LANES(operation, lane) VECTOR(INTEGER, X64_V_##operation, lane, XXM, WHOLE, 0, 0, 0)
#define LANES_V2(operation, lane) VECTOR(INTEGER, X64_V_##operation, lane, XXM, WHOLE, 0, 0, V2)
#define MIX(operation, lane) MOVE(operation, lane, XXM, WHOLE, 0, 0, 0)
#define LOAD(traits) MOVE(COPY, 0, XM, WHOLE, 0, traits, 0)
#define STORE(traits) MOVE(COPY_BACK, 0, MX, WHOLE, 0, traits, 0)
#define WIDEN(opcode, lane, sizing)						\
	[opcode] = MOVE(WIDEN_SIGNED, lane, XM, sizing, 0, 0, V2),		\
	[(opcode) + 0x10] = MOVE(WIDEN, lane, XM, sizing, 0, 0, V2)
#define BROADCAST(lane, sizing, traits) MOVE(BROADCAST, lane, XM, sizing, 0, VEX_W0 | (traits), 0)
#define SHIFT_BY_WORD(shift, lane) VECTOR(INTEGER, X64_V_SHIFT_BY_WORD + X64_##shift, lane, XXM, 16_BYTES, 0, SHORT, 0)
#define SHIFT_BY_LANE(shift, traits) VECTOR(INTEGER, X64_V_SHIFT_BY_LANE + X64_##shift, D, XXM, WHOLE, 0, traits, 0)
#define SHIFT(shift, lane) VECTOR(INTEGER, X64_V_SHIFT + X64_##shift, lane, 0, WHOLE, 0, X64_ONLY_REGISTER, 0)
#define OTHER(operation, immediate, traits, feature) \
	VECTOR(OTHER, X64_##operation, 0, XXM, WHOLE, immediate, X64_ONLY_128 | (traits), X64_HAS_##feature)
#define FIND(operation) \
	VECTOR(OTHER, X64_##operation, 0, MX, WHOLE, BYTE, X64_NEVER_ALIGNED | X64_DISCARDS | SHORT, V2)

#define V2 X64_HAS_V2
#define SHORT X64_ONLY_128
#define NO_VEX (X64_ONLY_128 | X64_ONLY_256)
#define VEX_W0 (X64_ONLY_VEX | X64_ONLY_W0)
#define LONG_W0 (VEX_W0 | X64_ONLY_256)
#define IN_MEMORY X64_ONLY_MEMORY

#define FLOAT(operation, ...) VECTOR(FLOAT, X64_F_##operation, __VA_ARGS__)
#define FLOAT_ARITHMETIC(lane, sizing, traits)					\
	[0x58] = FLOAT(ADD, lane, XXM, sizing, 0, traits, 0),			\
	[0x59] = FLOAT(MULTIPLY, lane, XXM, sizing, 0, traits, 0),		\
	[0x5c] = FLOAT(SUB, lane, XXM, sizing, 0, traits, 0),			\
	[0x5d] = FLOAT(MIN, lane, XXM, sizing, 0, traits, 0),			\
	[0x5e] = FLOAT(DIVIDE, lane, XXM, sizing, 0, traits, 0),		\
	[0x5f] = FLOAT(MAX, lane, XXM, sizing, 0, traits, 0),			\
	[0xc2] = FLOAT(MASK_IF, lane, XXM, sizing, BYTE, traits, 0)

/* What has a form for singles and, with 66, one for doubles. */
#define PACKED(lane, scalar, traits)							\
	[0x10] = LOAD(X64_NEVER_ALIGNED),						\
	[0x11] = STORE(X64_NEVER_ALIGNED),						\
	[0x12] = MOVE(MERGE_HALF, Q, XXM, 8_BYTES, 0, SHORT | (traits), 0),		\
	[0x13] = MOVE(EXTRACT, Q, MX, 8_BYTES, 0, SHORT | IN_MEMORY, 0),		\
	[0x14] = MIX(UNPACK_LOW, lane),							\
	[0x15] = MIX(UNPACK_HIGH, lane),						\
	[0x16] = MOVE(INSERT, Q, XXM, 8_BYTES, X64_ONE, SHORT | (traits), 0),		\
	[0x17] = MOVE(EXTRACT, Q, MX, 8_BYTES, X64_ONE, SHORT | IN_MEMORY, 0),		\
	[0x28] = LOAD(X64_ALWAYS_ALIGNED),						\
	[0x29] = STORE(X64_ALWAYS_ALIGNED),						\
	[0x2b] = STORE(X64_ALWAYS_ALIGNED | IN_MEMORY),					\
	[0x2e ... 0x2f] = FLOAT(COMPARE, lane, MX, scalar, 0, SHORT | X64_DISCARDS, 0),	\
	[0x50] = MOVE(SIGN_MASK, lane, GM, WHOLE, 0, X64_ONLY_REGISTER, 0),		\
	[0x54] = LANES(AND, Q),								\
	[0x55] = LANES(ANDN, Q),							\
	[0x56] = LANES(OR, Q),								\
	[0x57] = LANES(XOR, Q),								\
	[0xc6] = MOVE(SHUFFLE_TWO, lane, XXM, WHOLE, BYTE, 0, 0),			\
	FLOAT_ARITHMETIC(lane, WHOLE, 0)

/* Likewise with f3 and f2. */
#define SCALAR(lane, sizing)									\
	[0x10] = MOVE(MERGE_LOW, lane, XXM, sizing, 0, SHORT | X64_LOADS_ALONE, 0),		\
	[0x11] = MOVE(EXTRACT, lane, MX, sizing, 0, SHORT | IN_MEMORY, 0),			\
	[0x2a] = FLOAT(FROM_INTEGER, lane, XXG, BY_W, 0, SHORT, 0),				\
	[0x2c] = FLOAT(TRUNCATE, lane, GM, sizing, 0, SHORT, 0),				\
	[0x2d] = FLOAT(TO_INTEGER, lane, GM, sizing, 0, SHORT, 0),				\
	[0x51] = FLOAT(ROOT, lane, XXM, sizing, 0, SHORT, 0),					\
	[0x5a] = FLOAT(CONVERT, lane, XXM, sizing, 0, SHORT, 0),				\
	FLOAT_ARITHMETIC(lane, sizing, SHORT)

/* With X64_BY_W, W doubles a lane of D. */
#define FUSED_ROW(number) \
	VECTOR(FLOAT, X64_F_FUSED + (number), D, XXM, BY_W, 0, X64_ONLY_VEX | SHORT, X64_HAS_FMA)
#define FUSED(opcode, order)								\
	[opcode] = FUSED_ROW(4 * (order)), [(opcode) + 2] = FUSED_ROW(4 * (order) + 1),	\
	[(opcode) + 4] = FUSED_ROW(4 * (order) + 2), [(opcode) + 6] = FUSED_ROW(4 * (order) + 3)

const struct x64_row x64_selected[3][X64_SELECTORS][256] = {
[0][X64_PLAIN] = {
	PACKED(D, 4_BYTES, 0),
	[0xae] = GROUP(FENCES, RM, BY_W, NONE),
	[0x77] = OP(ZERO_UPPERS, 0, NO_OPERANDS, WHOLE, NONE, X64_ONLY_VEX | SHORT),
},
[0][X64_66] = {
	PACKED(Q, 8_BYTES, IN_MEMORY),
	[0x60] = MIX(UNPACK_LOW, B),
	[0x61] = MIX(UNPACK_LOW, W),
	[0x62] = MIX(UNPACK_LOW, D),
	[0x63] = MIX(PACK_SIGNED, B),
	[0x64] = LANES(GREATER, B),
	[0x65] = LANES(GREATER, W),
	[0x66] = LANES(GREATER, D),
	[0x67] = MIX(PACK_UNSIGNED, B),
	[0x68] = MIX(UNPACK_HIGH, B),
	[0x69] = MIX(UNPACK_HIGH, W),
	[0x6a] = MIX(UNPACK_HIGH, D),
	[0x6b] = MIX(PACK_SIGNED, W),
	[0x6c] = MIX(UNPACK_LOW, Q),
	[0x6d] = MIX(UNPACK_HIGH, Q),
	[0x6e] = MOVE(COPY_LOW, 0, XG, BY_W, 0, SHORT, 0),
	[0x6f] = LOAD(X64_ALWAYS_ALIGNED),
	[0x70] = MOVE(SHUFFLE, D, XM, WHOLE, BYTE, 0, 0),
	[0x71] = ROW(X64_GROUP, WORD_SHIFTS, X64_VVVV_RM | BOTH_XMM, 0, BYTE, 0, 0),
	[0x72] = ROW(X64_GROUP, DWORD_SHIFTS, X64_VVVV_RM | BOTH_XMM, 0, BYTE, 0, 0),
	[0x73] = ROW(X64_GROUP, QWORD_SHIFTS, X64_VVVV_RM | BOTH_XMM, 0, BYTE, 0, 0),
	[0x74] = LANES(EQUAL, B),
	[0x75] = LANES(EQUAL, W),
	[0x76] = LANES(EQUAL, D),
	[0x7e] = MOVE(EXTRACT, 0, GX, BY_W, 0, SHORT, 0),
	[0x7f] = STORE(X64_ALWAYS_ALIGNED),
	[0xc4] = MOVE(INSERT, 0, XXG, 2_BYTES, BYTE, SHORT, 0),
	[0xc5] = MOVE(EXTRACT_FROM_RM, 0, GM, 2_BYTES, BYTE, SHORT | X64_ONLY_REGISTER, 0),
	[0xd1] = SHIFT_BY_WORD(SHR, W),
	[0xd2] = SHIFT_BY_WORD(SHR, D),
	[0xd3] = SHIFT_BY_WORD(SHR, Q),
	[0xd4] = LANES(ADD, Q),
	[0xd5] = LANES(MULTIPLY, W),
	[0xd6] = MOVE(EXTRACT, 0, MX, 8_BYTES, 0, SHORT, 0),
	[0xd7] = MOVE(SIGN_MASK, B, GM, WHOLE, 0, X64_ONLY_REGISTER, 0),
	[0xd8] = LANES(SUB_UNSIGNED, B),
	[0xd9] = LANES(SUB_UNSIGNED, W),
	[0xda] = LANES(MIN_UNSIGNED, B),
	[0xdb] = LANES(AND, Q),
	[0xdc] = LANES(ADD_UNSIGNED, B),
	[0xdd] = LANES(ADD_UNSIGNED, W),
	[0xde] = LANES(MAX_UNSIGNED, B),
	[0xdf] = LANES(ANDN, Q),
	[0xe0] = LANES(AVERAGE, B),
	[0xe1] = SHIFT_BY_WORD(SAR, W),
	[0xe2] = SHIFT_BY_WORD(SAR, D),
	[0xe3] = LANES(AVERAGE, W),
	[0xe4] = LANES(MULTIPLY_HIGH, W),
	[0xe5] = LANES(MULTIPLY_HIGH_SIGNED, W),
	[0xe7] = STORE(X64_ALWAYS_ALIGNED | IN_MEMORY),
	[0xe8] = LANES(SUB_SIGNED, B),
	[0xe9] = LANES(SUB_SIGNED, W),
	[0xea] = LANES(MIN_SIGNED, W),
	[0xeb] = LANES(OR, Q),
	[0xec] = LANES(ADD_SIGNED, B),
	[0xed] = LANES(ADD_SIGNED, W),
	[0xee] = LANES(MAX_SIGNED, W),
	[0xef] = LANES(XOR, Q),
	[0xf1] = SHIFT_BY_WORD(SHL, W),
	[0xf2] = SHIFT_BY_WORD(SHL, D),
	[0xf3] = SHIFT_BY_WORD(SHL, Q),
	[0xf4] = LANES(MULTIPLY_EVEN, D),
	[0xf5] = LANES(MULTIPLY_ADD, W),
	[0xf6] = LANES(SUM_DISTANCES, B),
	[0xf8] = LANES(SUB, B),
	[0xf9] = LANES(SUB, W),
	[0xfa] = LANES(SUB, D),
	[0xfb] = LANES(SUB, Q),
	[0xfc] = LANES(ADD, B),
	[0xfd] = LANES(ADD, W),
	[0xfe] = LANES(ADD, D),
},
[0][X64_F3] = {
	SCALAR(D, 4_BYTES),
	[0x12] = MOVE(DUPLICATE_EVEN, D, XM, WHOLE, 0, 0, V2),
	[0x16] = MOVE(DUPLICATE_ODD, D, XM, WHOLE, 0, 0, V2),
	/* endbr64, and rdssp without a shadow stack */
	[0x1e] = OP(NOP, 0, RM, BY_W, NONE, X64_DISCARDS | X64_ONLY_REGISTER),
	[0x6f] = LOAD(X64_NEVER_ALIGNED),
	[0x70] = MOVE(SHUFFLE_HIGH, W, XM, WHOLE, BYTE, 0, 0),
	[0x7e] = MOVE(COPY_LOW, 0, XM, 8_BYTES, 0, SHORT, 0),
	[0x7f] = STORE(X64_NEVER_ALIGNED),
	[0xb8] = EXTRA(BITS, X64_POPCNT, REG_RM, BY_PREFIX, 0, V2),
	[0xbc] = EXTRA(BITS, X64_TZCNT, REG_RM, BY_PREFIX, 0, BMI1),
	[0xbd] = EXTRA(BITS, X64_LZCNT, REG_RM, BY_PREFIX, 0, LZCNT),
},
[0][X64_F2] = {
	SCALAR(Q, 8_BYTES),
	[0x12] = MOVE(BROADCAST, Q, XM, 8_BYTES, 0, SHORT, V2),
	[0x70] = MOVE(SHUFFLE, W, XM, WHOLE, BYTE, 0, 0),
	[0xf0] = MOVE(COPY, 0, XM, WHOLE, 0, X64_NEVER_ALIGNED | IN_MEMORY, V2),
},
[1][X64_PLAIN] = {
	[0xcb] = OTHER(SHA256_ROUNDS, 0, NO_VEX, SHA),
	[0xcc] = OTHER(SHA256_FIRST, 0, NO_VEX, SHA),
	[0xcd] = OTHER(SHA256_SECOND, 0, NO_VEX, SHA),
	[0xf0] = EXTRA(SWAP_BYTES, 0, REG_RM, BY_W, IN_MEMORY, MOVBE),
	[0xf1] = EXTRA(SWAP_BYTES, 0, RM_REG, BY_W, IN_MEMORY, MOVBE),
	[0xf2] = BMI(1, BITS, X64_ANDN, REG_REG_RM),
	[0xf3] = GROUP(LOWEST_BITS, VVVV_RM, BY_W, NONE),
	[0xf5] = BMI(2, BITS, X64_BZHI, REG_REG_RM),
	[0xf7] = BMI(1, BITS, X64_BEXTR, REG_REG_RM),
},
[1][X64_66] = {
	[0x00] = MOVE(SHUFFLE_BYTES, B, XXM, WHOLE, 0, 0, V2),
	[0x04] = LANES_V2(MULTIPLY_ADD, B),
	[0x10] = MOVE(BLEND_BY_SIGN, B, XXM, WHOLE, 0, NO_VEX, V2),
	[0x14] = MOVE(BLEND_BY_SIGN, D, XXM, WHOLE, 0, NO_VEX, V2),
	[0x15] = MOVE(BLEND_BY_SIGN, Q, XXM, WHOLE, 0, NO_VEX, V2),
	[0x16] = MOVE(PERMUTE, D, XXM, WHOLE, 0, LONG_W0, 0),
	[0x17] = VECTOR(INTEGER, X64_V_TEST, Q, MX, WHOLE, 0, X64_DISCARDS, V2),
	[0x18] = BROADCAST(D, 4_BYTES, 0),
	[0x19] = BROADCAST(Q, 8_BYTES, X64_ONLY_256),
	[0x1a] = MOVE(BROADCAST_128, 0, XM, 16_BYTES, 0, LONG_W0 | IN_MEMORY, 0),
	[0x1c] = VECTOR(INTEGER, X64_V_ABS, B, XM, WHOLE, 0, 0, V2),
	[0x1d] = VECTOR(INTEGER, X64_V_ABS, W, XM, WHOLE, 0, 0, V2),
	[0x1e] = VECTOR(INTEGER, X64_V_ABS, D, XM, WHOLE, 0, 0, V2),
	WIDEN(0x20, W, HALF),
	WIDEN(0x21, D, QUARTER),
	WIDEN(0x22, Q, EIGHTH),
	WIDEN(0x23, D, HALF),
	WIDEN(0x24, Q, QUARTER),
	WIDEN(0x25, Q, HALF),
	[0x28] = LANES_V2(MULTIPLY_EVEN_SIGNED, D),
	[0x29] = LANES_V2(EQUAL, Q),
	[0x2a] = MOVE(COPY, 0, XM, WHOLE, 0, X64_ALWAYS_ALIGNED | IN_MEMORY, V2),
	[0x2b] = MOVE(PACK_UNSIGNED, W, XXM, WHOLE, 0, 0, V2),
	[0x36] = MOVE(PERMUTE, D, XXM, WHOLE, 0, LONG_W0, 0),
	[0x37] = LANES_V2(GREATER, Q),
	[0x38] = LANES_V2(MIN_SIGNED, B),
	[0x39] = LANES_V2(MIN_SIGNED, D),
	[0x3a] = LANES_V2(MIN_UNSIGNED, W),
	[0x3b] = LANES_V2(MIN_UNSIGNED, D),
	[0x3c] = LANES_V2(MAX_SIGNED, B),
	[0x3d] = LANES_V2(MAX_SIGNED, D),
	[0x3e] = LANES_V2(MAX_UNSIGNED, W),
	[0x3f] = LANES_V2(MAX_UNSIGNED, D),
	[0x40] = LANES_V2(MULTIPLY, D),
	[0x45] = SHIFT_BY_LANE(SHR, X64_ONLY_VEX),
	[0x46] = SHIFT_BY_LANE(SAR, VEX_W0),
	[0x47] = SHIFT_BY_LANE(SHL, X64_ONLY_VEX),
	[0x58] = BROADCAST(D, 4_BYTES, 0),
	[0x59] = BROADCAST(Q, 8_BYTES, 0),
	[0x5a] = MOVE(BROADCAST_128, 0, XM, 16_BYTES, 0, LONG_W0 | IN_MEMORY, 0),
	[0x78] = BROADCAST(B, 1_BYTE, 0),
	[0x79] = BROADCAST(W, 2_BYTES, 0),
	FUSED(0x99, 0),
	FUSED(0xa9, 1),
	FUSED(0xb9, 2),
	[0xdc] = OTHER(AES_ENCRYPT, 0, 0, AES),
	[0xdd] = OTHER(AES_ENCRYPT_LAST, 0, 0, AES),
	[0xde] = OTHER(AES_DECRYPT, 0, 0, AES),
	[0xdf] = OTHER(AES_DECRYPT_LAST, 0, 0, AES),
	[0xf6] = EXTRA(ARITHMETIC, X64_ADCX, REG_REG_RM, BY_W, 0, ADX),
	[0xf7] = BMI(2, SHIFT_FLAGLESS, X64_SHL, REG_REG_RM),
},
[1][X64_F3] = {
	[0xf5] = BMI(2, BITS, X64_PEXT, REG_REG_RM),
	[0xf6] = EXTRA(ARITHMETIC, X64_ADOX, REG_REG_RM, BY_W, 0, ADX),
	[0xf7] = BMI(2, SHIFT_FLAGLESS, X64_SAR, REG_REG_RM),
},
[1][X64_F2] = {
	[0xf0] = EXTRA(BITS, X64_CRC32, REG_REG_RM, BYTE_SOURCE, 0, V2),
	[0xf1] = EXTRA(BITS, X64_CRC32, REG_REG_RM, BY_PREFIX, 0, V2),
	[0xf5] = BMI(2, BITS, X64_PDEP, REG_REG_RM),
	[0xf6] = BMI(2, MULTIPLY_FLAGLESS, 0, REG_REG_RM),
	[0xf7] = BMI(2, SHIFT_FLAGLESS, X64_SHR, REG_REG_RM),
},
[2][X64_66] = {
	[0x00 ... 0x01] = MOVE(SHUFFLE, Q, XM, WHOLE, BYTE, X64_ONLY_VEX | X64_ONLY_W1 | X64_ONLY_256, 0),
	[0x02] = MOVE(BLEND, D, XXM, WHOLE, BYTE, VEX_W0, 0),
	[0x04] = MOVE(SHUFFLE, D, XM, WHOLE, BYTE, VEX_W0, 0),
	[0x06] = MOVE(PERMUTE_128, 0, XXM, WHOLE, BYTE, LONG_W0, 0),
	[0x0a] = FLOAT(ROUND, D, XXM, 4_BYTES, BYTE, SHORT, V2),
	[0x0b] = FLOAT(ROUND, Q, XXM, 8_BYTES, BYTE, SHORT, V2),
	[0x0c] = MOVE(BLEND, D, XXM, WHOLE, BYTE, 0, V2),
	[0x0d] = MOVE(BLEND, Q, XXM, WHOLE, BYTE, 0, V2),
	[0x0e] = MOVE(BLEND, W, XXM, WHOLE, BYTE, 0, V2),
	[0x0f] = MOVE(ALIGN_RIGHT, B, XXM, WHOLE, BYTE, 0, V2),
	[0x14] = MOVE(EXTRACT, 0, GX, 1_BYTE, BYTE, SHORT, V2),
	[0x15] = MOVE(EXTRACT, 0, GX, 2_BYTES, BYTE, SHORT, V2),
	[0x16] = MOVE(EXTRACT, 0, GX, BY_W, BYTE, SHORT, V2),
	[0x17] = MOVE(EXTRACT, 0, GX, 4_BYTES, BYTE, SHORT, V2),
	[0x18] = MOVE(INSERT_128, 0, XXM, 16_BYTES, BYTE, LONG_W0, 0),
	[0x19] = MOVE(EXTRACT_128, 0, MX, 16_BYTES, BYTE, LONG_W0, 0),
	[0x20] = MOVE(INSERT, 0, XXG, 1_BYTE, BYTE, SHORT, V2),
	[0x22] = MOVE(INSERT, 0, XXG, BY_W, BYTE, SHORT, V2),
	[0x38] = MOVE(INSERT_128, 0, XXM, 16_BYTES, BYTE, LONG_W0, 0),
	[0x39] = MOVE(EXTRACT_128, 0, MX, 16_BYTES, BYTE, LONG_W0, 0),
	[0x44] = OTHER(CARRYLESS, BYTE, 0, CLMUL),
	[0x46] = MOVE(PERMUTE_128, 0, XXM, WHOLE, BYTE, LONG_W0, 0),
	[0x4a] = MOVE(BLEND_BY_SIGN, D, XXM, WHOLE, BYTE, VEX_W0, 0),
	[0x4b] = MOVE(BLEND_BY_SIGN, Q, XXM, WHOLE, BYTE, VEX_W0, 0),
	[0x4c] = MOVE(BLEND_BY_SIGN, B, XXM, WHOLE, BYTE, VEX_W0, 0),
	[0x61] = FIND(FIND_TO_LENGTH),
	[0x63] = FIND(FIND_TO_NUL),
},
[2][X64_F2] = {
	[0xf0] = ROW(X64_SHIFT_FLAGLESS, X64_ROR, X64_REG_RM, X64_BY_W, BYTE, BMI_TRAITS, X64_HAS_BMI2),
},
};

#define MEMBER(kind, detail, traits) ROW(X64_##kind, detail, 0, 0, 0, traits, 0)
#define CHANGE(operation) MEMBER(ARITHMETIC, X64_##operation, X64_LOCKABLE)
#define ON_STACK(kind) ROW(X64_##kind, 0, 0, X64_STACK, 0, X64_DISCARDS, 0)

const struct x64_row x64_groups[][8] = {
	[IMMEDIATES] = { CHANGE(ADD), CHANGE(OR), CHANGE(ADC), CHANGE(SBB), CHANGE(AND), CHANGE(SUB),
			 CHANGE(XOR), MEMBER(ARITHMETIC, X64_SUB, X64_DISCARDS) },
	[SHIFTS] = { MEMBER(SHIFT, X64_ROL, 0), MEMBER(SHIFT, X64_ROR, 0),
		     [4] = MEMBER(SHIFT, X64_SHL, 0), MEMBER(SHIFT, X64_SHR, 0),
		     [7] = MEMBER(SHIFT, X64_SAR, 0) },
	[UNARIES] = { ROW(X64_ARITHMETIC, X64_AND, 0, 0, X64_UP_TO_DWORD, X64_DISCARDS, 0),
		      [2] = CHANGE(NOT), CHANGE(NEG),
		      MEMBER(MULTIPLY_WIDE, false, X64_DISCARDS), MEMBER(MULTIPLY_WIDE, true, X64_DISCARDS),
		      MEMBER(DIVIDE, false, X64_DISCARDS), MEMBER(DIVIDE, true, X64_DISCARDS) },
	[BYTE_STEPS] = { CHANGE(INC), CHANGE(DEC) },
	[STEPS_AND_BRANCHES] = { CHANGE(INC), CHANGE(DEC), ON_STACK(CALL_INDIRECT),
				 [4] = ON_STACK(JUMP_INDIRECT), [6] = ON_STACK(PUSH) },
	[STORES] = { MEMBER(STORE, 0, 0) },
	[BIT_TESTS] = { [4] = MEMBER(BIT, X64_KEEP_BIT, X64_DISCARDS), MEMBER(BIT, X64_SET_BIT, X64_LOCKABLE),
			MEMBER(BIT, X64_RESET_BIT, X64_LOCKABLE), MEMBER(BIT, X64_FLIP_BIT, X64_LOCKABLE) },
	[FENCES] = { [3] = ROW(X64_STORE_MXCSR, 0, 0, X64_4_BYTES, 0, IN_MEMORY | X64_WITH_VEX | SHORT, 0),
		     [5 ... 7] = MEMBER(FENCE, 0, X64_DISCARDS | X64_ONLY_REGISTER) },
	[HINTS] = { [0 ... 3] = MEMBER(NOP, 0, X64_DISCARDS | IN_MEMORY) },
	[WRITE_HINTS] = { [0 ... 1] = ROW(X64_NOP, 0, 0, 0, 0, X64_DISCARDS | IN_MEMORY, X64_HAS_PREFETCHW) },
	[LOWEST_BITS] = { [1] = BMI(1, BITS, X64_BLSR, VVVV_RM), BMI(1, BITS, X64_BLSMSK, VVVV_RM),
			  BMI(1, BITS, X64_BLSI, VVVV_RM) },
	[WORD_SHIFTS] = { [2] = SHIFT(SHR, W), [4] = SHIFT(SAR, W), [6] = SHIFT(SHL, W) },
	[DWORD_SHIFTS] = { [2] = SHIFT(SHR, D), [4] = SHIFT(SAR, D), [6] = SHIFT(SHL, D) },
	[QWORD_SHIFTS] = { [2] = SHIFT(SHR, Q), MOVE(BYTES_RIGHT, B, 0, WHOLE, 0, X64_ONLY_REGISTER, 0),
			   [6] = SHIFT(SHL, Q), MOVE(BYTES_LEFT, B, 0, WHOLE, 0, X64_ONLY_REGISTER, 0) },
};
/* clang-format on */
