// SPDX-License-Identifier: MIT
/*
 * A span is a run of one thread's items that may have come before other threads' items from its
 * `since` on. The first pass notes which bytes each span touches. In the second, a span is pending
 * from its `since` to its end, and whatever other threads do meanwhile is checked against it.
 */
#include "state/races.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "state/touches.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/radix.h"
#include "util/scratch_file.h"

/* A larger write is kept as a range, and not line by line. */
#define WIDE 1024
/* A chunk is published within a quarter of this, and the recorder stops soon after its limit. */
#define LOST_CHUNK_NS NS_PER_SECOND
/* The lines of further spans wait in a temporary file. */
#define MAX_KEPT_LINES (1 << 20)
/* With more, it is quicker to read the epochs than to ask the index about each. */
#define MAX_LOOKED_UP_LINES 128

struct line {
	uint64_t number, touched, written;
	struct span *span;
	struct line *next; /* of the pending ones with that number */
};

struct span {
	uint64_t tid, since, last_n;
	struct line *lines; /* NULL while they wait at @offset */
	size_t line_count, line_capacity;
	uint64_t offset;
	struct ranges wide;
	struct ranges raced; /* the bytes of its own that others have written since */
};

struct races {
	struct span **spans; /* by since, after the first pass */
	size_t count, capacity, started;
	struct span **pending;
	size_t pending_count, pending_capacity, pending_wide;
	uint64_t next_change; /* of the pending spans */
	struct map lines; /* first pass: the last span's, as an index from 1; second: the pending */
	uint64_t cut_off;

	size_t kept_lines;
	struct scratch_file file;
	uint64_t file_size;
	struct map reached; /* by tid: past its last instruction, unless it has exited */
	uint64_t recent; /* the last chunk that ran long before the recording's end */
};

static bool is_access(const struct effect *effect)
{
	return effect->kind >= EFFECT_SEEN && effect->kind <= EFFECT_ANYTHING;
}

static void put_away(struct races *races, struct span *span)
{
	const size_t size = span->line_count * sizeof(*span->lines);

	if (races->kept_lines < MAX_KEPT_LINES || !size ||
	    scratch_write(&races->file, span->lines, size, races->file_size)) {
		races->kept_lines += span->line_capacity;
		return;
	}
	span->offset = races->file_size;
	races->file_size += size;
	free(span->lines);
	span->lines = NULL;
}

static void bring_back(struct races *races, struct span *span)
{
	if (span->lines)
		return;
	span->lines = xcalloc(span->line_count, sizeof(*span->lines));
	if (span->line_count &&
	    pread(races->file.fd, span->lines, span->line_count * sizeof(*span->lines),
		  (off_t)span->offset) <= 0)
		out_of_memory();
}

static struct span *span_of(struct races *races, const struct cursor_item *item)
{
	struct span *span = races->count ? races->spans[races->count - 1] : NULL;

	if (span && span->tid == item->thread->tid && span->since == item->since)
		return span;
	if (span)
		put_away(races, span);
	map_free(&races->lines, NULL);
	span = ARRAY_ADD(races->spans, races->count, races->capacity) = xcalloc(1, sizeof(*span));
	span->tid = item->thread->tid;
	span->since = item->since;
	return span;
}

static void note_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct range range = effect_range(effect);
	struct races *races = context;
	struct span *span;

	if (!is_access(effect))
		return;
	span = span_of(races, item);
	span->last_n = cursor_item_n(item);
	if (range.end - range.start > WIDE) {
		ranges_set(&span->wide, range.start, range.end, span);
		return;
	}
	for (uint64_t first = range.start, last; first < range.end; first = last + 1) {
		void **slot = map_slot(&races->lines, first >> RADIX_PAGE_BITS);
		uint64_t mask = radix_mask(first, last = radix_last(first, range.end));
		struct line *line;

		if (!*slot) {
			ARRAY_ADD(span->lines, span->line_count, span->line_capacity) =
				(struct line){ .number = first >> RADIX_PAGE_BITS, .span = span };
			*slot = (void *)span->line_count;
		}
		line = &span->lines[(uintptr_t)*slot - 1];
		line->touched |= mask;
		line->written |= effect->kind == EFFECT_SEEN ? 0 : mask;
	}
}

static int by_since(const void *left, const void *right)
{
	const struct span *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->since, b->since);
}

/* Without turns, the recording's end loses a different amount of each thread. */
static bool may_lack_chunks(const struct cursor *cursor)
{
	const enum meta_reason reason = cursor->trace->ending.end.reason;

	return !cursor->trace->is_ordered && cursor->ending && reason != REASON_EXIT &&
	       reason != REASON_SIGNAL && reason != REASON_EXEC && reason != REASON_EXEC_32_BIT;
}

