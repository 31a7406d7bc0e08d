/* SPDX-License-Identifier: MIT */
/*
 * Which bytes each epoch touches. They are kept exactly, and not by line, so that a search reads no
 * epoch in vain, however hot the bytes beside its own are.
 */
#ifndef TIPTOE_TOUCHES_H
#define TIPTOE_TOUCHES_H

#include "trace/index/index_reader.h"
#include "trace/index/index_writer.h"
#include "util/map.h"

enum touch_kind {
	TOUCH_READ,
	TOUCH_WRITE, /* with a value or without */
	TOUCH_RUN,
	TOUCH_BLIND_READ, /* whose value is not recorded */
	TOUCH_SHOWN, /* by an image, a write's old value or another recorder's CODE */
	TOUCH_NEARBY, /* see struct effect */
	TOUCH_THREAD, /* the address is the id of one that ran */
	TOUCH_KINDS
};

#define TOUCHES(kind) (1U << TOUCH_##kind)

#define TOUCH_PAGE_BITS 12
#define TOUCH_PAGE (1 << TOUCH_PAGE_BITS)
#define RECENT_TOUCHES 1024

/* A bit for each byte of a page; or on the levels above, for each whole page of the level below. */
struct touch_page {
	uint64_t key;
	uint64_t used; /* a bit for each word that is not 0 */
	uint64_t words[TOUCH_PAGE / 64];
};

/* Starts zeroed, but for the first. */
struct touch_writer {
	struct index_writer *index;
	uint32_t epoch;
	struct map by_key;
	struct touch_page **pages;
	size_t count, allocated, capacity;
	struct touch_page *recent[RECENT_TOUCHES];
	struct bytes entry;
};

static inline uint64_t touch_key(unsigned int level, enum touch_kind kind, uint64_t unit)
{
	return (uint64_t)(level * TOUCH_KINDS + kind) << INDEX_KIND_SHIFT | unit >> TOUCH_PAGE_BITS;
}

static inline size_t touch_slot(uint64_t key)
{
	return (key * 3 + (key >> INDEX_KIND_SHIFT) * 341 + (key >> 10)) % RECENT_TOUCHES;
}

void touches_add_slowly(struct touch_writer *writer, enum touch_kind kind, uint64_t addr,
			uint64_t size);

static inline void touches_add(struct touch_writer *writer, enum touch_kind kind, uint64_t addr,
			       uint64_t size)
{
	const uint64_t key = touch_key(0, kind, addr);
	struct touch_page *page = writer->recent[touch_slot(key)];
	const unsigned int word = addr % TOUCH_PAGE / 64;

	if (!page || page->key != key || size - 1 >= 64 - addr % 64) {
		touches_add_slowly(writer, kind, addr, size);
		return;
	}
	page->words[word] |= UINT64_MAX >> (64 - size) << addr % 64;
	page->used |= UINT64_C(1) << word;
}

/* Puts the epoch's into the index, and goes on to the next. */
void touches_end_epoch(struct touch_writer *writer);
void touches_free(struct touch_writer *writer);

/* Bytes from @start and before @end, in the epochs from @first and before @past. */
struct touch_query {
	unsigned int kinds;
	uint64_t start, end;
	uint32_t first, past;
};

/* Sets @marks[epoch] for each epoch that touches any of them. */
void touches_mark(struct index_reader *tables, const struct touch_query *query, bool *marks);

/* For bytes within one page: sets the bit of each that is touched, as in a struct touch_page. */
void touches_union(struct index_reader *tables, const struct touch_query *query, uint64_t *words);

/* One more than the last such epoch, or the first; 0 if there is none. */
uint32_t touches_nearest(struct index_reader *tables, const struct touch_query *query,
			 bool backwards);

#define TOUCH_UNWANTED UINT32_MAX

/* The same for each byte, in @found, which starts as 0 or TOUCH_UNWANTED. */
void touches_nearest_each(struct index_reader *tables, const struct touch_query *query,
			  bool backwards, uint32_t *found);

#endif
