// SPDX-License-Identifier: MIT
/* Random AArch64 instructions, run under QEMU. */
#include <err.h>
#include <stdio.h>

#include "analysis/semantics/arm64_flows.h"
#include "check_flows.h"
#include "differential.h"

#define MAX_REFUSALS_PER_TRIAL 300

struct family {
	struct group group;
	unsigned int modelled; /* at least this many in a hundred */
};

/* clang-format off */
static const struct family families[] = {
	{ { "add, logic, immediate", "... 100 0.. .......................", 0, PLAIN }, 100 },
	{ { "bit fields, moves",     "... 100 1.. .......................", 0, PLAIN }, 100 },
	{ { "logic, add",            "... 0101 .........................", 0, PLAIN }, 100 },
	{ { "logic, unshifted",      "... 01010 00 . ..... 000000 ..........", 0, PLAIN }, 100 },
	{ { "carry, flags",          "... 11010000 ..... 0000.. ..........", 0, PLAIN }, 100 },
	{ { "compare, select",       "... 11010 ..0 .....................", 0, PLAIN }, 100 },
	{ { "two sources",           ".0. 11010110 ..... 0..... ..........", 0, PLAIN }, 100 },
	{ { "one source",            ".10 11010110 00000 000... ..........", 0, PLAIN }, 100 },
	{ { "multiply",              ".00 11011 ........................", 0, PLAIN }, 100 },
	{ { "flags register",        "1101010100 . 11 011 0100 0010 000 .....", 0, PLAIN }, 100 },
	{ { "float",                 "000 1111 .........................", 0, PLAIN }, 100 },
	{ { "float, two sources",    "000 11110 .. 1 .....................", 0, PLAIN }, 100 },
	{ { "float, one source",     "000 11110 .. 1 0..... 10000 ..........", 0, PLAIN }, 100 },
	{ { "float, compare",        "000 11110 .. 1 ..... 001000 ....... 000", 0, PLAIN }, 100 },
	{ { "float, convert",        ".00 11110 .. 1 ..... 000000 ..........", 0, PLAIN }, 100 },
	{ { "aes",                   "01001110 00101000 01.. 10 ..........", 0, PLAIN }, 100 },
	{ { "sha",                   "01011110 000 ..... 0... 00 ..........", 0, PLAIN }, 100 },
	{ { "sha, two registers",    "01011110 00101000 00.. 10 ..........", 0, PLAIN }, 100 },
	{ { "sha512, sm3, sm4",      "11001110 .1. ..... 1.....  ..........", 0, PLAIN }, 100 },
	{ { "sha3",                  "11001110 .0. ..... ......  ..........", 0, PLAIN }, 100 },
	{ { "elements",              "0... 1110 000 ..... 0....1 ..........", 0, PLAIN }, 100 },
	{ { "tables, permutes",      "0..0 1110 ..0 ..... 0....0 ..........", 0, PLAIN }, 100 },
	{ { "vector logic",          "0..0 1110 ..1 ..... 000111 ..........", 0, PLAIN }, 100 },
	{ { "three same",            "0... 1110 ..1 ..... .....1 ..........", 0, PLAIN }, 90 },
	{ { "three half, extra",     "0... 1110 ..0 ..... .....1 ..........", 0, PLAIN }, 80 },
	{ { "three different",       "0... 1110 ..1 ..... ....00 ..........", 0, PLAIN }, 100 },
	{ { "two registers",         "0... 1110 ..1 0000. ....10 ..........", 0, PLAIN }, 100 },
	{ { "across",                "0... 1110 ..1 1000. ....10 ..........", 0, PLAIN }, 100 },
	{ { "two halves",            "0..0 1110 111 11000 11..10 ..........", 0, PLAIN }, 100 },
	{ { "vector immediate",      "0..0 1111 00000 ... .....1 ..........", 0, PLAIN }, 100 },
	{ { "vector shift",          "0... 1111 0 ....... .....1 ..........", 0, PLAIN }, 100 },
	{ { "by element",            "0... 1111 ........ .....0 ..........", 0, PLAIN }, 70 },
	{ { "sve integer",           "00000100 ..0 .....................", 0, PLAIN }, 100 },
	{ { "sve unpredicated",      "00000100 ..1 .....................", 0, PLAIN }, 95 },
	{ { "sve moves",             "00000101 ........................", 0, PLAIN }, 85 },
	{ { "sve permutes",          "00000101 ..1 ..... 0...............", 0, PLAIN }, 60 },
	{ { "sve unpack, insert",    "00000101 ..1 ..... 001110 ..........", 0, PLAIN }, 100 },
	{ { "sve extract",           "00000101 ..1 ..... 10..............", 0, PLAIN }, 90 },
	{ { "sve compare",           "0010010. ........................", 0, PLAIN }, 95 },
	{ { "sve predicates",        "00100101 ..0 ..... .1..............", 0, PLAIN }, 100 },
	{ { "sve break, test",       "00100101 ..0 1.00. .1..............", 0, PLAIN }, 100 },
	{ { "sve counts, ffr",       "00100101 ..1 0.... 10..............", 0, PLAIN }, 90 },
	{ { "sve2",                  "0100010. ........................", 0, PLAIN }, 25 },
	{ { "sve float",             "01100101 ..0 .....................", 0, PLAIN }, 95 },
	{ { "sve float, fused",      "01100101 ..1 .....................", 0, PLAIN }, 100 },
};
/* clang-format on */

