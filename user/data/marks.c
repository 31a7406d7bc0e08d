// SPDX-License-Identifier: MIT
#include "data/marks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"

#define MAX_PAGE_BYTES ((size_t)512 << 20)
#define MAX_LABEL_BYTES ((size_t)128 << 20)
#define MAX_RUNS (1 << 21)
#define LABELS_SIZE (RADIX_PAGE_BYTES * sizeof(uint64_t))

struct page {
	uint64_t marked;
	uint64_t label; /* of them all, unless there are @labels */
	uint64_t *labels;
};

void marks_init(struct marks *marks, bool follows_addresses)
{
	*marks = (struct marks){ .follows_addresses = follows_addresses,
				 .pages.page_size = sizeof(struct page) };
}

static void remove_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	struct marks *marks = context;
	struct page *page = item;
	uint64_t gone = page->marked & radix_mask(first, last);

	if (!gone)
		return;
	marks->count -= __builtin_popcountll(gone);
	page->marked &= ~gone;
	/* Registers would soon need their labels again. */
	if (!page->marked && page->labels && (first < CELL_THREADS || !~radix_mask(first, last))) {
		free(page->labels);
		page->labels = NULL;
		marks->label_bytes -= LABELS_SIZE;
	}
}

static void free_labels(void *context, void *page, uint64_t first, uint64_t last)
{
	(void)context, (void)first, (void)last;
	free(((struct page *)page)->labels);
}

void marks_free(struct marks *marks)
{
	radix_visit(&marks->pages, 0, UINT64_MAX, free_labels, NULL);
	radix_clear(&marks->pages);
	free(marks->used.list);
	free(marks->made.list);
}

/* As radix_visit(), but quick for a range within a page. */
static inline void visit_pages(struct marks *marks, uint64_t cell, uint64_t size,
			       radix_visitor *visit, void *context)
{
	struct page *page;

	if (cell % RADIX_PAGE_BYTES + size > RADIX_PAGE_BYTES) {
		radix_visit(&marks->pages, cell, cell + size - 1, visit, context);
		return;
	}
	/* A look-up is quick only for a page that exists, and registers are looked up most. */
	page = radix_page(&marks->pages, cell,
			  cell >= CELL_THREADS && marks->pages.bytes < MAX_PAGE_BYTES);
	if (page && page->marked & radix_mask(cell, cell + size - 1))
		visit(context, page, cell, cell + size - 1);
}

void marks_remove(struct marks *marks, uint64_t cell, uint64_t size)
{
	visit_pages(marks, cell, size, remove_in_page, marks);
}

static void add_in_page(struct marks *marks, struct page *page, uint64_t mask, uint64_t label)
{
	if (!page->labels && page->marked && page->label != label) {
		if (marks->label_bytes < MAX_LABEL_BYTES) {
			page->labels = xcalloc(1, LABELS_SIZE);
			marks->label_bytes += LABELS_SIZE;
			for (unsigned int i = 0; i < RADIX_PAGE_BYTES; i++)
				page->labels[i] = page->label;
		} else {
			marks->is_blurred = true;
			label |= page->label;
		}
	}
	page->label = label;
	for (uint64_t rest = page->labels ? mask : 0; rest; rest &= rest - 1) {
		unsigned int i = __builtin_ctzll(rest);

		page->labels[i] = label | (page->marked >> i & 1 ? page->labels[i] : 0);
	}
	marks->count += __builtin_popcountll(mask & ~page->marked);
	page->marked |= mask;
}

void marks_add(struct marks *marks, const struct run *run)
{
	for (uint64_t first = run->cell, end = first + run->size, last; first < end;
	     first = last + 1) {
		if (marks->pages.bytes >= MAX_PAGE_BYTES) {
			marks->is_full = true;
			return;
		}
		last = radix_last(first, end);
		add_in_page(marks, radix_page(&marks->pages, first, true), radix_mask(first, last),
			    run->label);
	}
}

struct gathering {
	struct run run;
	run_visitor *visit;
	void *context;
};

