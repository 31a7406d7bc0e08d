// SPDX-License-Identifier: MIT
/*
 * Memory is kept as small pages in a radix tree, so that forgetting a huge range visits only what
 * was written in it. Forgetting everything starts a new epoch, and visits nothing.
 *
 * With threads, file order is not true order, and three things excuse a read:
 * - a concurrent write earlier in the file, found from the byte's authors;
 * - a concurrent write later in the file, which settles the doubt that the read left on its page;
 * - two writes that raced each other, after which the byte counts as unknown.
 */
#include "read/shadow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/alloc.h"
#include "read/radix.h"
#include "read/ranges.h"

/* Unknown bytes get pages only if they are few, to note who wrote them. */
#define MAX_NOTED_UNKNOWN 256
#define RECENT_CLOBBERS 64
#define MAX_DOUBTS 262144
#define MAX_BYTES ((size_t)768 << 20)

/* The last write, and the last by any other thread. Times are n + 1, or 0 for never. */
struct authors {
	uint64_t tid, time, other_time;
};

struct doubt {
	TAILQ_ENTRY(doubt) in_order;
	LIST_ENTRY(doubt) on_page;
	uint64_t unexcused; /* a mask of the page's bytes */
	struct misread misread;
};

struct page {
	uint64_t epoch;
	uint64_t known, written; /* masks */
	uint8_t bytes[RADIX_PAGE_BYTES];
	struct authors authors; /* of every written byte, while there is no @byte_authors */
	struct authors *byte_authors;
	LIST_HEAD(, doubt) doubts;
};

/* Too large to note in pages that do not exist yet. */
struct clobber {
	uint64_t tid, n, first, last;
};

struct shadow {
	struct radix pages;
	uint64_t epoch;
	struct authors forgetters;
	struct clobber clobbers[RECENT_CLOBBERS];
	uint64_t clobber_count;
	struct ranges volatiles;
	bool has_tid, has_threads, excuses_all;
	uint64_t first_tid;
	TAILQ_HEAD(doubts, doubt) doubts;
	size_t doubt_count;
	struct misread overflow; /* stands for all the doubts past MAX_DOUBTS */
	struct shadow_totals totals;
};

struct shadow *shadow_create(void)
{
	struct shadow *shadow = xcalloc(1, sizeof(*shadow));

	shadow->pages.page_size = sizeof(struct page);
	TAILQ_INIT(&shadow->doubts);
	return shadow;
}

static void free_authors(void *context, void *page, uint64_t first, uint64_t last)
{
	(void)context, (void)first, (void)last;
	free(((struct page *)page)->byte_authors);
}

void shadow_destroy(struct shadow *shadow)
{
	for (struct doubt *doubt = TAILQ_FIRST(&shadow->doubts), *next; doubt; doubt = next) {
		next = TAILQ_NEXT(doubt, in_order);
		free(doubt);
	}
	radix_visit(&shadow->pages, 0, UINT64_MAX, free_authors, NULL);
	radix_clear(&shadow->pages);
	ranges_free(&shadow->volatiles);
	free(shadow);
}

static bool has_room(struct shadow *shadow)
{
	shadow->totals.was_full |= shadow->pages.bytes >= MAX_BYTES;
	return !shadow->totals.was_full;
}

static void note_thread(struct shadow *shadow, const struct moment *when)
{
	if (!shadow->has_tid)
		shadow->first_tid = when->tid;
	shadow->has_tid = true;
	shadow->has_threads |= when->tid != shadow->first_tid;
}

static void add_author(struct authors *authors, const struct moment *when)
{
	if (authors->tid != when->tid)
		authors->other_time = authors->time;
	authors->tid = when->tid;
	authors->time = when->n + 1;
}

static bool races(const struct authors *authors, const struct moment *when)
{
	return (authors->tid == when->tid ? authors->other_time : authors->time) > when->since;
}

/* Whether another thread may have written that byte after @when, though earlier in the file. */
static bool is_contested(const struct shadow *shadow, const struct page *page, size_t index,
			 const struct moment *when)
{
	return races(page->byte_authors ? &page->byte_authors[index] : &page->authors, when) ||
	       races(&shadow->forgetters, when);
}

