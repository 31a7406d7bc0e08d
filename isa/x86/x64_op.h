/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A decoded x86-64 instruction. The decoder knows only those that the interpreter runs, and refuses
 * any encoding on which processors might differ.
 */
#ifndef TIPTOE_X64_OP_H
#define TIPTOE_X64_OP_H

#include "x64_opening.h"

enum x64_feature {
	X64_HAS_V2 = 1 << 0, /* SSE3 to SSE4.2, and popcnt */
	X64_HAS_AVX2 = 1 << 1, /* and AVX, and the system saves their registers */
	X64_HAS_BMI1 = 1 << 2,
	X64_HAS_BMI2 = 1 << 3,
	X64_HAS_LZCNT = 1 << 4,
	X64_HAS_MOVBE = 1 << 5,
	X64_HAS_ADX = 1 << 6,
	X64_HAS_AES = 1 << 7,
	X64_HAS_CLMUL = 1 << 8,
	X64_HAS_SHA = 1 << 9,
	X64_HAS_FMA = 1 << 10,
	X64_HAS_PREFETCHW = 1 << 11,
};

/* Up to X64_FLAGS, these are in the order of a trace. */
enum x64_register {
	X64_AX,
	X64_BX,
	X64_CX,
	X64_DX,
	X64_SI,
	X64_DI,
	X64_R8,
	X64_BP = X64_R8 + 8,
	X64_SP,
	X64_IP,
	X64_FLAGS,
	X64_ZERO,
	X64_FS_BASE,
	X64_NOWHERE, /* takes results that are not kept */
	X64_REGISTERS,

	X64_SECOND_BYTE = 1 << 5, /* with one of the first four */
	X64_XMM = 1 << 6, /* with a number */
};

#define X64_GPRS 16
#define X64_VECTORS 16

/* By a register's number in an instruction: ax, cx, dx, bx, sp, bp, si, di, r8 to r15. */
static inline u32 x64_slot(u32 number)
{
	return 0xdcba987654ef1320ULL >> 4 * number & 15;
}

enum x64_kind {
	X64_REFUSED,
	X64_NOP,
	X64_FENCE,
	X64_SET_FLAG, /* detail: its opcode */
	X64_STORE_MXCSR,
	X64_MOVE, /* detail: whether it extends the sign */
	X64_STORE,
	X64_ADDRESS,
	X64_SPREAD_SIGN,
	X64_SWAP_BYTES,
	X64_ARITHMETIC, /* detail: enum x64_arithmetic */
	X64_EXCHANGE, /* detail: whether it adds */
	X64_COMPARE_EXCHANGE,
	X64_MOVE_IF, /* detail: a condition, as with the next and X64_JUMP_IF */
	X64_SET_IF,
	X64_MULTIPLY, /* into one register */
	X64_MULTIPLY_WIDE, /* detail: whether it is signed, as with the next */
	X64_DIVIDE,
	X64_MULTIPLY_FLAGLESS,
	X64_SHIFT, /* detail: enum x64_shift, as with the next two */
	X64_SHIFT_FLAGLESS,
	X64_SHIFT_DOUBLE,
	X64_BIT, /* detail: enum x64_bit_change */
	X64_BITS, /* detail: enum x64_bits */
	X64_PUSH,
	X64_POP,
	X64_LEAVE,
	X64_STRING, /* detail: enum x64_string */

	X64_JUMP_IF,
	X64_JUMP_IF_NO_COUNT,
	X64_JUMP,
	X64_JUMP_INDIRECT,
	X64_CALL,
	X64_CALL_INDIRECT,
	X64_RETURN,

	X64_ZERO_UPPERS,
	X64_VECTOR_MOVE, /* for these four, see x64_vec.h */
	X64_VECTOR_INTEGER,
	X64_VECTOR_FLOAT,
	X64_VECTOR_OTHER,
	X64_KINDS
};

/* The first seven are in the order of their opcodes. */
enum x64_arithmetic {
	X64_ADD,
	X64_OR,
	X64_ADC,
	X64_SBB,
	X64_AND,
	X64_SUB,
	X64_XOR,
	X64_INC,
	X64_DEC,
	X64_NOT,
	X64_NEG,
	X64_ADCX,
	X64_ADOX,
};

enum x64_shift {
	X64_SHL,
	X64_SHR,
	X64_SAR,
	X64_ROL,
	X64_ROR,
	X64_BY_CL = 1 << 3, /* with a double shift */
};

enum x64_bit_change {
	X64_KEEP_BIT,
	X64_SET_BIT,
	X64_RESET_BIT,
	X64_FLIP_BIT,
};

enum x64_bits {
	X64_BSF,
	X64_BSR,
	X64_TZCNT,
	X64_LZCNT,
	X64_POPCNT,
	X64_ANDN,
	X64_BLSR,
	X64_BLSMSK,
	X64_BLSI,
	X64_BZHI,
	X64_BEXTR,
	X64_PDEP,
	X64_PEXT,
	X64_CRC32,
};

enum x64_string {
	X64_MOVS,
	X64_CMPS,
	X64_STOS,
	X64_LODS,
	X64_SCAS,
	X64_STRING_MASK = 7,
	X64_REPEATS = 1 << 3,
	X64_WHILE_UNEQUAL = 1 << 4,
};

enum x64_op_flag {
	X64_IN_MEMORY = 1 << 0, /* the r/m operand is */
	X64_TO_MEMORY = 1 << 1, /* and takes the result */
	X64_LOCKED = 1 << 2,
	X64_IN_FS = 1 << 3,
	X64_ALIGNED = 1 << 4, /* or else it faults */
	X64_SWAPPED = 1 << 5, /* the register is the first operand */
	X64_VEX = 1 << 6,
	X64_WIDE = 1 << 7, /* REX.W or VEX.W */
};

/*
 * One operand is r/m: the register @base, or memory. The other is the register @reg plus @immediate.
 * What an instruction does not have is X64_ZERO or 0.
 */
struct x64_op {
	union {
		struct {
			u8 form; /* see x64_quick.h */
			u8 length;
			u8 size; /* of r/m, in bytes */
			u8 result; /* the register that takes it */
			u8 reg;
			u8 base, index;
			u8 shift : 7;
			u8 is_chained : 1; /* the head's sign; see x64_code_cache.h */
		};
		u64 head;
	};
	u64 displacement; /* with rip added; or a branch's target */
	s32 immediate;
	u8 kind, detail;
	u8 width; /* of the result, in bytes */
	u8 flags;
};

/* @code has X64_MAX_CODE + 1 bytes. Returns false, with a zeroed @op, for the hardware. */
bool x64_decode(struct x64_op *op, const u8 *code, u64 pc, u64 features);

static inline bool x64_is_branch(u32 kind)
{
	return kind >= X64_JUMP_IF && kind <= X64_RETURN;
}

#endif
