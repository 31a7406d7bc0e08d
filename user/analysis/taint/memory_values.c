// SPDX-License-Identifier: MIT
#include "analysis/taint/memory_values.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"
#include "util/paged.h"
#include "util/ranges.h"

#define BLOCKS 8
#define LINE_BYTES (BLOCKS * (uint64_t)RADIX_PAGE_BYTES)
#define LINES (1 << 16)

struct line {
	struct value_block blocks[BLOCKS];
	uint64_t gaps; /* that its masks allow for */
	uint32_t stretch; /* likewise */
};

struct memory_values {
	struct paged lines;
	uint64_t gaps;
	struct values_source source;
	uint32_t stretch;

	/* These say what the lines that do not exist are like. */
	struct ranges fresh; /* to &initial or &rewritten */
	struct ranges read_only;
	struct value_block absent;
};

static char initial, rewritten;

struct memory_values *values_create(void)
{
	struct memory_values *values = xcalloc(1, sizeof(*values));

	paged_init(&values->lines, sizeof(struct line), LINES);
	ranges_set(&values->fresh, 0, UINT64_MAX, &initial);
	return values;
}

void values_destroy(struct memory_values *values)
{
	paged_free(&values->lines);
	ranges_free(&values->fresh);
	ranges_free(&values->read_only);
	free(values);
}

bool values_have_failed(const struct memory_values *values)
{
	return values->lines.file.has_failed;
}

void values_skip(struct memory_values *values, struct values_source source, uint32_t stretch)
{
	values->source = source;
	values->stretch = stretch;
}

bool values_were_written(struct memory_values *values, const struct value_block *block,
			 uint64_t addr, uint64_t mask)
{
	return block->touched & mask ||
	       (values->stretch &&
		*values->source.find_writes(values->source.context, addr, 0, true) & mask);
}

static const struct value_block *absent_block(struct memory_values *values, uint64_t addr)
{
	const void *state = ranges_get(&values->fresh, addr);

	values->absent.fresh = state || ranges_get(&values->read_only, addr) ? UINT64_MAX : 0;
	values->absent.touched = state == &initial ? 0 : UINT64_MAX;
	return &values->absent;
}

static struct line *add_line(struct memory_values *values, uint64_t number)
{
	struct line *line = paged_fetch(&values->lines, number);

	line->gaps = values->gaps;
	line->stretch = values->stretch;
	line->blocks[0] = *absent_block(values, number * LINE_BYTES);
	for (unsigned int i = 1; i < BLOCKS; i++)
		line->blocks[i] = line->blocks[0];
	return line;
}

static void catch_up(struct memory_values *values, struct line *line, uint64_t number)
{
	const uint64_t *written = values->source.find_writes(
		values->source.context, number * LINE_BYTES, line->stretch, false);

	for (struct value_block *block = line->blocks; block < line->blocks + BLOCKS;
	     block++, written++) {
		block->known &= ~*written;
		block->touched |= *written;
		for (size_t word = 0; word < ARRAY_SIZE(block->pointers); word++)
			if (*written >> 8 * word & UINT8_MAX)
				block->pointers[word] = 0;
	}
	line->stretch = values->stretch;
}

static inline struct line *line_of(struct memory_values *values, uint64_t number)
{
	struct line *line = paged_find(&values->lines, number) ?: add_line(values, number);

	if (line->stretch != values->stretch)
		catch_up(values, line, number);
	if (line->gaps != values->gaps && !ranges_get(&values->read_only, number * LINE_BYTES))
		for (unsigned int i = 0; i < BLOCKS; i++)
			line->blocks[i].fresh = 0;
	line->gaps = values->gaps;
	return line;
}

struct value_block *values_block(struct memory_values *values, uint64_t addr)
{
	return &line_of(values, addr / LINE_BYTES)->blocks[addr / RADIX_PAGE_BYTES % BLOCKS];
}

const struct value_block *values_peek(struct memory_values *values, uint64_t addr)
{
	return paged_entry(&values->lines, addr / LINE_BYTES) ? values_block(values, addr) :
								absent_block(values, addr);
}

enum change {
	WRITE,
	MAKE_STALE,
};

static inline void change_blocks(struct memory_values *values, uint64_t addr, uint64_t end,
				 enum change change, const uint8_t *value)
{
	for (uint64_t first = addr, last; first < end; first = last + 1) {
		struct value_block *block = values_block(values, first);
		const uint64_t mask = radix_mask(first, last = radix_last(first, end));

		if (change == MAKE_STALE) {
			block->fresh &= ~mask;
			continue;
		}
		block->fresh |= mask;
		block->touched |= mask;
		block->known = value ? block->known | mask : block->known & ~mask;
		if (value)
			memcpy(block->bytes + first % RADIX_PAGE_BYTES, value + (first - addr),
			       last - first + 1);
		for (uint64_t word = first / 8; word <= last / 8; word++)
			block->pointers[word % ARRAY_SIZE(block->pointers)] = 0;
	}
}

