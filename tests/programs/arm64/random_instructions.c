// SPDX-License-Identifier: MIT
// build: isa/a64/a64_*.c isa/common/isa_*.c
/*
 * Usage: random_instructions SEED COUNT >CASES
 * Draws encodings from all of A64's groups. It keeps those that the interpreter takes, and a few that
 * it refuses. Then it says how many it kept of each group, on standard error.
 */
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "isa/a64/a64_run.h"
#include "check.h"
#include "random_instructions.h"
#include "tests/include/random_a64.h"
#include "tests/include/vector_tables.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MAX_DRAWS 20000
#define MAX_DRAWS_OF_A_FORM 500
#define NEARBY_CASES 500

enum kind {
	COMPUTES,
	ACCESSES,
	CONTROLS, /* a refused one could make a call or read a clock */
};

static struct group {
	const char *name;
	u32 mask;
	u32 pattern;
	enum kind kind;
	u32 weight;
	u32 taken;
} groups[] = {
	{ "immediate", 0x1c000000, 0x10000000, COMPUTES, 8, 0 },
	{ "shifted", 0x1e000000, 0x0a000000, COMPUTES, 6, 0 },
	{ "conditional", 0x1f000000, 0x1a000000, COMPUTES, 3, 0 },
	{ "carry", 0x1fe00000, 0x1a000000, COMPUTES, 1, 0 },
	{ "two sources", 0x5fe00000, 0x1ac00000, COMPUTES, 3, 0 },
	{ "one source", 0x5ffe0000, 0x5ac00000, COMPUTES, 2, 0 },
	{ "multiply", 0x1f000000, 0x1b000000, COMPUTES, 2, 0 },
	{ "multiply high", 0x1f600000, 0x1b400000, COMPUTES, 1, 0 },
	{ "branch", 0x1c000000, 0x14000000, CONTROLS, 3, 0 },
	{ "conditional branch", 0xfe000000, 0x54000000, CONTROLS, 1, 0 },
	{ "indirect branch", 0xfe1ff000, 0xd61f0000, CONTROLS, 2, 0 },
	{ "hint, barrier", 0xffffe01f, 0xd503201f, CONTROLS, 1, 0 },
	{ "system register", 0xffdf0000, 0xd51b0000, CONTROLS, 1, 0 },
	{ "dc", 0xfffff000, 0xd50b7000, ACCESSES, 1, 0 },
	{ "one register", 0x3a000000, 0x38000000, ACCESSES, 6, 0 },
	{ "indexed", 0x3b200000, 0x38200000, ACCESSES, 4, 0 },
	{ "pair", 0x3a000000, 0x28000000, ACCESSES, 5, 0 },
	{ "literal, rcpc", 0x3a000000, 0x18000000, ACCESSES, 2, 0 },
	{ "exclusive, ordered", 0x3f000000, 0x08000000, ACCESSES, 2, 0 },
	{ "acquire, release", 0x3f1f7c00, 0x081f7c00, ACCESSES, 2, 0 },
	{ "ldapr", 0x3f3f0c00, 0x383f0000, ACCESSES, 1, 0 },
	{ "structures", 0xbf000000, 0x0c000000, ACCESSES, 2, 0 },
	{ "lanes", 0xbf000000, 0x0d000000, ACCESSES, 2, 0 },
	{ "float", 0x5e000000, 0x1e000000, COMPUTES, 3, 0 },
	{ "float, two sources or fewer", 0x5f200000, 0x1e200000, COMPUTES, 3, 0 },
	{ "SIMD", 0x9e000000, 0x0e000000, COMPUTES, 10, 0 },
	{ "scalar SIMD", 0xde000000, 0x5e000000, COMPUTES, 2, 0 },
	{ "AES, SHA", 0xeff60000, 0x4e200000, COMPUTES, 1, 0 },
	{ "SHA-3, SHA-512", 0xff000000, 0xce000000, COMPUTES, 1, 0 },
	{ "SVE", 0x9e000000, 0x04000000, COMPUTES, 3, 0 },
	{ "SVE spills", 0x9fc00000, 0x85800000, ACCESSES, 1, 0 },
	{ "SVE memory", 0xbe000000, 0xa4000000, ACCESSES, 2, 0 },
};

