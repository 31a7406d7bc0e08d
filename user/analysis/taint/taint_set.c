// SPDX-License-Identifier: MIT
#include "analysis/taint/taint_set.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/alloc.h"

#define MAX_PAGE_BYTES ((size_t)512 << 20)
#define MAX_LABEL_BYTES ((size_t)128 << 20)
#define MAX_RUNS (1 << 21)
#define LABELS_SIZE (RADIX_PAGE_BYTES * sizeof(uint64_t))

struct page {
	uint64_t tainted;
	uint64_t label; /* as of a run that begins with the page, unless there are @labels */
	uint64_t *labels;
};

void taint_set_init(struct taint_set *tainted)
{
	*tainted = (struct taint_set){ .pages.page_size = sizeof(struct page) };
}

static void remove_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	struct taint_set *tainted = context;
	struct page *page = item;
	uint64_t gone = page->tainted & radix_mask(first, last);

	if (!gone)
		return;
	tainted->count -= __builtin_popcountll(gone);
	page->tainted &= ~gone;
	/* Registers would soon need their labels again. */
	if (!page->tainted && page->labels &&
	    (first < TAINT_THREADS || !~radix_mask(first, last))) {
		free(page->labels);
		page->labels = NULL;
		tainted->label_bytes -= LABELS_SIZE;
	}
}

static void free_labels(void *context, void *page, uint64_t first, uint64_t last)
{
	(void)context, (void)first, (void)last;
	free(((struct page *)page)->labels);
}

void taint_set_free(struct taint_set *tainted)
{
	radix_visit(&tainted->pages, 0, UINT64_MAX, free_labels, NULL);
	radix_clear(&tainted->pages);
	labels_free(&tainted->labels);
	free(tainted->used.list);
	free(tainted->made.list);
}

/* As radix_visit(), but quick for a range within a page. */
static inline void visit_pages(struct taint_set *tainted, uint64_t loc, uint64_t size,
			       radix_visitor *visit, void *context)
{
	struct page *page;

	if (loc % RADIX_PAGE_BYTES + size > RADIX_PAGE_BYTES) {
		radix_visit(&tainted->pages, loc, loc + size - 1, visit, context);
		return;
	}
	/* A look-up is quick only for a page that exists, and registers are looked up most. */
	page = radix_page(&tainted->pages, loc,
			  loc >= TAINT_THREADS && tainted->pages.bytes < MAX_PAGE_BYTES);
	if (page && page->tainted & radix_mask(loc, loc + size - 1))
		visit(context, page, loc, loc + size - 1);
}

void taint_set_remove(struct taint_set *tainted, uint64_t loc, uint64_t size)
{
	visit_pages(tainted, loc, size, remove_in_page, tainted);
}

static inline uint64_t label_at(uint64_t label, unsigned int i)
{
	return label_from(label, i) & ~(uint64_t)LABEL_ASCENDS;
}

/* One label for the locations from the first in @mask to the last. */
static uint64_t label_over(uint64_t label, uint64_t mask)
{
	const unsigned int first = __builtin_ctzll(mask);

	return label_of_all(label_from(label, first), 64 - __builtin_clzll(mask) - first);
}

/* Whether one label can serve the page's tainted locations and the new ones. If so, sets it. */
static bool shares_label(struct page *page, uint64_t mask, uint64_t label)
{
	const bool is_single = !(page->tainted & (page->tainted - 1));
	const unsigned int old = __builtin_ctzll(page->tainted), new = __builtin_ctzll(mask);

	if (page->label == label)
		return true;
	/* A lone location may be the first of a copy that is made byte by byte. */
	if (!(mask & (mask - 1)) && label_is_one_byte(label_at(label, new)))
		label = (label_at(label, new) | LABEL_ASCENDS) - new *LABEL_STEP;
	if (page->label != label &&
	    (!is_single || label_at(page->label, old) != label_at(label, old)))
		return false;
	page->label = label;
	return true;
}

static void add_in_page(struct taint_set *tainted, struct page *page, uint64_t mask, uint64_t label)
{
	if (!page->tainted) {
		page->label = label;
	} else if (page->labels || shares_label(page, mask, label)) {
		/* The loop below has all that is left to do. */
	} else if (tainted->label_bytes < MAX_LABEL_BYTES) {
		page->labels = xcalloc(1, LABELS_SIZE);
		tainted->label_bytes += LABELS_SIZE;
		for (unsigned int i = 0; i < RADIX_PAGE_BYTES; i++)
			page->labels[i] = label_at(page->label, i);
	} else {
		tainted->is_blurred = true;
		page->label = labels_union(&tainted->labels, label_over(page->label, page->tainted),
					   label_over(label, mask)) |
			      LABEL_INEXACT;
	}
	for (uint64_t rest = page->labels ? mask : 0; rest; rest &= rest - 1) {
		unsigned int i = __builtin_ctzll(rest);

		page->labels[i] = page->tainted >> i & 1 ?
					  labels_union(&tainted->labels, page->labels[i],
						       label_at(label, i)) :
					  label_at(label, i);
	}
	tainted->count += __builtin_popcountll(mask & ~page->tainted);
	page->tainted |= mask;
}

void taint_set_add(struct taint_set *tainted, const struct taint_run *run)
{
	for (uint64_t first = run->loc, end = first + run->size, last; first < end;
	     first = last + 1) {
		if (tainted->pages.bytes >= MAX_PAGE_BYTES) {
			tainted->is_full = true;
			return;
		}
		last = radix_last(first, end);
		add_in_page(tainted, radix_page(&tainted->pages, first, true),
			    radix_mask(first, last),
			    label_from(run->label, first - first % RADIX_PAGE_BYTES - run->loc));
	}
}

struct gathering {
	struct taint_run run;
	run_visitor *visit;
	void *context;
};

