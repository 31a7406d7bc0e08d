// SPDX-License-Identifier: MIT
/*
 * A branch is judged when its target is known: at the thread's next instruction, or at the signal
 * or the exit from the recorded code that comes first.
 */
#include "flow/tracker.h"

#include <stdlib.h>
#include <string.h>

#include "arch/slots.h"
#include "common/alloc.h"
#include "flow/branches.h"
#include "read/output.h"

#define MAX_STUB_INSTRUCTIONS 8
#define MIN_SIGNAL_FRAME 512

static void note_words(struct tracked_thread *thread, const struct qbdt_inst *inst)
{
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		uint64_t end = range_end(access->addr, access->size), addr = access->addr & ~3ULL;

		for (int left = STACK_WORDS; left && addr < end; left--, addr += 4) {
			typeof(*thread->words) *word = &thread->words[addr / 4 % STACK_WORDS];

			if (access->value && addr >= access->addr && addr + 4 <= end) {
				word->addr = addr;
				memcpy(&word->value,
				       (const char *)access->value + (addr - access->addr), 4);
			} else if (word->addr == addr && access->direction & QBDT_WRITE) {
				word->addr = 0;
			}
		}
	}
}

/* @above is how far above the stack pointer the first argument on the stack would be. */
static uint8_t read_args(const struct tracker *tracker, const struct qbdt_state *state,
			 unsigned int above, uint64_t *args)
{
	const struct calling *calling = tracker->shared.calling;
	uint64_t addr = state->regs[tracker->shared.trace->arch->sp_slot] + above;
	uint8_t count = 0;

	for (; count < calling->arg_count; count++)
		args[count] = state->regs[calling->arg_slots[count]];
	for (; !calling->arg_count && count < FRAME_MAX_ARGS; addr += 4) {
		if (!addr || tracker->thread->words[addr / 4 % STACK_WORDS].addr != addr)
			break;
		args[count++] = tracker->thread->words[addr / 4 % STACK_WORDS].value;
	}
	return count;
}

/* @state is NULL if the frame's arguments are not known. */
static struct open_frame *push_entered(struct tracker *tracker, enum frame_kind kind, uint64_t pc,
				       uint64_t sp, const struct qbdt_state *state)
{
	struct open_frame *entered = branches_push_uncalled(tracker, kind, pc, sp);

	if (entered && state)
		entered->frame.arg_count = read_args(
			tracker, state, tracker->shared.calling->pushed, entered->frame.args);
	return entered;
}

/* A signal tells where the last instruction had led. */
static void judge_interrupted(struct tracker *tracker)
{
	if (tracker->thread->interrupted_pc)
		branches_judge(tracker, tracker->thread->interrupted_pc, false);
}

static void end_thread(struct tracker *tracker)
{
	struct tracked_thread *thread = tracker->thread;

	judge_interrupted(tracker);
	if (thread->step.control.kind == CONTROL_RETURN && thread->stack.depth)
		branches_try_return(tracker, 0, thread->step.sp);
	thread->step.control.kind = CONTROL_NONE;
	stack_cut(&thread->stack, 0, FRAME_UNFINISHED, NULL);
	json_decref(thread->strings);
	thread->strings = NULL;
	free(thread->stack.frames);
	thread->stack.frames = NULL;
	thread->stack.capacity = 0;
}

/* @state is NULL if the handler is not recorded. */
static void enter_handler(struct tracker *tracker, uint64_t pc, uint64_t sp,
			  const struct qbdt_state *state)
{
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *entered = push_entered(tracker, FRAME_SIGNAL, pc, sp, state);

	if (entered) {
		entered->frame.signal = thread->signals & UINT8_MAX;
		entered->frame.is_untraced = !state;
		entered->signals_below = thread->signals >> 8;
	}
	thread->signals = 0;
	stack_announce(&thread->stack);
}

/* Returns whether another handler had been set up beneath it. */
static bool leave_handler(struct tracked_thread *thread)
{
	const struct open_frame *handler = stack_handler(&thread->stack);
	uint64_t below;

	if (!handler)
		return false;
	below = handler->signals_below;
	stack_cut(&thread->stack, handler->frame.depth + 1, FRAME_UNWOUND, NULL);
	stack_cut(&thread->stack, handler->frame.depth, FRAME_RETURNED, NULL);
	if (thread->stack.depth)
		thread->step.sp = stack_top(&thread->stack)->callee_sp;
	thread->signals = thread->signals ? below << 8 | thread->signals : below;
	return below;
}

/* Whether a sigreturn was among the code that was not recorded. */
static bool has_left_handler(const struct stack *stack, uint64_t sp)
{
	const struct open_frame *top = stack_top(stack);

	if (!top || top->frame.kind != FRAME_SIGNAL)
		return false;
	return top->has_returned ||
	       (top->frame.is_untraced && stack->depth > 1 && sp == top[-1].callee_sp);
}

