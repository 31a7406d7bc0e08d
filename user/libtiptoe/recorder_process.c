// SPDX-License-Identifier: MIT
/* The far side of protocol.h and shared_status.h. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "arch/disassemble.h"
#include "arch/library_calls.h"
#include "libtiptoe/events.h"
#include "libtiptoe/protocol.h"
#include "libtiptoe/recorder.h"
#include "record/daemon/pipeline.h"
#include "record/daemon/record_observer.h"
#include "util/exit_status.h"
#include "util/text.h"

#define SOCKET_FD (STDERR_FILENO + 1)

struct relay {
	struct record_observer hooks;
	struct events events;
	struct shared_status *shared;
	FILE *stream;
	struct bytes scratch, reports;
	bool has_begun, has_error;
};

static struct relay *relay_of(struct record_observer *hooks)
{
	return (struct relay *)hooks;
}

static void keep_report(enum report_kind kind, const char *text, void *context)
{
	struct relay *relay = context;

	relay->has_error |= kind == REPORT_ERROR;
	/* Notes that explain no error are the command's summary, which the caller has as numbers. */
	if (kind == REPORT_NOTE && !relay->has_error)
		return;
	bytes_append(&relay->reports, &(char){ (char)kind }, 1);
	bytes_append(&relay->reports, text, strlen(text) + 1);
}

static void has_begun(struct record_observer *hooks)
{
	struct relay *relay = relay_of(hooks);

	relay->has_begun = true;
	putc(true, relay->stream);
	fflush(relay->stream);
}

static void see_progress(struct record_observer *hooks, const struct pipeline *pipeline)
{
	const struct writer_totals *totals = &pipeline->writers.totals;
	const struct source_status *status = &pipeline->writers.context.source->status;

	shared_status_put_stats(
		relay_of(hooks)->shared,
		&(struct tiptoe_stats){ .instructions = pipeline_instructions(pipeline),
					.syscalls = totals->syscalls,
					.bytes = totals->bytes,
					.files = totals->files,
					.hits = status->counters.hits,
					.waits = status->waits,
					.lost = status->lost });
	fflush(relay_of(hooks)->stream);
}

static int see_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct record_observer *hooks = context;

	shared_status_put_pcs(relay_of(hooks)->shared, chunk);
	return hooks->next.consume(hooks->next.context, chunk);
}

static bool wants_anchor(struct record_observer *hooks, uint64_t since_ns, uint64_t until_ns)
{
	return shared_status_wants_anchor(relay_of(hooks)->shared, since_ns, until_ns);
}

static enum tiptoe_action send_event(struct events *events, size_t hook,
				     const struct tiptoe_event *event)
{
	struct relay *relay = (struct relay *)((char *)events - offsetof(struct relay, events));
	char *module = event->module ? text_escape(event->module, strlen(event->module)) : NULL;
	char *symbol = event->symbol ? text_escape(event->symbol, strlen(event->symbol)) : NULL;
	struct tiptoe_event printable = *event;

	printable.module = module;
	printable.symbol = symbol;
	protocol_send_event(relay->stream, hook, &printable, &relay->scratch);
	free(symbol);
	free(module);
	return ferror(relay->stream) ? TIPTOE_END : TIPTOE_CONTINUE;
}

static void locate(const void *modules, struct tiptoe_event *event)
{
	struct code_location location = modules_locate(modules, event->pc);

	event->module = location.module;
	event->module_offset = location.offset;
	event->symbol = location.symbol;
	event->symbol_offset = location.symbol_offset;
}

static struct events_origin origin_in(const struct trace_writer *writer,
				      struct writer_thread *thread)
{
	thread->observer_data = thread->observer_data ?: xcalloc(1, sizeof(struct events_thread));
	return (struct events_origin){ .thread = thread->observer_data,
				       .pid = writer->pid,
				       .tid = thread->tid,
				       .n = writer->n,
				       .before = TRACE_OUTPUT(&writer->output, state),
				       .locate = locate,
				       .code = &writer->modules };
}

static void see_record(struct record_observer *hooks, const struct trace_writer *writer,
		       struct writer_thread *thread, const struct qbdt_record *record)
{
	struct events_origin origin = origin_in(writer, thread);
	uint64_t result = thread->syscall.result;

	if (thread->syscall.record.flags & TIPTOE_SYSCALL_RETURNED)
		origin.result = &result;
	if (record->kind == QBDT_CALL)
		origin.callee =
			(library_call_with_id(record->call.function) ?: thread->callee)->name;
	events_of_record(&relay_of(hooks)->events, &origin, record);
}

static void see_write(struct record_observer *hooks, const struct trace_writer *writer,
		      struct writer_thread *thread, uint64_t addr, const void *bytes, size_t size)
{
	struct events_origin origin = origin_in(writer, thread);

	events_of_write(&relay_of(hooks)->events, &origin, addr, bytes, size);
}

/* The caller's handlers and descriptors have no business here. Returns the socket's stream. */
static FILE *leave_caller_behind(int socket, const sigset_t *mask)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
			signal(number, SIG_DFL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	prctl(PR_SET_NAME, "tiptoe");
	if (socket != SOCKET_FD && (dup3(socket, SOCKET_FD, O_CLOEXEC) < 0 || close(socket)))
		return NULL;
	closefrom(SOCKET_FD + 1);
	return fdopen(SOCKET_FD, "w");
}

void recorder_process_run(const struct record_options *options,
			  const struct tiptoe_observer *observer, struct shared_status *shared,
			  int socket, const sigset_t *mask)
{
	struct relay relay = {
		.hooks = { .stop_fd = SOCKET_FD,
			   .has_begun = has_begun,
			   .see_progress = see_progress,
			   .see_chunk = see_chunk,
			   .wants_anchor = wants_anchor,
			   .see_record = observer ? see_record : NULL,
			   .see_write = observer ? see_write : NULL },
		.events = { .observer = observer,
			    .arch = arch_native(),
			    .disassembler = disassembler_create(arch_native()),
			    .deliver = send_event },
		.shared = shared,
		.stream = leave_caller_behind(socket, mask),
	};
	int failure = EXIT_OUR_FAILURE, status = 0;
	char byte;

	/* Not exit(), which would run the caller's handlers and flush its streams a second time. */
	if (!relay.stream)
		_exit(EXIT_OUR_FAILURE);
	report_to(keep_report, &relay);
	if (read(SOCKET_FD, &byte, 1) == 1)
		failure = record_run(options, &relay.hooks, &status);
	else
		report_error("the recording was stopped before it began");
	shared_status_mark_end(shared);
	if (!relay.has_begun)
		putc(false, relay.stream);
	protocol_send(relay.stream, failure ? PROTOCOL_FAILED : PROTOCOL_ENDED, status,
		      relay.reports.data, relay.reports.size);
	fflush(relay.stream);
	_exit(failure);
}
