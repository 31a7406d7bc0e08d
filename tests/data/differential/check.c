// SPDX-License-Identifier: MIT
#include "check.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>

#define PROBES 3

uint8_t before[CELLS], after[CELLS];
struct flows flows;

static uint64_t noise(void)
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
