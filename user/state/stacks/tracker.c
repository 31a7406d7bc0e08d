// SPDX-License-Identifier: MIT
/*
 * A branch is judged when its target is known: at the thread's next instruction, or at the signal
 * or the exit from the recorded code that comes first.
 */
#include "state/stacks/tracker.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "state/stacks/branches.h"
#include "state/stacks/golang.h"
#include "state/stacks/parking.h"
#include "state/stacks/switches.h"
#include "state/stacks/untraced.h"
#include "arch/slots.h"
#include "util/alloc.h"

#define MAX_STUB_INSTRUCTIONS 8
#define MIN_SIGNAL_FRAME 512
#define MAX_INJECTED_BYTES 16
#define MAX_SEARCHED_WRITE 65536

/* A signal may come between a hit and its instruction, and Go then runs other goroutines too. */
enum late_hit {
	NO_LATE_HIT,
	HIT_WITHIN_INTERVAL,
	HIT_BEGINS_INTERVAL, /* so the handler was not seen to be one */
};

/* A signal tells where the last instruction had led. */
static void judge_interrupted(struct tracker *tracker)
{
	if (tracker->thread->interrupted_pc)
		branches_judge(tracker, tracker->thread->interrupted_pc, false);
}

static void end_thread(struct tracker *tracker)
{
	struct tracked_thread *thread = tracker->thread;
	struct last_step *step = &thread->step;

	judge_interrupted(tracker);
	branches_judge_switch(tracker);
	if (thread->stack->depth && step->control.kind == CONTROL_RETURN)
		branches_try_return(tracker, 0, step->sp);
	step->control.kind = CONTROL_NONE;
	switches_end(tracker);
	free(thread->strings);
	thread->strings = NULL;
}

/* @state is NULL if the handler is not recorded. */
static void enter_handler(struct tracker *tracker, uint64_t pc, uint64_t sp,
			  const struct qbdt_state *state)
{
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *entered = branches_push_uncalled(tracker, FRAME_SIGNAL, pc, sp, state);

	if (entered) {
		entered->frame.signal = thread->signals & UINT8_MAX;
		entered->frame.is_untraced = !state;
		entered->signals_below = thread->signals >> 8;
		if (entered->frame.depth)
			entered[-1].interrupted_pc = thread->interrupted_pc;
	}
	thread->signals = 0;
	stack_announce(thread->stack);
}

