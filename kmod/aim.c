// SPDX-License-Identifier: GPL-2.0-only
#include "aim.h"

#include <linux/sched/signal.h>

#include "plan.h"
#include "questions.h"
#include "regions.h"
#include "replan.h"
#include "scope.h"

#define EXCLUSIVE_PAIR_STEPS 32

static bool is_triggered(const struct tiptoe_thread *thread)
{
	return tiptoe_recording_has(thread->recording, TIPTOE_TRIGGERED);
}

static bool begins_by_itself(const struct tiptoe_thread *thread)
{
	return !is_triggered(thread) && thread->aim.plan->flags & TIPTOE_PLAN_IN_REACH;
}

void tiptoe_aim_wake(struct tiptoe_thread *thread, u64 pc, bool by_access)
{
	thread->aim.woken = true;
	thread->aim.woken_by_access = by_access;
	thread->aim.woken_pc = pc;
}

static void note_passing(struct tiptoe_aim *aim, u64 pc, enum tiptoe_flow flow)
{
	bool stays_in_pair = flow == TIPTOE_FLOW_OTHER || flow == TIPTOE_FLOW_JUMP ||
			     flow == TIPTOE_FLOW_EXCLUSIVE_OPEN;

	if (aim->passing.linger)
		aim->passing.linger = stays_in_pair ? aim->passing.linger - 1 : 0;
	if (pc != aim->passing.pc)
		return;
	aim->passing.pc = 0;
	/* The trap has failed the pair, and natively its next try would trap again. */
	if (flow == TIPTOE_FLOW_EXCLUSIVE_OPEN)
		aim->passing.linger = EXCLUSIVE_PAIR_STEPS;
}

/* Depths on two stacks cannot be compared. A handler on another one never ends a stretch. */
static bool is_on_other_stack(const struct tiptoe_aim *aim, u64 sp)
{
	return !aim->on_signal_stack && __on_sig_stack(sp);
}

void tiptoe_aim_ran(struct tiptoe_thread *thread, u64 pc, enum tiptoe_flow flow)
{
	struct tiptoe_aim *aim = &thread->aim;
	struct tiptoe_frame frame;

	aim->last.pc = pc;
	aim->last.target = tiptoe_arch_pc(&thread->arch);
	aim->last.flow = flow;
	aim->has_run = true;
	note_passing(aim, pc, flow);
	if (!aim->hit || is_on_other_stack(aim, tiptoe_arch_sp(&thread->arch)))
		return;
	frame = tiptoe_arch_frame(&thread->arch);
	if (flow != TIPTOE_FLOW_CALL)
		frame.sp -= TIPTOE_PUSHED_BY_CALL;
	aim->has_returned |= tiptoe_frames_follow(&aim->frames, flow, frame, aim->last.target);
	aim->deep_sp = aim->frames.callee.sp;
}

static void begin_stretch(struct tiptoe_thread *thread, u64 hit)
{
	struct tiptoe_aim *aim = &thread->aim;

	aim->stage = TIPTOE_APPROACHING;
	aim->hit = hit;
	aim->frames = (struct tiptoe_frames){ .trigger = tiptoe_arch_frame(&thread->arch) };
	aim->deep_sp = hit ? 0 : U64_MAX;
	aim->on_signal_stack = __on_sig_stack(aim->frames.trigger.sp);
	aim->has_run = aim->has_returned = aim->introduced = false;
	aim->passing.linger = 0;
}

static void finish_hit(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;

	if (thread->aim.hit &&
	    atomic64_inc_return(&recording->finished_hits) == recording->config.max_hits)
		tiptoe_recording_stop(recording, TIPTOE_STOP_MAX_HITS);
	thread->aim.hit = 0;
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
	thread->quiet = true;
	/* Before the stop that may follow, after which the daemon takes what is committed. */
	tiptoe_stream_commit(thread->stream);
	finish_hit(thread);
}

static bool is_at_stop(const struct tiptoe_aim *aim, u64 pc)
{
	return aim->has_run && tiptoe_plan_has_point(aim->plan, TIPTOE_POINT_STOP, pc);
}

static void check_end(struct tiptoe_thread *thread, u64 pc)
{
	struct tiptoe_aim *aim = &thread->aim;
	bool at_stop = is_at_stop(aim, pc);

	if (at_stop || aim->has_returned || (!is_triggered(thread) && !begins_by_itself(thread)))
		end_stretch(thread);
	if (at_stop && !is_triggered(thread))
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_POINT_REACHED);
}

/* Returns the hit's number, or 0 if it is not to be recorded. */
static u64 count_hit(struct tiptoe_recording *recording)
{
	const struct tiptoe_start *config = &recording->config;
	u64 last = config->max_hits ? config->skip_hits + config->max_hits : U64_MAX;
	u64 before = atomic64_fetch_add_unless(&recording->hits, 1, last);

	return before >= config->skip_hits && before != last ? before + 1 : 0;
}

