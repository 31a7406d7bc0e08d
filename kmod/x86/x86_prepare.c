// SPDX-License-Identifier: GPL-2.0-only
/* Prepares one instruction, and tells afterwards what became of it. */
#include "prepared.h"

#include <asm/debugreg.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "describe.h"
#include "descriptor_cache.h"
#include "fast/run_ahead.h"
#include "operands.h"
#include "processor.h"
#include "thread.h"
#include "trap_flag.h"
#include "x86_peek.h"

#define MAX_SS_LOADS 64

static const u8 pause[] = { 0xf3, 0x90 };

int tiptoe_arch_init(struct tiptoe_arch_thread *arch)
{
	struct tiptoe_thread *thread = container_of(arch, struct tiptoe_thread, arch);

	if (tiptoe_recording_has(thread->recording, TIPTOE_RUN_AHEAD)) {
		arch->interpreter = tiptoe_interpreter_create(thread);
		if (!arch->interpreter)
			return -ENOMEM;
	}
	arch->workspace = kvzalloc(sizeof(*arch->workspace), GFP_KERNEL | __GFP_NOWARN);
	return arch->workspace ? 0 : -ENOMEM;
}

void tiptoe_arch_destroy(struct tiptoe_arch_thread *arch)
{
	tiptoe_interpreter_destroy(arch->interpreter);
	kvfree(arch->workspace);
}

/* For code that has had no task work. What cannot be read is zeros. */
static bool peek_code(struct x86_prepared *prepared)
{
	u32 first = min_t(u32, TIPTOE_CODE_SIZE, PAGE_SIZE - offset_in_page(prepared->pc));

	memset(prepared->code, 0, sizeof(prepared->code));
	return tiptoe_peek(prepared->pc, prepared->code, TIPTOE_CODE_SIZE) ||
	       (tiptoe_peek(prepared->pc, prepared->code, first) &&
		tiptoe_opening_of(prepared).size < first);
}

static void classify(struct x86_prepared *prepared)
{
	prepared->kind = prepared->length = prepared->op.kind = 0;
	if (likely(prepared->has_code) &&
	    !x64_decode(&prepared->op, prepared->code, prepared->pc, tiptoe_x86_features))
		tiptoe_classify(prepared);
}

static void go_without_descriptor(struct x86_prepared *prepared)
{
	prepared->descriptor = (struct tiptoe_x86_descriptor){
		.flow = TIPTOE_X86_MAY_BRANCH,
		.flags = TIPTOE_X86_CHANGES_VECTORS | TIPTOE_X86_UNDECODED,
	};
	prepared->span_count = 0;
}

void tiptoe_fetch_late(struct tiptoe_arch_thread *arch)
{
	struct x86_prepared *next = &arch->workspace->next;

	if (likely(next->has_code))
		return;
	next->has_code = peek_code(next);
	classify(next);
}

/* This moves pc, so it reads the code and not the daemon's descriptor. */
void tiptoe_finish_rep(const struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;
	struct x64_opening opening;

	if (likely(regs->ip != next->pc) || !next->has_code)
		return;
	opening = tiptoe_opening_of(next);
	if ((opening.prefixes & X64_ADDRESS_PREFIX ? (u32)regs->cx : regs->cx) ||
	    !opening.repeats || !x64_is_string_opcode(next->code[opening.size]))
		return;
	regs->ip += opening.size + 1;
	regs->flags &= ~X86_EFLAGS_RF;
}

/* Returns false if task work must come first. */
static __always_inline bool apply_descriptor(struct tiptoe_thread *thread,
					     struct x86_prepared *prepared)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;
	const struct x86_span *absent;

	if (likely(prepared->op.kind)) {
		tiptoe_describe(&prepared->descriptor, &prepared->op);
	} else if (unlikely(!prepared->has_code ||
			    !tiptoe_descriptor_find(&thread->recording->arch, prepared->code,
						    &prepared->descriptor))) {
		go_without_descriptor(prepared);
		if (!prepared->has_code || prepared->requested_at == prepared->pc)
			return true;
		workspace->undescribed = prepared;
		return false;
	}
	if (!prepared->length && !(prepared->descriptor.flags & TIPTOE_X86_NO_LENGTH))
		prepared->length = prepared->descriptor.length;
	prepared->span_count = 0;
	prepared->runs_alone = unlikely(prepared->descriptor.flags & TIPTOE_X86_LOCKED) &&
			       tiptoe_thread_runs_alone(thread);
	absent = prepared->descriptor.operand_count ?
			 tiptoe_operands_prepare(&thread->arch, prepared) :
			 NULL;
	if (likely(!absent) || prepared != &workspace->next ||
	    workspace->faults_in == TIPTOE_X86_MAX_OPERANDS)
		return true;
	workspace->absent = absent;
	return false;
}

