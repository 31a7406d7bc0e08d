// SPDX-License-Identifier: MIT
#include "trace/cursor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/library_calls.h"
#include "qbdt_util.h"
#include "trace/index/epoch_reader.h"
#include "trace/problem.h"
#include "util/alloc.h"
#include "util/text.h"

#define ITEMS_PER_PROGRESS 65536
#define MAX_THREADS 131072
#define WORTH_A_SEEK 50000

static const struct meta_event no_line;

/* Gives up on the rest of the .meta. */
static void distrust_meta(struct cursor *cursor, const char *problem)
{
	if (!cursor->is_meta_damaged)
		report_warning_once("%s is damaged at line %" PRIu64 " (byte offset %" PRIu64
				    "): %s; the rest of it is ignored",
				    cursor->trace->meta_path, cursor->meta.line_number,
				    cursor->meta.offset, problem);
	snprintf(cursor->damage, sizeof(cursor->damage), "%s", problem);
	cursor->is_meta_damaged = true;
	cursor->meta_status = META_IS_PARTIAL;
	cursor->ending = NULL;
	meta_event_clear(&cursor->ahead);
}

static void read_ahead(struct cursor *cursor)
{
	while (meta_read(&cursor->meta, &cursor->ahead, NULL))
		if (cursor->ahead.type >= META_MAP)
			return;
	/* A file that ends early has had its warning. */
	if (cursor->meta.problem[0] && !cursor->meta.is_cut_short)
		distrust_meta(cursor, cursor->meta.problem);
}

struct cursor *cursor_open(const struct trace *trace, size_t thread_data_size)
{
	void *reader = trace_open_reader(trace);
	struct cursor *cursor;

	if (!reader)
		return NULL;
	cursor = xcalloc(1, sizeof(*cursor));
	*cursor = (struct cursor){
		.trace = trace,
		.arch = trace->arch,
		.disassembler = disassembler_create(trace->arch),
		.meta_status = trace->meta_status,
		.ending = trace->ending.type ? &trace->ending : NULL,
		.activity = "reading",
		.reader = reader,
		.undecoded_n = UINT64_MAX,
		.thread_data_size = thread_data_size,
		.is_selected = xcalloc(trace->modules.count, sizeof(bool)),
	};
	STAILQ_INIT(&cursor->threads);
	address_map_init(&cursor->map, &trace->modules);
	if (trace->has_meta) {
		meta_reader_open(&cursor->meta, trace->meta_fd);
		cursor->second_meta = xcalloc(1, sizeof(*cursor->second_meta));
		meta_reader_open(cursor->second_meta, trace->meta_fd);
		cursor->meta.log_fd = cursor->second_meta->log_fd = trace->fd;
		read_ahead(cursor);
	}
	return cursor;
}

void cursor_close(struct cursor *cursor)
{
	if (!cursor)
		return;
	while (cursor->locspec_count)
		free(cursor->locspecs[--cursor->locspec_count]);
	free(cursor->locspecs);
	epoch_reader_free(cursor->epochs);
	free(cursor->is_selected);
	map_free(&cursor->threads_by_tid, free);
	meta_event_clear(&cursor->ahead);
	meta_event_clear(&cursor->event);
	meta_event_clear(&cursor->syscall);
	meta_reader_close(&cursor->meta);
	if (cursor->second_meta)
		meta_reader_close(cursor->second_meta);
	free(cursor->second_meta);
	address_map_free(&cursor->map);
	disassembler_destroy(cursor->disassembler);
	cursor->trace->backend->close(cursor->reader);
	free(cursor);
}

static struct cursor_thread *add_thread(struct cursor *cursor, uint64_t tid)
{
	struct cursor_thread *thread;

	if (++cursor->thread_count > MAX_THREADS)
		qbdt_fail(&cursor->error, QBDT_ERROR_LIMIT,
			  cursor->waiting ? cursor->waiting->offset : 0,
			  "the trace has more than %d threads", MAX_THREADS);
	thread = xcalloc(1, sizeof(*thread) + cursor->thread_data_size);
	thread->tid = tid;
	thread->data = thread + 1;
	thread->since = NOT_CONCURRENT;
	thread->discont = DISCONT_START;
	STAILQ_INSERT_TAIL(&cursor->threads, thread, link);
	return *map_slot(&cursor->threads_by_tid, tid) = thread;
}

