// SPDX-License-Identifier: MIT
#include "state/touches.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/ranges.h"

#define LEVELS 6
#define MAX_OPEN_PAGES 16384
/* A search looks at this many epochs first, and at eight times as many in each further round. */
#define FIRST_REACH 64

/* The position of the first bit from @at on that equals @value, or TOUCH_PAGE. */
static unsigned int find_bit(const struct touch_page *page, unsigned int at, bool value)
{
	while (at < TOUCH_PAGE) {
		const uint64_t word =
			(value ? page->words[at / 64] : ~page->words[at / 64]) >> at % 64;
		const uint64_t later = page->used >> at / 64 >> 1;

		if (word)
			return at + __builtin_ctzll(word);
		if (value && !later)
			break;
		at = (at / 64 + 1 + (value ? __builtin_ctzll(later) : 0)) * 64;
	}
	return TOUCH_PAGE;
}

/* An entry has a gap and a length for each run of bits. */
static void write_page(struct touch_writer *writer, struct touch_page *page)
{
	char *const start = bytes_reserve(&writer->entry, 2UL * TOUCH_PAGE);
	char *to = start;

	for (unsigned int at = 0, first; (first = find_bit(page, at, true)) < TOUCH_PAGE;) {
		to = put_leb128(to, first - at);
		at = find_bit(page, first, false);
		to = put_leb128(to, at - first);
	}
	index_add(writer->index, INDEX_TOUCHES, page->key, writer->epoch, start, to - start);
	for (; page->used; page->used &= page->used - 1)
		page->words[__builtin_ctzll(page->used)] = 0;
	writer->recent[touch_slot(page->key)] = NULL;
}

static void write_pages(struct touch_writer *writer)
{
	for (size_t i = 0; i < writer->count; i++)
		write_page(writer, writer->pages[i]);
	if (writer->count)
		qbdt_table_clear(&writer->by_key.table);
	writer->count = 0;
	index_writer_flush(writer->index, false);
}

static struct touch_page *page_of(struct touch_writer *writer, uint64_t key)
{
	struct touch_page **recent = &writer->recent[touch_slot(key)];
	void **slot;

	if (*recent && (*recent)->key == key)
		return *recent;
	if (writer->count == MAX_OPEN_PAGES)
		write_pages(writer);
	slot = map_slot(&writer->by_key, key);
	if (!*slot) {
		if (writer->count == writer->allocated)
			ARRAY_ADD(writer->pages, writer->allocated, writer->capacity) =
				xcalloc(1, sizeof(struct touch_page));
		writer->pages[writer->count]->key = key;
		*slot = writer->pages[writer->count++];
	}
	return *recent = *slot;
}

/* They lie in one page. */
static void set_bits(struct touch_writer *writer, uint64_t key, uint64_t start, uint64_t end)
{
	struct touch_page *page = page_of(writer, key);

	for (uint64_t size; start < end; start += size) {
		size = MIN(end - start, 64 - start % 64);
		page->words[start % TOUCH_PAGE / 64] |= UINT64_MAX >> (64 - size) << start % 64;
		page->used |= UINT64_C(1) << start % TOUCH_PAGE / 64;
	}
}

void touches_add_slowly(struct touch_writer *writer, enum touch_kind kind, uint64_t addr,
			uint64_t size)
{
	uint64_t start = addr, end = range_end(addr, size);

	for (unsigned int level = 0; start < end; level++) {
		const uint64_t head = MIN(-start % TOUCH_PAGE, end - start);
		const uint64_t tail = (end - start - head) % TOUCH_PAGE;

		if (head)
			set_bits(writer, touch_key(level, kind, start), start, start + head);
		if (tail)
			set_bits(writer, touch_key(level, kind, end - tail), end - tail, end);
		start = (start + head) / TOUCH_PAGE;
		end = (end - tail) / TOUCH_PAGE;
	}
}

void touches_end_epoch(struct touch_writer *writer)
{
	write_pages(writer);
	writer->epoch++;
}

void touches_free(struct touch_writer *writer)
{
	while (writer->allocated)
		free(writer->pages[--writer->allocated]);
	free(writer->pages);
	free(writer->entry.data);
	map_free(&writer->by_key, NULL);
}

/* Gets the first and the last byte. Returns whether it wants more of that epoch's. */
typedef bool touch_visitor(void *context, uint32_t epoch, uint64_t first, uint64_t last);

