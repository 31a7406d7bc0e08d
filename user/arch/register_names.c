// SPDX-License-Identifier: MIT
#include "arch/register_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "arch/x86.h"
#include "util/alloc.h"

/* @count registers with a number in their names, or one without. */
struct family {
	const char *prefix, *suffix;
	unsigned int first, count;
	unsigned int loc, stride, size;
};

#define VECTORS(prefix, count, size)                                        \
	{                                                                   \
		prefix, "", 0, count, TAINT_VECTORS, MAX_VECTOR_BYTES, size \
	}
#define ONE(name, loc, size)                 \
	{                                    \
		name, "", 0, 0, loc, 0, size \
	}

static const struct family arm64_families[] = {
	{ "x", "", 0, 31, 0, 8, 8 },
	{ "w", "", 0, 31, 0, 8, 4 },
	ONE("sp", 31 * 8, 8),
	ONE("wsp", 31 * 8, 4),
	ONE("fp", 29 * 8, 8),
	ONE("lr", 30 * 8, 8),
	ONE("nzcv", TAINT_FLAGS, 4),
	ONE("flags", TAINT_FLAGS, 4),
	ONE("tpidr_el0", TAINT_THREAD_POINTER, 8),
	VECTORS("v", 32, 16),
	VECTORS("q", 32, 16),
	VECTORS("d", 32, 8),
	VECTORS("s", 32, 4),
	VECTORS("h", 32, 2),
	VECTORS("b", 32, 1),
	VECTORS("z", 32, MAX_VECTOR_BYTES),
	{ "p", "", 0, 16, TAINT_PREDICATES, MAX_VECTOR_BYTES, MAX_VECTOR_BYTES },
	ONE("ffr", TAINT_PREDICATES + 16 * MAX_VECTOR_BYTES, MAX_VECTOR_BYTES),
	{},
};

/* The older general registers have no such order; see x86_register(). */
static const struct family x86_families[] = {
	ONE("flags", TAINT_FLAGS, FLAG_COUNT),
	ONE("eflags", TAINT_FLAGS, FLAG_COUNT),
	ONE("rflags", TAINT_FLAGS, FLAG_COUNT),
	ONE("of", TAINT_FLAGS + FLAG_V, 1),
	ONE("cf", TAINT_FLAGS + FLAG_C, 1),
	ONE("zf", TAINT_FLAGS + FLAG_Z, 1),
	ONE("sf", TAINT_FLAGS + FLAG_N, 1),
	{ "r", "", 8, 8, 6 * 8, 8, 8 },
	{ "r", "d", 8, 8, 6 * 8, 8, 4 },
	{ "r", "w", 8, 8, 6 * 8, 8, 2 },
	{ "r", "b", 8, 8, 6 * 8, 8, 1 },
	VECTORS("xmm", 32, 16),
	VECTORS("ymm", 32, 32),
	VECTORS("zmm", 32, 64),
	{ "k", "", 0, 8, TAINT_PREDICATES, MAX_VECTOR_BYTES, 8 },
	{},
};

static const struct family *families_of(const struct arch *arch)
{
	return arch == &arch_arm64 ? arm64_families : x86_families;
}

static void member(const struct family *family, unsigned int index, struct named_register *reg)
{
	if (family->count)
		snprintf(reg->name, sizeof(reg->name), "%s%u%s", family->prefix,
			 family->first + index, family->suffix);
	else
		snprintf(reg->name, sizeof(reg->name), "%s", family->prefix);
	reg->loc = family->loc + index * family->stride;
	reg->size = family->size;
}

static bool x86_register(const char *name, struct named_register *reg)
{
	static const char *const names[][5] = {
		{ "al", "ax", "eax", "rax", "ah" }, { "cl", "cx", "ecx", "rcx", "ch" },
		{ "dl", "dx", "edx", "rdx", "dh" }, { "bl", "bx", "ebx", "rbx", "bh" },
		{ "spl", "sp", "esp", "rsp", "" },  { "bpl", "bp", "ebp", "rbp", "" },
		{ "sil", "si", "esi", "rsi", "" },  { "dil", "di", "edi", "rdi", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		for (unsigned int form = 0; form < 5 && *name; form++) {
			if (strcasecmp(name, names[i][form]) != 0)
				continue;
			snprintf(reg->name, sizeof(reg->name), "%s", names[i][form]);
			reg->loc = reg_loc(x64_slot(i)) + form / 4;
			reg->size = 1U << form % 4;
			return true;
		}
	}
	return false;
}

bool register_called(const struct arch *arch, const char *name, struct named_register *reg)
{
	name += *name == '$' || *name == '%';
	for (const struct family *family = families_of(arch); family->prefix; family++) {
		for (unsigned int i = 0; !i || i < family->count; i++) {
			if (tolower((unsigned char)*name) != *family->prefix)
				break;
			member(family, i, reg);
			if (!strcasecmp(name, reg->name))
				return true;
		}
	}
	return arch != &arch_arm64 && x86_register(name, reg);
}

bool register_is_address(const struct arch *arch, const struct named_register *reg)
{
	return reg->loc < TAINT_FLAGS && reg->size == arch->word_size;
}

bool register_holding(const struct arch *arch, uint64_t loc, struct named_register *reg)
{
	if (loc < TAINT_FLAGS && arch->reg_names[loc / 8]) {
		*reg = (struct named_register){ .loc = loc - loc % 8, .size = 8 };
		snprintf(reg->name, sizeof(reg->name), "%s", arch->reg_names[loc / 8]);
		return true;
	}
	for (const struct family *family = families_of(arch); family->prefix; family++) {
		uint64_t index = family->count ? (loc - family->loc) / family->stride : 0;

		if (loc < family->loc || (index && index >= family->count))
			continue;
		member(family, index, reg);
		if (loc < reg->loc + reg->size)
			return true;
	}
	return false;
}
