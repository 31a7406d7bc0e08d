/* SPDX-License-Identifier: MIT */
/* Random x86-64 instructions that the interpreter knows, on states that are rich in edge cases. */
#ifndef TIPTOE_RANDOM_X64_H
#define TIPTOE_RANDOM_X64_H

#include "isa/x86/x64_core.h"
#include "random.h"

/* A page of code, a hole, and two pages of data. */
#define ARENA 0x10000000ULL
#define ARENA_SIZE (4 * X64_PAGE)
#define DATA (ARENA + 2 * X64_PAGE)
#define DATA_SIZE (2 * X64_PAGE)

struct drawn {
	u8 code[2 * (X64_MAX_CODE + 1)];
	struct x64_op op;
};

static inline bool one_in(u64 count)
{
	return !below(count);
}

static inline u64 random_float(u32 fraction_bits, u32 bias)
{
	const u64 fraction =
		random64() & isa_ones(fraction_bits) & ~0ULL << (one_in(2) ? below(64) : 0);
	const u64 exponent =
		one_in(8) ? below(2 * bias + 2) : bias - 8 + below(one_in(2) ? 16 : 80);

	return (below(2) * (2 * bias + 2) + exponent) << fraction_bits | fraction;
}

static inline u64 random_edge(void)
{
	static const u8 bytes[] = { 0, 1, 0x7f, 0x80, 0xff, 'a', 'b', 'c' };
	u64 word = 0;

	switch (below(10)) {
	case 0:
		return below(4) - 1;
	case 1:
		return ((1ULL << (one_in(2) ? below(64) : (8U << below(4)) - 1)) - below(2)) ^
		       -below(2);
	case 2:
		return below(70) | below(70) << 8 * below(2);
	case 3:
		return random64() >> below(64) ^ -below(2);
	case 4:
	case 5:
		for (u32 i = 0, first = 5 * below(2); i < 8; i++)
			word = word << 8 | bytes[first + below(8 - first)];
		return word;
	case 6:
		return random_float(52, 1023);
	case 7:
		return random_float(23, 127) << 32 | random_float(23, 127);
	default:
		return random64();
	}
}

/* The seventh and the eighth map are the two forms of VEX. */
static inline void random_encoding(u8 *code, u32 map)
{
	static const u8 prefixes[] = { 0x66, 0x66, 0x66, 0x66, 0xf2, 0xf3,
				       0xf3, 0xf0, 0x64, 0x2e, 0x67, 0x48 };
	const u8 unused_vvvv = one_in(2) ? 0x78 : 0;

	random_fill(code, 2 * (size_t)(X64_MAX_CODE + 1));
	for (u32 count = one_in(64) ? 5 : map < 6 ? below(3) : one_in(16); count; count--)
		*code++ = prefixes[below(sizeof(prefixes))];
	if (map < 6 && one_in(2))
		*code++ = 0x40 | below(16);
	if (map == 6) {
		*code++ = 0xc5;
		*code++ |= unused_vvvv;
	} else if (map == 7) {
		*code++ = 0xc4;
		*code++ = below(8) << 5 | (1 + below(3));
		*code++ |= unused_vvvv;
	} else if (map >= 2) {
		*code++ = 0x0f;
		if (map >= 4)
			*code++ = map == 4 ? 0x38 : 0x3a;
	}
	code[1] |= one_in(3) ? 0xc0 : 0;
	if (one_in(2))
		code[2] = below(34);
}

static inline void draw(struct drawn *drawn, u64 pc, u64 features)
{
	const u32 map = below(one_in(4)		      ? 2 :
			      features & X64_HAS_AVX2 ? 8 :
			      features & X64_HAS_V2   ? 6 :
							4);

	do
		random_encoding(drawn->code, map);
	while (!x64_decode(&drawn->op, drawn->code, pc, features));
}

static inline u64 random_data_address(u32 size)
{
	const u64 addr =
		one_in(8) ? DATA + below(3) * X64_PAGE - below(40) : DATA + below(DATA_SIZE);

	return one_in(4) ? addr : addr & -(u64)size;
}

/* For an operand without a base, whose displacement is four of its bytes. */
static inline void displace(struct drawn *drawn, const struct x64_cpu *cpu, u64 target)
{
	for (u32 at = 1; at + 4 <= drawn->op.length; at++) {
		struct drawn tried = *drawn;

		*(isa_any_u32 *)(tried.code + at) += target - x64_address(cpu, &drawn->op);
		if (x64_decode(&tried.op, tried.code, cpu->regs[X64_IP], cpu->features) &&
		    tried.op.head == drawn->op.head && x64_address(cpu, &tried.op) == target) {
			*drawn = tried;
			return;
		}
	}
}

/* Sets the registers that it takes addresses from, so that most of those are in the data. */
static inline void aim(struct drawn *drawn, struct x64_cpu *cpu)
{
	const struct x64_op *op = &drawn->op;
	u64 *regs = cpu->regs;

	if (op->kind >= X64_PUSH && op->kind <= X64_RETURN) {
		regs[X64_SP] = random_data_address(8);
		regs[op->kind == X64_LEAVE ? X64_BP : X64_NOWHERE] = random_data_address(8);
	}
	if (op->kind == X64_STRING) {
		regs[X64_SI] = random_data_address(op->size);
		regs[X64_DI] =
			one_in(2) ? regs[X64_SI] + below(400) - 200 : random_data_address(op->size);
		regs[X64_CX] = below(one_in(2) ? 4 : 200);
	}
	if (op->kind == X64_DIVIDE && one_in(2))
		regs[X64_DX] = -below(2);
	if (!(op->flags & X64_IN_MEMORY) || op->kind == X64_ADDRESS)
		return;
	if (op->kind == X64_BIT && op->reg != X64_ZERO)
		regs[op->reg] = below(2048) - 1024;
	if (op->base != X64_ZERO) {
		regs[op->base] += random_data_address(op->size) - x64_address(cpu, op);
	} else {
		regs[op->index] &= 0xff;
		displace(drawn, cpu, random_data_address(op->size));
	}
}

static inline void randomize_registers(struct x64_cpu *cpu)
{
	for (u32 i = 0; i < X64_GPRS; i++) {
		cpu->regs[i] = random_edge();
		for (u32 j = 0; j < 2; j++) {
			cpu->xmm[i][j] = random_edge();
			cpu->uppers[i][j] = cpu->features & X64_HAS_AVX2 ? random_edge() : 0;
		}
	}
	x64_set_rflags(cpu, (random64() & X64_STATUS) | one_in(4) * X64_DF);
	cpu->mxcsr = 0x1f80 ^ (one_in(16) ? random64() & 0xffbf : 0);
}

static inline bool is_in_data(struct x64_cpu *cpu, u64 addr)
{
	(void)cpu;
	return addr - DATA < DATA_SIZE;
}

#endif