static void visit_entry(struct index_scan *scan, const struct touch_query *query,
			unsigned int shift, touch_visitor *visit, void *context)
{
	const uint64_t first = query->start >> shift, last = (query->end - 1) >> shift;
	uint64_t at = scan->key % (UINT64_C(1) << INDEX_KIND_SHIFT) << TOUCH_PAGE_BITS;

	while (bytes_remain(&scan->bytes)) {
		const uint64_t start = at + bytes_get(&scan->bytes);

		at = start + bytes_get(&scan->bytes);
		if (start > last ||
		    (at > first && !visit(context, scan->time, MAX(start << shift, query->start),
					  MIN((at << shift) - 1, query->end - 1))))
			return;
	}
}

static void visit_all(struct index_reader *tables, const struct touch_query *query,
		      touch_visitor *visit, void *context)
{
	if (query->start >= query->end || query->first >= query->past)
		return;
	for (unsigned int kinds = query->kinds; kinds; kinds &= kinds - 1) {
		for (unsigned int level = 0; level < LEVELS; level++) {
			const unsigned int shift = level * TOUCH_PAGE_BITS;
			const enum touch_kind kind = __builtin_ctz(kinds);
			struct index_scan scan = INDEX_SCAN(
				INDEX_TOUCHES, touch_key(level, kind, query->start >> shift),
				touch_key(level, kind, (query->end - 1) >> shift), query->first,
				query->past - 1);

			while (index_scan_next(tables, &scan))
				visit_entry(&scan, query, shift, visit, context);
		}
	}
}

static bool mark(void *marks, uint32_t epoch, uint64_t first, uint64_t last)
{
	(void)first, (void)last;
	((bool *)marks)[epoch] = true;
	return false;
}

void touches_mark(struct index_reader *tables, const struct touch_query *query, bool *marks)
{
	visit_all(tables, query, mark, marks);
}

static bool add_to_union(void *words, uint32_t epoch, uint64_t first, uint64_t last)
{
	(void)epoch;
	for (uint64_t size; first <= last; first += size) {
		size = MIN(last - first + 1, 64 - first % 64);
		((uint64_t *)words)[first % TOUCH_PAGE / 64] |= UINT64_MAX >> (64 - size)
										      << first % 64;
	}
	return true;
}

void touches_union(struct index_reader *tables, const struct touch_query *query, uint64_t *words)
{
	visit_all(tables, query, add_to_union, words);
}

struct nearest {
	uint32_t *found;
	uint64_t start, missing;
	bool backwards, is_for_each;
};

static bool note_nearest(void *context, uint32_t epoch, uint64_t first, uint64_t last)
{
	struct nearest *nearest = context;

	if (!nearest->is_for_each)
		first = last = nearest->start;
	for (uint32_t *found = nearest->found + (first - nearest->start);
	     found <= nearest->found + (last - nearest->start); found++) {
		nearest->missing -= !*found;
		if (!*found ||
		    (*found != TOUCH_UNWANTED && (epoch >= *found) == nearest->backwards))
			*found = epoch + 1;
	}
	return nearest->is_for_each;
}

static void find_nearest(struct index_reader *tables, const struct touch_query *query,
			 struct nearest *nearest)
{
	struct touch_query part = *query;
	uint64_t left = query->past > query->first ? query->past - query->first : 0;

	for (uint64_t reach = FIRST_REACH, size; left && nearest->missing;
	     reach *= 8, left -= size) {
		size = MIN(reach, left);
		part.first = nearest->backwards ? query->first + left - size : query->past - left;
		part.past = part.first + size;
		visit_all(tables, &part, note_nearest, nearest);
	}
}

uint32_t touches_nearest(struct index_reader *tables, const struct touch_query *query,
			 bool backwards)
{
	uint32_t found = 0;

	find_nearest(tables, query, &(struct nearest){ &found, query->start, 1, backwards, false });
	return found;
}

void touches_nearest_each(struct index_reader *tables, const struct touch_query *query,
			  bool backwards, uint32_t *found)
{
	struct nearest nearest = { found, query->start, 0, backwards, true };

	for (uint64_t i = 0; i < query->end - query->start; i++)
		nearest.missing += !found[i];
	find_nearest(tables, query, &nearest);
}
