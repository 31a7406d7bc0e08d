// SPDX-License-Identifier: GPL-2.0-only
/* What the engines and the filter's other files report. It calls none of them. */
#include "filter/filter_table.h"
#include "thread.h"

void tiptoe_filter_move(struct tiptoe_thread *thread, enum tiptoe_filter_event event)
{
	struct tiptoe_filter *filter = &thread->filter;
	const struct tiptoe_transition transition = tiptoe_transition(filter->state, event);

	if (WARN_ON_ONCE(!transition.is_legal))
		return;
	filter->state = transition.to;
	if (transition.adds_pause) {
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_PAUSE,
				  sizeof(struct tiptoe_record));
		filter->has_paused = true;
	}
	if (transition.cause)
		thread->causes = transition.cause;
}

static bool is_watched(const struct tiptoe_point *point, const struct tiptoe_access *access)
{
	u64 addr = untagged_addr(access->addr);
	u32 kind = access->flags & TIPTOE_ACCESS_WRITE ? TIPTOE_POINT_WRITE : TIPTOE_POINT_READ;

	return (point->kind == kind || point->kind == TIPTOE_POINT_ACCESS) &&
	       addr < point->addr + point->size && point->addr < addr + access->size;
}

/* Debug registers are off while a waiting thread is followed. */
void tiptoe_filter_accessed(struct tiptoe_thread *thread, const void *from, const void *end)
{
	struct tiptoe_filter *filter = &thread->filter;

	if (filter->state != TIPTOE_WAITING || filter->passing.now || !filter->table)
		return;
	for (; from < end; from = tiptoe_access_end(from))
		for (u32 i = 0; i < filter->table->point_count; i++)
			filter->has_accessed |= is_watched(&filter->table->points[i], from);
}

static void note_passing(struct tiptoe_filter *filter, u64 pc, enum tiptoe_flow flow)
{
	bool has_failed = flow == TIPTOE_FLOW_EXCLUSIVE_FAILED;
	bool stays_in_pair = !tiptoe_flow_changes_frame(flow) && flow != TIPTOE_FLOW_EXCLUSIVE_DONE;

	if (filter->passing.linger)
		filter->passing.linger = stays_in_pair ? filter->passing.linger - 1 : 0;
	filter->passing.retries = filter->passing.linger && (filter->passing.retries || has_failed);
	if (pc != filter->passing.pc)
		return;
	filter->passing.pc = 0;
	/* The trap has failed the pair, and natively its next try would trap again. */
	if (flow == TIPTOE_FLOW_EXCLUSIVE_OPEN || has_failed)
		filter->passing.linger = TIPTOE_EXCLUSIVE_PAIR_STEPS;
}

void tiptoe_filter_ran(struct tiptoe_thread *thread, u64 pc, enum tiptoe_flow flow)
{
	struct tiptoe_filter *filter = &thread->filter;

	filter->last.pc = pc;
	filter->last.target = tiptoe_arch_pc(&thread->arch);
	filter->last.flow = flow;
	filter->has_run = true;
	note_passing(filter, pc, flow);
	tiptoe_stacks_ran(thread, flow);
}

/* The interpreter must stop where the hook has something to compare. */
static void avoid_points(struct tiptoe_filter *filter, u64 pc)
{
	const bool awaits_hit = !filter->stacks.is_running || !filter->stacks.running.hit;
	struct tiptoe_span *window = &filter->window;

	for (u32 i = 0; i < filter->table->point_count; i++) {
		u32 kind = filter->table->points[i].kind;
		u64 addr = filter->table->points[i].addr;

		if (kind == TIPTOE_POINT_START ?
			    !awaits_hit :
			    kind != TIPTOE_POINT_STOP && filter->state != TIPTOE_WAITING)
			continue;
		if (addr == pc || kind > TIPTOE_POINT_STOP)
			*window = (struct tiptoe_span){};
		else if (addr > pc)
			window->end = min(window->end, addr);
		else if (window->end)
			window->start = max(window->start, addr + 1);
	}
}

bool tiptoe_filter_place_window(struct tiptoe_filter *filter, const struct tiptoe_code_range *range,
				u64 pc)
{
	struct tiptoe_span *window = &filter->window;
	u64 flags;

	*window = (struct tiptoe_span){ range->start, range->start + range->size };
	flags = tiptoe_table_zone(filter->table, pc, &window->start, &window->end);
	avoid_points(filter, pc);
	return filter->state != TIPTOE_WAITING &&
	       flags & (range->has_file ? TIPTOE_ZONE_FILE_CODE : TIPTOE_ZONE_OTHER_CODE);
}

bool tiptoe_filter_move_window(struct tiptoe_thread *thread, u64 pc)
{
	struct tiptoe_filter *filter = &thread->filter;

	return tiptoe_filter_place_window(filter, tiptoe_maps_fetched_from(&thread->maps), pc) ==
		       tiptoe_thread_is_recording(thread) &&
	       filter->window.end;
}
