// SPDX-License-Identifier: MIT
#include "check_flows.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>

#define PROBES 3
#define CONSTANT_PROBES 1000

uint8_t before[LOCS], after[LOCS];
struct flows flows;

static bool rebase(uint64_t *loc, uint64_t size)
{
	if (*loc < TAINT_MEMORY)
		return true;
	*loc -= DATA_ADDR;
	return *loc >= TAINT_MEMORY && *loc <= LOCS - size;
}

bool rebase_flows(void)
{
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++)
		if (!rebase(&f->to, f->size) || !rebase(&f->from, f->from_size))
			return false;
	return true;
}

static bool fail(const char *code, const char *problem, uint64_t loc)
{
	warnx("%s: cell %" PRIu64 " %s", code, loc, problem);
	return false;
}

static bool check_values(const char *code, const uint8_t *writers)
{
	for (uint64_t loc = 0; loc < LOCS; loc++)
		if (before[loc] != after[loc] && !writers[loc] && is_checked(loc))
			return fail(code, "changed, but is not written", loc);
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

/* Changes every location that @loc does not depend on, and that is no address. */
static bool check_dependence(const char *code, uint64_t loc)
{
	static uint8_t changed[LOCS], result[LOCS];

	random_fill(changed, LOCS);
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++) {
		uint64_t at = loc - f->to, start = f->kind <= FLOW_BYTEWISE ? at : 0;
		uint64_t end = f->kind <= FLOW_CARRY && at < f->from_size ? at + 1 : f->from_size;

		if (at < f->size && f->kind == FLOW_CPU)
			return true;
		if (!is_source(f->kind) && (at < f->size || f->kind == FLOW_ADDRESS))
			memcpy(changed + f->from + start, before + f->from + start, end - start);
	}
	return !run_again(changed, result) || result[loc] == after[loc] ||
	       fail(code, "depends on something else", loc);
}

/* Random bytes seldom make two registers equal, or one zero or small. */
static void fill_with_extremes(uint8_t *locs)
{
	static const uint64_t words[] = {
		0, UINT64_MAX, 1, 7, 0x0101010101010101, 0x8080808080808080, 0x3c3c3c3c3c3c3c3c,
	};

	random_fill(locs, LOCS);
	for (size_t at = 0, kind = 0; at < TAINT_MEMORY; at += sizeof(uint64_t)) {
		if (at < TAINT_VECTORS || at % MAX_VECTOR_BYTES == 0)
			kind = random64() % 10;
		if (kind < sizeof(words) / sizeof(*words))
			memcpy(locs + at, &words[kind], sizeof(uint64_t));
	}
}

/* Flags may be undefined, and a trace lacks the predicates. */
static bool is_result(uint64_t loc)
{
	return is_checked(loc) && loc - TAINT_FLAGS >= FLAG_COUNT && loc < TAINT_PREDICATES;
}

bool check_constant(const char *code)
{
	static uint8_t changed[LOCS], result[LOCS];
	const struct flow *f, *end = flows.list + flows.count, *dependent = NULL;

	for (f = flows.list; f < end; f++) {
		if (f->to >= TAINT_MEMORY || f->from >= TAINT_MEMORY)
			return true;
		if (f->kind < FLOW_ADDRESS && is_result(f->to))
			dependent = f;
	}
	for (unsigned int i = 0; dependent && i < CONSTANT_PROBES; i++) {
		fill_with_extremes(changed);
		if (!run_again(changed, result))
			return true;
		for (f = flows.list; f < end; f++)
			for (uint64_t loc = f->to; loc < f->to + f->size; loc++)
				if (result[loc] != after[loc] && is_result(loc))
					return true;
	}
	return !dependent || fail(code, "never changes, but has an input", dependent->to);
}

bool check_flows(const char *code, bool probes)
{
	static uint8_t writers[LOCS];
	static uint32_t written[LOCS];
	uint32_t count = 0;

	memset(writers, 0, sizeof(writers));
	for (struct flow *f = flows.list; f < flows.list + flows.count; f++)
		for (uint64_t loc = f->to; loc < f->to + f->size && f->kind != FLOW_ADDRESS; loc++)
			if (is_checked(loc) && writers[loc] < 2 && !writers[loc]++)
				written[count++] = loc;
	if (!check_values(code, writers))
		return false;
	for (uint32_t i = 0; probes && count && i < PROBES; i++) /* Results come before padding. */
		if (!check_dependence(code, written[random64() % (i && count > 16 ? 16 : count)]))
			return false;
	return true;
}
