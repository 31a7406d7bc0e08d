// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The decoding of loads and stores. */
#include "a64_run_memory.h"

#define GENERAL_AND_VECTOR(form)                                  \
	static bool general_##form(struct a64_cpu *cpu, u32 code) \
	{                                                         \
		return form(cpu, code, false);                    \
	}                                                         \
	static bool vector_##form(struct a64_cpu *cpu, u32 code)  \
	{                                                         \
		return form(cpu, code, true);                     \
	}

GENERAL_AND_VECTOR(by_scaled)
GENERAL_AND_VECTOR(by_unscaled)
GENERAL_AND_VECTOR(by_register)
GENERAL_AND_VECTOR(by_literal)
GENERAL_AND_VECTOR(pair)

static bool prefetch_nothing(struct a64_cpu *cpu, u32 code)
{
	return true;
}

/*
 * A register that is also written back is unpredictable. What is loaded into the zero register is
 * unknown to the step engine, and both engines must say the same.
 */
static bool is_plain_operand(u32 code, u32 reg, bool load, bool writeback)
{
	return reg == A64_ZR ? !load : !writeback || reg != a64_rn(code);
}

static a64_handler decode_pair(u32 code)
{
	u32 type = a64_bits(code, 31, 30), indexing = a64_bits(code, 24, 23);
	bool load = a64_bit(code, 22);

	if (type == 3 || (load && a64_rt(code) == a64_rt2(code)))
		return NULL;
	if (a64_bit(code, 26))
		return vector_pair;
	if (type == 1 && (!load || !indexing))
		return NULL;
	if (!is_plain_operand(code, a64_rt(code), load, indexing & 1) ||
	    !is_plain_operand(code, a64_rt2(code), load, indexing & 1))
		return NULL;
	return general_pair;
}

static a64_handler decode_one(u32 code)
{
	u32 size = a64_bits(code, 31, 30), operation = a64_bits(code, 23, 22);
	bool vector = a64_bit(code, 26), unscaled = !a64_bit(code, 24) && !a64_bit(code, 21);
	u32 indexing = a64_bits(code, 11, 10);

	if (a64_is_prefetch(code))
		return prefetch_nothing;
	if (vector ? scale_of(code, true) > 4 : operation > 1 && size + operation > 4)
		return NULL;
	if (!vector && !is_plain_operand(code, a64_rt(code), operation, unscaled && indexing & 1))
		return NULL;
	if (a64_bit(code, 24))
		return vector ? vector_by_scaled : general_by_scaled;
	if (unscaled && vector)
		return indexing == 2 ? NULL : vector_by_unscaled;
	if (unscaled)
		return general_by_unscaled;
	if (!a64_bit(code, 14))
		return NULL;
	return vector ? vector_by_register : general_by_register;
}

static a64_handler decode_literal(u32 code)
{
	if (a64_bits(code, 31, 30) == 3)
		return a64_bit(code, 26) ? NULL : prefetch_nothing;
	if (a64_bit(code, 26))
		return vector_by_literal;
	return a64_rt(code) == A64_ZR ? NULL : general_by_literal;
}

a64_handler a64_decode_memory(u32 code, u64 features)
{
	if (a64_bit(code, 26) && !(features & A64_HAS_ASIMD))
		return NULL;
	if (a64_matches(code, 0x3a000000, 0x28000000))
		return decode_pair(code);
	if (a64_matches(code, 0x3b000000, 0x39000000) ||
	    a64_matches(code, 0x3b200000, 0x38000000) || a64_matches(code, 0x3b200c00, 0x38200800))
		return decode_one(code);
	if (a64_matches(code, 0x3b000000, 0x18000000))
		return decode_literal(code);
	if (a64_matches(code, 0xbe000000, 0x0c000000))
		return a64_decode_structure(code);
	if (a64_is_copy_or_set(code))
		return a64_decode_mops(code, features);
	return a64_decode_ordered(code, features);
}
