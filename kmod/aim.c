// SPDX-License-Identifier: GPL-2.0-only
#include "aim.h"

#include <linux/sched/signal.h>

#include "flow.h"
#include "plan.h"
#include "questions.h"
#include "regions.h"
#include "replan.h"
#include "scope.h"

#define EXCLUSIVE_PAIR_STEPS 32
#define MAX_BINDING_BYTES 32 /* that a PLT pushes for the loader */

static bool is_triggered(const struct tiptoe_thread *thread)
{
	return tiptoe_recording_has(thread->recording, TIPTOE_TRIGGERED);
}

static bool begins_by_itself(const struct tiptoe_thread *thread)
{
	return !is_triggered(thread) && thread->aim.plan->flags & TIPTOE_FILTER_IN_REACH;
}

void tiptoe_aim_wake(struct tiptoe_thread *thread, u64 pc, bool by_access)
{
	thread->aim.woken = true;
	thread->aim.woken_by_access = by_access;
	thread->aim.woken_pc = pc;
}

static bool is_watched(const struct tiptoe_point *point, const struct tiptoe_access *access)
{
	u64 addr = untagged_addr(access->addr);
	u32 kind = access->flags & TIPTOE_ACCESS_WRITE ? TIPTOE_POINT_WRITE : TIPTOE_POINT_READ;

	return (point->kind == kind || point->kind == TIPTOE_POINT_ACCESS) &&
	       addr < point->addr + point->size && point->addr < addr + access->size;
}

/* Debug registers are off while a waiting thread is followed. */
void tiptoe_aim_accessed(struct tiptoe_thread *thread, const void *from, const void *end)
{
	struct tiptoe_aim *aim = &thread->aim;

	if (aim->stage != TIPTOE_WAITING || aim->passing.now || !aim->plan)
		return;
	while (from < end) {
		const struct tiptoe_access *access = from;

		for (u32 i = 0; i < aim->plan->point_count; i++)
			aim->has_accessed |= is_watched(&aim->plan->points[i], access);
		from = access->value +
		       (access->flags & TIPTOE_ACCESS_NO_VALUE ? 0 : DIV_ROUND_UP(access->size, 8));
	}
}

static void note_passing(struct tiptoe_aim *aim, u64 pc, enum tiptoe_flow flow)
{
	bool has_failed = flow == TIPTOE_FLOW_EXCLUSIVE_FAILED;
	bool stays_in_pair = !tiptoe_flow_changes_frame(flow) && flow != TIPTOE_FLOW_EXCLUSIVE_DONE;

	if (aim->passing.linger)
		aim->passing.linger = stays_in_pair ? aim->passing.linger - 1 : 0;
	aim->passing.retries = aim->passing.linger && (aim->passing.retries || has_failed);
	if (pc != aim->passing.pc)
		return;
	aim->passing.pc = 0;
	/* The trap has failed the pair, and natively its next try would trap again. */
	if (flow == TIPTOE_FLOW_EXCLUSIVE_OPEN || has_failed)
		aim->passing.linger = EXCLUSIVE_PAIR_STEPS;
}

void tiptoe_aim_ran(struct tiptoe_thread *thread, u64 pc, enum tiptoe_flow flow)
{
	struct tiptoe_aim *aim = &thread->aim;

	aim->last.pc = pc;
	aim->last.target = tiptoe_arch_pc(&thread->arch);
	aim->last.flow = flow;
	aim->has_run = true;
	note_passing(aim, pc, flow);
	tiptoe_stacks_ran(thread, flow);
}

static void begin_stretch(struct tiptoe_aim *aim)
{
	aim->stage = TIPTOE_APPROACHING;
	aim->has_run = aim->introduced = false;
	aim->passing.linger = 0;
}

static void end_stretch(struct tiptoe_thread *thread)
{
	struct tiptoe_aim *aim = &thread->aim;

	if (aim->stage != TIPTOE_APPROACHING) {
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_PAUSE,
				  sizeof(struct tiptoe_record));
		aim->has_paused = true;
	}
	aim->stage = TIPTOE_WAITING;
	aim->hit.number = 0;
	thread->quiet = true;
}

static bool is_at_stop(const struct tiptoe_aim *aim, u64 pc)
{
	return aim->has_run && tiptoe_plan_has_point(aim->plan, TIPTOE_POINT_STOP, pc);
}

