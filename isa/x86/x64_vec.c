// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Fetches a vector instruction's operands, and puts its result away. */
#include "x64_vec.h"

#include "x64_core.h"

#define ALL_VECTORS ((1U << X64_VECTORS) - 1)

ISA_INLINE void get_register(const struct x64_cpu *cpu, const struct x64_op *op, u32 reg,
			     u64 *words)
{
	const u32 number = reg % X64_VECTORS;

	if (!(reg & X64_XMM)) {
		words[0] = x64_unsigned(cpu->regs[reg], x64_spare_bits(op->size));
		return;
	}
	words[0] = cpu->xmm[number][0];
	words[1] = cpu->xmm[number][1];
	if (op->flags & X64_VEX) {
		words[2] = cpu->uppers[number][0];
		words[3] = cpu->uppers[number][1];
	}
}

ISA_INLINE bool get_rm(struct x64_cpu *cpu, const struct x64_op *op, u64 *words)
{
	const u64 *loaded;

	if (!(op->flags & X64_IN_MEMORY)) {
		get_register(cpu, op, op->base, words);
		return true;
	}
	if (op->flags & X64_ALIGNED && x64_address(cpu, op) & (op->size - 1))
		return false;
	if (op->flags & X64_TO_MEMORY)
		return true;
	loaded = x64_load(cpu, x64_address(cpu, op), op->size);
	for (u32 i = 0; loaded && 8 * i < op->size; i++)
		words[i] = ISA_ONCE(loaded[i]);
	return loaded;
}

ISA_INLINE bool put_result(struct x64_cpu *cpu, const struct x64_op *op, const u64 *words)
{
	const u32 number = op->result % X64_VECTORS;

	if (op->flags & X64_TO_MEMORY)
		return x64_store(cpu, x64_address(cpu, op), op->size, words);
	if (!(op->result & X64_XMM)) {
		x64_set(cpu, op->result, 8, words[0]);
		return true;
	}
	cpu->xmm[number][0] = words[0];
	cpu->xmm[number][1] = words[1];
	cpu->written_xmm |= 1U << number;
	if (op->flags & X64_VEX) {
		cpu->uppers[number][0] = op->width == 32 ? words[2] : 0;
		cpu->uppers[number][1] = op->width == 32 ? words[3] : 0;
		cpu->written_ymm |= 1U << number;
	}
	return true;
}

/* Half of all vector instructions are these. */
ISA_INLINE bool copy(struct x64_cpu *cpu, const struct x64_op *op)
{
	u64 words[4] = {};

	if (!get_rm(cpu, op, words))
		return false;
	if (op->detail == X64_COPY_BACK)
		get_register(cpu, op, op->reg, words);
	return put_result(cpu, op, words);
}

bool x64_vector(struct x64_cpu *cpu, const struct x64_op *op)
{
	struct x64_vec vec;

	if (op->flags & X64_VEX && !cpu->uppers)
		cpu->machine->fetch_uppers(cpu);
	if (op->kind == X64_VECTOR_MOVE && op->detail <= X64_COPY_BACK)
		return copy(cpu, op);
	/* One by one, as a string instruction would be slow under emulation. */
	for (u32 i = 0; i < 4; i++)
		ISA_ONCE(vec.a[i]) = ISA_ONCE(vec.b[i]) = ISA_ONCE(vec.result[i]) = 0;
	vec.operation = op->detail & X64_OPERATION_MASK;
	vec.lane = op->detail >> X64_LANE_SHIFT;
	vec.words = op->width / 8;
	get_register(cpu, op, op->reg, vec.a);
	if (!get_rm(cpu, op, vec.b))
		return false;
	if (op->kind == X64_VECTOR_MOVE)
		x64_vector_move(cpu, op, &vec);
	else if (op->kind == X64_VECTOR_INTEGER)
		x64_vector_integer(cpu, op, &vec);
	else if (!(op->kind == X64_VECTOR_FLOAT ? x64_vector_float(cpu, op, &vec) :
						  x64_vector_other(cpu, op, &vec)))
		return false;
	return put_result(cpu, op, vec.result);
}

bool x64_zero_uppers(struct x64_cpu *cpu, const struct x64_op *op)
{
	/* Since the last, only what has been written can be other than zero. */
	u32 left = cpu->has_zeroed_uppers ? cpu->written_ymm : ALL_VECTORS;

	if (!cpu->uppers)
		cpu->machine->fetch_uppers(cpu);
	for (; left; left &= left - 1)
		cpu->uppers[__builtin_ctz(left)][0] = cpu->uppers[__builtin_ctz(left)][1] = 0;
	cpu->has_zeroed_uppers = true;
	cpu->written_ymm = 0;
	return true;
}
