// SPDX-License-Identifier: MIT
#include "selftest/walk_checks.h"

#include <inttypes.h>
#include <string.h>

#include "selftest/fixtures.h"
#include "selftest/ktap.h"

#define WORD FIXTURE_WORD
#define BYTE (FIXTURE_WORD >> 8 & 0xff)

static const struct walk_step {
	enum walk_line line;
	enum {
		NOTHING,
		VALUE,
		COUNT,
		VECTOR
	} sets;
	uint64_t value[2]; /* of that register, and of the access */
	uint8_t direction, offset, size;
} steps[WALK_STEPS] = {
	{ WALK_SET_COUNT, COUNT, { 2 }, 0, 0, 0 },
	{ WALK_LOAD, VALUE, { WORD }, QBDT_READ, 0, 8 },
	{ WALK_DOUBLE, VALUE, { 2 * WORD }, 0, 0, 0 },
	{ WALK_STORE, NOTHING, { 2 * WORD }, QBDT_WRITE, 16, 8 },
	{ WALK_COUNT_DOWN, COUNT, { 1 }, 0, 0, 0 },
	{ .line = WALK_LOOP },
	{ WALK_DOUBLE, VALUE, { 4 * WORD }, 0, 0, 0 },
	{ WALK_STORE, NOTHING, { 4 * WORD }, QBDT_WRITE, 8, 8 },
	{ WALK_COUNT_DOWN, COUNT, { 0 }, 0, 0, 0 },
	{ .line = WALK_LOOP },
	{ WALK_LOAD_BYTE, VALUE, { BYTE }, QBDT_READ, 1, 1 },
	{ WALK_STORE_HALF, NOTHING, { BYTE }, QBDT_WRITE, 24, 2 },
	{ WALK_LOAD_VECTOR, VECTOR, { WORD, 4 * WORD }, QBDT_READ, 0, 16 },
	{ WALK_STORE_VECTOR, NOTHING, { WORD, 4 * WORD }, QBDT_WRITE, 32, 16 },
	{ .line = WALK_RETURN },
};

size_t walk_step_of(enum walk_line line)
{
	size_t step = 0;

	while (steps[step].line != line)
		step++;
	return step;
}

size_t walk_find(const struct parsed_trace *parsed)
{
	size_t at = 0;

	while (at < parsed->inst_count && parsed->insts[at].pc != (uintptr_t)routine_walk)
		at++;
	return at;
}

/* Nothing else may change, either. The instruction after @seen shows what did. */
static bool check_registers(const struct arch *arch, const struct walk_step *step,
			    const struct seen_inst *seen)
{
	const struct qbdt_state *after = &seen[1].before;
	struct qbdt_state known = seen->before;

	if (step->sets == VECTOR)
		known.vectors[0] = (struct qbdt_vector){ step->value[0], step->value[1] };
	else if (step->sets != NOTHING)
		known.regs[step->sets == VALUE ? walk_value_slot : walk_count_slot] =
			step->value[0];
	/* The flags come after sp. */
	for (unsigned int slot = 0; slot <= arch->sp_slot; slot++)
		if (after->regs[slot] != known.regs[slot])
			return ktap_note("instruction %" PRIu64 " leaves %#" PRIx64
					 " in %s, not %#" PRIx64,
					 seen->n, after->regs[slot], arch->reg_names[slot],
					 known.regs[slot]);
	for (unsigned int i = 0; i < arch->vector_count; i++)
		if (memcmp(&after->vectors[i], &known.vectors[i], sizeof(known.vectors[i])))
			return ktap_note("instruction %" PRIu64 " leaves the wrong value in %s%u",
					 seen->n, arch->vector_prefix, i);
	if (step->line == WALK_COUNT_DOWN && routines_has_zero_flag(after) != !step->value[0])
		return ktap_note("instruction %" PRIu64 " leaves the zero flag wrong", seen->n);
	return true;
}

static bool check_memory(const struct walk_step *step, const struct seen_inst *seen,
			 const uint64_t *words)
{
	const struct seen_access *access = seen->accesses;

	if (seen->access_count != !!step->direction)
		return ktap_note("instruction %" PRIu64 " has %zu accesses, not %d", seen->n,
				 seen->access_count, !!step->direction);
	if (!step->direction ||
	    (access->direction == step->direction && access->size == step->size &&
	     access->addr == (uintptr_t)words + step->offset && access->has_value &&
	     !memcmp(access->value, step->value, sizeof(step->value))))
		return true;
	return ktap_note("instruction %" PRIu64 " %s %" PRIu64
			 " bytes at offset %td, from %#" PRIx64
			 "; it should %s %d at %d, from %#" PRIx64,
			 seen->n, access->direction == QBDT_READ ? "reads" : "writes", access->size,
			 access->addr - (uintptr_t)words, access->value[0],
			 step->direction == QBDT_READ ? "read" : "write", step->size, step->offset,
			 step->value[0]);
}

static bool check_pcs(const struct parsed_trace *parsed, size_t at, size_t first)
{
	for (size_t i = first; i < WALK_STEPS; i++, at++) {
		uintptr_t pc = (uintptr_t)routine_walk + walk_offsets[steps[i].line];
		const struct seen_inst *seen;

		if (at >= parsed->inst_count)
			return ktap_note("the trace lacks the instruction at %#tx",
					 pc + parsed->shift);
		seen = &parsed->insts[at];
		if (seen->pc != pc)
			return ktap_note("instruction %" PRIu64 " is at %#tx, not %#tx", seen->n,
					 seen->pc + parsed->shift, pc + parsed->shift);
		if (i > first && seen->n != seen[-1].n + 1)
			return ktap_note("instruction %" PRIu64 " is not one of the program's",
					 seen[-1].n + 1);
	}
	return true;
}

bool walk_matches(const struct parsed_trace *parsed, size_t at, size_t first, const uint64_t *words,
		  enum walk_aspect aspects)
{
	if (!check_pcs(parsed, at, first))
		return false;
	/* What a return does differs between the architectures. */
	for (const struct walk_step *step = steps + first; step->line != WALK_RETURN; step++) {
		const struct seen_inst *seen = &parsed->insts[at++];

		if ((aspects & WALK_REGISTERS &&
		     !check_registers(parsed->verdict.cursor->arch, step, seen)) ||
		    (aspects & WALK_MEMORY && !check_memory(step, seen, words)))
			return false;
	}
	return true;
}
