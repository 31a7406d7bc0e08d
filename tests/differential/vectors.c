// SPDX-License-Identifier: MIT
/*
 * Draws instructions in three ways: from the manual's groups of encodings, from each row of the
 * decoder's own tables, and from one bit outside each row, where a loose mask would show.
 */
#include <err.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "tests/include/vector_tables.h"
#include "vectors.h"

#define STATES_PER_INSTRUCTION 8
#define MAX_DRAWS_PER_INSTRUCTION 2000
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct family {
	const char *name;
	const char *pattern; /* bit 31 first; a dot is random, and spaces are ignored */
	u64 needs;
};

static const struct family families[] = {
	{ "any SIMD or float", "....111. ........ ........ ........", A64_HAS_FP },
	{ "any SVE", "...0010. ........ ........ ........", A64_HAS_SVE },
	{ "copy", "0... 1110000 ..... 0 .... 1 ..........", A64_HAS_ASIMD },
	{ "immediate", "0..0 111100000 ... .... . 1 ..........", A64_HAS_ASIMD },
	{ "table, permute, ext", "0..0 1110 .. 0 ..... 0 .... 0 ..........", A64_HAS_ASIMD },
	{ "three same", "0... 1110 .. 1 ..... ..... 1 ..........", A64_HAS_ASIMD },
	{ "three different", "0... 1110 .. 1 ..... .... 00 ..........", A64_HAS_ASIMD },
	{ "two registers", "0... 1110 .. 10000 ..... 10 ..........", A64_HAS_ASIMD },
	{ "across lanes", "0... 1110 .. 11000 ..... 10 ..........", A64_HAS_ASIMD },
	{ "shift", "0... 11110 ....... ..... 1 ..........", A64_HAS_ASIMD },
	{ "by element", "0..0 1111 ........ ..... 0 ..........", A64_HAS_ASIMD },
	{ "AES", "0100 1110 .. 10100 ..... 10 ..........", A64_HAS_AES },
	{ "PMULL", "0.00 1110 11 1 ..... 1110 00 ..........", A64_HAS_PMULL },
	{ "SHA-1 rounds", "0101 1110 .. 0 ..... 00.. 00 ..........", A64_HAS_SHA1 },
	{ "SHA-1 others", "0101 1110 .. 10100 0000. 10 ..........", A64_HAS_SHA1 },
	{ "SHA-256 rounds", "0101 1110 .. 0 ..... 01.. 00 ..........", A64_HAS_SHA2 },
	{ "sha256su0", "0101 1110 .. 10100 0001. 10 ..........", A64_HAS_SHA2 },
	{ "SHA-512 rounds", "1100 1110 011 ..... 1.00 0. ..........", A64_HAS_SHA512 },
	{ "sha512su1", "1100 1110 011 ..... 1.00 10 ..........", A64_HAS_SHA512 },
	{ "sha512su0", "1100 1110 110 00000 1000 .. ..........", A64_HAS_SHA512 },
	{ "eor3, bcax", "1100 1110 0.. ..... 0 ..... ..........", A64_HAS_SHA3 },
	{ "rax1", "1100 1110 011 ..... 1.00 11 ..........", A64_HAS_SHA3 },
	{ "xar", "1100 1110 100 ..... ...... ..........", A64_HAS_SHA3 },
	{ "float and fixed", ".001 1110 .. 0 ..... ...... ..........", A64_HAS_FP },
	{ "float and integer", ".001 1110 .. 1 ..... 000000 ..........", A64_HAS_FP },
	{ "float, one source", "0001 1110 .. 1 ...... 10000 ..........", A64_HAS_FP },
	{ "float, two sources", "0001 1110 .. 1 ..... .... 10 ..........", A64_HAS_FP },
	{ "float, three sources", "0001 1111 .. . ..... ...... ..........", A64_HAS_FP },
	{ "float compare", "0001 1110 .. 1 ..... .. 1000 ..........", A64_HAS_FP },
	{ "float conditional", "0001 1110 .. 1 ..... ..... 1 ..........", A64_HAS_FP },
	{ "SVE counts", "0000 0100 .. 1 ..... 11.... ..........", A64_HAS_SVE },
	{ "SVE predicates", "0010 0101 .. . ..... ...... ..........", A64_HAS_SVE },
	{ "SVE loads", "1010 010. .. . ..... ...... ..........", A64_HAS_SVE },
	{ "SVE stores", "1110 010. .. . ..... ...... ..........", A64_HAS_SVE },
};

static struct trial trial;
static u64 features;
static unsigned long instructions, cases;

static a64_handler decode(u32 code, u64 with)
{
	return is_sve(code) || a64_bits(code, 27, 25) == 7 ? a64_decode_vector(code, with) : NULL;
}

/* Returns on how many states the handler took the instruction. */
static unsigned long try_code(u32 code, int states)
{
	a64_handler handler = decode(code, features);
	unsigned long taken = 0;

	trial.code = code;
	for (int i = 0; handler && i < states; i++)
		taken += compare_with_cpu(handler, &trial, draw_operands(&trial));
	cases += taken;
	return taken;
}

/* Counts only what goes to @handler, if there is one. One state in eight must be taken. */
static void test_pattern(const char *name, u32 mask, u32 pattern, a64_handler handler, u64 needs)
{
	unsigned long found = 0, taken = 0;

	draw_everything(&trial, trial.before.sve.vl);
	for (unsigned long i = 0;
	     found < instructions && i < instructions * MAX_DRAWS_PER_INSTRUCTION; i++) {
		u32 code = draw_code(mask, pattern, SOMETIMES);
		a64_handler decoded = decode(code, features);

		if (!decoded || (handler && decoded != handler))
			continue;
		if (needs && decode(code, features & ~needs))
			errx(1, "%08x of \"%s\" is taken on a CPU that lacks it", code, name);
		found++;
		taken += try_code(code, STATES_PER_INSTRUCTION);
	}
	if (found < instructions || taken < found * STATES_PER_INSTRUCTION / 8)
		errx(1, "%s (%08x) was not exercised enough: %lu instructions, %lu cases", name,
		     pattern, found, taken);
}

static void test_family(const struct family *family)
{
	u32 mask, pattern;

	parse_pattern(family->pattern, &mask, &pattern);
	test_pattern(family->name, mask, pattern, NULL, family->needs);
}

static void test_form(const struct a64_form *form)
{
	if (form->handler)
		test_pattern("a row", form->mask, form->pattern, form->handler, 0);
	for (unsigned long i = 0; i < instructions; i++)
		try_code(draw_code(form->mask, form->pattern, SOMETIMES) ^ 1U << below(32), 2);
}

bool test_vectors(u32 vl, unsigned long count)
{
	trial.before.sve.vl = vl;
	instructions = count;
	features = (u32)getauxval(AT_HWCAP) | getauxval(AT_HWCAP2) << 32;
	for (size_t i = 0; i < COUNT(families); i++)
		test_family(&families[i]);
	for (size_t i = 0; i < COUNT(vector_tables); i++)
		for (const struct a64_form *form = vector_tables[i]; form->mask; form++)
			test_form(form);
	printf("%lu cases agree\n", cases);
	return true;
}
