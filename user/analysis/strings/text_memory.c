// SPDX-License-Identifier: MIT
#include "analysis/strings/text_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

#include "qbdt_util.h"
#include "util/alloc.h"
#include "util/paged.h"

#define LINE 64
#define LINES (1 << 18)
#define MAX_BEFORE 1024
#define MAX_AFTER 4096
#define JUST_NOW 200 /* instructions */

/* The masks have a bit for each byte. */
struct line {
	uint64_t known;
	uint64_t narrow; /* it may be a part of UTF-8 */
	uint64_t small; /* it may be the upper half of a unit of UTF-16 */
	uint64_t fresh; /* it is not zero, and has not been given out */
	uint8_t bytes[LINE];
	uint64_t stamps[LINE];
};

struct text_memory {
	struct text_hooks hooks;
	unsigned int min;
	struct paged lines;
	uint64_t number; /* of @line, which may be NULL */
	struct line *line;
	char text[2 * (MAX_BEFORE + MAX_AFTER)];
};

struct text_memory *text_memory_create(unsigned int min_characters, struct text_hooks hooks)
{
	struct text_memory *memory = xcalloc(1, sizeof(*memory));

	memory->hooks = hooks;
	memory->min = min_characters;
	memory->number = UINT64_MAX;
	paged_init(&memory->lines, sizeof(struct line), LINES);
	return memory;
}

/* It lasts until the next call. */
static inline struct line *line_at(struct text_memory *memory, uint64_t addr, bool create)
{
	if (addr / LINE != memory->number)
		memory->line = paged_find(&memory->lines, memory->number = addr / LINE);
	if (!memory->line && create)
		memory->line = paged_fetch(&memory->lines, memory->number);
	return memory->line;
}

static inline bool is_narrow(uint8_t byte)
{
	return byte < 0x80 ? (byte >= ' ' && byte < 0x7f) || byte == '\t' :
			     byte < 0xf5 && byte / 2 != 0xc0 / 2;
}

/* These two return 0 where there is no text. */
static unsigned int narrow_at(struct text_memory *memory, uint64_t addr)
{
	const struct line *line = line_at(memory, addr, false);

	return line && line->narrow >> addr % LINE & 1 ? line->bytes[addr % LINE] : 0;
}

/* Beyond Latin, Greek and Cyrillic, any table of numbers would pass for text. */
static unsigned int wide_at(struct text_memory *memory, uint64_t addr)
{
	const struct line *line = line_at(memory, addr + 1, false);
	unsigned int unit;

	if (!line || !(line->small >> (addr + 1) % LINE & 1))
		return 0;
	unit = line->bytes[(addr + 1) % LINE] << 8;
	line = line_at(memory, addr, false);
	if (!line || !(line->known >> addr % LINE & 1))
		return 0;
	unit |= line->bytes[addr % LINE];
	return (unit < 0x80 && is_narrow(unit)) || (unit >= 0xc0 && unit < 0x180) ||
			       (unit >= 0x386 && unit < 0x460) ?
		       unit :
		       0;
}

static uint64_t stamp_at(struct text_memory *memory, uint64_t addr)
{
	return line_at(memory, addr, false)->stamps[addr % LINE];
}

static void give(struct text_memory *memory, struct found_text *found)
{
	for (uint64_t addr = found->addr; addr < found->addr + found->size; addr++) {
		struct line *line = line_at(memory, addr, false);
		const uint64_t stamp = line->bytes[addr % LINE] ? line->stamps[addr % LINE] : 0;

		if ((stamp ^ found->stamp) & STAMP_IS_WRITE ? stamp & STAMP_IS_WRITE :
							      stamp > found->stamp)
			found->stamp = stamp;
		line->fresh &= ~(UINT64_C(1) << addr % LINE);
	}
	memory->hooks.found(memory->hooks.context, found);
}

