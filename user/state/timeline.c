// SPDX-License-Identifier: MIT
#include "state/timeline.h"

#include <stdlib.h>

#include "qbdt_util.h"
#include "isa/a64/a64.h"
#include "state/index_builder.h"
#include "state/touches.h"

struct timeline *timeline_open(const struct trace *trace)
{
	const struct index_file *index = index_obtain(trace, false);
	struct cursor *cursor = index ? cursor_open(trace, 0) : NULL;
	struct timeline *timeline;

	if (!cursor)
		return NULL;
	cursor_use_index(cursor, index);
	timeline = xcalloc(1, sizeof(*timeline));
	*timeline = (struct timeline){ trace,
				       index,
				       index->summary.instructions,
				       cursor_index_tables(cursor),
				       frame_reader_create(index, cursor_index_tables(cursor)),
				       .cursor = cursor,
				       .decoder = decoder_create(cursor),
				       .marks = xcalloc(index_epoch_count(index), sizeof(bool)) };
	address_map_init(&timeline->map, &trace->modules);
	return timeline;
}

void timeline_close(struct timeline *timeline)
{
	if (!timeline)
		return;
	address_map_free(&timeline->map);
	frame_reader_destroy(timeline->frames);
	decoder_destroy(timeline->decoder);
	cursor_close(timeline->cursor);
	free(timeline->marks);
	free(timeline);
}

bool timeline_has_failed(const struct timeline *timeline)
{
	return decoder_has_failed(timeline->decoder);
}

int timeline_report_problem(struct timeline *timeline)
{
	cursor_seek(timeline->cursor, timeline->count);
	while (cursor_next(timeline->cursor))
		;
	return cursor_report_problem(timeline->cursor);
}

bool timeline_step_at(struct timeline *timeline, uint64_t n, struct timeline_step *step)
{
	const struct decoded_epoch *epoch;

	if (n >= timeline->count)
		return false;
	epoch = decoder_get(timeline->decoder, index_epoch_of(timeline->index, n), DECODED_STEPS,
			    NULL);
	if (n - epoch->n >= epoch->step_count)
		return false;
	decoded_unpack(epoch, n - epoch->n, &step->unpacked);
	step->discont = epoch->steps[n - epoch->n].discont;
	step->is_undecoded = epoch->steps[n - epoch->n].is_undecoded;
	return true;
}

const struct address_map *timeline_modules(struct timeline *timeline, uint64_t n)
{
	const struct module_table *modules = &timeline->trace->modules;
	size_t low = 0, high = modules->mapping_count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (modules->mappings[middle].n <= n)
			low = middle + 1;
		else
			high = middle;
	}
	address_map_seek(&timeline->map, low ? modules->mappings[low - 1].position + 1 : 0);
	return &timeline->map;
}

static uint64_t step_in_epoch(struct timeline *timeline, uint32_t number, uint64_t tid, uint64_t n,
			      bool backwards)
{
	const struct decoded_epoch *epoch =
		decoder_get(timeline->decoder, number, DECODED_STEPS, NULL);
	size_t at = n < epoch->n ? 0 : n - epoch->n;

	if (at > epoch->step_count)
		at = epoch->step_count;
	/* Going backwards, it wraps around past the first. */
	for (at -= backwards; at < epoch->step_count; at += backwards ? -1 : 1)
		if (epoch->actors[epoch->steps[at].actor].tid == tid)
			return epoch->n + at;
	return NO_MOMENT;
}

uint64_t timeline_thread_step(struct timeline *timeline, uint64_t tid, uint64_t n, bool backwards)
{
	const uint32_t own = index_epoch_of(timeline->index, n);
	const uint64_t found = step_in_epoch(timeline, own, tid, n, backwards);
	const struct touch_query query = { TOUCHES(THREAD), tid, tid + 1, backwards ? 0 : own + 1,
					   backwards ? own : index_epoch_count(timeline->index) };
	uint32_t other;

	if (found != NO_MOMENT)
		return found;
	other = touches_nearest(timeline->tables, &query, backwards);
	return other ? step_in_epoch(timeline, other - 1, tid, n, backwards) : NO_MOMENT;
}

bool timeline_registers_after(struct timeline *timeline, uint64_t tid, uint64_t n,
			      struct thread_registers *registers)
{
	const struct trace *trace = timeline->trace;
	struct timeline_step step;
	const struct qbdt_inst *inst = &step.unpacked.record.inst;
	struct arch_flow flow;

	n = timeline_thread_step(timeline, tid, n, true);
	if (!timeline_step_at(timeline, n, &step))
		return false;
	*registers = (struct thread_registers){ step.unpacked.before, inst->pc + inst->code_size, n,
						.is_after = true };
	if (trace->arch->flow(inst, &registers->state, &flow))
		registers->pc = flow.next & ~(flow.is_signed ? timeline_pac_mask(trace) : 0);
	qbdt_apply_inst(&registers->state, inst);
	return true;
}

bool timeline_registers(struct timeline *timeline, uint64_t tid, uint64_t n,
			struct thread_registers *registers)
{
	const uint64_t next = timeline_thread_step(timeline, tid, n, false);
	struct timeline_step step;
	const bool has_next = timeline_step_at(timeline, next, &step);

	if (has_next)
		*registers = (struct thread_registers){ step.unpacked.before,
							step.unpacked.record.pc, .n = next };
	/* What leads to its next instruction has yet to happen. */
	if (has_next && (next == n || !step.discont))
		return true;
	if (!timeline_registers_after(timeline, tid, n, registers))
		return has_next;
	registers->is_outside = has_next ? step.discont & (DISCONT_UNTRACED | DISCONT_GAP) :
					   timeline->trace->is_scoped;
	return true;
}

uint64_t timeline_call_of(struct timeline *timeline, uint64_t n)
{
	size_t count;
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, &count);

	n = count && frames->call_n.has ? frames->call_n.value : NO_MOMENT;
	free(frames);
	return n;
}

uint64_t timeline_end_of(struct timeline *timeline, uint64_t n, bool is_entered)
{
	size_t count, i = 0;
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, &count);

	while (is_entered && i < count && frames[i].call_n.has)
		i++;
	if (i == count || frame_reader_end(timeline->frames, &frames[i], &n) == FRAME_UNFINISHED)
		n = NO_MOMENT;
	free(frames);
	return n;
}

uint64_t timeline_return_of(struct timeline *timeline, uint64_t n)
{
	struct timeline_step last;

	n = timeline_end_of(timeline, n, false);
	return n != NO_MOMENT && timeline_step_at(timeline, n - 1, &last) ?
		       timeline_thread_step(timeline, last.unpacked.record.tid, n, false) :
		       NO_MOMENT;
}

uint64_t timeline_pac_mask(const struct trace *trace)
{
	return trace->process.type ? trace->process.process.pac_mask.value : A64_USUAL_PAC_MASK;
}
