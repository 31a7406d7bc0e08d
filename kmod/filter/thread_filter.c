// SPDX-License-Identifier: GPL-2.0-only
#include "filter/thread_filter.h"

#include <linux/sched/signal.h>

#include "filter/filter_table.h"
#include "filter/scope.h"
#include "filter/table_updates.h"
#include "filter/upcall.h"
#include "kick.h"
#include "memory/mapping_changes.h"
#include "memory/regions.h"

#define MAX_BINDING_BYTES 32 /* that a PLT pushes for the loader */

static bool is_triggered(const struct tiptoe_thread *thread)
{
	return tiptoe_recording_has(thread->recording, TIPTOE_TRIGGERED) &&
	       !READ_ONCE(thread->recording->has_started_all);
}

static bool begins_by_itself(const struct tiptoe_thread *thread)
{
	return !is_triggered(thread) && thread->filter.table->flags & TIPTOE_FILTER_IN_REACH;
}

static void begin_interval(struct tiptoe_thread *thread)
{
	struct tiptoe_filter *filter = &thread->filter;

	tiptoe_filter_move(thread, TIPTOE_BEGIN);
	filter->has_run = filter->introduced = false;
	filter->passing.linger = 0;
}

static void end_interval(struct tiptoe_thread *thread)
{
	tiptoe_filter_move(thread, TIPTOE_END);
	thread->filter.hit.number = 0;
}

static bool is_at_stop(const struct tiptoe_filter *filter, u64 pc)
{
	return filter->has_run && tiptoe_table_has_point(filter->table, TIPTOE_POINT_STOP, pc);
}

static void check_end(struct tiptoe_thread *thread, u64 pc)
{
	struct tiptoe_filter *filter = &thread->filter;
	bool at_stop = is_at_stop(filter, pc), goes_on;

	if (at_stop) {
		tiptoe_stacks_stop(thread);
		filter->has_run = false;
	}
	goes_on = is_triggered(thread) ? tiptoe_stacks_have_hit(&filter->stacks) :
					 begins_by_itself(thread) && !at_stop;
	if (!goes_on)
		end_interval(thread);
	if (at_stop && !is_triggered(thread)) {
		tiptoe_stream_commit(thread->stream);
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_POINT_REACHED);
	}
}

/* The thread's records are committed first: after a stop, the daemon takes only those. */
static void count_finished_hits(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;
	u32 *finished = &thread->filter.stacks.finished;

	if (*finished &&
	    atomic64_add_return(*finished, &recording->finished_hits) == recording->config.max_hits)
		tiptoe_recording_stop(recording, TIPTOE_STOP_MAX_HITS);
	*finished = 0;
}

/* Returns the hit's number, or 0 if it is not to be recorded. */
static u64 count_hit(struct tiptoe_recording *recording)
{
	const struct tiptoe_start *config = &recording->config;
	u64 last = config->max_hits ? config->skip_hits + config->max_hits : U64_MAX;
	u64 before = atomic64_fetch_add_unless(&recording->hits, 1, last);

	return before >= config->skip_hits && before != last ? before + 1 : 0;
}

static void add_hit(struct tiptoe_thread *thread)
{
	struct tiptoe_hit *hit = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_HIT, sizeof(*hit));

	if (!hit)
		return;
	hit->number = thread->filter.hit.number;
	hit->pc = thread->filter.hit.pc;
	hit->sp = thread->filter.hit.sp;
}

/* Within an interval, a call on another stack is a hit too: it may outlast the first. */
static void check_trigger(struct tiptoe_thread *thread, bool at_start)
{
	struct tiptoe_recording *recording = thread->recording;
	const bool starts_all = tiptoe_recording_has(recording, TIPTOE_START_ALL);
	struct tiptoe_filter *filter = &thread->filter;
	u64 hit;

	if (tiptoe_recording_stopped(recording) || !is_triggered(thread) ||
	    (!starts_all && !tiptoe_stacks_take_hit(thread)))
		return;
	hit = count_hit(recording);
	if (starts_all && hit) {
		WRITE_ONCE(recording->has_started_all, true);
		filter->must_kick = true;
	} else if (!starts_all && (hit || (at_start && atomic64_read(&recording->hits) <=
							       recording->config.skip_hits))) {
		tiptoe_stacks_begin(thread, hit);
	}
	if (!hit)
		return;
	filter->hit.number = hit;
	filter->hit.pc = tiptoe_arch_pc(&thread->arch);
	filter->hit.sp = tiptoe_arch_sp(&thread->arch) - TIPTOE_PUSHED_BY_CALL;
	if (filter->state == TIPTOE_WAITING)
		begin_interval(thread);
	else if (filter->introduced)
		add_hit(thread);
}

