// SPDX-License-Identifier: MIT
/* The public face of a timeline. */
#include <inttypes.h>
#include <stdlib.h>

#include "libtiptoe/sized.h"
#include "libtiptoe/tiptoe.h"
#include "state/memory_at.h"
#include "trace/loc_resolver.h"

#define KNOWN_FLAGS (2 * TIPTOE_SEARCH_HERE - 1)

_Static_assert((int)TIPTOE_BYTE_STALE == BYTE_STALE && (int)TIPTOE_BYTE_KNOWN == BYTE_KNOWN,
	       "the states are passed on as they are");

struct tiptoe_cursor {
	struct timeline *timeline;
	uint64_t n;
	struct timeline_step step;
	struct thread_registers registers;

	/* Lists are asked for an element at a time, so each is kept until the cursor moves. */
	struct thread_summary *threads;
	struct past_frame *frames;
	size_t thread_count, frame_count;
	uint64_t frames_n;
	struct memory_layout layout;
};

struct tiptoe_trace *tiptoe_trace_open(const char *path)
{
	return (struct tiptoe_trace *)trace_open(path, NULL);
}

void tiptoe_trace_close(struct tiptoe_trace *trace)
{
	trace_close((const struct trace *)trace);
}

struct tiptoe_cursor *tiptoe_cursor_new(struct tiptoe_trace *trace)
{
	struct timeline *timeline = timeline_open((const struct trace *)trace);

	if (timeline && !timeline_report_problem(timeline))
		return xmemdup(&(struct tiptoe_cursor){ .timeline = timeline },
			       sizeof(struct tiptoe_cursor));
	timeline_close(timeline);
	return NULL;
}

static void forget(struct tiptoe_cursor *cursor)
{
	free(cursor->threads);
	free(cursor->frames);
	cursor->threads = NULL;
	cursor->frames = NULL;
	memory_layout_free(&cursor->layout);
}

void tiptoe_cursor_free(struct tiptoe_cursor *cursor)
{
	if (!cursor)
		return;
	forget(cursor);
	timeline_close(cursor->timeline);
	free(cursor);
}

uint64_t tiptoe_cursor_count(const struct tiptoe_cursor *cursor)
{
	return cursor->timeline->count;
}

uint64_t tiptoe_cursor_tell(const struct tiptoe_cursor *cursor)
{
	return cursor->n;
}

static int outcome(const struct tiptoe_cursor *cursor, bool is_there)
{
	return timeline_has_failed(cursor->timeline) ? -1 : is_there;
}

static int move_to(struct tiptoe_cursor *cursor, uint64_t n)
{
	const int result = outcome(cursor, n != NO_MOMENT);

	if (result > 0) {
		forget(cursor);
		cursor->n = n;
	}
	return result;
}

int tiptoe_cursor_seek(struct tiptoe_cursor *cursor, uint64_t n)
{
	if (n <= cursor->timeline->count)
		return move_to(cursor, n) > 0 ? 0 : -1;
	return report_error("there is no instruction %" PRIu64 ": %s has %" PRIu64, n,
			    cursor->timeline->trace->path, cursor->timeline->count);
}

static uint64_t find_step(struct timeline *timeline, const struct timeline_query *query)
{
	if (query->first >= query->end)
		return NO_MOMENT;
	if (query->tid == ANY_THREAD)
		return query->backwards ? query->end - 1 : query->first;
	return timeline_thread_step(timeline, query->tid,
				    query->backwards ? query->end : query->first, query->backwards);
}

int tiptoe_cursor_find(struct tiptoe_cursor *cursor, const struct tiptoe_search *search)
{
	struct timeline *timeline = cursor->timeline;
	const uint64_t mask = timeline->trace->arch->address_mask;
	struct timeline_query query = { .end = timeline->count };
	struct tiptoe_search taken;
	struct timeline_hit hit;
	struct range range;
	bool is_here;

	if (sized_take(&taken, sizeof(taken), search, "tiptoe_search"))
		return -1;
	if (taken.flags & ~KNOWN_FLAGS)
		return report_error("this libtiptoe does not know the search flags 0x%" PRIx64,
				    taken.flags & ~KNOWN_FLAGS);
	if (taken.end && taken.end <= taken.start)
		return report_error("the search's range ends before it starts");
	is_here = taken.flags & TIPTOE_SEARCH_HERE;
	query.tid = taken.tid ?: ANY_THREAD;
	query.backwards = taken.flags & TIPTOE_SEARCH_BACKWARDS;
	if (query.backwards)
		query.end = cursor->n + (is_here && cursor->n < timeline->count);
	else
		query.first = cursor->n + !is_here;
	range = (struct range){ taken.start & mask, UINT64_MAX, &range };
	if (taken.end)
		range.end = range_end(range.start, taken.end - taken.start);
	query.runs = (struct ranges){ &range, .count = !!(taken.flags & TIPTOE_SEARCH_RUN) };
	query.reads = (struct ranges){ &range, .count = !!(taken.flags & TIPTOE_SEARCH_READ) };
	query.writes = (struct ranges){ &range, .count = !!(taken.flags & TIPTOE_SEARCH_WRITE) };
	if (!query.runs.count && !query.reads.count && !query.writes.count)
		return move_to(cursor, find_step(timeline, &query));
	return move_to(cursor, timeline_find(timeline, &query, &hit) ? hit.n : NO_MOMENT);
}

int tiptoe_cursor_to_call(struct tiptoe_cursor *cursor)
{
	return cursor->n < cursor->timeline->count ?
		       move_to(cursor, timeline_call_of(cursor->timeline, cursor->n)) :
		       0;
}

