// SPDX-License-Identifier: MIT
/* The records for leaving the scope and coming back. */
#include <stdlib.h>
#include <sys/param.h>

#include "arch/library_calls.h"
#include "record/writing/trace_writer.h"

static void add_strings(struct qbdt_call *call, const struct library_call *function,
			struct tiptoe_string *const strings[])
{
	const char *length_arg = strchr(function->args, 'n');
	uint64_t limit =
		length_arg ? (uint32_t)call->args[length_arg - function->args] : UINT64_MAX;
	unsigned int wanted = library_call_strings(function);

	for (int arg = 0; arg < TIPTOE_SYSCALL_ARGS; arg++) {
		const struct tiptoe_string *string = strings[arg];
		struct qbdt_call_string *capture = &call->strings[call->string_count];

		if (!(wanted & 1U << arg) || !call->args[arg])
			continue;
		call->string_count++;
		capture->arg = arg;
		capture->unreadable = !string || string->addr != call->args[arg];
		if (capture->unreadable)
			continue;
		capture->text = (struct qbdt_bytes){ string->text, MIN(string->length, limit) };
		capture->truncated =
			string->record.flags & TIPTOE_STRING_TRUNCATED && string->length < limit;
	}
}

static int add_library_call(struct trace_writer *writer, struct writer_thread *thread,
			    const struct stage_leave *leave, const struct library_call *function)
{
	struct qbdt_record record = {
		.kind = QBDT_CALL,
		.pc = leave->site,
		.call = { .function = function->id,
			  .arg_count = strlen(function->args),
			  .callee = leave->callee.addr },
	};

	memcpy(record.call.args, leave->args, record.call.arg_count * sizeof(*leave->args));
	add_strings(&record.call, function, thread->strings);
	thread->callee = function;
	/* Callbacks nest. The oldest call gives way, as a longjmp has most likely ended it. */
	if (thread->open_call_count == MAX_OPEN_CALLS)
		memmove(thread->open_calls, thread->open_calls + 1,
			--thread->open_call_count * sizeof(*thread->open_calls));
	thread->open_calls[thread->open_call_count++] =
		(struct open_call){ function->id, leave->site, leave->callee.addr,
				    leave->return_addr, leave->sp };
	return trace_writer_append(writer, thread, &record);
}

static int add_event(struct trace_writer *writer, struct writer_thread *thread,
		     enum qbdt_event_type type, uint64_t addr, uint64_t site)
{
	struct qbdt_record record = { .kind = QBDT_EVENT, .event = { type, addr, site } };

	return trace_writer_append(writer, thread, &record);
}

int trace_writer_leave_scope(struct trace_writer *writer, struct writer_thread *thread,
			     const struct stage_leave *leave)
{
	const struct library_call *function = leave->callee.function;
	const struct lazy_import *import = leave->callee.import;
	int failed;

	if (!thread->has_run)
		return 0;
	thread->is_outside = true;
	modules_note_code(&writer->modules, leave->target);
	/* Most have no id that fits, and a runtime's own name for them, if any, is another. */
	if (library_call_is_jni(function))
		modules_name_code(&writer->modules, leave->target, 0, function->name);
	if (import) {
		char *name = xasprintf("%s" STUB_SUFFIX, import->name);

		modules_name_code(&writer->modules, import->stub, USUAL_STUB, name);
		free(name);
	}
	failed = function && add_library_call(writer, thread, leave, function);
	trace_writer_forget_strings(thread);
	return failed ? -1 : add_event(writer, thread, QBDT_XFER_CALL, leave->target, leave->site);
}

/* The call that returns to @state, or NULL. Calls that were deeper in the stack are over too. */
static const struct open_call *take_call(struct writer_thread *thread, uint64_t pc, uint64_t sp)
{
	while (thread->open_call_count &&
	       thread->open_calls[thread->open_call_count - 1].sp <= sp) {
		const struct open_call *call = &thread->open_calls[--thread->open_call_count];

		if (call->return_addr == pc)
			return call;
	}
	return NULL;
}

int trace_writer_enter_scope(struct trace_writer *writer, struct writer_thread *thread,
			     const struct tiptoe_state *state)
{
	const struct arch *arch = writer->context->arch;
	const struct open_call *call = take_call(thread, state->pc, state->gprs[arch->sp_slot]);
	struct qbdt_record record = { .kind = QBDT_RETVAL };

	if (!thread->is_outside)
		return 0;
	thread->is_outside = false;
	if (add_event(writer, thread, QBDT_XFER_RETURN, state->pc, 0))
		return -1;
	if (!call)
		return 0;
	record.pc = call->site;
	record.retval = (struct qbdt_retval){
		.answers = QBDT_CALL,
		.nzcv = state->record.flags & TIPTOE_INSTRUCTION_NZCV,
		.id = call->id,
		.callee = call->callee,
		.resume = state->pc,
		.values = { state->gprs[arch->result_slot], state->gprs[arch->second_result_slot] },
	};
	return trace_writer_append(writer, thread, &record);
}
