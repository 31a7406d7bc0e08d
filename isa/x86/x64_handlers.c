// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_core.h"

static bool refuse(struct x64_cpu *cpu, const struct x64_op *op)
{
	return false;
}

static bool do_nothing(struct x64_cpu *cpu, const struct x64_op *op)
{
	return true;
}

static bool fence(struct x64_cpu *cpu, const struct x64_op *op)
{
	x64_fence();
	return true;
}

x64_handler *const x64_handlers[X64_KINDS] = {
	[X64_REFUSED] = refuse,
	[X64_NOP] = do_nothing,
	[X64_FENCE] = fence,
	[X64_SET_FLAG] = x64_set_flag,
	[X64_STORE_MXCSR] = x64_store_mxcsr,
	[X64_MOVE] = x64_move,
	[X64_STORE] = x64_store_register,
	[X64_ADDRESS] = x64_take_address,
	[X64_SPREAD_SIGN] = x64_spread_sign,
	[X64_SWAP_BYTES] = x64_swap_bytes,
	[X64_ARITHMETIC] = x64_arithmetic,
	[X64_EXCHANGE] = x64_exchange,
	[X64_COMPARE_EXCHANGE] = x64_compare_exchange,
	[X64_MOVE_IF] = x64_move_if,
	[X64_SET_IF] = x64_set_if,
	[X64_MULTIPLY] = x64_multiply,
	[X64_MULTIPLY_WIDE] = x64_multiply_wide,
	[X64_DIVIDE] = x64_divide,
	[X64_MULTIPLY_FLAGLESS] = x64_multiply_flagless,
	[X64_SHIFT] = x64_shift,
	[X64_SHIFT_FLAGLESS] = x64_shift_flagless,
	[X64_SHIFT_DOUBLE] = x64_shift_double,
	[X64_BIT] = x64_bit,
	[X64_BITS] = x64_bits,
	[X64_PUSH] = x64_push,
	[X64_POP] = x64_pop,
	[X64_LEAVE] = x64_leave,
	[X64_STRING] = x64_string,
	[X64_JUMP_IF... X64_JUMP_IF_NO_COUNT] = x64_jump_if,
	[X64_JUMP... X64_JUMP_INDIRECT] = x64_jump,
	[X64_CALL... X64_CALL_INDIRECT] = x64_call,
	[X64_RETURN] = x64_return,
	[X64_ZERO_UPPERS] = x64_zero_uppers,
	[X64_VECTOR_MOVE... X64_VECTOR_OTHER] = x64_vector,
};