static noinline bool look_past_ss_loads(struct tiptoe_thread *thread)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;
	struct x86_prepared *next = &workspace->next, *first = &workspace->ss_load;

	first->pc = next->pc;
	first->has_code = true;
	memcpy(first->code, next->code, sizeof(first->code));
	classify(first);
	while (next->kind == X86_LOADS_SS && workspace->ss_loads++ < MAX_SS_LOADS) {
		next->pc += next->length;
		next->has_code = peek_code(next);
		classify(next);
	}
	return apply_descriptor(thread, first);
}

/* QEMU's emulator runs a stepped instruction that hits one again and again, with interrupts off. */
static noinline unsigned int give_up_at_watchpoint(struct tiptoe_thread *thread)
{
	tiptoe_stream_commit(thread->stream);
	tiptoe_recording_stop(thread->recording, TIPTOE_STOP_WATCHPOINT);
	return TIPTOE_WORK_RETURN;
}

/* QEMU's emulator has no trap after a pause, which does nothing that anyone could miss. */
static bool can_skip(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;

	return next->has_code && !memcmp(next->code, pause, sizeof(pause)) &&
	       !arch->workspace->ss_loads && !arch->may_restart &&
	       !(tiptoe_visible_flags(arch, regs) & X86_EFLAGS_TF) && !hw_breakpoint_active();
}

static enum tiptoe_fetch fetch_next(struct tiptoe_thread *thread, const struct pt_regs *regs)
{
	struct x86_prepared *next = &thread->arch.workspace->next;
	enum tiptoe_fetch fetch = tiptoe_maps_fetch(&thread->maps, regs->ip, next->code);

	next->pc = regs->ip;
	next->has_code = fetch == TIPTOE_FETCHED;
	thread->arch.workspace->ss_loads = 0;
	classify(next);
	return fetch;
}

enum tiptoe_prepared tiptoe_arch_prepare(struct tiptoe_thread *thread, struct pt_regs *regs,
					 unsigned int *pending)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;
	struct x86_prepared *next = &workspace->next;
	enum tiptoe_fetch fetch = fetch_next(thread, regs);
	/* In task work the kernel may yet restart a call or deliver a signal, so a step comes first. */
	enum tiptoe_ran ran =
		thread->arch.may_run_ahead ? tiptoe_run_ahead(thread, regs) : TIPTOE_RAN_NOTHING;

	if (ran == TIPTOE_RAN_SOME) {
		local_irq_enable();
		return TIPTOE_EMULATED;
	}
	if (ran == TIPTOE_RAN_UP_TO_HARDWARE)
		fetch = fetch_next(thread, regs);
	*pending = 0;
	thread->arch.is_at_uprobe =
		unlikely(next->kind == X86_BREAKPOINT) && tiptoe_may_have_uprobes();
	if (unlikely(!user_64bit_mode(regs) || thread->arch.pushed_flags ||
		     thread->arch.is_at_uprobe))
		*pending = TIPTOE_WORK_RETURN;
	else if (unlikely(fetch == TIPTOE_FETCH_NEEDS_WORK))
		*pending = TIPTOE_WORK_CODE;
	else if ((unlikely(next->kind == X86_LOADS_SS) && !look_past_ss_loads(thread)) ||
		 unlikely(!apply_descriptor(thread, next)))
		*pending = TIPTOE_WORK_ARCH;
	else if (unlikely(x86_is_syscall(next)) && !thread->syscall.prepared)
		*pending = TIPTOE_WORK_SYSCALL;
	else if (unlikely(tiptoe_is_under_qemu && tiptoe_operands_hit_watchpoint(next)))
		*pending = give_up_at_watchpoint(thread);
	if (unlikely(*pending))
		return TIPTOE_PREPARED;
	next->requested_at = workspace->ss_load.requested_at = U64_MAX;
	workspace->faults_in = 0;
	if (unlikely(tiptoe_is_under_qemu && can_skip(&thread->arch, regs))) {
		regs->ip += sizeof(pause);
		tiptoe_arch_record(thread, regs);
		return TIPTOE_EMULATED;
	}
	tiptoe_arch_arm(&thread->arch, regs);
	return TIPTOE_PREPARED;
}