/* After code that was not recorded. */
static void come_back(struct tracker *tracker, const struct replay_item *item, uint64_t sp)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_state *state = record->before;
	struct tracked_thread *thread = tracker->thread;
	struct stack *stack = &thread->stack;
	struct place place = places_find(&tracker->shared.trace->places, record->pc);
	const struct open_frame *top = stack_top(stack);
	bool is_landed = false;

	/* Back from another stack, the call that left this one is on top again. */
	if (top->base && !returns_to(top, record->pc))
		is_landed = branches_land(tracker, record->pc, sp);
	top = stack_top(stack);
	if (returns_to(top, record->pc) && sp >= top->top) {
		stack_leave(stack, FRAME_RETURNED,
			    state->regs[tracker->shared.trace->arch->result_slot]);
		return;
	}
	is_landed |= branches_land(tracker, record->pc, sp);
	if (!is_landed && !top->frame.is_untraced && sp < thread->step.sp &&
	    (!place.symbol || place.symbol != top->symbol))
		push_entered(tracker, FRAME_RUNNING, record->pc, sp, NULL);
	top = stack_top(stack);
	if (top->frame.is_untraced && top->frame.pc != record->pc) {
		if (item->arrival & ARRIVED_FROM_UNTRACED)
			push_entered(tracker, FRAME_CALLBACK, record->pc, sp, state);
		else
			push_entered(tracker, FRAME_RUNNING, record->pc, sp, NULL);
	}
	stack_announce(stack);
}

static void arrive(struct tracker *tracker, const struct replay_item *item, uint64_t sp)
{
	struct tracked_thread *thread = tracker->thread;
	const struct step *step = &thread->step;
	const unsigned int arrival = item->arrival;
	bool in_handler = thread->handler_pc == item->record->pc;

	if (arrival & ARRIVED_AT_START)
		end_thread(tracker);
	judge_interrupted(tracker);
	/* Nothing marks a call that was stepped over. */
	if (step->control.kind == CONTROL_RETURN ||
	    (step->control.target &&
	     (step->control.kind == CONTROL_CALL ||
	      (step->control.kind == CONTROL_JUMP && !step->control.is_direct))))
		branches_judge(tracker, step->control.target, arrival & ARRIVED_AFTER_GAP);
	thread->step.control.kind = CONTROL_NONE;
	if (arrival & ARRIVED_FROM_UNTRACED ? has_left_handler(&thread->stack, sp) :
					      arrival & ARRIVED_BY_SIGRETURN)
		in_handler |= leave_handler(thread);
	if (in_handler)
		enter_handler(tracker, item->record->pc, sp, item->record->before);
	else if (thread->stack.depth && (arrival & ~(ARRIVED_BY_SIGRETURN | ARRIVED_BY_KERNEL)))
		come_back(tracker, item, sp);
	else if (thread->stack.depth && sp != step->sp)
		branches_land(tracker, item->record->pc, sp);
}

static void take_step(struct tracker *tracker, const struct qbdt_record *record, uint64_t sp)
{
	const struct arch *arch = tracker->shared.trace->arch;
	const struct calling *calling = tracker->shared.calling;
	const struct qbdt_inst *inst = &record->inst;
	struct step *step = &tracker->thread->step;
	struct arch_flow flow;

	step->control = arch->control(inst->pc, inst->code, inst->code_size);
	step->pc = inst->pc;
	step->next_pc = inst->pc + inst->code_size;
	step->sp = slot_after(inst, arch->sp_slot, sp);
	if (!calling->arg_count)
		note_words(tracker->thread, inst);
	if (step->control.kind == CONTROL_SYSCALL || step->control.kind == CONTROL_REPEAT) {
		stack_announce(&tracker->thread->stack);
		step->control.kind = CONTROL_NONE;
	}
	if (!step->control.kind)
		return;
	/* Before a gap, what it did to the registers is not known. */
	if (step->control.kind == CONTROL_RETURN && step->sp == sp)
		step->sp += calling->pushed;
	step->sp_before = sp;
	step->result = record->before->regs[arch->result_slot];
	step->arg_count =
		read_args(tracker, record->before,
			  step->control.kind == CONTROL_CALL ? 0 : calling->pushed, step->args);
	if (!step->control.is_direct)
		step->control.target =
			arch->flow(inst, record->before, &flow) && !flow.is_signed ? flow.next : 0;
}

static struct frame *feed_inst(struct tracker *tracker, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const uint64_t sp = record->before->regs[tracker->shared.trace->arch->sp_slot];
	const uint64_t top_now = sp + tracker->shared.calling->pushed;
	struct stack *stack = &tracker->thread->stack;
	struct open_frame *top;

	if (item->arrival)
		arrive(tracker, item, sp);
	else
		branches_judge(tracker, record->pc, false);
	tracker->thread->interrupted_pc = tracker->thread->handler_pc = 0;
	if (!stack->depth) {
		struct place place = places_find(&tracker->shared.trace->places, record->pc);

		push_entered(tracker, FRAME_RUNNING, record->pc, sp,
			     place_starts_symbol(&place) ? record->before : NULL);
		stack_announce(stack);
	}
	top = stack_top(stack);
	top->frame.is_untraced = false;
	top->has_used_stack |= top_now < top->top;
	if (top->frame.kind == FRAME_RUNNING && top_now > top->top &&
	    stack_is_near(top_now, top->top))
		top->top = top_now;
	take_step(tracker, record, sp);
	stack->executed++;
	stack->end_n = record->n + 1;
	if (++top->frame.own_instructions > MAX_STUB_INSTRUCTIONS && !top->is_announced)
		stack_announce(stack);
	return &top->frame;
}