/* Returns whether another handler had been set up beneath it. */
static bool leave_handler(struct tracked_thread *thread)
{
	const struct open_frame *handler = stack_handler(thread->stack);
	uint64_t below;

	/* The thread's recording began in the handler, and this frame is what it returned to. */
	if (!handler && thread->stack->depth == 1)
		stack_cut(thread->stack, 0, FRAME_RETURNED, NULL);
	if (!handler)
		return false;
	below = handler->signals_below;
	stack_cut(thread->stack, handler->frame.depth + 1, FRAME_UNWOUND, NULL);
	stack_cut(thread->stack, handler->frame.depth, FRAME_RETURNED, NULL);
	if (thread->stack->depth) {
		thread->step.sp = stack_top(thread->stack)->callee_sp;
		/* A signal that follows at once may have the pc of a call that this one injected. */
		thread->interrupted_pc = stack_top(thread->stack)->interrupted_pc;
	}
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

/* Go's handlers push a return address and change pc, to preempt a goroutine or make it panic. */
static bool enter_injected(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct tracked_thread *thread = tracker->thread;
	const struct open_frame *top = stack_top(thread->stack);
	struct open_frame *entered;

	if (pc == top->interrupted_pc || sp >= thread->step.sp ||
	    thread->step.sp - sp > MAX_INJECTED_BYTES)
		return false;
	entered = stack_push(thread->stack, FRAME_CALLBACK, pc, thread->step.sp, thread->step.sp);
	if (entered) {
		entered->is_injected = true;
		entered->is_go = entered[-1].is_go;
	}
	stack_announce(thread->stack);
	return true;
}

static void take_discontinuity(struct tracker *tracker, const struct cursor_item *item, uint64_t sp)
{
	struct tracked_thread *thread = tracker->thread;
	const struct last_step *step = &thread->step;
	const unsigned int discont = item->discont;
	bool in_handler = thread->handler_pc == item->record->pc;

	if (discont & DISCONT_START)
		end_thread(tracker);
	judge_interrupted(tracker);
	/* Nothing marks a call that was stepped over. */
	if (step->control.kind == CONTROL_RETURN ||
	    (step->control.target &&
	     (step->control.kind == CONTROL_CALL ||
	      (step->control.kind == CONTROL_JUMP && !step->control.is_direct))))
		branches_judge(tracker, step->control.target, discont & DISCONT_GAP);
	thread->step.control.kind = CONTROL_NONE;
	if (discont & DISCONT_UNTRACED ? has_left_handler(thread->stack, sp) :
					 discont & DISCONT_SIGRETURN)
		in_handler |= leave_handler(thread);
	if (in_handler)
		enter_handler(tracker, item->record->pc, sp, item->record->before);
	else if (!thread->stack->depth && thread->has_new_hit)
		return;
	else if (!thread->stack->depth || discont & ~(DISCONT_SIGRETURN | DISCONT_KERNEL))
		untraced_come_back(tracker, item);
	else if (sp != step->sp && !stack_top(thread->stack)->left_sp &&
		 !enter_injected(tracker, item->record->pc, sp))
		switches_unwind(tracker, item->record->pc, sp);
}

/* Before each instruction. Returns whether it is a late hit's, and no frame so far has called it. */
static bool begins_late_hit(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct tracked_thread *thread = tracker->thread;
	uintptr_t late = NO_LATE_HIT;

	if (map_count(&tracker->late_hits))
		late = (uintptr_t)map_take(&tracker->late_hits, map_mix(pc, sp));
	if (!thread->has_new_hit) {
		thread->has_new_hit = late;
		return late == HIT_BEGINS_INTERVAL;
	}
	if (thread->hit_key && thread->hit_key != map_mix(pc, sp)) {
		late = thread->stack->depth ? HIT_WITHIN_INTERVAL : HIT_BEGINS_INTERVAL;
		*map_slot(&tracker->late_hits, thread->hit_key) = (void *)late;
	}
	return false;
}

/* For each instruction, where arguments are on the stack. */
static void note_stack_words(struct tracked_thread *thread, const struct qbdt_inst *inst)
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

static void take_step(struct tracker *tracker, const struct qbdt_record *record, uint64_t sp)
{
	const struct arch *arch = tracker->shared.cursor->arch;
	const struct calling *calling = tracker->shared.calling;
	const struct qbdt_inst *inst = &record->inst;
	struct last_step *step = &tracker->thread->step;
	struct arch_flow flow;

	step->control = arch->control(inst->pc, inst->code, inst->code_size);
	step->pc = inst->pc;
	step->next_pc = inst->pc + inst->code_size;
	step->sp = slot_after(inst, arch->sp_slot, sp);
	switches_note_instruction(tracker, record, sp, step->sp);
	if (!calling->arg_count)
		note_stack_words(tracker->thread, inst);
	if (step->control.kind == CONTROL_SYSCALL || step->control.kind == CONTROL_REPEAT) {
		stack_announce(tracker->thread->stack);
		step->control.kind = CONTROL_NONE;
	}
	if (!step->control.kind)
		return;
	/* Before a gap, what it did to the registers is not known. */
	if (step->control.kind == CONTROL_RETURN && step->sp == sp)
		step->sp += calling->pushed;
	step->n = record->n;
	step->sp_before = sp;
	step->result = record->before->regs[arch->result_slot];
	step->goroutine = golang_goroutine(arch, record->before);
	step->arg_count = branches_read_args(
		tracker, record->before, step->control.kind == CONTROL_CALL ? 0 : calling->pushed,
		step->args);
	if (tracker->thread->stack->has_go)
		golang_read_args(arch, record->before, step->go_args);
	if (!step->control.is_direct)
		step->control.target =
			arch->flow(inst, record->before, &flow) && !flow.is_signed ? flow.next : 0;
}

static void resume_frame(struct tracker *tracker, const struct past_frame *past, uint64_t sp)
{
	struct stack *stack = tracker->thread->stack;
	const uint64_t pushed = tracker->shared.calling->pushed;
	const struct open_frame *caller = stack_top(stack);
	const bool is_called = past->kind != FRAME_SIGNAL && past->kind != FRAME_RUNNING;
	struct open_frame *added =
		stack_push(stack, past->kind, past->pc,
			   is_called || !caller ? past->top : caller->top - pushed, past->top);

	if (!added)
		return;
	added->frame.n = past->n;
	added->frame.signal = past->signal;
	added->frame.is_untraced = past->is_untraced;
	added->frame.call_pc = past->call_n.has ? past->from_pc : 0;
	added->frame.call_module = tracker_module(tracker, added->frame.call_pc);
	added->frame.arg_count = past->arg_count;
	memcpy(added->frame.args, past->args, sizeof(past->args));
	added->return_pc = past->return_pc;
	added->has_used_stack = sp + pushed < past->top;
	if (past->kind == FRAME_TAIL_CALL && caller)
		added->tail_calls = added[-1].tail_calls + 1;
	if (past->kind == FRAME_SIGNAL && caller)
		added[-1].interrupted_pc = past->from_pc;
	stack_announce(stack);
}

/* Other stacks, and code that is changing stacks, have more state than the index keeps. */
static bool resume(struct tracker *tracker, uint64_t n, uint64_t sp)
{
	const struct tracker_hooks *hooks = &tracker->shared.hooks;
	size_t count = 0;
	struct past_frame *frames = hooks->resume(hooks->context, n, &count);
	bool is_plain = count && sp <= frames->top && stack_is_near(sp, frames->top);

	for (size_t i = 0; i < count; i++)
		is_plain &= frames[i].is_plain;
	while (is_plain && count--)
		resume_frame(tracker, &frames[count], sp);
	free(frames);
	tracker->thread->signals = is_plain ? 0 : tracker->thread->signals;
	return is_plain;
}

static struct frame *feed_inst(struct tracker *tracker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const uint64_t sp = record->before->regs[tracker->shared.cursor->arch->sp_slot];
	const uint64_t top_now = sp + tracker->shared.calling->pushed;
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *top;
	struct stack *stack;

	tracker->next = record;
	if (!thread->has_run && tracker->shared.hooks.resume && resume(tracker, record->n, sp))
		thread->step.control.kind = CONTROL_NONE;
	else if (begins_late_hit(tracker, record->pc, sp))
		stack_cut(thread->stack, 0, FRAME_RETURNED, NULL);
	else if (item->discont)
		take_discontinuity(tracker, item, sp);
	else
		branches_judge(tracker, record->pc, false);
	thread->has_run = true;
	thread->interrupted_pc = thread->handler_pc = 0;
	stack = thread->stack;
	if (!stack->depth) {
		struct location location = tracker_locate(tracker, record->pc);

		branches_push_uncalled(tracker, FRAME_RUNNING, record->pc, sp,
				       location_starts_symbol(&location) ? record->before : NULL);
		stack_announce(stack);
	}
	tracker->next = NULL;
	if (thread->has_new_hit && !stack->hit_depth)
		stack->hit_depth = stack->depth;
	thread->has_new_hit = false;
	top = stack_top(stack);
	top->frame.is_untraced = false;
	top->has_used_stack |= !top->left_sp && top_now < top->top;
	if (top->frame.kind == FRAME_RUNNING && !top->left_sp && top_now > top->top &&
	    stack_is_near(top_now, top->top))
		top->top = top_now;
	take_step(tracker, record, sp);
	/* Only a way out of the scope has more than its own two. */
	if (thread->step.control.kind &&
	    record->inst.access_count > (tracker->shared.calling->pushed ? 2 : 0))
		untraced_note_writes(tracker, item);
	stack->executed++;
	stack->end_n = record->n + 1;
	if (++top->frame.own_instructions > MAX_STUB_INSTRUCTIONS && !top->is_announced)
		stack_announce(stack);
	return &top->frame;
}

/* The thread goes on at @pc, which is not recorded. */
static void go_outside(struct tracker *tracker, uint64_t pc)
{
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *top;

	if (pc && pc == thread->handler_pc) {
		judge_interrupted(tracker);
		if (thread->stack->depth)
			enter_handler(tracker, pc, thread->step.sp - MIN_SIGNAL_FRAME, NULL);
		thread->handler_pc = 0;
	} else {
		branches_judge(tracker, pc, true);
	}
	top = stack_top(thread->stack);
	if (top && top->frame.is_untraced && !top->frame.strings)
		top->frame.strings = thread->strings;
	else
		free(thread->strings);
	thread->strings = NULL;
}

static void feed_event(struct tracker *tracker, const struct cursor_item *item)
{
	const struct meta_event *event = item->event;
	struct tracked_thread *thread = tracker->thread;

	if (event->type == META_SIGNAL) {
		if (!thread->interrupted_pc)
			thread->interrupted_pc = event->signal.pc;
		if (event->signal.is_handled)
			thread->signals = thread->signals << 8 | (event->signal.number & UINT8_MAX);
	} else if (event->type == META_THREAD_END ||
		   (event->type == META_RESUME && event->resume.causes & RESUME_TRIGGER)) {
		end_thread(tracker);
	} else if (event->type == META_CHUNK) {
		tracker->has_concurrency |= event->since.has;
	} else if (event->type == META_HIT) {
		tracker->has_triggers = thread->has_new_hit = true;
		thread->hit_key = event->hit.pc ? map_mix(event->hit.pc, event->hit.sp) : 0;
	} else if (event->type == META_WRITE && tracker->shared.cursor->trace->follows_outside &&
		   event->write.size.value <= MAX_SEARCHED_WRITE) {
		untraced_note_writes(tracker, item);
	}
	if (event->type == META_RESUME && event->resume.causes & RESUME_SIGNAL)
		thread->handler_pc = event->resume.pc;
}

static void switch_thread(struct tracker *tracker, uint64_t tid)
{
	struct tracked_thread *thread = map_get_or_add(&tracker->by_tid, tid, sizeof(*thread));

	if (tracker->thread)
		branches_judge_switch(tracker);
	if (!thread->stack) {
		parking_start(&tracker->shared, thread);
		STAILQ_INSERT_TAIL(&tracker->threads, thread, link);
	}
	tracker->thread = thread;
}

struct frame *tracker_feed(struct tracker *tracker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	if (!item->thread)
		return NULL;
	if (!tracker->thread)
		tracker->shared.starts_late = cursor_item_n(item);
	if (!tracker->thread || tracker->thread->tid != item->thread->tid)
		switch_thread(tracker, item->thread->tid);
	tracker->thread->now = cursor_item_n(item);
	if (!record) {
		feed_event(tracker, item);
	} else if (record->kind == QBDT_INST) {
		return feed_inst(tracker, item);
	} else if (record->kind == QBDT_EVENT && record->event.type == QBDT_XFER_CALL) {
		go_outside(tracker, record->event.addr);
	} else if (record->kind == QBDT_CALL) {
		free(tracker->thread->strings);
		tracker->thread->strings = cursor_copy_strings(&record->call);
	} else if (record->kind == QBDT_SVC && !item->syscall->is_alone) {
		if (!tracker->thread->interrupted_pc)
			branches_judge(tracker, record->pc, false);
		stack_announce(tracker->thread->stack);
	}
	return NULL;
}

const struct calling *tracker_calling(const struct trace *trace)
{
	return calling_of(trace->arch,
			  trace->backend->is_from_windows && trace->header.os != QBDT_OS_LINUX);
}

struct tracker *tracker_new(struct cursor *cursor, struct tracker_hooks hooks)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->shared = (struct stacks){ .cursor = cursor,
					   .calling = tracker_calling(cursor->trace),
					   .hooks = hooks };
	STAILQ_INIT(&tracker->threads);
	TAILQ_INIT(&tracker->shared.parked);
	return tracker;
}