void tiptoe_arch_follow_jump(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct x86_prepared *next = &thread->arch.workspace->next;

	pagefault_disable();
	tiptoe_arch_sync(thread, regs);
	thread->arch.workspace->ss_loads = 0;
	next->pc = regs->ip;
	next->has_code = peek_code(next);
	classify(next);
	/* There is no time for the work that it asks for, so the descriptor or a value may be missing. */
	apply_descriptor(thread, next);
	thread->arch.workspace->undescribed = NULL;
	thread->arch.workspace->absent = NULL;
	tiptoe_arch_arm(&thread->arch, regs);
	pagefault_enable();
}

/* If the instruction will fault, its signal is to say that the page was absent. */
static void fault_in(const struct x86_prepared *prepared, const struct x86_span *span)
{
	bool is_written = prepared->spans[prepared->span_count - 1].addr == span->addr;

	tiptoe_fault_in(span->addr, span->size, is_written ? VM_WRITE : 0);
}

int tiptoe_arch_work(struct tiptoe_thread *thread)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;

	if (workspace->undescribed) {
		workspace->undescribed->requested_at = workspace->undescribed->pc;
		tiptoe_descriptors_request(thread, workspace->undescribed->pc);
	} else if (workspace->absent) {
		workspace->faults_in++;
		fault_in(&workspace->next, workspace->absent);
	}
	workspace->undescribed = NULL;
	workspace->absent = NULL;
	return 0;
}

/*
 * A uprobe answers the trap flag with a SIGTRAP. In another kind of segment, we could not tell which
 * instruction would reveal the flag.
 */
u32 tiptoe_arch_cannot_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	bool is_at_uprobe = arch->is_at_uprobe && regs->ip == tiptoe_arch_pc(arch);

	arch->is_at_uprobe = false;
	if (test_thread_flag(TIF_SINGLESTEP))
		return TIPTOE_CAUSE_DEBUGGER_STEPS;
	return is_at_uprobe || tiptoe_uprobe_is_stepping() || !user_64bit_mode(regs) ?
		       TIPTOE_CAUSE_UNSTEPPED :
		       0;
}

/* The kernel moves pc back to a call after the task work that has prepared what follows it. */
static bool is_restarting(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	return arch->may_restart && regs->ip == tiptoe_arch_pc(arch) - 2;
}

/* When the kernel or a hypervisor emulates an instruction, the trap may come only after the next. */
u32 tiptoe_arch_lost_step(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;
	bool is_explained = regs->ip == next->pc ||
			    (next->has_code && (regs->ip == next->pc + next->length ||
						(next->descriptor.flow != TIPTOE_X86_GOES_ON &&
						 next->descriptor.flow != TIPTOE_X86_REPEATS)));

	if (likely(is_explained && arch->workspace->ss_loads <= 1))
		return 0;
	return regs->ip == tiptoe_arch_pc(arch) || is_restarting(arch, regs) ?
		       0 :
		       TIPTOE_CAUSE_UNSTEPPED;
}

bool tiptoe_arch_retired(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	return regs->ip != tiptoe_arch_pc(arch) && !is_restarting(arch, regs);
}

bool tiptoe_arch_entered_syscall(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	const struct x86_prepared *next = &arch->workspace->next;

	return (x86_is_syscall(next) && regs->ip == next->pc + next->length) ||
	       tiptoe_trap_flag_is_in_r11(arch, regs);
}
