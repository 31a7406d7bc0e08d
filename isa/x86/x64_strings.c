// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* String instructions. Each iteration is an instruction of the trace, but many can run as one access. */
#include "isa/common/isa_lanes.h"
#include "isa/common/isa_miss.h"
#include "x64_core.h"

static u64 least(u64 a, u64 b)
{
	return a < b ? a : b;
}

/* The bytes that a forward rep movs or rep stos may write at once, as whole words. */
static u32 stretch_of(const struct x64_cpu *cpu, const struct x64_op *op, bool copies)
{
	const u64 from = cpu->regs[X64_SI], to = cpu->regs[X64_DI], pc = cpu->regs[X64_IP];
	u64 size = least(cpu->regs[X64_CX], cpu->iterations) * op->size;

	size = least(least(size, X64_LONGEST_STRETCH), X64_PAGE - to % X64_PAGE);
	/*
	 * Its two sides must not overlap, even through another mapping or in a replay's cache: a page may
	 * go halfway through, and the hardware then begins again.
	 */
	if (copies)
		size = least(least(size, X64_PAGE - from % X64_PAGE),
			     least((to - from - 1) % X64_PAGE, (from - to - 1) % X64_PAGE) + 1);
	/* Nor write itself. */
	return pc + X64_MAX_CODE - to < size + X64_MAX_CODE ? 0 : size & -8ULL;
}

static bool write_stretch(struct x64_cpu *cpu, const struct x64_op *op, bool copies, u32 size)
{
	const u64 word = isa_replicate(cpu->regs[X64_AX], __builtin_ctz(op->size));
	/* Where x64_store() will keep the value. */
	u64 *filling = cpu->accesses + 2;
	const u64 *value = copies ? x64_load(cpu, cpu->regs[X64_SI], size) : filling;

	for (u32 i = 0; !copies && i < size / 8; i++)
		filling[i] = word;
	return value && x64_store(cpu, cpu->regs[X64_DI], size, value);
}

static bool iterate(struct x64_cpu *cpu, const struct x64_op *op, u32 string, bool uses_si)
{
	const u64 *first =
		uses_si ? x64_load(cpu, cpu->regs[X64_SI], op->size) : &cpu->regs[X64_AX];
	const u64 *second;

	if (!first)
		return false;
	if (string == X64_MOVS || string == X64_STOS)
		return x64_store(cpu, cpu->regs[X64_DI], op->size, first);
	if (string == X64_LODS) {
		x64_set(cpu, X64_AX, op->size, *first);
		return true;
	}
	/* A replay's cache has one place for both. */
	if (string == X64_CMPS &&
	    (cpu->regs[X64_SI] - cpu->regs[X64_DI] + op->size - 1) % ISA_DATA_CACHE <
		    2U * op->size - 1)
		return false;
	second = x64_load(cpu, cpu->regs[X64_DI], op->size);
	if (second)
		x64_add(&cpu->flags, *first, *second, 0, ~0ULL, x64_spare_bits(op->size));
	return second;
}

bool x64_string(struct x64_cpu *cpu, const struct x64_op *op)
{
	const u32 string = op->detail & X64_STRING_MASK;
	const bool repeats = op->detail & X64_REPEATS, goes_down = cpu->regs[X64_FLAGS] & X64_DF;
	const bool uses_si = string != X64_STOS && string != X64_SCAS;
	const bool compares = string == X64_CMPS || string == X64_SCAS;
	u64 size = 0;

	if (repeats && !goes_down && (string == X64_MOVS || string == X64_STOS))
		size = stretch_of(cpu, op, uses_si);
	size = size ?: op->size;
	cpu->iterations = size / op->size;
	if (repeats && !cpu->regs[X64_CX])
		return true;
	if (!(size > op->size ? write_stretch(cpu, op, uses_si, size) :
				iterate(cpu, op, string, uses_si)))
		return false;
	size = goes_down ? -size : size;
	if (uses_si)
		x64_set(cpu, X64_SI, 8, cpu->regs[X64_SI] + size);
	if (string != X64_LODS)
		x64_set(cpu, X64_DI, 8, cpu->regs[X64_DI] + size);
	if (!repeats)
		return true;
	x64_set(cpu, X64_CX, 8, cpu->regs[X64_CX] - cpu->iterations);
	if (cpu->regs[X64_CX] &&
	    (!compares || !cpu->flags.result != !!(op->detail & X64_WHILE_UNEQUAL)))
		cpu->next_pc = cpu->regs[X64_IP];
	return true;
}