struct cursor_thread *cursor_find_thread(struct cursor *cursor, uint64_t tid)
{
	struct cursor_thread *thread =
		map_get(&cursor->threads_by_tid, tid) ?: add_thread(cursor, tid);

	if (cursor->journal)
		epoch_save_thread(cursor, thread);
	return cursor->last_thread = thread;
}

static inline struct cursor_thread *thread_of(struct cursor *cursor, uint64_t tid)
{
	if (cursor->last_thread && cursor->last_thread->tid == tid)
		return cursor->last_thread;
	return cursor_find_thread(cursor, tid);
}

static uint64_t since_of(const struct meta_event *line)
{
	return line->since.has ? line->since.value : NOT_CONCURRENT;
}

/* @line is the item's own. QBDT alone says nothing about the order between threads. */
static void note_order(const struct cursor *cursor, struct cursor_item *item,
		       const struct meta_event *line)
{
	item->since = item->meta_covers || cursor->trace->is_ordered ?
			      MIN(item->thread->since, since_of(line)) :
			      0;
}

/* Takes the line ahead. Returns true if it is an event to give out, now in cursor->event. */
static bool take_line(struct cursor *cursor)
{
	const enum meta_type type = cursor->ahead.type;
	struct meta_event *line = type == META_SYSCALL ? &cursor->syscall : &cursor->event;

	meta_event_clear(line);
	*line = meta_event_copy(&cursor->ahead);
	if (type == META_MAP) {
		address_map_seek(&cursor->map, cursor->meta.next_offset);
	} else if (type == META_CHUNK) {
		thread_of(cursor, line->tid)->since = since_of(line);
		thread_of(cursor, line->tid)->chunk_end = line->n + line->chunk.count;
	} else if (type == META_THREAD_NAME && strlen(line->thread_name) < MAX_THREAD_NAME) {
		snprintf(thread_of(cursor, line->tid)->name, MAX_THREAD_NAME, "%s",
			 line->thread_name);
	} else if (type == META_UNDECODED) {
		cursor->undecoded_n = line->n;
	}
	read_ahead(cursor);
	if (type == META_MAPPING || type == META_THREAD_POINTER) {
		if (cursor->watch_layout)
			cursor->watch_layout(cursor->context, line);
		return false;
	}
	return type == META_READ ?
		       cursor->wants_reads :
		       type != META_MAP && type != META_SYSCALL && type != META_UNDECODED;
}

static bool holds_syscall(const struct cursor *cursor, uint64_t index)
{
	return cursor->syscall.type && cursor->syscall.index == index;
}

/* Whether the line ahead comes before @record, or before the end if that is NULL. */
static bool line_is_due(struct cursor *cursor, const struct qbdt_record *record)
{
	const uint64_t n = record ? record->n : cursor_tell(cursor);

	if (!cursor->ahead.type || cursor->ahead.n > n)
		return false;
	/* Where there are no instructions, only the count of system calls tells the time. */
	if (record && record->kind == QBDT_SVC && holds_syscall(cursor, record->syscalls))
		return false;
	if (cursor->ahead.type != META_SYSCALL || cursor->ahead.index < cursor->syscalls)
		return true;
	if (cursor->ahead.n < n)
		distrust_meta(cursor, "the trace has no such system call there");
	return false;
}

/* The discont_note_*() work out each instruction's discontinuity from the items before it. */
static void discont_note_inst(struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;
	struct cursor_thread *thread = item->thread;

	item->discont = thread->discont;
	thread->discont = 0;
	thread->last_pc = inst->pc;
	thread->last_code_size = item->meta_covers ? 0 : inst->code_size;
	if (thread->last_code_size)
		memcpy(thread->last_code, inst->code, inst->code_size);
}