static struct trial trial;

static struct {
	struct a64_sink sink;
	struct qbdt_access list[A64_MAX_ACCESSES];
	size_t count;
} accesses;

static void note_access(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	(void)sink, (void)value;
	accesses.list[accesses.count++] = (struct qbdt_access){
		.addr = addr, .size = size, .direction = write ? QBDT_WRITE : QBDT_READ
	};
}

/* Copies between a machine's state and a value for each location, in either direction. */
static void exchange(struct cpu *cpu, u8 *memory, u8 *locs, bool to_locs)
{
	u32 vl = cpu->sve.vl;
	u8 *predicates = cpu->sve.bytes + 32 * vl;
	u64 pstate = 0;

#define MOVE(loc, place, size) \
	memcpy(to_locs ? locs + (loc) : (u8 *)(place), to_locs ? (u8 *)(place) : locs + (loc), size)
	MOVE(0, cpu->regs.x, sizeof(cpu->regs.x));
	MOVE(TAINT_MEMORY, memory, BUFFER_SIZE);
	for (u32 i = 0; i < 32; i++)
		MOVE(vector_loc(i), cpu->sve.bytes + i * vl, vl);
	for (u32 i = 0; i < 4; i++) {
		if (to_locs)
			locs[TAINT_FLAGS + i] = cpu->regs.pstate >> (28 + i) & 1;
		pstate |= (locs[TAINT_FLAGS + i] & 1UL) << (28 + i);
	}
	cpu->regs.pstate = pstate;
	for (u32 i = 0; i < (FFR + 1) * vl; i++) {
		u8 *loc = locs + predicate_loc(i / vl) + i % vl;

		if (to_locs)
			*loc = predicates[i / 8] >> i % 8 & 1;
		else
			predicates[i / 8] = (predicates[i / 8] & ~(1 << i % 8)) | (*loc & 1)
											  << i % 8;
	}
}

static void vectors_of(const struct cpu *cpu, void *vectors)
{
	for (u32 i = 0; i < 32; i++)
		memcpy((u8 *)vectors + 16 * i, cpu->sve.bytes + i * cpu->sve.vl, 16);
}

