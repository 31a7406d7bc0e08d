// SPDX-License-Identifier: MIT
#include "state/stacks/branches.h"

#include <string.h>

#include "state/stacks/golang.h"
#include "state/stacks/parking.h"
#include "state/stacks/switches.h"

#define MAX_STUB_BYTES 32
#define MAX_BINDING_INSTRUCTIONS 16 /* from a stub to the dynamic linker */
#define BINDING_BYTES 16 /* that those push */
#define MAX_NESTED_TAIL_CALLS 16
#define MAX_REMEMBERED_PCS 1000000

static void remember(struct map *pcs, uint64_t key, uint64_t value)
{
	if (map_count(pcs) < MAX_REMEMBERED_PCS)
		*map_slot(pcs, key) = (void *)(uintptr_t)(value ? value : 1);
}

static bool may_be_stub(const struct open_frame *frame)
{
	const char *suffix = frame->symbol ? strrchr(frame->symbol->name, '@') : NULL;

	return !frame->symbol || (suffix && !strcmp(suffix, "@plt"));
}

/* For the new top frame, if its first instruction is being fed. */
static void look_for_go(struct tracker *tracker, struct open_frame *added)
{
	const struct arch *arch = tracker->shared.cursor->arch;
	const struct qbdt_record *next = tracker->next;
	struct stack *stack = tracker->thread->stack;

	if (next && next->pc == added->frame.pc) {
		added->is_go = added->is_go || golang_is_prologue(arch, &next->inst) ||
			       (stack->has_go && !added->frame.depth);
		if (added->is_go && !added->goroutine)
			added->goroutine = golang_goroutine(arch, next->before);
		/* Afterwards, as a new thread begins with the goroutine of the one that made it. */
		if (!added->is_go && added->frame.kind == FRAME_RUNNING)
			added->is_go = golang_seems_to_run(
				arch, golang_goroutine(arch, next->before),
				next->before->regs[arch->sp_slot], added->symbol);
		if (added->is_go && added->frame.arg_count) {
			golang_read_args(arch, next->before, added->frame.args);
			added->frame.arg_count = FRAME_MAX_ARGS;
		}
	}
	stack->has_go |= added->is_go;
	if (added->goroutine && !added->base && added->goroutine != stack->goroutine)
		parking_note_goroutine(stack, added->goroutine);
	if (golang_uses_stack(added->symbol))
		added->frame.arg_count = 0;
}

/* A frame that the last instruction made. */
static struct open_frame *push_callee(struct tracker *tracker, enum frame_kind kind, uint64_t pc,
				      uint64_t top, uint64_t return_pc)
{
	struct stack *stack = tracker->thread->stack;
	const struct last_step *step = &tracker->thread->step;
	const uint64_t left_sp = kind == FRAME_CALL ? stack_top(stack)->left_sp : 0;
	struct open_frame *added;

	parking_make_room(&tracker->shared);
	added = stack_push(stack, kind, pc, left_sp ? left_sp : top, top);
	if (!added)
		return NULL;
	added->return_pc = return_pc;
	added->frame.call_pc = step->pc;
	added->frame.call_n = step->n;
	added->frame.call_module = tracker_module(tracker, step->pc);
	added->frame.arg_count = step->arg_count;
	if (left_sp)
		stack_make_top_foreign(stack);
	else
		added->is_go = added[-1].is_go;
	memcpy(added->frame.args, added->is_go ? step->go_args : step->args, sizeof(step->args));
	look_for_go(tracker, added);
	if (!may_be_stub(added))
		stack_announce(stack);
	return added;
}