static bool ends_thread(const struct cursor *cursor, const struct qbdt_inst *inst)
{
	const struct arch_syscall *call =
		inst->svc ? trace_known_syscall(cursor->trace, inst->svc->number) : NULL;

	return call && !strcmp(call->name, "exit");
}

struct races *races_create(void)
{
	return xcalloc(1, sizeof(struct races));
}

void races_note(struct races *races, const struct cursor *cursor, const struct cursor_item *item)
{
	if (item->since != NOT_CONCURRENT)
		effects_visit(cursor, item, note_effect, races);
	if (cursor->trace->is_ordered)
		return;
	if (item->event && item->event->type == META_CHUNK &&
	    item->event->chunk.end_ns + LOST_CHUNK_NS < cursor->trace->ending.time_ns.value)
		races->recent = item->event->n;
	if (cursor_item_inst(item))
		*map_slot(&races->reached, item->thread->tid) =
			ends_thread(cursor, &item->record->inst) ? NULL :
								   (void *)(item->record->n + 1);
}

struct races *races_finish(struct races *races, const struct cursor *cursor)
{
	const struct cursor_thread *thread;

	if (!races || cursor->thread_count < 2) {
		races_free(races);
		return NULL;
	}
	races->cut_off = UINT64_MAX;
	STAILQ_FOREACH(thread, &cursor->threads, link) {
		uint64_t n = (uintptr_t)map_get(&races->reached, thread->tid);

		if (n && may_lack_chunks(cursor))
			races->cut_off = MIN(races->cut_off, MAX(n, races->recent));
	}
	map_free(&races->lines, NULL);
	if (races->count)
		qsort(races->spans, races->count, sizeof(void *), by_since);
	return races;
}

struct races *races_find(struct cursor *cursor)
{
	const struct ranges *wanted = cursor->wanted_values;
	const struct cursor_item *item;
	struct races *races;

	if (!cursor_may_have_races(cursor))
		return NULL;
	races = races_create();
	cursor->wanted_values = &(struct ranges){};
	cursor_rewind(cursor);
	while ((item = cursor_next(cursor)))
		races_note(races, cursor, item);
	cursor_rewind(cursor);
	cursor->wanted_values = wanted;
	return races_finish(races, cursor);
}

static void mark_span(const struct span *span, const struct index_file *index,
		      struct index_reader *tables, bool *marks)
{
	struct touch_query query = { ~(TOUCHES(THREAD) | TOUCHES(RUN)) % (1 << TOUCH_KINDS),
				     .first = index_epoch_of(index, span->since),
				     .past = index_epoch_of(index, span->last_n) + 1 };
	const bool takes_all = !span->lines != !span->line_count ||
			       span->line_count + span->wide.count > MAX_LOOKED_UP_LINES;

	for (uint32_t epoch = query.first; epoch < query.past; epoch++)
		marks[epoch] |= takes_all || epoch + 1 == query.past ||
				index->epochs[epoch].flags & EPOCH_HAS_GAP;
	query.past--;
	for (size_t i = 0; !takes_all && i < span->line_count; i++) {
		const struct line *line = &span->lines[i];

		query.start = (line->number << RADIX_PAGE_BITS) + __builtin_ctzll(line->touched);
		query.end = (line->number << RADIX_PAGE_BITS) + 64 - __builtin_clzll(line->touched);
		touches_mark(tables, &query, marks);
	}
	for (size_t i = 0; !takes_all && i < span->wide.count; i++) {
		query.start = span->wide.list[i].start;
		query.end = span->wide.list[i].end;
		touches_mark(tables, &query, marks);
	}
}

void races_mark(struct races *races, const struct index_file *index, struct index_reader *tables,
		bool *marks)
{
	for (size_t i = 0; i < races->count; i++)
		mark_span(races->spans[i], index, tables, marks);
}

void races_free(struct races *races)
{
	if (!races)
		return;
	for (size_t i = 0; i < races->count; i++) {
		free(races->spans[i]->lines);
		ranges_free(&races->spans[i]->wide);
		ranges_free(&races->spans[i]->raced);
		free(races->spans[i]);
	}
	map_free(&races->lines, NULL);
	map_free(&races->reached, NULL);
	scratch_close(&races->file);
	free(races->spans);
	free(races->pending);
	free(races);
}

uint64_t races_cut_off(const struct races *races)
{
	return races->cut_off;
}