/* What lies before @addr may be the new text of a buffer that is being decoded in place. */
static uint64_t find_start(struct text_memory *memory, uint64_t addr, uint64_t now, bool is_wide)
{
	const unsigned int step = 1 + is_wide;
	uint64_t start = addr, before;

	while (addr - start < MAX_BEFORE && (is_wide ? wide_at : narrow_at)(memory, start - step))
		start -= step;
	if (start == addr || addr - start == MAX_BEFORE)
		return addr;
	before = stamp_at(memory, addr - step);
	return before & STAMP_IS_WRITE && before > stamp_at(memory, addr) &&
			       now - (before >> STAMP_BITS) < JUST_NOW ?
		       addr :
		       start;
}

/* The size of the printable character at @text, or 0. */
static size_t character_size(const char *text, size_t size)
{
	utf8proc_int32_t point;
	const utf8proc_ssize_t length =
		*text & 0x80 ?
			utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, &point) :
			1;

	if (length <= 1)
		return length == 1;
	return utf8proc_category(point) >= UTF8PROC_CATEGORY_LU &&
			       utf8proc_category(point) <= UTF8PROC_CATEGORY_ZS ?
		       length :
		       0;
}

/* Returns the end of the text that holds @addr. */
static uint64_t try_narrow(struct text_memory *memory, uint64_t addr, uint64_t now)
{
	const uint64_t start = find_start(memory, addr, now, false);
	size_t size = 0, first = 0, at = 0, characters = 0, step;

	while (size < addr - start + MAX_AFTER &&
	       (memory->text[size] = (char)narrow_at(memory, start + size)))
		size++;
	for (; at < size; at += step ?: 1) {
		step = character_size(memory->text + at, size - at);
		if (!step && start + at >= addr)
			break;
		characters = step ? characters + 1 : 0;
		first = step ? first : at + 1;
	}
	if (characters >= memory->min && start + at > addr)
		give(memory, &(struct found_text){ start + first, at - first, memory->text + first,
						   .length = at - first });
	return start + at;
}

static void try_wide(struct text_memory *memory, uint64_t addr, uint64_t now)
{
	struct found_text found = { find_start(memory, addr, now, true), .text = memory->text,
				    .is_wide = true };
	size_t accented = 0;

	for (unsigned int unit; found.size < addr - found.addr + MAX_AFTER &&
				(unit = wide_at(memory, found.addr + found.size));
	     found.size += 2) {
		found.length +=
			utf8proc_encode_char((int)unit, (uint8_t *)memory->text + found.length);
		accented += unit >= 0xc0 && unit < 0x180;
	}
	if (found.size / 2 >= memory->min && 3 * accented <= found.size / 2)
		give(memory, &found);
}

/* The bits that may lie in a run of four, @step apart. Other lines count as all ones. */
static inline uint64_t in_runs(uint64_t mask, unsigned int step)
{
	const uint64_t gaps = ~mask, later = gaps | gaps >> step, earlier = gaps | gaps << step;
	const uint64_t starts = ~(later | later >> 2 * step),
		       ends = ~(earlier | earlier << 2 * step);

	return starts | starts << step | ends >> step | ends | (mask & 3) | (mask & 3ULL << 62);
}

/* Before the bytes in @mask of the line at @base are lost. */
static inline void harvest(struct text_memory *memory, uint64_t base, uint64_t mask, uint64_t now)
{
	const struct line *line = line_at(memory, base, false);
	uint64_t narrow = mask & line->fresh & in_runs(line->narrow, 1);
	uint64_t wide =
		mask & line->fresh & in_runs((line->small >> 1 | 1ULL << 63) & ~line->small, 2);

	while (narrow) {
		const uint64_t end = try_narrow(memory, base + __builtin_ctzll(narrow), now) - base;

		narrow &= end < LINE ? (narrow - 1) & UINT64_MAX << end : 0;
	}
	for (; wide && (wide &= line_at(memory, base, false)->fresh); wide &= wide - 1)
		if (wide_at(memory, base + __builtin_ctzll(wide)))
			try_wide(memory, base + __builtin_ctzll(wide), now);
}