/* Without a .meta, only an anchor where the last instruction cannot lead betrays a signal. */
static bool may_lead_to(const struct arch *arch, const struct cursor_thread *thread,
			const struct qbdt_record *anchor)
{
	const struct qbdt_inst last = { .pc = thread->last_pc,
					.code = thread->last_code,
					.code_size = thread->last_code_size };
	struct arch_control control = arch->control(last.pc, last.code, last.code_size);
	struct arch_flow flow;

	/* The registers are those after it, and these two may have changed what they tested. */
	if (control.kind == CONTROL_CONDITIONAL)
		return anchor->pc == control.target || anchor->pc == last.pc + last.code_size;
	if (!anchor->before || !arch->flow(&last, anchor->before, &flow))
		return true;
	return arch_flow_allows(&flow, anchor->pc) ||
	       (control.kind == CONTROL_CALL && flow.next == last.pc + last.code_size);
}

static void discont_note_record(const struct arch *arch, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct cursor_thread *thread = item->thread;

	if (record->kind == QBDT_ANCHOR) {
		if (!thread->discont && !may_lead_to(arch, thread, record))
			thread->discont = DISCONT_GAP;
	} else if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL) {
		thread->discont |= DISCONT_UNTRACED;
	}
}

static unsigned int discont_by(unsigned int causes)
{
	const unsigned int by_kernel = RESUME_RESTART | RESUME_RSEQ | RESUME_DEBUGGER;
	const unsigned int after_gap =
		RESUME_TRIGGER | RESUME_DEBUGGER_STEPS | RESUME_OUTSIDE | RESUME_UNSTEPPED;

	return (causes & RESUME_SIGNAL ? DISCONT_SIGNAL : 0) |
	       (causes & RESUME_SIGRETURN ? DISCONT_SIGRETURN : 0) |
	       (causes & by_kernel ? DISCONT_KERNEL : 0) |
	       (causes & RESUME_VSYSCALL ? DISCONT_UNTRACED : 0) |
	       (causes & after_gap || !causes ? DISCONT_GAP : 0);
}

static void discont_note_event(const struct cursor_item *item)
{
	if (item->event->type == META_RESUME)
		item->thread->discont |= discont_by(item->event->resume.causes);
	else if (item->event->type == META_THREAD_END)
		item->thread->discont = DISCONT_START;
}

static bool reads_outline(const struct cursor *cursor)
{
	return cursor->epochs && cursor->epochs->reads_outline;
}

static const struct cursor_item *give_record(struct cursor *cursor,
					     const struct qbdt_record *record)
{
	struct cursor_item *item = &cursor->item;
	const bool is_inst = record->kind == QBDT_INST;

	*item = (struct cursor_item){
		.record = record,
		.syscall = &no_line,
		.since = NOT_CONCURRENT,
		.undecoded = is_inst && record->n == cursor->undecoded_n,
		.meta_covers = cursor->ahead.type || cursor->meta_status == META_IS_WHOLE,
	};
	if (record->kind != QBDT_THREAD && record->kind != QBDT_CODE && record->kind != QBDT_IMAGE)
		item->thread = thread_of(cursor, record->tid);
	if (cursor->epochs)
		cursor->epochs->is_at_end = epoch_ends_with(cursor->epochs, record);
	if (reads_outline(cursor))
		item->undecoded = cursor->epochs->is_undecoded;
	else if (is_inst && cursor->trace->backend->words)
		item->words = cursor->trace->backend->words(cursor->reader, &item->undecoded);
	if (is_inst)
		discont_note_inst(item);
	else if (item->thread)
		discont_note_record(cursor->arch, item);
	if ((record->kind == QBDT_SVC || (is_inst && record->inst.svc)) &&
	    holds_syscall(cursor, cursor->syscalls - 1))
		item->syscall = &cursor->syscall;
	/* A chunk that is not concurrent may have no line. */
	if (is_inst && record->n >= item->thread->chunk_end)
		item->thread->since = NOT_CONCURRENT;
	if (item->thread)
		note_order(cursor, item, item->syscall);
	cursor->waiting = NULL;
	return item;
}

static const struct cursor_item *give_event(struct cursor *cursor)
{
	cursor->item = (struct cursor_item){
		.event = &cursor->event,
		.thread = thread_of(cursor, cursor->event.tid),
		.syscall = &no_line,
		.meta_covers = true,
	};
	note_order(cursor, &cursor->item, &cursor->event);
	discont_note_event(&cursor->item);
	return &cursor->item;
}