static void start_span(struct races *races, struct span *span)
{
	ARRAY_ADD(races->pending, races->pending_count, races->pending_capacity) = span;
	races->pending_wide += span->wide.count;
	bring_back(races, span);
	for (struct line *line = span->lines; line < span->lines + span->line_count; line++) {
		void **slot = map_slot(&races->lines, line->number);

		line->next = *slot;
		*slot = line;
	}
}

static void end_span(struct races *races, struct span *span)
{
	races->pending_wide -= span->wide.count;
	for (struct line *line = span->lines; line < span->lines + span->line_count; line++) {
		struct line *first = map_take(&races->lines, line->number), **link = &first;

		while (*link != line)
			link = &(*link)->next;
		*link = line->next;
		if (first)
			*map_slot(&races->lines, line->number) = first;
	}
	free(span->lines);
	span->lines = NULL;
	ranges_free(&span->raced);
	span->raced = (struct ranges){};
}

static void move_to(struct races *races, uint64_t n)
{
	size_t kept = 0;

	while (races->started < races->count && races->spans[races->started]->since <= n)
		start_span(races, races->spans[races->started++]);
	races->next_change =
		races->started < races->count ? races->spans[races->started]->since : UINT64_MAX;
	for (size_t i = 0; i < races->pending_count; i++) {
		struct span *span = races->pending[i];

		if (span->last_n < n) {
			end_span(races, span);
			continue;
		}
		races->pending[kept++] = span;
		races->next_change = MIN(races->next_change, span->last_n + 1);
	}
	races->pending_count = kept;
}

struct access {
	const struct cursor_item *item;
	bool is_write;
	race_visitor *visit;
	void *context;
};

/* The access and @span, which comes later in the file, have these bytes in common. */
static void meet(const struct access *access, struct span *span, uint64_t start, uint64_t end,
		 bool span_writes)
{
	if (span->tid == access->item->thread->tid)
		return;
	if (span_writes)
		access->visit(access->context, start, end - start);
	if (access->is_write)
		ranges_set(&span->raced, start, end, span);
}

static void meet_bytes(const struct access *access, const struct line *line, uint64_t mask,
		       bool span_writes)
{
	const uint64_t base = line->number << RADIX_PAGE_BITS;

	while (mask) {
		uint64_t rest = mask & (mask + (mask & -mask)),
			 start = base + __builtin_ctzll(mask);

		meet(access, line->span, start, start + __builtin_popcountll(mask ^ rest),
		     span_writes);
		mask = rest;
	}
}

static void meet_line(const struct access *access, const struct line *line, struct range range)
{
	const uint64_t first = MAX(range.start, line->number << RADIX_PAGE_BITS);
	uint64_t mask;

	if (first >= range.end || first >> RADIX_PAGE_BITS != line->number)
		return;
	mask = radix_mask(first, radix_last(first, range.end));
	meet_bytes(access, line, mask & line->written, true);
	meet_bytes(access, line, mask & line->touched & ~line->written, false);
}

static void meet_lines(struct races *races, const struct access *access, struct range range)
{
	if (range.end - range.start > WIDE) {
		for (size_t i = 0; i < races->pending_count; i++)
			for (size_t j = 0; j < races->pending[i]->line_count; j++)
				meet_line(access, &races->pending[i]->lines[j], range);
		return;
	}
	for (uint64_t at = range.start; at < range.end; at = radix_last(at, range.end) + 1)
		for (const struct line *line = map_get(&races->lines, at >> RADIX_PAGE_BITS); line;
		     line = line->next)
			meet_line(access, line, range);
}

void races_visit(struct races *races, const struct cursor_item *item, const struct effect *effect,
		 race_visitor *visit, void *context)
{
	const struct access access = { item, effect->kind != EFFECT_SEEN, visit, context };
	struct range range = effect_range(effect), part;

	if (!is_access(effect))
		return;
	if (cursor_item_n(item) >= races->next_change)
		move_to(races, cursor_item_n(item));
	if (!races->pending_count)
		return;
	meet_lines(races, &access, range);
	if (!races->pending_wide && item->since == NOT_CONCURRENT)
		return;
	for (size_t i = 0; i < races->pending_count; i++) {
		struct span *span = races->pending[i];

		for_each_overlap(part, &span->wide, range.start, range.end)
			meet(&access, span, part.start, part.end, true);
		if (span->tid == item->thread->tid && span->since == item->since)
			for_each_overlap(part, &span->raced, range.start, range.end)
				visit(context, part.start, part.end - part.start);
	}
}
