// SPDX-License-Identifier: GPL-2.0-only
#include "syscalls/syscall.h"

#include <asm/syscall.h>
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "filter/table_updates.h"
#include "memory/mapping_changes.h"
#include "memory/process_layout.h"
#include "string_records.h"
#include "syscalls/async.h"

static bool is_wanted(const struct tiptoe_thread *thread)
{
	return tiptoe_thread_keeps_memory(thread) ||
	       tiptoe_recording_has(thread->recording, TIPTOE_ALL_SYSCALLS);
}

static u8 strings_of(const struct tiptoe_thread *thread)
{
	u32 nr = thread->syscall.record.nr;

	if (nr >= TIPTOE_SYSCALL_NUMBERS || !is_wanted(thread))
		return 0;
	return thread->recording->config.strings[array_index_nospec(nr, TIPTOE_SYSCALL_NUMBERS)];
}

/* Returns those of @strings that could not be read. */
static u8 capture_strings(struct tiptoe_thread *thread, unsigned long strings)
{
	unsigned int arg;

	/* A thread that is exiting may have borrowed another process's page tables. */
	if (!current->mm)
		return strings;
	for_each_set_bit(arg, &strings, TIPTOE_SYSCALL_ARGS)
		if (thread->stream->chunk &&
		    tiptoe_capture_string(thread->stream, arg, thread->syscall.record.args[arg],
					  TIPTOE_MAX_STRING))
			__clear_bit(arg, &strings);
	return strings;
}

void tiptoe_syscall_prepare(struct tiptoe_thread *thread)
{
	tiptoe_arch_next_syscall(&thread->arch, &thread->syscall.record);
	capture_strings(thread, strings_of(thread));
	if (tiptoe_thread_keeps_memory(thread)) {
		tiptoe_buffers_prepare(thread);
		tiptoe_async_prepare(thread);
	}
	thread->syscall.old_break = READ_ONCE(current->mm->brk);
	thread->syscall.prepared = true;
}

static void begin_syscall(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_thread_syscall *call = &thread->syscall;

	call->was_native = thread->phase == TIPTOE_NATIVE;
	call->alone = !tiptoe_thread_is_recording(thread) || call->was_native ||
		      !thread->stream->chunk || thread->causes & TIPTOE_CAUSE_UNSTEPPED;
	call->record.pc = call->alone ? tiptoe_arch_syscall_pc(regs) :
					tiptoe_arch_enter_syscall(thread, regs);
	call->prepared = call->admitted = call->unfinished = call->unsent = false;
	call->missing_strings = 0;
	if (call->was_native)
		call->old_break = READ_ONCE(current->mm->brk);
	else if (!tiptoe_thread_is_recording(thread))
		tiptoe_filter_ran(thread, call->record.pc, TIPTOE_FLOW_OTHER);
	thread->phase = TIPTOE_IN_SYSCALL;
}

void tiptoe_syscall_enter(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_syscall *call = &thread->syscall.record;
	/* As after a tracer's stop at its entry, which has suspended a native thread. */
	bool is_unprepared = thread->phase != TIPTOE_IN_SYSCALL && !thread->syscall.prepared;
	unsigned long args[TIPTOE_SYSCALL_ARGS];

	if (thread->phase != TIPTOE_IN_SYSCALL)
		begin_syscall(thread, regs);
	syscall_get_arguments(current, regs, args);
	memcpy(call->args, args, sizeof(call->args));
	call->nr = tiptoe_arch_syscall_number(regs);
	call->enter_ns = ktime_get_mono_fast_ns();
	tiptoe_buffers_enter(thread);
	tiptoe_file_enter(&thread->syscall.file, call);
	if (!thread->syscall.was_native && !(is_unprepared && thread->syscall.alone))
		return;
	/* No work has run for this call. What it faults in is read afterwards. */
	pagefault_disable();
	thread->syscall.missing_strings = capture_strings(thread, strings_of(thread));
	pagefault_enable();
}

/* @regs is NULL if it never returns. */
static void complete_record(struct tiptoe_thread_syscall *call, struct pt_regs *regs)
{
	call->record.record = (struct tiptoe_record){
		.type = TIPTOE_RECORD_SYSCALL,
		.flags = (regs ? TIPTOE_SYSCALL_RETURNED : 0) |
			 (call->admitted ? 0 : TIPTOE_SYSCALL_REFUSED) |
			 (call->alone ? TIPTOE_SYSCALL_ALONE : 0),
		.size = sizeof(call->record),
	};
	call->record.result = regs ? syscall_get_return_value(current, regs) : 0;
	if (tiptoe_syscall_will_restart(call->record.result))
		call->record.record.flags |= TIPTOE_SYSCALL_RESTARTS;
	call->record.exit_ns = ktime_get_mono_fast_ns();
}

static struct tiptoe_instruction *add_syscall(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_syscall *copy =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_SYSCALL, sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = thread->syscall.record;
	return thread->syscall.alone ? NULL : tiptoe_arch_record_syscall(thread, regs);
}

void tiptoe_syscall_exit(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_thread_syscall *call = &thread->syscall;

	complete_record(call, regs);
	tiptoe_file_exit(&call->file, &call->record);
	if (call->record.result == -ERESTART_RESTARTBLOCK &&
	    call->record.nr != __NR_restart_syscall)
		call->interrupted = call->record;
	call->instruction = call->alone ? NULL : add_syscall(thread, regs);
	call->unsent = call->alone && is_wanted(thread);
	call->unfinished = call->unsent || (call->admitted && !call->alone);
	call->bytes_recorded = 0;
	if (call->admitted && call->record.nr == __NR_rt_sigreturn)
		thread->causes |= TIPTOE_CAUSE_SIGRETURN;
	else if (tiptoe_syscall_will_restart(call->record.result))
		thread->causes |= TIPTOE_CAUSE_RESTART;
	if (call->record.nr == __NR_prctl)
		tiptoe_named_memory_note(&thread->stream->space->named_memory, call->record.args);
	tiptoe_layout_note_syscall(thread);
	if (tiptoe_thread_is_filtered(thread))
		tiptoe_table_note_syscall(thread);
	thread->phase =
		call->was_native && !call->unfinished && tiptoe_filter_runs_natively(thread) ?
			TIPTOE_NATIVE :
			TIPTOE_SUSPENDED;
}

/* The call ends the thread, or its program. */
void tiptoe_syscall_abandon(struct tiptoe_thread *thread)
{
	complete_record(&thread->syscall, NULL);
	if (is_wanted(thread))
		add_syscall(thread, NULL);
}

bool tiptoe_syscall_finish(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_syscall *call = &thread->syscall;

	if (!call->unfinished)
		return true;
	if (call->unsent) {
		capture_strings(thread, call->missing_strings);
		add_syscall(thread, NULL);
		call->unsent = false;
	}
	call->unfinished = call->admitted && tiptoe_thread_keeps_memory(thread);
	if (!call->unfinished)
		return true;
	call->unfinished = !tiptoe_buffers_record(thread);
	call->instruction = NULL;
	if (call->unfinished)
		return false;
	tiptoe_mappings_after_syscall(thread);
	tiptoe_layout_after_syscall(thread);
	tiptoe_async_finish(thread);
	if (thread->stream->instructions <= !call->alone)
		tiptoe_mappings_report_foreign(thread);
	/* Keeps the time spent in the call out of the next chunk, whose order is then known better. */
	if (tiptoe_stream_overtaken(thread->stream))
		tiptoe_stream_try_publish(thread->stream);
	return true;
}
