// SPDX-License-Identifier: MIT
#include "check.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>

#define PROBES 3
#define CONSTANT_PROBES 1000

uint8_t before[CELLS], after[CELLS];
struct flows flows;

uint64_t noise(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005 + 1442695040888963407;
	return state ^ state >> 29;
}

void fill_with_noise(uint8_t *cells)
{
	for (size_t at = 0; at < CELLS; at += sizeof(uint64_t))
		memcpy(cells + at, &(uint64_t){ noise() }, sizeof(uint64_t));
}

static bool rebase(uint64_t *cell, uint64_t size)
{
	if (*cell < CELL_MEMORY)
		return true;
	*cell -= DATA_ADDR;
	return *cell >= CELL_MEMORY && *cell <= CELLS - size;
}

bool rebase_flows(void)
{
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++)
		if (!rebase(&f->to, f->size) || !rebase(&f->from, f->from_size))
			return false;
	return true;
}

static bool fail(const char *code, const char *problem, uint64_t cell)
{
	warnx("%s: cell %" PRIu64 " %s", code, cell, problem);
	return false;
}

static bool check_values(const char *code, const uint8_t *writers)
{
	for (uint64_t cell = 0; cell < CELLS; cell++)
		if (before[cell] != after[cell] && !writers[cell] && is_checked(cell))
			return fail(code, "changed, but is not written", cell);
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++) {
		for (uint64_t i = 0; i < f->size; i++) {
			if (writers[f->to + i] != 1)
				continue;
			if (f->kind == FLOW_COPY && after[f->to + i] != before[f->from + i])
				return fail(code, "is not a copy", f->to + i);
			if (f->kind == FLOW_PADDING && after[f->to + i])
				return fail(code, "is not zero", f->to + i);
		}
	}
	return true;
}

/* Changes every cell that @cell does not depend on, and that is no address. */
static bool check_dependence(const char *code, uint64_t cell)
{
	static uint8_t changed[CELLS], result[CELLS];

	fill_with_noise(changed);
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++) {
		uint64_t at = cell - f->to, start = f->kind <= FLOW_BYTEWISE ? at : 0;
		uint64_t end = f->kind <= FLOW_CARRY && at < f->from_size ? at + 1 : f->from_size;

		if (at < f->size && f->kind == FLOW_CPU)
			return true;
		if (!is_source(f->kind) && (at < f->size || f->kind == FLOW_ADDRESS))
			memcpy(changed + f->from + start, before + f->from + start, end - start);
	}
	return !run_again(changed, result) || result[cell] == after[cell] ||
	       fail(code, "depends on something else", cell);
}

/* Random bytes seldom make two registers equal, or one zero or small. */
static void fill_with_extremes(uint8_t *cells)
{
	static const uint64_t words[] = {
		0, UINT64_MAX, 1, 7, 0x0101010101010101, 0x8080808080808080, 0x3c3c3c3c3c3c3c3c,
	};

	fill_with_noise(cells);
	for (size_t at = 0, kind = 0; at < CELL_MEMORY; at += sizeof(uint64_t)) {
		if (at < CELL_VECTORS || at % MAX_VECTOR_BYTES == 0)
			kind = noise() % 10;
		if (kind < sizeof(words) / sizeof(*words))
			memcpy(cells + at, &words[kind], sizeof(uint64_t));
	}
}

/* Flags may be undefined, and a trace lacks the predicates. */
static bool is_result(uint64_t cell)
{
	return is_checked(cell) && cell - CELL_FLAGS >= FLAG_COUNT && cell < CELL_PREDICATES;
}

bool check_constant(const char *code)
{
	static uint8_t changed[CELLS], result[CELLS];
	const struct flow *f, *end = flows.list + flows.count, *dependent = NULL;

	for (f = flows.list; f < end; f++) {
		if (f->to >= CELL_MEMORY || f->from >= CELL_MEMORY)
			return true;
		if (f->kind < FLOW_ADDRESS && is_result(f->to))
			dependent = f;
	}
	for (unsigned int i = 0; dependent && i < CONSTANT_PROBES; i++) {
		fill_with_extremes(changed);
		if (!run_again(changed, result))
			return true;
		for (f = flows.list; f < end; f++)
			for (uint64_t cell = f->to; cell < f->to + f->size; cell++)
				if (result[cell] != after[cell] && is_result(cell))
					return true;
	}
	return !dependent || fail(code, "never changes, but has an input", dependent->to);
}

bool check_flows(const char *code, bool probes)
{
	static uint8_t writers[CELLS];
	static uint32_t written[CELLS];
	uint32_t count = 0;

	memset(writers, 0, sizeof(writers));
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++)
		for (uint64_t cell = f->to; cell < f->to + f->size && f->kind != FLOW_ADDRESS;
		     cell++)
			if (is_checked(cell) && writers[cell] < 2 && !writers[cell]++)
				written[count++] = cell;
	if (!check_values(code, writers))
		return false;
	for (uint32_t i = 0; probes && count && i < PROBES; i++) /* Results come before padding. */
		if (!check_dependence(code, written[noise() % (i && count > 16 ? 16 : count)]))
			return false;
	return true;
}
