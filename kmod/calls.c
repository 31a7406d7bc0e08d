// SPDX-License-Identifier: GPL-2.0-only
#include "calls.h"

#include <asm/syscall.h>
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "regions.h"
#include "thread.h"

static void capture_string(struct tiptoe_stream *stream, unsigned int arg, u64 addr)
{
	struct tiptoe_string *string;
	long limit = min_t(long, TIPTOE_MAX_STRING,
			   (long)tiptoe_stream_spare(stream) - (long)sizeof(*string));
	long length;

	if (!addr || limit <= 0)
		return;
	string = tiptoe_stream_add(stream, TIPTOE_RECORD_STRING, sizeof(*string) + limit);
	length = strncpy_from_user(string->text, u64_to_user_ptr(addr), limit);
	if (length < 0) {
		tiptoe_stream_trim(stream, &string->record, 0);
		return;
	}
	string->record.flags = length == limit ? TIPTOE_STRING_TRUNCATED : 0;
	string->arg = arg;
	string->addr = addr;
	string->length = length;
	tiptoe_stream_trim(stream, &string->record, sizeof(*string) + length);
}

void tiptoe_call_prepare(struct tiptoe_thread *thread)
{
	struct tiptoe_call *call = &thread->call.record;
	unsigned long strings = 0;
	unsigned int arg;

	tiptoe_arch_next_call(&thread->arch, call);
	if ((u32)call->nr < TIPTOE_CALL_NUMBERS)
		strings = thread->recording->config
				  .strings[array_index_nospec((u32)call->nr, TIPTOE_CALL_NUMBERS)];
	for_each_set_bit(arg, &strings, TIPTOE_CALL_ARGS)
		capture_string(thread->stream, arg, call->args[arg]);
	tiptoe_outputs_prepare(thread);
	thread->call.old_break = READ_ONCE(current->mm->brk);
	thread->call.prepared = true;
}

void tiptoe_call_enter(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_call *call = &thread->call.record;
	unsigned long args[TIPTOE_CALL_ARGS];

	if (thread->phase != TIPTOE_IN_CALL) {
		call->pc = tiptoe_arch_enter_call(thread, regs);
		thread->call.prepared = false;
		thread->call.admitted = false;
		thread->call.unfinished = false;
		thread->phase = TIPTOE_IN_CALL;
	}
	syscall_get_arguments(current, regs, args);
	memcpy(call->args, args, sizeof(call->args));
	call->nr = syscall_get_nr(current, regs);
	call->enter_ns = ktime_get_mono_fast_ns();
}

static struct tiptoe_instruction *add_call(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_call *call = &thread->call.record;
	struct tiptoe_call *copy =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_CALL, sizeof(*copy));

	if (!copy)
		return NULL;
	call->record = copy->record;
	call->record.flags = (regs ? TIPTOE_CALL_RETURNED : 0) |
			     (thread->call.admitted ? 0 : TIPTOE_CALL_REFUSED);
	call->result = regs ? syscall_get_return_value(current, regs) : 0;
	call->exit_ns = ktime_get_mono_fast_ns();
	*copy = *call;
	return tiptoe_arch_record_call(thread, regs);
}

void tiptoe_call_exit(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_thread_call *call = &thread->call;

	call->instruction = add_call(thread, regs);
	call->unfinished = call->admitted;
	call->bytes_recorded = 0;
	if (call->admitted && call->record.nr == __NR_rt_sigreturn)
		thread->causes |= TIPTOE_CAUSE_SIGRETURN;
	else if (tiptoe_call_will_restart(call->record.result))
		thread->causes |= TIPTOE_CAUSE_RESTART;
	thread->phase = TIPTOE_SUSPENDED;
}

/* The call ends the thread, or its program. */
void tiptoe_call_abandon(struct tiptoe_thread *thread)
{
	add_call(thread, NULL);
}

bool tiptoe_call_finish(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_call *call = &thread->call;

	if (!call->unfinished)
		return true;
	call->unfinished = !tiptoe_outputs_record(thread);
	call->instruction = NULL;
	if (call->unfinished)
		return false;
	tiptoe_regions_after_call(thread);
	/* Keeps the time spent in the call out of the next chunk, whose order is then known better. */
	if (tiptoe_stream_overtaken(thread->stream))
		tiptoe_stream_try_publish(thread->stream);
	return true;
}