int tiptoe_cursor_to_return(struct tiptoe_cursor *cursor)
{
	return cursor->n < cursor->timeline->count ?
		       move_to(cursor, timeline_return_of(cursor->timeline, cursor->n)) :
		       0;
}

static struct tiptoe_code_place place_of(struct tiptoe_cursor *cursor, uint64_t pc)
{
	const struct location location = location_in(
		ranges_get(&timeline_modules(cursor->timeline, cursor->n)->ranges, pc), pc);
	const struct symbol *symbol = location.symbol;

	return (struct tiptoe_code_place){ pc, location.module ? location.module->name : NULL,
					   symbol ? symbol->mangled ?: symbol->name : NULL,
					   location.offset,
					   symbol ? location.offset - symbol->addr : 0 };
}

static int give(const struct tiptoe_cursor *cursor, void *to, const void *from, size_t size)
{
	sized_give(to, from, size);
	return outcome(cursor, true);
}

int tiptoe_cursor_get_step(struct tiptoe_cursor *cursor, struct tiptoe_step *step)
{
	const struct unpacked_record *own = &cursor->step.unpacked;
	const struct qbdt_inst *inst = &own->record.inst;
	struct timeline *timeline = cursor->timeline;

	if (!timeline_step_at(timeline, cursor->n, &cursor->step))
		return outcome(cursor, false);
	return give(cursor, step,
		    &(struct tiptoe_step){ .arch = timeline->trace->arch->qbdt_id,
					   own->record.tid,
					   place_of(cursor, inst->pc),
					   disassemble(timeline->cursor->disassembler, inst->pc,
						       inst->code, inst->code_size)
						   ->text,
					   &own->before,
					   inst },
		    sizeof(*step));
}

int tiptoe_cursor_read(struct tiptoe_cursor *cursor, uint64_t addr, size_t size, void *bytes,
		       uint8_t *states)
{
	struct memory_window window = { addr, size, bytes, .states = states };

	return memory_at(cursor->timeline, cursor->n, &window, 1) ?:
								    window.counts[BYTE_KNOWN] == size;
}

const char *tiptoe_cursor_register_name(const struct tiptoe_cursor *cursor, size_t slot)
{
	return slot < QBDT_MAX_SLOTS ? cursor->timeline->trace->arch->reg_names[slot] : NULL;
}

int tiptoe_cursor_locate(struct tiptoe_cursor *cursor, const char *loc, uint64_t *addr,
			 uint64_t *size)
{
	struct cursor *reader = cursor_open(cursor->timeline->trace, 0);
	const struct cursor_item *item = reader ? cursor_go_to(reader, cursor->n) : NULL;
	struct locspec found = {};
	const int result = reader ? locspec_resolve_at(reader, item ? item->record : NULL, loc,
						       INT64_MAX, &found) :
				    -1;

	cursor_close(reader);
	*addr = found.addr;
	*size = found.size;
	return result ?: 1;
}

int tiptoe_cursor_get_thread(struct tiptoe_cursor *cursor, size_t index,
			     struct tiptoe_thread_state *thread)
{
	const struct thread_registers *registers = &cursor->registers;
	const struct thread_summary *own;

	if (!cursor->threads)
		cursor->threads =
			history_threads(cursor->timeline->tables, cursor->n, &cursor->thread_count);
	own = index < cursor->thread_count ? &cursor->threads[index] : NULL;
	if (!own || !timeline_registers(cursor->timeline, own->tid, cursor->n, &cursor->registers))
		return outcome(cursor, false);
	return give(cursor, thread,
		    &(struct tiptoe_thread_state){ .tid = own->tid,
						   own->name,
						   place_of(cursor, registers->pc),
						   &registers->state,
						   registers->is_outside,
						   own->pointer.value,
						   own->pointer.has },
		    sizeof(*thread));
}

int tiptoe_cursor_get_frame(struct tiptoe_cursor *cursor, uint64_t tid, size_t index,
			    struct tiptoe_stack_frame *frame)
{
	struct timeline *timeline = cursor->timeline;
	const struct past_frame *own;
	uint64_t n = cursor->n;

	if (tid)
		n = timeline_registers(timeline, tid, n, &cursor->registers) ? cursor->registers.n :
									       NO_MOMENT;
	if (!timeline_step_at(timeline, n, &cursor->step))
		return outcome(cursor, false);
	if (!cursor->frames || cursor->frames_n != n) {
		free(cursor->frames);
		cursor->frames = frame_reader_stack(timeline->frames, n, &cursor->frame_count);
		cursor->frames_n = n;
	}
	if (index >= cursor->frame_count)
		return outcome(cursor, false);
	own = &cursor->frames[index];
	return give(cursor, frame,
		    &(struct tiptoe_stack_frame){
			    .place = place_of(cursor, index ? own[-1].from_pc :
							      cursor->step.unpacked.record.pc),
			    frame_kind_name(own->kind),
			    own->pc,
			    own->n,
			    own->call_n.value,
			    own->call_n.has },
		    sizeof(*frame));
}

int tiptoe_cursor_get_mapping(struct tiptoe_cursor *cursor, size_t index,
			      struct tiptoe_map_entry *mapping)
{
	struct meta_mapping own;

	if (!cursor->layout.ranges.count)
		history_layout(cursor->timeline->index, cursor->timeline->tables, cursor->n,
			       &cursor->layout);
	if (index >= cursor->layout.ranges.count)
		return outcome(cursor, false);
	own = memory_layout_get(&cursor->layout, index);
	return give(cursor, mapping,
		    &(struct tiptoe_map_entry){
			    .start = own.start, own.end, own.offset, own.rights, own.path },
		    sizeof(*mapping));
}