const struct cursor_item *cursor_next(struct cursor *cursor)
{
	const struct qbdt_record *record = cursor->waiting;
	const struct trace *trace = cursor->trace;

	if (cursor->epochs && cursor->epochs->is_at_end)
		epoch_enter_chosen(cursor, cursor->epoch + 1);
	if (cursor->error.code)
		return NULL;
	if (!record)
		record = cursor->waiting = reads_outline(cursor) ?
						   epoch_next_in_outline(cursor->epochs) :
						   trace->backend->next(cursor->reader);
	if (!(++cursor->items % ITEMS_PER_PROGRESS) && trace->show_progress)
		trace->show_progress(cursor->activity, cursor_progress(cursor).file_offset,
				     cursor_progress(cursor).file_size);
	if (record)
		cursor->syscalls = record->syscalls + (record->kind == QBDT_SVC);
	while (line_is_due(cursor, record))
		if (take_line(cursor))
			return give_event(cursor);
	return record ? give_record(cursor, record) : NULL;
}

void cursor_use_index(struct cursor *cursor, const struct index_file *index)
{
	if (cursor->index)
		return;
	cursor->index = index;
	cursor->epochs = xcalloc(1, sizeof(*cursor->epochs));
	cursor->epochs->tables = index_reader_create(index);
}

struct index_reader *cursor_index_tables(const struct cursor *cursor)
{
	return cursor->epochs->tables;
}

void cursor_enter_epoch(struct cursor *cursor, uint32_t epoch)
{
	cursor->epochs->is_exact = true;
	epoch_enter_chosen(cursor, epoch);
}

const struct cursor_item *cursor_next_in_epoch(struct cursor *cursor)
{
	return cursor->epochs->is_at_end ? NULL : cursor_next(cursor);
}

void cursor_seek_meta(struct cursor *cursor, const struct meta_checkpoint *checkpoint,
		      const char *damage)
{
	meta_event_clear(&cursor->syscall);
	meta_seek(&cursor->meta, checkpoint);
	address_map_seek(&cursor->map, checkpoint->offset);
	cursor->meta.line_number += !!damage;
	if (damage)
		distrust_meta(cursor, damage);
	else
		read_ahead(cursor);
}

/* Goes to a line before those of instruction @n, unless the line ahead is nearer. */
static void approach(struct cursor *cursor, uint64_t n, bool may_be_behind)
{
	const struct meta_checkpoint checkpoint =
		meta_checkpoint_before(&cursor->trace->meta_index, n);
	struct cursor_thread *thread;

	cursor->waiting = NULL;
	STAILQ_FOREACH(thread, &cursor->threads, link)
		thread->since = NOT_CONCURRENT;
	if (cursor->trace->has_meta &&
	    (may_be_behind || (cursor->ahead.type && checkpoint.offset > cursor->meta.offset)))
		cursor_seek_meta(cursor, &checkpoint, NULL);
}

static void forget_discontinuities(struct cursor *cursor)
{
	struct cursor_thread *thread;

	STAILQ_FOREACH(thread, &cursor->threads, link)
		thread->discont = DISCONT_START;
}

bool cursor_seek(struct cursor *cursor, uint64_t n)
{
	const struct index_file *index = cursor->index;

	if (!index && n > WORTH_A_SEEK && (index = trace_find_index(cursor->trace)))
		cursor_use_index(cursor, index);
	if (index) {
		cursor->epochs->is_exact = true;
		epoch_enter(cursor, index_epoch_of(index, n));
		cursor->epochs->is_exact = false;
	} else {
		approach(cursor, n, n <= cursor_tell(cursor));
	}
	forget_discontinuities(cursor);
	while (cursor->ahead.type && cursor->ahead.n < n)
		take_line(cursor);
	return !cursor->error.code && trace_seek_reader(cursor->trace, cursor->reader, n);
}

const struct cursor_item *cursor_go_to(struct cursor *cursor, uint64_t n)
{
	const struct cursor_item *item;

	if ((n - cursor_tell(cursor) > WORTH_A_SEEK || cursor->choose_epoch) &&
	    !cursor_seek(cursor, n))
		return NULL;
	while ((item = cursor_next(cursor)))
		if (cursor_item_inst(item) && item->record->n == n)
			break;
	return item;
}