static void excuse(struct shadow *shadow, struct doubt *doubt, const struct moment *when,
		   uint64_t bytes)
{
	if (doubt->misread.spot.tid == when->tid || doubt->misread.spot.n < when->since)
		return;
	doubt->unexcused &= ~bytes;
	if (doubt->unexcused)
		return;
	TAILQ_REMOVE(&shadow->doubts, doubt, in_order);
	LIST_REMOVE(doubt, on_page);
	free(doubt);
	shadow->doubt_count--;
}

/* Only a trace with threads pays for an author of each byte. */
static void note_authors(struct shadow *shadow, struct page *page, const struct moment *when,
			 uint64_t mask)
{
	if (!shadow->has_threads) {
		add_author(&page->authors, when);
		return;
	}
	if (!page->byte_authors && !has_room(shadow)) {
		page->known = 0;
		return;
	}
	if (!page->byte_authors) {
		shadow->pages.bytes += RADIX_PAGE_BYTES * sizeof(*page->byte_authors);
		page->byte_authors = xcalloc(RADIX_PAGE_BYTES, sizeof(*page->byte_authors));
		for (uint64_t left = page->written; left; left &= left - 1)
			page->byte_authors[__builtin_ctzll(left)] = page->authors;
	}
	for (; mask; mask &= mask - 1) {
		size_t index = __builtin_ctzll(mask);

		if (is_contested(shadow, page, index, when))
			page->known &= ~(UINT64_C(1) << index);
		add_author(&page->byte_authors[index], when);
	}
}

/* Of the bytes from @first to @last, those that another thread may have clobbered after @when. */
static uint64_t clobbered_meanwhile(const struct shadow *shadow, const struct moment *when,
				    uint64_t first, uint64_t last)
{
	uint64_t mask = 0;

	for (uint64_t back = 1; back <= shadow->clobber_count; back++) {
		const struct clobber *clobber =
			&shadow->clobbers[(shadow->clobber_count - back) % RECENT_CLOBBERS];

		if (back > RECENT_CLOBBERS)
			return radix_mask(first, last);
		if (clobber->n < when->since)
			break;
		if (clobber->tid != when->tid && clobber->first <= last && first <= clobber->last)
			mask |= radix_mask(clobber->first > first ? clobber->first : first,
					   clobber->last < last ? clobber->last : last);
	}
	return mask;
}

/* Writes the bytes from @first to @last, which lie in @page. */
static void write_page(struct shadow *shadow, struct page *page, const struct moment *when,
		       uint64_t first, uint64_t last, const uint8_t *value)
{
	uint64_t mask = radix_mask(first, last);
	struct doubt *doubt = LIST_FIRST(&page->doubts), *next;

	if (page->epoch != shadow->epoch)
		page->known = 0;
	page->epoch = shadow->epoch;
	page->known = value ? page->known | mask : page->known & ~mask;
	if (value)
		memcpy(page->bytes + first % RADIX_PAGE_BYTES, value, last - first + 1);
	note_authors(shadow, page, when, mask);
	if (value && shadow->has_threads)
		page->known &= ~clobbered_meanwhile(shadow, when, first, last);
	page->written |= mask;
	for (; shadow->has_threads && doubt && doubt->misread.spot.n >= when->since; doubt = next) {
		next = LIST_NEXT(doubt, on_page);
		excuse(shadow, doubt, when, mask);
	}
}

struct clobbering {
	struct shadow *shadow;
	const struct moment *when;
};

static void clobber_page(void *context, void *page, uint64_t first, uint64_t last)
{
	const struct clobbering *clobbering = context;

	write_page(clobbering->shadow, page, clobbering->when, first, last, NULL);
}

void shadow_write(struct shadow *shadow, const struct moment *when, uint64_t addr, uint64_t size,
		  const uint8_t *value)
{
	uint64_t end = range_end(addr, size);

	note_thread(shadow, when);
	if (!value && addr < end && size > MAX_NOTED_UNKNOWN) {
		shadow->clobbers[shadow->clobber_count++ % RECENT_CLOBBERS] =
			(struct clobber){ when->tid, when->n, addr, end - 1 };
		radix_visit(&shadow->pages, addr, end - 1, clobber_page,
			    &(struct clobbering){ shadow, when });
		return;
	}
	for (uint64_t first = addr, last; first < end; first = last + 1) {
		struct page *page = radix_page(&shadow->pages, first, has_room(shadow));

		last = radix_last(first, end);
		if (page)
			write_page(shadow, page, when, first, last,
				   value ? value + (first - addr) : NULL);
	}
}

