// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Advanced SIMD structure loads and stores, and the spilling of SVE registers. */
#include "a64_run_core.h"

ISA_INLINE u32 nth_register(u32 code, u32 n)
{
	return (a64_rt(code) + n) % 32;
}

ISA_INLINE bool finish(struct a64_cpu *cpu, u32 code, u32 size)
{
	u32 rn = a64_rn(code), rm = a64_rm(code);

	if (a64_bit(code, 23))
		a64_set_x_or_sp(cpu, rn, cpu->regs.x[rn] + (rm == A64_ZR ? size : cpu->regs.x[rm]));
	return true;
}

/* ld1 and st1 of whole registers. */
static bool consecutive(struct a64_cpu *cpu, u32 code)
{
	u32 registers = a64_bit(code, 12) ? 1 : a64_bit(code, 15) ? 2 : 4 - a64_bit(code, 14);
	u32 last = a64_bit(code, 30), size = 8 * registers << last;
	u64 addr = cpu->regs.x[a64_rn(code)], *words = (u64 *)cpu->scratch;
	bool load = a64_bit(code, 22);

	if (!a64_base_is_usable(cpu, a64_rn(code)) || (load && !a64_load(cpu, addr, size, words)))
		return false;
	for (u32 i = 0; i < registers; i++, words += 1 + last) {
		u32 reg = nth_register(code, i);

		if (load) {
			a64_set_v(cpu, reg, words[0], last ? words[1] : 0);
		} else {
			words[0] = a64_get_v(cpu, reg)[0];
			words[1] = a64_get_v(cpu, reg)[1];
		}
	}
	return (load || a64_store(cpu, addr, size, cpu->scratch)) && finish(cpu, code, size);
}

/* Copies register @n's lanes between @vector and their places in @memory. */
static void move_lanes(const struct a64_layout *layout, u32 n, u8 *memory, u8 *vector, bool load)
{
	u32 size = layout->lane_size;

	memory += (size_t)n * size;
	for (u32 at = layout->start; at < layout->end; at += size) {
		for (u32 i = 0; i < size; i++) {
			if (load)
				vector[at + i] = memory[i];
			else
				memory[i] = vector[at + i];
		}
		memory += (size_t)layout->registers * size;
	}
}

static void load_lanes(struct a64_cpu *cpu, u32 code, const struct a64_layout *layout, u32 n)
{
	bool single = a64_bit(code, 24), replicate = single && a64_bits(code, 15, 14) == 3;
	u32 reg = nth_register(code, n);
	u64 vector[2] = {};

	if (single && !replicate)
		memcpy(vector, a64_get_v(cpu, reg), sizeof(vector));
	move_lanes(layout, n, cpu->scratch, (u8 *)vector, true);
	if (replicate) {
		vector[0] *= ~0ULL / isa_ones(8 * layout->lane_size);
		vector[1] = a64_bit(code, 30) ? vector[0] : 0;
	}
	a64_set_v(cpu, reg, vector[0], vector[1]);
}

static bool by_lane(struct a64_cpu *cpu, u32 code)
{
	u64 addr = cpu->regs.x[a64_rn(code)];
	struct a64_layout layout;
	u32 size;

	if (!a64_structure_layout(code, &layout) || !a64_base_is_usable(cpu, a64_rn(code)))
		return false;
	size = layout.registers * (layout.end - layout.start);
	if (a64_bit(code, 22)) {
		if (!a64_load(cpu, addr, size, cpu->scratch))
			return false;
		for (u32 i = 0; i < layout.registers; i++)
			load_lanes(cpu, code, &layout, i);
		return finish(cpu, code, size);
	}
	for (u32 i = 0; i < layout.registers; i++)
		move_lanes(&layout, i, cpu->scratch, (u8 *)cpu->vectors->v[nth_register(code, i)],
			   false);
	return a64_store(cpu, addr, size, cpu->scratch) && finish(cpu, code, size);
}

a64_handler a64_decode_structure(u32 code)
{
	struct a64_layout layout;

	/* Without a post-index, Rm is set only in ldap1 and stl1. */
	if (!a64_structure_layout(code, &layout) || (!a64_bit(code, 23) && a64_rm(code)))
		return NULL;
	return !a64_bit(code, 24) && a64_bit(code, 13) ? consecutive : by_lane;
}

/* ldr and str of a Z or a P register */
static bool spill(struct a64_cpu *cpu, u32 code)
{
	u32 count = a64_bits(code, 21, 16) << 3 | a64_bits(code, 12, 10), reg = a64_rt(code);
	bool is_vector = a64_bit(code, 14);
	u32 size = is_vector ? cpu->vl : cpu->vl / 8;
	u64 addr = cpu->regs.x[a64_rn(code)] + isa_sign_extend(count, 9) * size;
	u8 *bytes;

	if (!a64_need_sve(cpu) || !a64_base_is_usable(cpu, a64_rn(code)))
		return false;
	bytes = is_vector ? a64_z(cpu, reg) : a64_p(cpu, reg);
	if (a64_bit(code, 30))
		return a64_store(cpu, addr, size, bytes);
	if (!a64_load(cpu, addr, size, cpu->scratch))
		return false;
	memcpy(bytes, cpu->scratch, size);
	if (is_vector)
		a64_wrote_z(cpu, reg);
	else
		a64_wrote_p(cpu, reg);
	return true;
}

a64_handler a64_decode_spill(u32 code, u64 features)
{
	static const struct a64_core_form forms[] = {
		{ 0xffc0e000, 0x85804000, spill, A64_HAS_SVE },
		{ 0xffc0e000, 0xe5804000, spill, A64_HAS_SVE },
		{ 0xffc0e010, 0x85800000, spill, A64_HAS_SVE },
		{ 0xffc0e010, 0xe5800000, spill, A64_HAS_SVE },
		{},
	};

	return a64_find_core_form(forms, code, features);
}