struct sweep {
	struct memory_values *values;
	enum change change;
	uint64_t distance; /* in lines, by which they move */
};

static void sweep_line(void *context, uint64_t number)
{
	const struct sweep *sweep = context;
	struct memory_values *values = sweep->values;

	if (sweep->change == MAKE_STALE) {
		change_blocks(values, number * LINE_BYTES, (number + 1) * LINE_BYTES, MAKE_STALE,
			      NULL);
		return;
	}
	if (sweep->distance) {
		const struct line moved = *line_of(values, number);

		*line_of(values, number + sweep->distance) = moved;
	}
	paged_remove(&values->lines, number);
}

/* The work for a large range is only as much as the lines that exist in it. */
static void change_range(struct memory_values *values, uint64_t addr, uint64_t end,
			 enum change change)
{
	uint64_t start, stop;

	if (end - addr < 4 * LINE_BYTES) {
		change_blocks(values, addr, end, change, NULL);
		return;
	}
	start = roundup(addr, LINE_BYTES);
	stop = end - end % LINE_BYTES;
	change_blocks(values, addr, start, change, NULL);
	change_blocks(values, stop, end, change, NULL);
	paged_visit(&values->lines, start / LINE_BYTES, stop / LINE_BYTES - 1, sweep_line,
		    &(struct sweep){ values, change, 0 });
	ranges_set(&values->read_only, start, stop, NULL);
	ranges_set(&values->fresh, start, stop, change == WRITE ? &rewritten : NULL);
}

void values_write(struct memory_values *values, uint64_t addr, uint64_t size, const uint8_t *value)
{
	if (value)
		change_blocks(values, addr, range_end(addr, size), WRITE, value);
	else
		change_range(values, addr, range_end(addr, size), WRITE);
}

void values_make_stale(struct memory_values *values, uint64_t addr, uint64_t size)
{
	change_range(values, addr, range_end(addr, size), MAKE_STALE);
}

static bool is_covered(const struct ranges *ranges, uint64_t addr, uint64_t end)
{
	struct range part;

	for_each_overlap(part, ranges, addr, end)
		addr = part.start == addr ? part.end : addr;
	return addr == end;
}

void values_move(struct memory_values *values, uint64_t to, uint64_t from, uint64_t size)
{
	const bool is_fresh = is_covered(&values->fresh, from, from + size);
	const bool is_possible = size && (to | from | size) % LINE_BYTES == 0 &&
				 MAX(to, from) - MIN(to, from) >= size;

	values_write(values, to, size, NULL);
	if (!is_fresh || !is_possible)
		values_make_stale(values, to, size);
	if (is_possible)
		paged_visit(&values->lines, from / LINE_BYTES, (from + size) / LINE_BYTES - 1,
			    sweep_line,
			    &(struct sweep){ values, WRITE, to / LINE_BYTES - from / LINE_BYTES });
}

void values_gap(struct memory_values *values, bool spares_read_only)
{
	values->gaps++;
	ranges_set(&values->fresh, 0, UINT64_MAX, NULL);
	if (!spares_read_only)
		ranges_set(&values->read_only, 0, UINT64_MAX, NULL);
}

void values_protect(struct memory_values *values, uint64_t addr, uint64_t size, bool is_read_only)
{
	const uint64_t end = range_end(addr, size);

	if (!is_read_only || is_covered(&values->fresh, addr, end))
		ranges_set(&values->read_only, addr, end, is_read_only ? values : NULL);
}

bool values_get(struct memory_values *values, uint64_t addr, uint64_t size, void *value)
{
	for (uint64_t first = addr, end = range_end(addr, size), last; first < end;
	     first = last + 1) {
		const struct value_block *block = values_peek(values, first);

		if (~block->known & radix_mask(first, last = radix_last(first, end)))
			return false;
		memcpy((uint8_t *)value + (first - addr), block->bytes + first % RADIX_PAGE_BYTES,
		       last - first + 1);
	}
	return addr + size > addr;
}

bool values_are_fresh(struct memory_values *values, uint64_t addr, uint64_t size)
{
	for (uint64_t end = range_end(addr, size), last; addr < end; addr = last + 1)
		if (~values_peek(values, addr)->fresh &
		    radix_mask(addr, last = radix_last(addr, end)))
			return false;
	return true;
}

bool values_are_near(struct memory_values *values, uint64_t addr)
{
	const uint64_t size = RADIX_PAGE_BYTES * LINE_BYTES;

	return radix_page(&values->lines.index, addr / LINE_BYTES, false) ||
	       (values->stretch &&
		values->source.was_touched(values->source.context, addr - addr % size, size));
}