/* Whether a longjmp has taken the call's return away. A leaf runs with its caller's sp. */
static bool is_unwound(const struct tiptoe_filter *filter, struct tiptoe_frame now)
{
	if (!filter->stacks.running.on_signal_stack && __on_sig_stack(now.sp))
		return false;
	if (now.sp > filter->stacks.running.high)
		return tiptoe_activation_may_be_below(&filter->stacks.running, now.sp);
	return now.sp > filter->native_call.sp ||
	       (now.sp == filter->native_call.sp &&
		now.return_addr != filter->native_call.return_addr);
}

/* A callback may pass the same places, but deeper in the stack, and a coroutine on another. */
static void check_return(struct tiptoe_thread *thread, u64 pc, u64 sp, bool at_trigger)
{
	struct tiptoe_filter *filter = &thread->filter;

	if (sp - filter->native_call.sp <= MAX_BINDING_BYTES &&
	    pc == filter->native_call.return_addr) {
		tiptoe_filter_move(thread, TIPTOE_RETURN);
		tiptoe_filter_ran(thread, filter->last.pc, TIPTOE_FLOW_RETURN);
	} else if (at_trigger && is_unwound(filter, tiptoe_arch_frame(&thread->arch))) {
		tiptoe_stacks_stop(thread);
		end_interval(thread);
	}
}

/* For a start point or a debug register that has begun nothing. */
static void pass(struct tiptoe_filter *filter, u64 pc, u64 sp, bool at_start)
{
	filter->passing.pc = pc;
	filter->passing.sp = sp;
	if (at_start && tiptoe_arch_is_in_exclusive_pair(pc)) {
		filter->passing.pair_pc = pc;
		filter->passing.linger = TIPTOE_EXCLUSIVE_PAIR_STEPS;
		filter->passing.retries = false;
	}
}

unsigned int tiptoe_filter_check(struct tiptoe_thread *thread)
{
	u64 pc = tiptoe_arch_pc(&thread->arch), sp = tiptoe_arch_sp(&thread->arch);
	struct tiptoe_filter *filter = &thread->filter;
	bool woken = filter->woken && filter->woken_pc == pc, is_passing, at_start, at_trigger;

	if (unlikely(tiptoe_table_is_stale(thread)))
		return TIPTOE_WORK_FILTER;
	is_passing = pc == filter->passing.pc && sp == filter->passing.sp;
	at_start = !is_passing && tiptoe_table_has_point(filter->table, TIPTOE_POINT_START, pc);
	at_trigger = (at_start && !(filter->passing.retries && pc == filter->passing.pair_pc)) ||
		     (!is_passing && woken && filter->woken_by_access) || filter->has_accessed;
	/* Then there is nothing to get past, and a step would hide the next instruction's access. */
	if (TIPTOE_WATCHES_FIRE_AFTERWARDS && filter->woken_by_access)
		woken = false;
	filter->woken = filter->has_accessed = false;

	if (filter->state == TIPTOE_IN_NATIVE_CALL)
		check_return(thread, pc, sp, at_trigger);
	if (filter->state != TIPTOE_IN_NATIVE_CALL)
		tiptoe_stacks_check(thread);
	if (filter->state != TIPTOE_WAITING)
		check_end(thread, pc);
	if (unlikely(filter->stacks.finished)) {
		tiptoe_stream_commit(thread->stream);
		count_finished_hits(thread);
	}
	if (at_trigger)
		check_trigger(thread, at_start);
	if (filter->state == TIPTOE_WAITING && !tiptoe_recording_stopped(thread->recording) &&
	    (tiptoe_stacks_have_hit(&filter->stacks) || begins_by_itself(thread)))
		begin_interval(thread);
	filter->passing.now = false;
	if (filter->state == TIPTOE_WAITING || filter->state == TIPTOE_IN_NATIVE_CALL) {
		if (woken || at_start)
			pass(filter, pc, sp, at_start);
		filter->passing.now = woken || at_start || is_passing || filter->passing.linger;
		filter->window = (struct tiptoe_span){};
	}

	if (unlikely(filter->stacks.must_announce || filter->must_kick ||
		     tiptoe_recording_stopped(thread->recording)))
		return TIPTOE_WORK_FILTER;
	if (filter->passing.now)
		return 0;
	if (filter->state == TIPTOE_IN_NATIVE_CALL ||
	    (filter->state == TIPTOE_WAITING && !tiptoe_stacks_are_tracked(thread)))
		return TIPTOE_WORK_FILTER;
	return tiptoe_scope_check(thread, pc);
}

