// SPDX-License-Identifier: MIT
#include "analysis/taint/memory_values.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"
#include "util/ranges.h"
#include "util/scratch_file.h"

#define BLOCKS 8
#define LINE_BYTES (BLOCKS * (uint64_t)RADIX_PAGE_BYTES)
#define LINES (1 << 16)

struct line {
	struct value_block blocks[BLOCKS];
	uint64_t gaps; /* that its masks allow for */
};

struct entry {
	uint32_t exists : 1;
	uint32_t slot : 31; /* in the file, from 1 */
};

struct memory_values {
	struct radix index; /* an entry by each line's number */
	struct scratch_file file;
	uint32_t slots;
	uint64_t gaps;

	/* These say what the lines that do not exist are like. */
	struct ranges fresh; /* to &initial or &rewritten */
	struct ranges read_only;
	struct value_block absent;

	uint64_t tags[LINES]; /* one more than the line's number */
	struct line lines[LINES];
};

static char initial, rewritten;

struct memory_values *values_create(void)
{
	struct memory_values *values = xcalloc(1, sizeof(*values));

	values->index.page_size = RADIX_PAGE_BYTES * sizeof(struct entry);
	ranges_set(&values->fresh, 0, UINT64_MAX, &initial);
	return values;
}

void values_destroy(struct memory_values *values)
{
	radix_clear(&values->index);
	scratch_close(&values->file);
	ranges_free(&values->fresh);
	ranges_free(&values->read_only);
	free(values);
}

bool values_have_failed(const struct memory_values *values)
{
	return values->file.has_failed;
}

static inline size_t way_of(uint64_t number)
{
	return (number + number / LINES * 0x9e37) % LINES;
}

static struct entry *entry_of(struct memory_values *values, uint64_t number, bool create)
{
	struct entry *page = radix_page(&values->index, number, create);

	return page ? page + number % RADIX_PAGE_BYTES : NULL;
}

static const struct value_block *absent_block(struct memory_values *values, uint64_t addr)
{
	const void *state = ranges_get(&values->fresh, addr);

	values->absent.fresh = state || ranges_get(&values->read_only, addr) ? UINT64_MAX : 0;
	values->absent.touched = state == &initial ? 0 : UINT64_MAX;
	return &values->absent;
}

static void fetch(struct memory_values *values, uint64_t number)
{
	const size_t way = way_of(number);
	struct line *line = &values->lines[way];
	struct entry *entry;

	if (values->tags[way]) {
		entry = entry_of(values, values->tags[way] - 1, true);
		if (!entry->slot)
			entry->slot = ++values->slots;
		scratch_write(&values->file, line, sizeof(*line), entry->slot * sizeof(*line));
	}
	values->tags[way] = number + 1;
	entry = entry_of(values, number, true);
	if (entry->exists) {
		scratch_read(&values->file, line, sizeof(*line), entry->slot * sizeof(*line));
		return;
	}
	entry->exists = true;
	line->gaps = values->gaps;
	line->blocks[0] = *absent_block(values, number * LINE_BYTES);
	for (unsigned int i = 1; i < BLOCKS; i++)
		line->blocks[i] = line->blocks[0];
}

static inline struct line *line_of(struct memory_values *values, uint64_t number)
{
	struct line *line = &values->lines[way_of(number)];

	if (values->tags[way_of(number)] != number + 1)
		fetch(values, number);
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
	const struct entry *entry = entry_of(values, addr / LINE_BYTES, false);

	return entry && entry->exists ? values_block(values, addr) : absent_block(values, addr);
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

static void sweep_page(void *context, void *page, uint64_t first, uint64_t last)
{
	const struct sweep *sweep = context;
	struct memory_values *values = sweep->values;

	for (uint64_t number = first; number <= last; number++) {
		struct entry *entry = (struct entry *)page + number % RADIX_PAGE_BYTES;

		if (!entry->exists)
			continue;
		if (sweep->change == MAKE_STALE) {
			change_blocks(values, number * LINE_BYTES, (number + 1) * LINE_BYTES,
				      MAKE_STALE, NULL);
			continue;
		}
		if (sweep->distance) {
			const struct line moved = *line_of(values, number);

			*line_of(values, number + sweep->distance) = moved;
		}
		entry->exists = false;
		if (values->tags[way_of(number)] == number + 1)
			values->tags[way_of(number)] = 0;
	}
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
	radix_visit(&values->index, start / LINE_BYTES, stop / LINE_BYTES - 1, sweep_page,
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
		radix_visit(&values->index, from / LINE_BYTES, (from + size) / LINE_BYTES - 1,
			    sweep_page,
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
	return entry_of(values, addr / LINE_BYTES, false);
}