static u64 features;
static bool keys_stay_on; /* before Linux 5.13, a process cannot turn them off */

static void fill(u64 *words, size_t count)
{
	while (count--) {
		u32 bits = 64 >> (below(2) ? 0 : below(4));

		words[count] = 0;
		for (u32 at = 0; at < 64; at += bits)
			words[count] |=
				(bits >= 32 && !below(3) ? draw_float(bits) : draw_bits(bits))
				<< at;
	}
}

/* pac and aut as hints and on a register, ldraa and ldrab, and the branches. */
static bool uses_a_key(u32 code)
{
	return a64_matches(code, 0xffffff3f, 0xd503211f) ||
	       a64_matches(code, 0xffffff1f, 0xd503231f) ||
	       a64_matches(code, 0xffffc000, 0xdac10000) ||
	       a64_matches(code, 0xff200400, 0xf8200400) ||
	       a64_matches(code, 0xfe1ff800, 0xd61f0800);
}

/* pacga and irg give a new answer in each process. */
static bool is_repeatable(u32 code)
{
	return !a64_matches(code, 0xffe0dc00, 0x9ac01000) && !(keys_stay_on && uses_a_key(code));
}

static struct group *draw_group(void)
{
	for (;;) {
		struct group *group = &groups[below(COUNT(groups))];

		if (below(10) < group->weight)
			return group;
	}
}

static u64 draw_address(void)
{
	u64 addr =
		below(16) ? ARENA_AT + PAGE / 2 + below(PAGE) : ARENA_AT + ARENA_SIZE - below(64);

	if (!below(8))
		addr = (addr & ~0xfffULL) - below(40);
	if (below(4))
		addr &= ~15ULL;
	return addr | (below(8) ? 0 : random64() << 56);
}

static u64 address_of(const struct case_file *file, const void *field)
{
	return FILE_AT + ((const char *)field - (const char *)file);
}

static u32 with_offset(u32 code, u32 low, u32 bits, u64 distance)
{
	u32 mask = ((1U << bits) - 1) << low;

	return (code & ~mask) | (distance / 4 << low & mask);
}

static u32 branch_to(const struct case_file *file, const u32 *from, u64 to)
{
	return with_offset(0x14000000, 0, 26, to - address_of(file, from));
}

/* Every branch goes to the landing pad of some case nearby. */
static void set_target(const struct case_file *file, struct test_case *test)
{
	u64 first = test - file->cases < NEARBY_CASES ? 0 : test - file->cases - NEARBY_CASES;
	const struct test_case *target = &file->cases[(first + below(2 * NEARBY_CASES))];
	u64 distance;

	if (target >= file->cases + file->count)
		target = test;
	distance = (const char *)&target->landing_pad - (const char *)&test->code;
	if (a64_matches(test->code, 0x7c000000, 0x14000000))
		test->code = with_offset(test->code, 0, 26, distance);
	else if (a64_matches(test->code, 0x7e000000, 0x36000000))
		test->code = with_offset(test->code, 5, 14, distance);
	else if (a64_matches(test->code, 0xfe000000, 0xd6000000))
		test->rn = address_of(file, &target->landing_pad);
	else if (!a64_matches(test->code, 0xff000000, 0xd5000000))
		test->code = with_offset(test->code, 5, 19, distance);
}

static bool draw_form(const struct a64_form *form, u32 *code)
{
	for (int i = 0; form->handler && i < MAX_DRAWS_OF_A_FORM; i++) {
		*code = draw_code(form->mask, form->pattern, SOMETIMES);
		if (a64_decode(*code, features) == form->handler)
			return true;
	}
	return false;
}

/* Some vector forms are too rare in their group to be drawn, so the first cases are one of each. */
static bool draw_next_form(u32 *code)
{
	static size_t table, row;

	for (; table < COUNT(vector_tables); table++, row = 0)
		while (vector_tables[table][row].mask)
			if (draw_form(&vector_tables[table][row++], code))
				return true;
	return false;
}

static struct group *group_of(u32 code)
{
	struct group *group = groups;

	while (!a64_matches(code, group->mask, group->pattern))
		CHECK(++group < groups + COUNT(groups));
	return group;
}