void shadow_load(struct shadow *shadow, uint64_t addr, size_t size, const uint8_t *contents)
{
	uint64_t end = range_end(addr, size);

	for (uint64_t first = addr, last; first < end && has_room(shadow); first = last + 1) {
		struct page *page = radix_page(&shadow->pages, first, true);

		last = radix_last(first, end);
		memcpy(page->bytes + first % RADIX_PAGE_BYTES, contents + (first - addr),
		       last - first + 1);
		page->epoch = shadow->epoch;
		page->known |= radix_mask(first, last);
	}
}

void shadow_forget(struct shadow *shadow, const struct moment *when)
{
	struct doubt *doubt = TAILQ_LAST(&shadow->doubts, doubts), *earlier;

	note_thread(shadow, when);
	shadow->epoch++;
	add_author(&shadow->forgetters, when);
	for (; shadow->has_threads && doubt && doubt->misread.spot.n >= when->since;
	     doubt = earlier) {
		earlier = TAILQ_PREV(doubt, doubts, in_order);
		excuse(shadow, doubt, when, UINT64_MAX);
	}
}

void shadow_excuse_all(struct shadow *shadow)
{
	shadow->excuses_all = true;
}

void shadow_set_volatile(struct shadow *shadow, uint64_t addr, uint64_t size, bool is_volatile)
{
	ranges_set(&shadow->volatiles, addr, range_end(addr, size), is_volatile ? shadow : NULL);
}

static void add_doubt(struct shadow *shadow, struct page *page, uint64_t bytes,
		      const struct misread *misread)
{
	struct doubt *doubt;

	/* Whatever excuses the first of a loop's reads excuses the rest. */
	LIST_FOREACH(doubt, &page->doubts, on_page) {
		if (doubt->unexcused == bytes && doubt->misread.spot.tid == misread->spot.tid) {
			doubt->misread.times++;
			return;
		}
	}
	if (shadow->doubt_count == MAX_DOUBTS) {
		if (!shadow->overflow.times++)
			shadow->overflow = *misread;
		return;
	}
	doubt = xcalloc(1, sizeof(*doubt));
	doubt->unexcused = bytes;
	doubt->misread = *misread;
	TAILQ_INSERT_TAIL(&shadow->doubts, doubt, in_order);
	LIST_INSERT_HEAD(&page->doubts, doubt, on_page);
	shadow->doubt_count++;
}

void shadow_read(struct shadow *shadow, const struct moment *when, const struct spot *spot,
		 uint64_t addr, size_t size, const uint8_t *value)
{
	bool checked = false, disagreed = false;

	note_thread(shadow, when);
	for (size_t done = 0; done < size;) {
		struct page *page = radix_page(&shadow->pages, addr + done, false);
		uint64_t known = page && page->epoch == shadow->epoch ? page->known : 0, wrong = 0;
		struct misread misread;

		for (size_t index = (addr + done) % RADIX_PAGE_BYTES;
		     index < RADIX_PAGE_BYTES && done < size; index++, done++) {
			if (!(known >> index & 1))
				continue;
			checked = true;
			if (page->bytes[index] == value[done])
				continue;
			disagreed = true;
			if (shadow->excuses_all || is_contested(shadow, page, index, when) ||
			    ranges_get(&shadow->volatiles, addr + done))
				continue;
			if (!wrong)
				misread = (struct misread){ *spot, addr + done, value[done],
							    page->bytes[index], 1 };
			wrong |= UINT64_C(1) << index;
		}
		if (wrong)
			add_doubt(shadow, page, wrong, &misread);
	}
	shadow->totals.checked += checked;
	shadow->totals.disagreed += disagreed;
}

struct shadow_totals shadow_conclude(struct shadow *shadow,
				     void (*found)(void *context, const struct misread *misread),
				     void *context)
{
	const struct doubt *doubt;

	TAILQ_FOREACH(doubt, &shadow->doubts, in_order)
		found(context, &doubt->misread);
	if (shadow->overflow.times)
		found(context, &shadow->overflow);
	return shadow->totals;
}