static void check_end(struct tiptoe_thread *thread, u64 pc)
{
	struct tiptoe_aim *aim = &thread->aim;
	bool at_stop = is_at_stop(aim, pc), goes_on;

	if (at_stop) {
		tiptoe_stacks_stop(thread);
		aim->has_run = false;
	}
	goes_on = is_triggered(thread) ? tiptoe_stacks_have_hit(&aim->stacks) :
					 begins_by_itself(thread) && !at_stop;
	if (!goes_on)
		end_stretch(thread);
	if (at_stop && !is_triggered(thread)) {
		tiptoe_stream_commit(thread->stream);
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_POINT_REACHED);
	}
}

/* The thread's records are committed first: after a stop, the daemon takes only those. */
static void count_finished_hits(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;
	u32 *finished = &thread->aim.stacks.finished;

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
	hit->number = thread->aim.hit.number;
	hit->pc = thread->aim.hit.pc;
	hit->sp = thread->aim.hit.sp;
}

/* Within a stretch, a call on another stack is a hit too: it may outlast the first. */
static void check_trigger(struct tiptoe_thread *thread, bool at_start)
{
	struct tiptoe_recording *recording = thread->recording;
	struct tiptoe_aim *aim = &thread->aim;
	u64 hit;

	if (tiptoe_recording_stopped(recording) || !tiptoe_stacks_take_hit(thread))
		return;
	hit = count_hit(recording);
	if (hit || (at_start && atomic64_read(&recording->hits) <= recording->config.skip_hits))
		tiptoe_stacks_begin(thread, hit);
	if (!hit)
		return;
	aim->hit.number = hit;
	aim->hit.pc = tiptoe_arch_pc(&thread->arch);
	aim->hit.sp = tiptoe_arch_sp(&thread->arch) - TIPTOE_PUSHED_BY_CALL;
	if (aim->stage == TIPTOE_WAITING)
		begin_stretch(aim);
	else if (aim->introduced)
		add_hit(thread);
}

/* Whether a longjmp has taken the call's return away. A leaf runs with its caller's sp. */
static bool is_unwound(const struct tiptoe_aim *aim, struct tiptoe_frame now)
{
	if (!aim->stacks.running.on_signal_stack && __on_sig_stack(now.sp))
		return false;
	if (now.sp > aim->stacks.running.high)
		return tiptoe_activation_may_be_below(&aim->stacks.running, now.sp);
	return now.sp > aim->away.sp ||
	       (now.sp == aim->away.sp && now.return_addr != aim->away.return_addr);
}

/* A callback may pass the same places, but deeper in the stack, and a coroutine on another. */
static void check_return(struct tiptoe_thread *thread, u64 pc, u64 sp, bool at_trigger)
{
	struct tiptoe_aim *aim = &thread->aim;

	if (sp - aim->away.sp <= MAX_BINDING_BYTES && pc == aim->away.return_addr) {
		aim->stage = TIPTOE_OUTSIDE;
		tiptoe_aim_ran(thread, aim->last.pc, TIPTOE_FLOW_RETURN);
	} else if (at_trigger && is_unwound(aim, tiptoe_arch_frame(&thread->arch))) {
		tiptoe_stacks_stop(thread);
		end_stretch(thread);
	}
}

/* For a start point or a debug register that has begun nothing. */
static void pass(struct tiptoe_aim *aim, u64 pc, u64 sp, bool at_start)
{
	aim->passing.pc = pc;
	aim->passing.sp = sp;
	if (at_start && tiptoe_arch_is_in_exclusive_pair(pc)) {
		aim->passing.pair_pc = pc;
		aim->passing.linger = EXCLUSIVE_PAIR_STEPS;
		aim->passing.retries = false;
	}
}