/* Whether a longjmp has taken the call's return away. A leaf runs with its caller's sp. */
static bool is_unwound(const struct tiptoe_aim *aim, struct tiptoe_frame now)
{
	return !is_on_other_stack(aim, now.sp) &&
	       (now.sp > aim->away.sp ||
		(now.sp == aim->away.sp && now.return_addr != aim->away.return_addr));
}

/* A callback may pass the same places, but deeper in the stack. */
static void check_return(struct tiptoe_thread *thread, u64 pc, u64 sp, bool at_trigger)
{
	struct tiptoe_aim *aim = &thread->aim;

	if (sp >= aim->away.sp && pc == aim->away.return_addr) {
		aim->stage = TIPTOE_OUTSIDE;
		tiptoe_aim_ran(thread, aim->last.pc, TIPTOE_FLOW_RETURN);
	} else if (at_trigger && is_unwound(aim, tiptoe_arch_frame(&thread->arch))) {
		end_stretch(thread);
	}
}

unsigned int tiptoe_aim_check(struct tiptoe_thread *thread)
{
	u64 pc = tiptoe_arch_pc(&thread->arch), sp = tiptoe_arch_sp(&thread->arch);
	struct tiptoe_aim *aim = &thread->aim;
	bool woken = aim->woken && aim->woken_pc == pc, is_passing, at_start, at_trigger;
	u64 hit;

	if (unlikely(tiptoe_replan_is_due(thread)))
		return TIPTOE_WANT_AIM;
	is_passing = pc == aim->passing.pc && sp == aim->passing.sp;
	at_start = !is_passing && tiptoe_plan_has_point(aim->plan, TIPTOE_POINT_START, pc);
	at_trigger = at_start || (!is_passing && woken && aim->woken_by_access);
	/* Then there is nothing to get past, and a step would hide the next instruction's access. */
	if (TIPTOE_WATCHES_FIRE_AFTERWARDS && aim->woken_by_access)
		woken = false;
	aim->woken = false;

	if (aim->stage == TIPTOE_AWAY)
		check_return(thread, pc, sp, at_trigger);
	if (aim->stage != TIPTOE_WAITING)
		check_end(thread, pc);
	if (aim->stage == TIPTOE_WAITING && !tiptoe_recording_stopped(thread->recording)) {
		hit = at_trigger ? count_hit(thread->recording) : 0;
		if (hit || begins_by_itself(thread))
			begin_stretch(thread, hit);
	}
	aim->passing.now = false;
	if (aim->stage != TIPTOE_WAITING && aim->stage != TIPTOE_AWAY)
		return tiptoe_scope_check(thread, pc);

	if (woken || at_start) {
		aim->passing.pc = pc;
		aim->passing.sp = sp;
	}
	aim->passing.now = woken || at_start || is_passing || aim->passing.linger;
	aim->window = (struct tiptoe_span){};
	return aim->passing.now ? 0 : TIPTOE_WANT_AIM;
}

bool tiptoe_aim_runs_natively(const struct tiptoe_thread *thread)
{
	const struct tiptoe_aim *aim = &thread->aim;

	if (!thread->quiet || tiptoe_replan_is_due(thread) || aim->woken || aim->passing.now)
		return false;
	return aim->stage == TIPTOE_AWAY ||
	       (aim->stage == TIPTOE_WAITING && !begins_by_itself(thread));
}

/* Says all that a stretch's first instruction needs, as the daemon may have dropped earlier news. */
static void introduce(struct tiptoe_thread *thread)
{
	struct tiptoe_aim *aim = &thread->aim;
	struct tiptoe_hit *hit;

	if (tiptoe_recording_has(thread->recording, TIPTOE_ASK_BEFORE_FIRST) &&
	    !aim->has_asked_to_begin && !tiptoe_ask_plainly(thread, TIPTOE_ASK_TO_BEGIN))
		return;
	aim->has_asked_to_begin = aim->introduced = true;
	tiptoe_maps_forget(&thread->maps);
	hit = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_HIT, sizeof(*hit));
	if (hit)
		hit->number = aim->hit;
	tiptoe_maps_report_program(thread);
	if (aim->hit || aim->has_recorded)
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
	if (wants & TIPTOE_WANT_LEAVE)
		tiptoe_scope_leave(thread);
	/* A thread that runs natively may never come back to publish. */
	if (aim->has_paused && tiptoe_stream_publish(thread->stream))
		aim->has_paused = false;
	return 0;
}

void tiptoe_aim_end(struct tiptoe_thread *thread)
{
	finish_hit(thread);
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