void cursor_rewind(struct cursor *cursor)
{
	forget_discontinuities(cursor);
	if (cursor->index) {
		cursor_enter_epoch(cursor, 0);
		return;
	}
	approach(cursor, 0, true);
	cursor->trace->backend->rewind(cursor->reader);
}

uint64_t cursor_tell(const struct cursor *cursor)
{
	return reads_outline(cursor) ? cursor->epochs->n :
				       cursor->trace->backend->tell(cursor->reader);
}

struct qbdt_progress cursor_progress(const struct cursor *cursor)
{
	return cursor->trace->backend->progress(cursor->reader);
}

const struct qbdt_error *cursor_error(const struct cursor *cursor)
{
	return cursor->error.code ? &cursor->error : cursor->trace->backend->error(cursor->reader);
}

int cursor_report_problem(const struct cursor *cursor)
{
	const struct qbdt_error *error = cursor_error(cursor);

	if (!error->code)
		return 0;
	if (error->code != QBDT_ERROR_TRUNCATED)
		return problem_report(cursor->trace->path, error);
	report_warning("%s is truncated: %s (byte offset %" PRIu64 "); read the %" PRIu64
		       " instructions before that",
		       cursor->trace->path, error->message, error->offset, cursor_tell(cursor));
	report_hint("%s", problem_way_out(error));
	return 0;
}

const char *cursor_meta_status(const struct cursor *cursor)
{
	static const char *const names[] = { "absent", "ignored", "partial", "whole" };

	return names[cursor->meta_status];
}

bool cursor_may_have_races(const struct cursor *cursor)
{
	return cursor->trace->meta_index.has_since ||
	       (cursor->meta_status != META_IS_WHOLE && !cursor->trace->is_ordered);
}

struct cursor_inst cursor_copy_inst(const struct cursor *cursor, const struct qbdt_record *record)
{
	struct cursor_inst copy = { record->n, record->tid, record->pc,
				    .module = cursor_module_at(cursor, record->pc),
				    .exists = true };
	const struct qbdt_inst *inst = &record->inst;

	if (record->kind != QBDT_INST)
		return copy;
	copy.code_size = inst->code_size;
	if (inst->code_size)
		memcpy(copy.code, inst->code, inst->code_size);
	if (inst->svc)
		copy.syscall = OPTIONAL(inst->svc->number);
	return copy;
}

struct cursor_syscall cursor_copy_syscall(const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = cursor_item_inst(item);

	return (struct cursor_syscall){
		record->n,  record->syscalls - !!inst,	     record->tid,
		record->pc, inst ? *inst->svc : record->svc, meta_event_copy(item->syscall)
	};
}

/* Version 7 has no room for a wide id, so the callee's symbol names it, or its PLT stub's. */
char *cursor_name_callee(const struct cursor *cursor, const struct qbdt_record *record)
{
	const struct library_call *function = library_call_with_id(record->call.function);
	const struct symbol *symbol = cursor_locate(cursor, record->pc).symbol;

	if (function)
		return xstrdup(function->name);
	if (!symbol || !strstr(symbol->name, "@plt"))
		symbol = cursor_locate(cursor, record->call.callee).symbol;
	return symbol ? xasprintf("%.*s", (int)strcspn(symbol->name, "@"), symbol->name) : NULL;
}

struct meta_strings *cursor_copy_strings(const struct qbdt_call *call)
{
	struct meta_strings *strings;
	size_t room = sizeof(*strings);
	char *at;

	for (size_t i = 0; i < call->string_count; i++)
		room += call->strings[i].text.size * strlen("\\xNN") + 1;
	strings = xcalloc(room, 1);
	at = (char *)(strings + 1);
	for (const struct qbdt_call_string *each = call->strings;
	     each < call->strings + call->string_count; each++) {
		char *text = text_escape(each->text.data, each->text.size);

		if (!each->unreadable)
			strings->list[strings->count++] =
				(struct meta_string){ each->arg, at, each->truncated };
		at = stpcpy(at, text) + 1;
		free(text);
	}
	return strings;
}