static void gather_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	struct gathering *gathering = context;
	struct run *run = &gathering->run;
	const struct page *page = item;

	for (uint64_t rest = page->marked & radix_mask(first, last); rest; rest &= rest - 1) {
		unsigned int i = __builtin_ctzll(rest);
		uint64_t cell = first - first % RADIX_PAGE_BYTES + i;
		uint64_t label = page->labels ? page->labels[i] : page->label;

		if (run->size && run->cell + run->size == cell && run->label == label) {
			run->size++;
			continue;
		}
		if (run->size)
			gathering->visit(gathering->context, run);
		*run = (struct run){ cell, 1, label };
	}
}

static inline void visit_runs(struct marks *marks, uint64_t cell, uint64_t size, run_visitor *visit,
			      void *context)
{
	struct gathering gathering = { .visit = visit, .context = context };

	visit_pages(marks, cell, size, gather_in_page, &gathering);
	if (gathering.run.size)
		visit(context, &gathering.run);
}

void marks_visit(struct marks *marks, uint64_t cell, uint64_t size, run_visitor *visit,
		 void *context)
{
	visit_runs(marks, cell, size, visit, context);
}

static void append(struct marks *marks, struct runs *runs, struct run run)
{
	struct run *last = runs->count ? &runs->list[runs->count - 1] : NULL;

	if (last && last->cell == run.cell && last->size == run.size) {
		last->label |= run.label;
	} else if (runs->count == MAX_RUNS) {
		marks->is_full = true;
	} else {
		if (!runs->list || runs->count == runs->capacity)
			runs->list =
				xgrow(runs->list, &runs->capacity, runs->count + 1, sizeof(run));
		runs->list[runs->count++] = run;
	}
}

/* One flow, from the end that is marked to the other. */
struct crossing {
	struct marks *marks;
	const struct flow *flow;
	uint64_t near, far, far_size;
	bool backwards;
	void (*found)(void *context, const struct flow *source, const struct run *run);
	void *context;
};

static void cross(void *context, const struct run *run)
{
	const struct crossing *c = context;
	uint64_t start = run->cell - c->near, end = start + run->size, label = run->label;
	enum flow_kind kind = c->flow->kind;

	append(c->marks, &c->marks->used, *run);
	if (is_source(kind)) {
		c->found(c->context, c->flow, run);
		return;
	}
	if (kind != FLOW_COPY)
		label = (uint64_t)label_parts(label) << LABEL_PARTS;
	if (kind >= FLOW_MIX || (kind == FLOW_CARRY && c->backwards))
		start = 0;
	if (kind >= FLOW_MIX || (kind == FLOW_CARRY && !c->backwards) || end > c->far_size)
		end = c->far_size;
	if (start < end)
		append(c->marks, &c->marks->made,
		       (struct run){ c->far + start, end - start, label });
}

static bool take_step(struct marks *marks, const struct step *step, struct crossing *c)
{
	const struct flow *first = step->flows->list, *end = first + step->flows->count, *f;

	marks->used.count = marks->made.count = 0;
	for (f = first; f < end; f++) {
		uint64_t to = absolute_cell(step->thread, f->to);
		uint64_t from = absolute_cell(step->thread, f->from);
		uint64_t from_size = f->kind <= FLOW_BYTEWISE ? f->size : f->from_size;

		if ((f->kind == FLOW_ADDRESS && !marks->follows_addresses) ||
		    (is_source(f->kind) && !c->backwards))
			continue;
		c->flow = f;
		c->near = c->backwards ? to : from;
		c->far = c->backwards ? from : to;
		c->far_size = c->backwards ? from_size : f->size;
		visit_runs(marks, c->near, c->backwards ? f->size : from_size, cross, c);
	}
	for (f = first; f < end && (marks->used.count || !c->backwards); f++)
		if (f->kind != FLOW_ADDRESS)
			marks_remove(marks, absolute_cell(step->thread, f->to), f->size);
	for (size_t i = 0; i < marks->made.count; i++)
		marks_add(marks, &marks->made.list[i]);
	return marks->used.count;
}

bool marks_step_forwards(struct marks *marks, const struct step *step)
{
	return take_step(marks, step, &(struct crossing){ .marks = marks });
}

bool marks_step_backwards(struct marks *marks, const struct step *step,
			  void (*found)(void *context, const struct flow *source,
					const struct run *run),
			  void *context)
{
	struct crossing crossing = {
		.marks = marks, .backwards = true, .found = found, .context = context
	};

	return take_step(marks, step, &crossing);
}