static void gather_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	struct gathering *gathering = context;
	struct taint_run *run = &gathering->run;
	const struct page *page = item;

	for (uint64_t rest = page->tainted & radix_mask(first, last); rest; rest &= rest - 1) {
		unsigned int i = __builtin_ctzll(rest);
		uint64_t loc = first - first % RADIX_PAGE_BYTES + i;
		uint64_t label = page->labels ? page->labels[i] : label_at(page->label, i);

		if (run->size && run->loc + run->size == loc &&
		    label_continues(&run->label, run->size, label, 1)) {
			run->size++;
			continue;
		}
		if (run->size)
			gathering->visit(gathering->context, run);
		*run = (struct taint_run){ loc, 1, label };
	}
}

/* Inline for the sake of taint_set_step(). */
inline void taint_set_visit(struct taint_set *tainted, uint64_t loc, uint64_t size,
			    run_visitor *visit, void *context)
{
	struct gathering gathering = { .visit = visit, .context = context };

	visit_pages(tainted, loc, size, gather_in_page, &gathering);
	if (gathering.run.size)
		visit(context, &gathering.run);
}

bool taint_set_join(struct taint_set *tainted, struct taint_run *run, const struct taint_run *next)
{
	if (run->loc + run->size != next->loc)
		return false;
	run->label = labels_union(&tainted->labels, label_of_all(run->label, run->size),
				  label_of_all(next->label, next->size));
	run->size += next->size;
	return true;
}

static void append(struct taint_set *tainted, struct taint_runs *runs, struct taint_run run)
{
	struct taint_run *last = runs->count ? &runs->list[runs->count - 1] : NULL;

	if (last && last->loc == run.loc && last->size == run.size &&
	    !((last->label | run.label) & LABEL_ASCENDS)) {
		last->label = labels_union(&tainted->labels, last->label, run.label);
	} else if (last && runs->count > MAX_RUNS / 2 && taint_set_join(tainted, last, &run)) {
		tainted->is_blurred |= runs == &tainted->made;
		last->label |= runs == &tainted->made ? LABEL_INEXACT : 0;
	} else if (runs->count == MAX_RUNS) {
		tainted->is_full = true;
	} else {
		if (!runs->list || runs->count == runs->capacity)
			runs->list =
				xgrow(runs->list, &runs->capacity, runs->count + 1, sizeof(run));
		runs->list[runs->count++] = run;
	}
}

/* One flow, from the end that is tainted to the other. */
struct crossing {
	struct taint_set *tainted;
	const struct flow *flow;
	uint64_t near, far, far_size;
	bool backwards;
	flow_visitor *found;
	void *context;
};

static void taint_far_end(const struct crossing *c, uint64_t start, uint64_t end, uint64_t label)
{
	end = MIN(end, c->far_size);
	if (start < end)
		append(c->tainted, &c->tainted->made,
		       (struct taint_run){ c->far + start, end - start, label });
}

static void cross(void *context, const struct taint_run *run)
{
	const struct crossing *c = context;
	uint64_t start = run->loc - c->near, end = start + run->size, label = run->label;
	const struct flow *f = c->flow;

	append(c->tainted, &c->tainted->used, *run);
	if (is_source(f->kind) || (f->detail == DETAIL_RACE && !c->backwards))
		c->found(c->context, f, run);
	if (is_source(f->kind))
		return;
	if (f->kind != FLOW_COPY)
		label = (label & ~(uint64_t)LABEL_COPIED) | LABEL_COMPUTED;
	else if (f->detail == DETAIL_UNCERTAIN)
		label |= LABEL_UNCERTAIN;
	if (f->kind <= FLOW_BYTEWISE) {
		taint_far_end(c, start, end, label);
	} else if (f->kind != FLOW_CARRY) {
		taint_far_end(c, 0, UINT64_MAX, label_of_all(label, run->size));
	} else if (!(label & LABEL_ASCENDS)) {
		taint_far_end(c, c->backwards ? 0 : start, c->backwards ? end : UINT64_MAX, label);
	} else {
		for (uint64_t at = start; at < end; at++)
			taint_far_end(c, c->backwards ? 0 : at, c->backwards ? at + 1 : UINT64_MAX,
				      label_at(label, at - start));
	}
}

static bool loses_value(const struct flow *f)
{
	return f->kind == FLOW_UNRECORDED && f->detail;
}

bool taint_set_step(struct taint_set *tainted, const struct taint_step *step,
		    enum taint_direction direction, flow_visitor *found, void *context)
{
	struct crossing c = { tainted, .backwards = direction == TAINT_BACKWARDS, .found = found,
			      .context = context };
	const struct flow *first = step->flows->list, *end = first + step->flows->count, *f;

	tainted->used.count = tainted->made.count = 0;
	for (f = first; f < end; f++) {
		uint64_t to = absolute_loc(step->thread, f->to);
		uint64_t from = absolute_loc(step->thread, f->from);
		uint64_t from_size = f->kind <= FLOW_BYTEWISE ? f->size : f->from_size;
		bool from_to = c.backwards || loses_value(f);

		if (is_source(f->kind) && !from_to)
			continue;
		c.flow = f;
		c.near = from_to ? to : from;
		c.far = from_to ? from : to;
		c.far_size = from_to ? from_size : f->size;
		taint_set_visit(tainted, c.near, from_to ? f->size : from_size, cross, &c);
	}
	for (f = first; f < end && (tainted->used.count || !c.backwards); f++)
		if (f->kind != FLOW_ADDRESS)
			taint_set_remove(tainted, absolute_loc(step->thread, f->to), f->size);
	for (size_t i = 0; i < tainted->made.count; i++)
		taint_set_add(tainted, &tainted->made.list[i]);
	return tainted->used.count;
}