bool tiptoe_filter_runs_natively(const struct tiptoe_thread *thread)
{
	const struct tiptoe_filter *filter = &thread->filter;

	if (tiptoe_thread_is_recording(thread) || tiptoe_table_is_stale(thread) || filter->woken ||
	    filter->passing.now || filter->has_accessed || filter->stacks.has_transfer)
		return false;
	return filter->state == TIPTOE_IN_NATIVE_CALL ||
	       (filter->state == TIPTOE_WAITING && !begins_by_itself(thread) &&
		!tiptoe_stacks_are_tracked(thread));
}

/* Adds all records that an interval's first instruction needs: the daemon may have dropped earlier ones. */
static void introduce(struct tiptoe_thread *thread)
{
	struct tiptoe_filter *filter = &thread->filter;

	if (tiptoe_recording_has(thread->recording, TIPTOE_UPCALL_BEFORE_FIRST) &&
	    !filter->has_made_begin_upcall && !tiptoe_upcall_plain(thread, TIPTOE_UPCALL_BEGIN))
		return;
	filter->has_made_begin_upcall = filter->introduced = true;
	tiptoe_maps_forget(&thread->maps);
	add_hit(thread);
	tiptoe_maps_report_program(thread);
	if (filter->may_have_run || filter->has_recorded)
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, 0, TIPTOE_ALL_MEMORY);
	tiptoe_mappings_at_start(thread);
}

int tiptoe_filter_work(struct tiptoe_thread *thread, unsigned int pending)
{
	struct tiptoe_filter *filter = &thread->filter;
	int err = tiptoe_table_update(thread);

	if (err || tiptoe_table_is_stale(thread))
		return err;
	if (filter->must_kick)
		tiptoe_kick_all(thread->recording);
	filter->must_kick = false;
	if (pending & TIPTOE_WORK_BEGIN)
		introduce(thread);
	/* A signal may have come between a call and its callee, before the hook could see that. */
	if (pending & TIPTOE_WORK_LEAVE ||
	    (filter->state == TIPTOE_IN_SCOPE && thread->causes & TIPTOE_CAUSE_SIGNAL))
		tiptoe_scope_leave(thread);
	if (filter->stacks.must_announce) {
		tiptoe_stacks_announce(thread);
		/* What the call has done so far must come first in the trace. */
		filter->has_paused = true;
	}
	/* A thread that runs natively may never come back to publish. */
	if (filter->has_paused && tiptoe_stream_publish(thread->stream))
		filter->has_paused = false;
	return 0;
}

void tiptoe_filter_end(struct tiptoe_thread *thread)
{
	tiptoe_stacks_end(thread);
	count_finished_hits(thread);
}

/* Debug registers outlive an exec. The new thread must free them before it claims its own. */
void tiptoe_filter_hand_over(struct tiptoe_filter *to, struct tiptoe_filter *from)
{
	swap(to->breakpoints, from->breakpoints);
}

void tiptoe_filter_destroy(struct tiptoe_filter *filter)
{
	tiptoe_breakpoints_release(&filter->breakpoints);
	tiptoe_table_put(filter->table);
}