void tracker_finish(struct tracker *tracker, bool warns)
{
	struct tracked_thread *thread;

	STAILQ_FOREACH(tracker->thread, &tracker->threads, link)
		end_thread(tracker);
	while (tracker->shared.parked_count)
		parking_close(TAILQ_FIRST(&tracker->shared.parked), FRAME_UNFINISHED);
	STAILQ_FOREACH(thread, &tracker->threads, link)
		parking_close(thread->stack, FRAME_UNFINISHED);
	if (tracker->shared.was_full && warns)
		report_warning(
			"over %d calls or %d stacks were open at once; deeper calls count as "
			"their caller, and those that waited longest as unfinished",
			TRACKER_MAX_FRAMES, TRACKER_MAX_PARKED);
	map_free(&tracker->by_tid, free);
	map_free(&tracker->entry_pcs, NULL);
	map_free(&tracker->late_hits, NULL);
	map_free(&tracker->shared.return_pcs, NULL);
	map_free(&tracker->shared.by_sp, NULL);
	map_free(&tracker->shared.by_goroutine, NULL);
	free(tracker);
}

char *frame_name_at(const struct module *module, uint64_t pc)
{
	struct location location = location_in(module, pc);

	if (location.symbol)
		return location_symbol_text(&location);
	if (module)
		return xasprintf("%s+0x%" PRIx64, module->name, location.offset);
	return pc ? xasprintf("0x%" PRIx64, pc) : xstrdup("[unknown]");
}