static struct group *draw_instruction(u32 *code)
{
	if (draw_next_form(code))
		return group_of(*code);
	for (;;) {
		struct group *group = draw_group();
		bool wanted = group->kind == CONTROLS || below(32);

		for (int i = 0; i < MAX_DRAWS && group->weight; i++) {
			*code = draw_code(group->mask, group->pattern, SOMETIMES);
			if (!!a64_decode(*code, features) == wanted && is_repeatable(*code)) {
				group->taken += wanted;
				return group;
			}
		}
		/* This CPU has none of them. */
		if (wanted && !group->taken)
			group->weight = 0;
	}
}

static enum extent draw_extent(u32 code)
{
	if (!(a64_classify(code) & A64_VECTORS))
		return GENERAL;
	if (features & A64_HAS_SVE &&
	    (a64_bits(code, 28, 25) == 2 || (!below(8) && !is_shll_or_lane_load(code))))
		return WITH_SVE;
	return WITH_VECTORS;
}

static void draw_case(const struct case_file *file, struct test_case *test)
{
	/* nop, four kinds of bti, and paciasp */
	static const u32 pads[] = { 0xd503201f, 0xd503241f, 0xd503245f,
				    0xd503249f, 0xd50324df, 0xd503233f };
	const struct group *group = draw_instruction(&test->code);
	u32 rn = a64_rn(test->code), rm = a64_rm(test->code);
	const struct state *state;

	test->state = below(STATES);
	state = &file->states[test->state];
	test->rn = state->x[rn];
	test->rm = below(8) ? state->x[rm] : test->rn;
	test->fpcr = below(8) ? 0 : below(16);
	test->extent = draw_extent(test->code);
	if (group->kind == CONTROLS)
		set_target(file, test);
	if (a64_matches(test->code, 0xfffff000, 0xd50b7000)) /* dc has its address in Rt */
		test->code = (test->code & ~31U) | rn;
	if (group->kind == ACCESSES) {
		test->rn = draw_address();
		if (below(32))
			test->rm = below(4) ? below(300) : -(u64)below(300);
	}
	if (a64_matches(test->code, 0x3f207c00, 0x08207c00) && below(2)) /* a cas that may match */
		test->rm = file->arena[(test->rn - ARENA_AT) % (1ULL << 56) / 8 % (ARENA_SIZE / 8)];

	test->load_x30 = with_offset(0x5800001e, 5, 19, offsetof(struct test_case, x30));
	test->x30 = rn == 30 ? test->rn : rm == 30 ? test->rm : state->x[30];
	test->fall_through = branch_to(file, &test->fall_through, EXIT_FELL_THROUGH);
	do
		test->landing_pad = pads[below(COUNT(pads))];
	while (!is_repeatable(test->landing_pad));
	test->branch = branch_to(file, &test->branch, EXIT_BRANCHED);
}

static void draw_state(struct state *state)
{
	fill((u64 *)state, sizeof(*state) / sizeof(u64));
	state->nzcv = (u64)below(16) << 28;
	state->fpsr &= below(2) ? 0x0800009f : 0;
}

int main(int argc, char **argv)
{
	struct case_file *file;
	size_t count, size;

	CHECK(argc == 3);
	random_state = strtoull(argv[1], NULL, 0);
	count = strtoull(argv[2], NULL, 0);
	CHECK(count <= MAX_CASES);
	features = (u32)getauxval(AT_HWCAP) | getauxval(AT_HWCAP2) << 32;
	keys_stay_on = features & HWCAP_PACA && prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0) < 0;
	size = sizeof(*file) + count * sizeof(file->cases[0]);
	file = calloc(1, size);
	CHECK(file);
	file->count = count;
	file->vl = 16 * (1 + random_state % (MAX_VL / 16));
	fill(file->arena, COUNT(file->arena));
	for (size_t i = 0; i < STATES; i++)
		draw_state(&file->states[i]);
	for (size_t i = 0; i < count; i++)
		draw_case(file, &file->cases[i]);
	CHECK(fwrite(file, size, 1, stdout) == 1 && !fflush(stdout));
	for (size_t i = 0; i < COUNT(groups); i++)
		fprintf(stderr, "%s: %u\n", groups[i].name, groups[i].taken);
	free(file);
	return 0;
}