unsigned int tiptoe_aim_check(struct tiptoe_thread *thread)
{
	u64 pc = tiptoe_arch_pc(&thread->arch), sp = tiptoe_arch_sp(&thread->arch);
	struct tiptoe_aim *aim = &thread->aim;
	bool woken = aim->woken && aim->woken_pc == pc, is_passing, at_start, at_trigger;

	if (unlikely(tiptoe_replan_is_due(thread)))
		return TIPTOE_WANT_AIM;
	is_passing = pc == aim->passing.pc && sp == aim->passing.sp;
	at_start = !is_passing && tiptoe_plan_has_point(aim->plan, TIPTOE_POINT_START, pc);
	at_trigger = (at_start && !(aim->passing.retries && pc == aim->passing.pair_pc)) ||
		     (!is_passing && woken && aim->woken_by_access) || aim->has_accessed;
	/* Then there is nothing to get past, and a step would hide the next instruction's access. */
	if (TIPTOE_WATCHES_FIRE_AFTERWARDS && aim->woken_by_access)
		woken = false;
	aim->woken = aim->has_accessed = false;

	if (aim->stage == TIPTOE_AWAY)
		check_return(thread, pc, sp, at_trigger);
	if (aim->stage != TIPTOE_AWAY)
		tiptoe_stacks_check(thread);
	if (aim->stage != TIPTOE_WAITING)
		check_end(thread, pc);
	if (unlikely(aim->stacks.finished)) {
		tiptoe_stream_commit(thread->stream);
		count_finished_hits(thread);
	}
	if (at_trigger)
		check_trigger(thread, at_start);
	if (aim->stage == TIPTOE_WAITING && !tiptoe_recording_stopped(thread->recording) &&
	    (tiptoe_stacks_have_hit(&aim->stacks) || begins_by_itself(thread)))
		begin_stretch(aim);
	aim->passing.now = false;
	if (aim->stage == TIPTOE_WAITING || aim->stage == TIPTOE_AWAY) {
		if (woken || at_start)
			pass(aim, pc, sp, at_start);
		aim->passing.now = woken || at_start || is_passing || aim->passing.linger;
		aim->window = (struct tiptoe_span){};
	}

	if (unlikely(aim->stacks.must_announce || tiptoe_recording_stopped(thread->recording)))
		return TIPTOE_WANT_AIM;
	if (aim->passing.now)
		return 0;
	if (aim->stage == TIPTOE_AWAY ||
	    (aim->stage == TIPTOE_WAITING && !tiptoe_stacks_are_tracked(thread)))
		return TIPTOE_WANT_AIM;
	return tiptoe_scope_check(thread, pc);
}

bool tiptoe_aim_runs_natively(const struct tiptoe_thread *thread)
{
	const struct tiptoe_aim *aim = &thread->aim;

	if (!thread->quiet || tiptoe_replan_is_due(thread) || aim->woken || aim->passing.now ||
	    aim->has_accessed || aim->stacks.has_transfer)
		return false;
	return aim->stage == TIPTOE_AWAY ||
	       (aim->stage == TIPTOE_WAITING && !begins_by_itself(thread) &&
		!tiptoe_stacks_are_tracked(thread));
}

/* Says all that a stretch's first instruction needs, as the daemon may have dropped earlier news. */
static void introduce(struct tiptoe_thread *thread)
{
	struct tiptoe_aim *aim = &thread->aim;

	if (tiptoe_recording_has(thread->recording, TIPTOE_UPCALL_BEFORE_FIRST) &&
	    !aim->has_asked_to_begin && !tiptoe_ask_plainly(thread, TIPTOE_UPCALL_BEGIN))
		return;
	aim->has_asked_to_begin = aim->introduced = true;
	tiptoe_maps_forget(&thread->maps);
	add_hit(thread);
	tiptoe_maps_report_program(thread);
	if (is_triggered(thread) || aim->has_recorded)
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, 0, TIPTOE_ALL_MEMORY);
	tiptoe_regions_at_start(thread);
}

int tiptoe_aim_work(struct tiptoe_thread *thread, unsigned int wants)
{
	struct tiptoe_aim *aim = &thread->aim;
	int err = tiptoe_replan(thread);

	if (err || tiptoe_replan_is_due(thread))
		return err;
	if (wants & TIPTOE_WANT_BEGIN)
		introduce(thread);
	/* A signal may have come between a call and its callee, before the hook could see that. */
	if (wants & TIPTOE_WANT_LEAVE ||
	    (aim->stage == TIPTOE_INSIDE && thread->causes & TIPTOE_CAUSE_SIGNAL))
		tiptoe_scope_leave(thread);
	if (aim->stacks.must_announce) {
		tiptoe_stacks_announce(thread);
		/* What the call has done so far must come first in the trace. */
		aim->has_paused = true;
	}
	/* A thread that runs natively may never come back to publish. */
	if (aim->has_paused && tiptoe_stream_publish(thread->stream))
		aim->has_paused = false;
	return 0;
}

void tiptoe_aim_end(struct tiptoe_thread *thread)
{
	tiptoe_stacks_end(thread);
	count_finished_hits(thread);
}

/* Debug registers outlive an exec. The new thread must free them before it claims its own. */
void tiptoe_aim_hand_over(struct tiptoe_aim *to, struct tiptoe_aim *from)
{
	swap(to->breakpoints, from->breakpoints);
}

void tiptoe_aim_destroy(struct tiptoe_aim *aim)
{
	tiptoe_breakpoints_release(&aim->breakpoints);
	tiptoe_plan_put(aim->plan);
}