/* What glibc's ifuncs choose from is called __NAME_PROCESSOR. Returns the length of NAME, or 0. */
static size_t ifunc_length(const char *name)
{
	static const char *const processors[] = { "_generic", "_asimd", "_simd", "_nosimd", "_sve",
						  "_mops",    "_mte",	"_zva",	 "_a64fx",  "_sse",
						  "_ssse",    "_avx",	"_evex", "_erms" };
	size_t length = SIZE_MAX;

	for (size_t i = 0; !strncmp(name, "__", 2) && i < ARRAY_SIZE(processors); i++) {
		const char *found = strstr(name + 2, processors[i]);

		if (found && (strstr(name, "mem") || strstr(name, "st") || strstr(name, "wcs")))
			length = MIN(length, (size_t)(found - name - 2));
	}
	return length == SIZE_MAX ? 0 : length;
}

char *frame_name(const struct frame *frame)
{
	char *name =
		frame->stub ? xstrdup(frame->stub->name) : frame_name_at(frame->module, frame->pc);
	char *suffix = strrchr(name, '@');
	const size_t length = strchr(name, '+') ? 0 : ifunc_length(name);

	if (suffix && !strcmp(suffix, "@plt"))
		*suffix = '\0';
	if (length)
		((char *)memmove(name, name + 2, length))[length] = '\0';
	else if (!strncmp(name, "__GI_", 5))
		memmove(name, name + 5, strlen(name + 5) + 1);
	return name;
}

uint64_t frame_function(const struct frame *frame)
{
	struct location location = location_in(frame->module, frame->pc);

	return location.symbol ? location.symbol->addr + frame->module->slide : frame->pc;
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[] = { "call", "tail_call", "signal", "callback", "running" };

	return names[kind];
}

const char *frame_end_name(enum frame_end end)
{
	static const char *const names[] = { "unfinished", "returned", "unwound", "replaced",
					     "continued" };

	return names[end];
}