uint8_t branches_read_args(const struct tracker *tracker, const struct qbdt_state *state,
			   unsigned int above, uint64_t *args)
{
	const struct calling *calling = tracker->shared.calling;
	uint64_t addr = state->regs[tracker->shared.cursor->arch->sp_slot] + above;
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

struct open_frame *branches_push_uncalled(struct tracker *tracker, enum frame_kind kind,
					  uint64_t pc, uint64_t sp, const struct qbdt_state *state)
{
	struct tracked_thread *thread = tracker->thread;
	const unsigned int pushed = tracker->shared.calling->pushed;
	struct open_frame *added;

	parking_make_room(&tracker->shared);
	added = stack_push(thread->stack, kind, pc,
			   kind == FRAME_CALLBACK ? sp + pushed : thread->step.sp, sp + pushed);
	if (!added)
		return NULL;
	if (state)
		added->frame.arg_count =
			branches_read_args(tracker, state, pushed, added->frame.args);
	if (kind != FRAME_SIGNAL)
		look_for_go(tracker, added);
	return added;
}

static void call(struct tracker *tracker, uint64_t pc)
{
	const struct last_step *step = &tracker->thread->step;
	const struct open_frame *added;

	/* That only fetches the pc. */
	if (pc == step->next_pc && step->control.is_direct) {
		struct location location = tracker_locate(tracker, pc);

		if (!location_starts_symbol(&location))
			return;
	}
	remember(&tracker->shared.return_pcs,
		 code_key(tracker_module(tracker, step->pc), step->next_pc),
		 stack_top(tracker->thread->stack)->frame.pc);
	added = push_callee(tracker, FRAME_CALL, pc, step->sp_before, step->next_pc);
	if (added && !added->symbol)
		remember(&tracker->entry_pcs, code_key(added->frame.module, pc), pc);
}

static void tail_call(struct tracker *tracker, uint64_t pc)
{
	struct stack *stack = tracker->thread->stack;
	struct open_frame *top = stack_top(stack), *added;
	const uint64_t sp = top->top, return_pc = top->return_pc;
	uint8_t count = top->tail_calls + 1;

	if (count > MAX_NESTED_TAIL_CALLS) {
		stack_cut(stack, stack->depth - 1, FRAME_REPLACED, NULL);
		count--;
	}
	added = push_callee(tracker, FRAME_TAIL_CALL, pc, sp, return_pc);
	if (added)
		added->tail_calls = count;
}

static bool is_tail_call(const struct tracker *tracker, const struct open_frame *top,
			 const struct location *location, uint64_t pc, uint64_t sp)
{
	const struct arch_control *control = &tracker->thread->step.control;

	if (sp + tracker->shared.calling->pushed != top->top)
		return false;
	if (location->symbol)
		return location_starts_symbol(location) && !strstr(location->symbol->name, ".cold");
	if (location->module != tracker_module(tracker, tracker->thread->step.pc) ||
	    map_get(&tracker->entry_pcs, code_key(location->module, pc)))
		return true;
	if (control->kind != CONTROL_JUMP || !control->is_direct)
		return false;
	if (top->symbol)
		return top->symbol->size > 1 && !may_be_stub(top);
	/* Without names: a jump to below the function's start, or after its epilogue. */
	return top->frame.kind != FRAME_RUNNING && (pc < top->frame.pc || top->has_used_stack);
}

/* A stub that has yet to be bound jumps to the linker's, which lie before it or right behind it. */
static bool is_stub_target(const struct open_frame *stub, const struct location *location,
			   uint64_t pc)
{
	return location->module != stub->frame.module || location_starts_symbol(location) ||
	       pc > stub->frame.pc + MAX_STUB_BYTES;
}

void branches_bind(struct tracker *tracker, uint64_t pc)
{
	struct stack *stack = tracker->thread->stack;
	struct open_frame *top = stack_top(stack);

	top->is_binding = top->has_used_stack = false;
	top->frame.stub = top->symbol;
	stack_name_top(stack, pc);
}

/* Before it jumps to the dynamic linker, a stub pushes two words that say which function is meant. */
static bool begins_binding(const struct tracker *tracker, const struct open_frame *top,
			   const struct location *location, uint64_t sp)
{
	return may_be_stub(top) && top->frame.kind != FRAME_RUNNING &&
	       top->frame.own_instructions <= MAX_BINDING_INSTRUCTIONS &&
	       sp + tracker->shared.calling->pushed + BINDING_BYTES == top->top &&
	       location->module != top->frame.module;
}

/* A jump that leaves the stack as it is. */
static void jump(struct tracker *tracker, uint64_t pc, uint64_t sp, bool is_untraced)
{
	struct stack *stack = tracker->thread->stack;
	const struct last_step *step = &tracker->thread->step;
	struct open_frame *top = stack_top(stack);
	struct location location;

	if (pc == top->frame.pc ||
	    (top->symbol && pc - top->frame.module->slide - top->symbol->addr < top->symbol->size &&
	     top->is_announced))
		return;
	location = tracker_locate(tracker, pc);
	if (!step->control.is_direct && begins_binding(tracker, top, &location, sp)) {
		stack_announce(stack);
		top->is_binding = true;
		top->frame.is_untraced = is_untraced;
	} else if (top->is_binding && !step->control.is_direct &&
		   sp + tracker->shared.calling->pushed == top->top) {
		branches_bind(tracker, pc);
	} else if (!top->is_announced && !step->control.is_direct &&
		   (is_untraced || is_stub_target(top, &location, pc))) {
		top->frame.stub = top->symbol;
		if (pc)
			stack_name_top(stack, pc);
		top->frame.is_untraced = is_untraced;
		stack_announce(stack);
	} else if (!top->is_announced && !step->control.is_direct) {
		stack_announce(stack); /* or it would be named after the linker's resolver */
	} else if (is_untraced && top->symbol && may_be_stub(top)) {
		/* It goes by way of the linker, whose name would say less. */
		top->frame.is_untraced = true;
	} else if (is_untraced || is_tail_call(tracker, top, &location, pc, sp)) {
		tail_call(tracker, pc);
	}
}

static bool leave_by_return(struct tracker *tracker)
{
	struct stack *stack = tracker->thread->stack;

	stack_leave(stack, FRAME_RETURNED,
		    stack_top(stack)->is_injected ? NULL : &tracker->thread->step.result);
	return true;
}

/* After the return of a frame that nothing was seen to call. */
static void return_to_unknown(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	const struct open_frame *top = stack_top(tracker->thread->stack);

	if (top && returns_to(top, pc))
		leave_by_return(tracker);
	else if (top && pc)
		switches_unwind(tracker, pc, sp);
}

bool branches_try_return(struct tracker *tracker, uint64_t pc, uint64_t sp)
{
	struct stack *stack = tracker->thread->stack;
	struct open_frame *top = stack_top(stack);
	const struct open_frame *first = &stack->frames[stack_chain_start(stack)];

	if (stack->dropped && sp < top->top) {
		stack->dropped--;
		return true;
	}
	/* Go may move a stack while its goroutine is in C code. */
	if (top->left_sp && top->is_go && returns_to(top, pc))
		stack_move(stack, top, sp - top->top);
	if (top->left_sp && sp != top->top && (top->has_copied_sp || first->return_pc))
		return false;
	if (first->frame.kind == FRAME_RUNNING) {
		if (sp < top->top || !stack_is_near(sp, top->top))
			return false;
		leave_by_return(tracker);
		return_to_unknown(tracker, pc, sp);
		return true;
	}
	if (returns_to(top, pc) || (sp == top->top && (!pc || !top->return_pc)))
		return leave_by_return(tracker);
	if (sp == top->top)
		stack_leave(stack, FRAME_UNWOUND, NULL);
	return false;
}

/* Whether the trace began in a switch or a longjmp that had already replaced sp, and this ends it. */
static bool ends_unseen_switch(const struct tracker *tracker, const struct open_frame *top,
			       uint64_t pc, uint64_t sp)
{
	const struct last_step *step = &tracker->thread->step;
	struct location location;

	if (top->frame.kind != FRAME_RUNNING || top->frame.depth || !top->symbol)
		return false;
	location = tracker_locate(tracker, pc);
	if (!location.symbol || location.symbol == top->symbol ||
	    strstr(location.symbol->name, ".cold") || strstr(top->symbol->name, ".cold") ||
	    may_be_stub(top))
		return false;
	/* Go's makes no tail call to a new goroutine. */
	return !location_starts_symbol(&location) ||
	       (!top->is_go && golang_seems_to_run(tracker->shared.cursor->arch, step->goroutine,
						   sp, location.symbol));
}

static void judge_branch(struct tracker *tracker, uint64_t pc, bool is_untraced)
{
	struct stack *stack = tracker->thread->stack;
	const struct last_step *step = &tracker->thread->step;
	const unsigned int pushed = tracker->shared.calling->pushed;
	const enum control_kind kind = step->control.kind;
	const uint64_t sp = kind == CONTROL_CALL ? step->sp_before : step->sp;
	const bool is_indirect = kind != CONTROL_CALL && !step->control.is_direct;
	const struct landing landing = { pc, sp, step->result, step->goroutine };
	const struct open_frame *top;

	if (kind == CONTROL_CONDITIONAL)
		stack_announce(stack); /* a stub has none */
	if ((kind == CONTROL_CONDITIONAL && pc == step->next_pc) ||
	    (kind == CONTROL_RETURN && (branches_try_return(tracker, pc, sp) || !pc)) ||
	    !stack->depth)
		return;
	top = stack_top(stack);
	if (is_indirect && (returns_to(top, pc) || top->is_injected) && sp == top->top) {
		leave_by_return(tracker);
		return;
	}
	if (top->left_sp) {
		if (is_indirect && switches_land(tracker, &landing))
			return;
	} else if (is_indirect && ends_unseen_switch(tracker, top, pc, sp)) {
		stack_cut(stack, 0, FRAME_UNFINISHED, NULL);
		switches_resume(tracker, &landing);
		return;
	} else if ((is_indirect || sp + pushed > top->top) && switches_unwind(tracker, pc, sp) &&
		   kind != CONTROL_CALL) {
		/* Any instruction can take the return address off the stack. */
		return;
	}
	if (kind != CONTROL_CALL)
		jump(tracker, pc, sp, is_untraced);
	else if (tracker->thread->stack->depth)
		call(tracker, pc);
}

void branches_judge_switch(struct tracker *tracker)
{
	struct last_step *step = &tracker->thread->step;
	const struct open_frame *top = stack_top(tracker->thread->stack);
	const struct landing landing = { step->control.target, step->sp, step->result,
					 step->goroutine };

	if ((step->control.kind == CONTROL_RETURN || step->control.kind == CONTROL_JUMP) &&
	    !step->control.is_direct && landing.pc && top && top->left_sp &&
	    landing.sp != top->top && !(top->is_go && returns_to(top, landing.pc)) &&
	    switches_land(tracker, &landing))
		step->control.kind = CONTROL_NONE;
}

void branches_judge(struct tracker *tracker, uint64_t pc, bool is_untraced)
{
	struct tracked_thread *thread = tracker->thread;
	struct open_frame *top;

	if (!thread->step.control.kind)
		return;
	if (thread->stack->depth)
		judge_branch(tracker, pc, is_untraced);
	thread->step.control.kind = CONTROL_NONE;
	top = stack_top(thread->stack);
	if (is_untraced && top && top->frame.pc == pc) {
		top->frame.is_untraced = true;
		stack_announce(thread->stack);
	}
}
