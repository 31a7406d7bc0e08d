/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Shared by the vector instructions. An op's detail is an operation, and above it a lane's size. */
#ifndef TIPTOE_X64_VEC_H
#define TIPTOE_X64_VEC_H

#include "isa/common/isa_lanes.h"
#include "x64_cpu.h"

#define X64_LANE_SHIFT 6 /* a lane has 8 << size bits */
#define X64_OPERATION_MASK ((1 << X64_LANE_SHIFT) - 1)

enum x64_vector_move {
	X64_COPY,
	X64_COPY_BACK,
	X64_COPY_LOW,
	X64_MERGE_LOW,
	X64_MERGE_HALF,
	X64_EXTRACT,
	X64_EXTRACT_FROM_RM,
	X64_INSERT,
	X64_DUPLICATE_EVEN,
	X64_DUPLICATE_ODD,
	X64_BROADCAST,
	X64_BROADCAST_128,
	X64_INSERT_128,
	X64_EXTRACT_128,
	X64_PERMUTE_128,
	X64_PERMUTE,
	X64_SIGN_MASK,
	X64_WIDEN,
	X64_WIDEN_SIGNED,
	X64_UNPACK_LOW,
	X64_UNPACK_HIGH,
	X64_PACK_SIGNED,
	X64_PACK_UNSIGNED,
	X64_SHUFFLE,
	X64_SHUFFLE_HIGH,
	X64_SHUFFLE_BYTES,
	X64_SHUFFLE_TWO,
	X64_ALIGN_RIGHT,
	X64_BYTES_LEFT,
	X64_BYTES_RIGHT,
	X64_BLEND,
	X64_BLEND_BY_SIGN,
};

enum x64_vector_integer {
	X64_V_AND,
	X64_V_ANDN,
	X64_V_OR,
	X64_V_XOR,
	X64_V_ADD,
	X64_V_SUB,
	X64_V_EQUAL,
	X64_V_GREATER,
	X64_V_MIN_UNSIGNED,
	X64_V_MAX_UNSIGNED,
	X64_V_MIN_SIGNED,
	X64_V_MAX_SIGNED,
	X64_V_ADD_UNSIGNED, /* these four saturate */
	X64_V_SUB_UNSIGNED,
	X64_V_ADD_SIGNED,
	X64_V_SUB_SIGNED,
	X64_V_AVERAGE,
	X64_V_ABS,
	X64_V_MULTIPLY,
	X64_V_MULTIPLY_HIGH,
	X64_V_MULTIPLY_HIGH_SIGNED,
	X64_V_MULTIPLY_EVEN,
	X64_V_MULTIPLY_EVEN_SIGNED,
	X64_V_MULTIPLY_ADD,
	X64_V_SUM_DISTANCES,
	X64_V_TEST,
	X64_V_SHIFT, /* each of these is followed by shr and sar */
	X64_V_SHIFT_BY_WORD = X64_V_SHIFT + 3,
	X64_V_SHIFT_BY_LANE = X64_V_SHIFT_BY_WORD + 3,
};

enum x64_vector_float {
	X64_F_ADD,
	X64_F_SUB,
	X64_F_MULTIPLY,
	X64_F_DIVIDE,
	X64_F_MIN,
	X64_F_MAX,
	X64_F_ROOT,
	X64_F_ROUND,
	X64_F_MASK_IF,
	X64_F_COMPARE,
	X64_F_CONVERT,
	X64_F_FROM_INTEGER,
	X64_F_TO_INTEGER,
	X64_F_TRUNCATE,
	X64_F_FUSED = 16, /* plus 4 for each order (132, 213, 231), 1 to subtract and 2 to negate */
};

enum x64_vector_other {
	X64_AES_ENCRYPT,
	X64_AES_ENCRYPT_LAST,
	X64_AES_DECRYPT,
	X64_AES_DECRYPT_LAST,
	X64_CARRYLESS,
	X64_SHA256_ROUNDS,
	X64_SHA256_FIRST,
	X64_SHA256_SECOND,
	X64_FIND_TO_NUL,
	X64_FIND_TO_LENGTH,
};

/* What lies past an operand's size is zero, unless it is a vector register. */
struct x64_vec {
	u64 a[4]; /* the op's @reg */
	u64 b[4]; /* r/m */
	u64 result[4]; /* starts zeroed */
	u32 operation, lane;
	u32 words; /* 2 or 4 */
};

/* These fill in the result. Then nothing but a store can fail, so they may set flags. */
void x64_vector_move(const struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec);
void x64_vector_integer(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec);
bool x64_vector_float(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec);
bool x64_vector_other(struct x64_cpu *cpu, const struct x64_op *op, struct x64_vec *vec);

/* The lane is zero so far. */
static inline void x64_put_lane(u64 *words, u32 index, u32 size, u64 value)
{
	const u32 bit = index << (3 + size);

	words[bit / 64] |= (value & isa_lane_mask(size)) << bit % 64;
}

#endif
