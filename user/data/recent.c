// SPDX-License-Identifier: MIT
#include "data/recent.h"

#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "read/radix.h"

#define LINE_BYTES RADIX_PAGE_BYTES
#define LINES (1 << 18)

struct line {
	uint64_t number, known;
	uint8_t bytes[LINE_BYTES];
};

struct recent {
	struct line lines[LINES];
};

struct recent *recent_create(void)
{
	return xcalloc(1, sizeof(struct recent));
}

static size_t index_of(uint64_t addr)
{
	uint64_t number = addr / LINE_BYTES;

	return (number + number / LINES * 0x9e37) % LINES;
}

static void forget(struct recent *recent, uint64_t addr, uint64_t end)
{
	bool sweeps = end - addr > (uint64_t)LINES * LINE_BYTES;
	uint64_t count = sweeps ? LINES : (end - 1) / LINE_BYTES - addr / LINE_BYTES + 1;

	for (uint64_t i = 0; i < count; i++) {
		struct line *line = &recent->lines[sweeps ? i : index_of(addr + i * LINE_BYTES)];
		uint64_t first = MAX(addr, line->number * LINE_BYTES);

		if (line->known && first < end && first / LINE_BYTES == line->number)
			line->known &= ~radix_mask(first, radix_last(first, end));
	}
}

static void note_changes(const struct line *line, uint64_t first, uint64_t last,
			 const uint8_t *value, struct flows *changes)
{
	for (uint64_t addr = first; addr <= last; addr++) {
		unsigned int at = addr % LINE_BYTES;

		/* The bytes of one read have most likely changed together. */
		if (line->known >> at & 1 && line->bytes[at] != value[addr - first]) {
			flow_new(changes, FLOW_UNRECORDED, memory_cell(first), last - first + 1);
			return;
		}
	}
}

void recent_read(struct recent *recent, uint64_t addr, uint64_t size, const uint8_t *value,
		 struct flows *changes)
{
	addr %= MEMORY_CELLS;
	for (uint64_t end = addr + size, last; value && addr < end; addr = last + 1) {
		struct line *line = &recent->lines[index_of(addr)];
		uint8_t *bytes = line->bytes + addr % LINE_BYTES;

		last = radix_last(addr, end);
		if (line->number != addr / LINE_BYTES) {
			line->number = addr / LINE_BYTES;
			line->known = 0;
		}
		if (changes)
			note_changes(line, addr, last, value, changes);
		memcpy(bytes, value, last - addr + 1);
		line->known |= radix_mask(addr, last);
		value += last - addr + 1;
	}
}

void recent_write(struct recent *recent, uint64_t addr, uint64_t size, const uint8_t *value)
{
	if (value)
		recent_read(recent, addr, size, value, NULL);
	else if (size)
		forget(recent, addr % MEMORY_CELLS, addr % MEMORY_CELLS + MIN(size, MEMORY_CELLS));
}

bool recent_get(const struct recent *recent, uint64_t addr, uint64_t size, void *value)
{
	addr %= MEMORY_CELLS;
	for (uint8_t *byte = value; size--; addr++) {
		const struct line *line = &recent->lines[index_of(addr)];

		if (line->number != addr / LINE_BYTES || !(line->known >> addr % LINE_BYTES & 1))
			return false;
		*byte++ = line->bytes[addr % LINE_BYTES];
	}
	return true;
}