static json_t *strings_json(const struct qbdt_call *call)
{
	json_t *list = json_array();

	for (const struct qbdt_call_string *string = call->strings;
	     string < call->strings + call->string_count; string++)
		if (!string->unreadable)
			json_array_append_new(
				list,
				json_pack("{si so sb}", "arg", string->arg, "text",
					  json_from_bytes(string->text.data, string->text.size),
					  "truncated", string->truncated));
	return list;
}

/* The thread goes on at @pc, which is not recorded. */
static void go_outside(struct tracker *tracker, uint64_t pc)
{
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *top;

	if (pc && pc == thread->handler_pc) {
		judge_interrupted(tracker);
		if (thread->stack.depth)
			enter_handler(tracker, pc, thread->step.sp - MIN_SIGNAL_FRAME, NULL);
		thread->handler_pc = 0;
	} else {
		branches_judge(tracker, pc, true);
	}
	top = stack_top(&thread->stack);
	if (top && top->frame.is_untraced && !top->frame.strings)
		top->frame.strings = thread->strings;
	else
		json_decref(thread->strings);
	thread->strings = NULL;
}

static void feed_event(struct tracker *tracker, const struct meta_line *event)
{
	struct tracked_thread *thread = tracker->thread;

	if (event->type == META_SIGNAL) {
		if (!thread->interrupted_pc)
			thread->interrupted_pc = meta_get_number(event->json, "pc");
		if (meta_get_flag(event->json, "handled"))
			thread->signals = thread->signals << 8 |
					  (meta_get_number(event->json, "signal") & UINT8_MAX);
	} else if (event->type == META_THREAD_END ||
		   (event->type == META_RESUME && meta_lists(event->json, "causes", "trigger"))) {
		end_thread(tracker);
	}
	if (event->type == META_RESUME && meta_lists(event->json, "causes", "signal"))
		thread->handler_pc = meta_get_number(event->json, "pc");
}

static void switch_thread(struct tracker *tracker, uint64_t tid)
{
	void **slot = map_slot(&tracker->by_tid, tid);

	if (!*slot) {
		struct tracked_thread *thread = *slot = xcalloc(1, sizeof(*thread));

		thread->stack = (struct stack){ .shared = &tracker->shared, .tid = tid };
		STAILQ_INSERT_TAIL(&tracker->threads, thread, link);
	}
	tracker->thread = *slot;
}

struct frame *tracker_feed(struct tracker *tracker, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	if (!item->thread)
		return NULL;
	if (!tracker->thread || tracker->thread->stack.tid != item->thread->tid)
		switch_thread(tracker, item->thread->tid);
	tracker->thread->stack.now = record ? record->n : item->event->n;
	if (!record) {
		feed_event(tracker, item->event);
	} else if (record->kind == QBDT_INST) {
		return feed_inst(tracker, item);
	} else if (record->kind == QBDT_EVENT && record->event.type == QBDT_XFER_CALL) {
		go_outside(tracker, record->event.addr);
	} else if (record->kind == QBDT_CALL) {
		json_decref(tracker->thread->strings);
		tracker->thread->strings = strings_json(&record->call);
	} else if (record->kind == QBDT_SVC && !meta_get_flag(item->syscall, "alone")) {
		if (!tracker->thread->interrupted_pc)
			branches_judge(tracker, record->pc, false);
		stack_announce(&tracker->thread->stack);
	}
	return NULL;
}

struct tracker *tracker_new(struct replay *trace, struct tracker_hooks hooks)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->shared = (struct stacks){
		.trace = trace,
		.calling = calling_of(trace->arch,
				      trace->is_x64dbg && trace->header->os != QBDT_OS_LINUX),
		.hooks = hooks
	};
	STAILQ_INIT(&tracker->threads);
	return tracker;
}

void tracker_finish(struct tracker *tracker)
{
	static bool has_warned;

	for (tracker->thread = STAILQ_FIRST(&tracker->threads); tracker->thread;
	     tracker->thread = STAILQ_NEXT(tracker->thread, link))
		end_thread(tracker);
	if (tracker->shared.was_full && !has_warned) {
		has_warned = true;
		output_flush();
		report_warning("over %d calls were open at once; deeper ones count as their caller",
			       TRACKER_MAX_FRAMES);
	}
	map_free(&tracker->by_tid, free);
	map_free(&tracker->entry_pcs, NULL);
	map_free(&tracker->shared.return_pcs, NULL);
	free(tracker);
}