/* Six bytes of an address can look like text. */
static uint64_t pointer_bytes(const struct text_memory *memory, const struct line *line,
			      uint64_t changed)
{
	uint64_t pointers = 0;

	for (unsigned int at = __builtin_ctzll(changed) & -8; at < LINE && changed >> at; at += 8)
		if ((uint8_t)(line->narrow >> at) && (uint8_t)(line->small >> at) >= 0xc0 &&
		    (uint8_t)(changed >> at) & ~line->small >> at & 0x3f &&
		    get64(line->bytes + at) >> 32 &&
		    memory->hooks.is_pointer(memory->hooks.context, get64(line->bytes + at)))
			pointers |= UINT64_C(0xff) << at;
	return pointers;
}

static void store(struct text_memory *memory, uint64_t addr, size_t size, const uint8_t *value,
		  bool is_write)
{
	const unsigned int first = addr % LINE;
	const uint64_t mask = radix_mask(addr, addr + size - 1);
	struct line *line = line_at(memory, addr, true);
	uint64_t changed = mask & ~line->known, narrow = 0, small = 0, nonzero = 0, stamp;

	if (!changed && !memcmp(line->bytes + first, value, size))
		return;
	for (size_t i = 0; i < size; i++) {
		const uint64_t bit = UINT64_C(1) << (first + i);

		changed |= line->bytes[first + i] != value[i] ? bit : 0;
		narrow |= is_narrow(value[i]) ? bit : 0;
		small |= value[i] <= 4 ? bit : 0;
		nonzero |= value[i] ? bit : 0;
	}
	stamp = memory->hooks.stamp(memory->hooks.context) | (is_write ? STAMP_IS_WRITE : 0);
	if (changed & line->fresh) {
		harvest(memory, addr - first, changed, stamp >> STAMP_BITS);
		line = line_at(memory, addr, true);
	}
	memcpy(line->bytes + first, value, size);
	line->known |= mask;
	line->narrow = (line->narrow & ~mask) | narrow;
	line->small = (line->small & ~mask) | small;
	line->fresh = (line->fresh & ~changed) | (changed & nonzero);
	if (size >= sizeof(uint64_t) && narrow)
		line->narrow &= ~pointer_bytes(memory, line, changed);
	for (changed &= nonzero; changed; changed &= changed - 1)
		line->stamps[__builtin_ctzll(changed)] = stamp;
}

struct loss {
	struct text_memory *memory;
	struct range range;
	bool forgets;
};

static void lose_line(void *context, uint64_t number)
{
	const struct loss *loss = context;
	const uint64_t base = number * LINE;
	const uint64_t mask =
		radix_mask(MAX(loss->range.start, base), MIN(loss->range.end - 1, base + LINE - 1));
	struct line *line = line_at(loss->memory, base, false);

	if (!loss->forgets) {
		harvest(loss->memory, base, mask, UINT64_MAX);
	} else if (mask == UINT64_MAX) {
		paged_remove(&loss->memory->lines, number);
		loss->memory->number = UINT64_MAX;
	} else {
		line->known &= ~mask;
		line->narrow &= ~mask;
		line->small &= ~mask;
		line->fresh &= ~mask;
	}
}

static void lose(struct text_memory *memory, struct range range, bool forgets)
{
	if (range.start < range.end)
		paged_visit(&memory->lines, range.start / LINE, (range.end - 1) / LINE, lose_line,
			    &(struct loss){ memory, range, forgets });
}

void text_memory_take(struct text_memory *memory, const struct effect *effect)
{
	const struct range range = effect_range(effect);

	if (effect->kind == EFFECT_WRITE && !effect->value) {
		lose(memory, range, false);
		lose(memory, range, true);
	}
	if (!effect->value || effect->is_nearby)
		return;
	for (uint64_t addr = range.start, last; addr < range.end; addr = last + 1) {
		last = radix_last(addr, range.end);
		store(memory, addr, last - addr + 1, effect->value + (addr - range.start),
		      effect->kind == EFFECT_WRITE);
	}
}

int text_memory_finish(struct text_memory *memory)
{
	bool has_failed;

	lose(memory, (struct range){ .end = TIPTOE_ALL_MEMORY }, false);
	has_failed = memory->lines.file.has_failed;
	paged_free(&memory->lines);
	free(memory);
	return has_failed ? -1 : 0;
}