static bool find_flows(bool knows_length)
{
	struct a64_vectors old, new;
	const struct a64_state states[] = { { &trial.before.regs, &old, &trial.before.sve },
					    { &trial.after.regs, &new, &trial.after.sve } };
	struct sve_state sve = { true, knows_length ? trial.before.sve.vl : 0 };
	struct qbdt_state state = { .nzcv = trial.before.regs.pstate >> 28 & 15 };
	struct qbdt_inst inst = { .code = &trial.code,
				  .code_size = 4,
				  .reg_mask = UINT32_MAX,
				  .regs = trial.after.regs.x,
				  .accesses = accesses.list };

	vectors_of(&trial.before, &old);
	vectors_of(&trial.after, &new);
	vectors_of(&trial.before, state.vectors);
	memcpy(state.regs, trial.before.regs.x, sizeof(trial.before.regs.x));
	accesses.count = flows.count = 0;
	if (!a64_accesses(trial.code, &states[0], &states[1], &accesses.sink))
		return false;
	inst.access_count = accesses.count;
	if (!arm64_flows(&inst, &state, &sve, &flows) || flows.count == MAX_FLOWS)
		return false;
	if (sve.length && sve.length != trial.before.sve.vl)
		errx(1, "%08x: the vector length is not %u", trial.code, sve.length);
	if (!rebase_flows())
		errx(1, "%08x: a flow is outside the data", trial.code);
	return true;
}

bool is_checked(u64 loc)
{
	if (loc >= TAINT_VECTORS && loc < predicate_loc(FFR + 1))
		return loc % MAX_VECTOR_BYTES <
		       (is_shll_or_lane_load(trial.code) ? 16 : trial.before.sve.vl);
	return loc < reg_loc(32) || loc - TAINT_FLAGS < 4 || loc >= TAINT_MEMORY;
}

bool run_again(u8 *locs, u8 *result)
{
	static struct trial again;
	u64 fault;

	memcpy(locs + predicate_loc(FFR), before + predicate_loc(FFR), MAX_VECTOR_BYTES);
	again = trial;
	exchange(&again.before, BUFFER, locs, false);
	if (cpu_run(&again, &again.after, &fault))
		return false;
	exchange(&again.after, BUFFER, result, true);
	return true;
}

/* SVE's bsl1n and bsl2n of one register, and its dup of a lane that may be past the end. */
static bool is_coarse(void)
{
	return (trial.code & 0xff20fc00) == 0x04203c00 || (trial.code & 0xff20fc00) == 0x05202000;
}

static bool check(const struct group *group)
{
	char code[16];

	exchange(&trial.before, trial.memory, before, true);
	exchange(&trial.after, BUFFER, after, true);
	snprintf(code, sizeof(code), "%08x", trial.code);
	/* Whether a compare-and-swap stores, or a first-fault load goes on, is not data. */
	return check_flows(code, (trial.code & 0x3f207c00) != 0x08207c00 &&
					 group->setup != SPECULATIVE_LANES) &&
	       (is_coarse() || check_constant(code));
}

static bool test_family(const struct family *family, u32 vl, unsigned long trials,
			enum sharing sharing)
{
	unsigned long ran = 0, modelled = 0, wrong = 0;

	for (unsigned long i = 0; ran < trials && i < trials * MAX_REFUSALS_PER_TRIAL; i++) {
		if (!run_trial(&family->group, sharing, vl, &trial))
			continue;
		if (find_flows(++ran % 4)) {
			modelled++;
			wrong += wrong < 8 && !check(&family->group);
		}
	}
	printf("%-24s %6lu ran %6lu modelled\n", family->group.name, ran, modelled);
	if (ran == trials && modelled * 100 >= ran * family->modelled)
		return !wrong;
	warnx("too few of \"%s\" ran or were modelled: %lu", family->group.name, modelled);
	return false;
}

bool test_flows(u32 vl, unsigned long trials)
{
	bool good = true;

	accesses.sink = (struct a64_sink){ .access = note_access, .zva_size = cpu_zva_size() };
	for (size_t i = 0; i < sizeof(families) / sizeof(families[0]); i++)
		good &= test_family(&families[i], vl, trials, BY_CHANCE);
	for (const struct group *group = parts[0].groups; group->name; group++) {
		bool is_sve = strstr(group->name, "sve") || group->setup >= LANES;

		if (group->outcomes != 1 << NO_ACCESS)
			good &= test_family(&(struct family){ *group, is_sve ? 0 : 60 }, vl,
					    trials / 2, BY_CHANCE);
	}
	for (size_t i = 0; i < sizeof(families) / sizeof(families[0]); i++)
		good &= test_family(&(struct family){ families[i].group, 0 }, vl, trials, MOSTLY);
	return good;
}
