// SPDX-License-Identifier: MIT
#include "analysis/verify.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "state/memory.h"
#include "state/staleness.h"
#include "util/alloc.h"

struct checked_thread {
	bool is_running; /* it has run since it began, so its replayed state means something */
	bool has_flow;
	struct arch_flow flow; /* of its last instruction */
	uint64_t last_n;
	bool was_moved; /* an event explains the next pc and the next anchors */
	bool has_resume_pc;
	uint64_t resume_pc;
};

struct checker {
	struct cursor *cursor;
	struct rule_result *rules;
	struct memory *written; /* as the recorded writes alone leave it */
};

/* @record may be NULL. */
static PRINTF_LIKE(4) void violation(struct checker *checker, enum rule rule,
				     const struct qbdt_record *record, const char *format, ...)
{
	struct rule_result *result = &checker->rules[rule];
	struct violation *named;
	va_list args;

	if (result->violations++ >= MAX_NAMED_VIOLATIONS)
		return;
	named = &result->first[result->violations - 1];
	if (record)
		named->inst = cursor_copy_inst(checker->cursor, record);
	va_start(args, format);
	if (vasprintf(&named->message, format, args) < 0)
		out_of_memory();
	va_end(args);
}

static struct checked_thread *thread_of(const struct cursor_item *item)
{
	return item->thread->data;
}

static void check_flow(struct checker *checker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct arch *arch = checker->cursor->arch;
	struct rule_result *result = &checker->rules[RULE_FLOW];
	struct checked_thread *thread = thread_of(item);
	bool follows = !thread->has_flow || arch_flow_allows(&thread->flow, record->pc);

	result->checked += thread->has_flow || thread->has_resume_pc;
	if (thread->has_resume_pc && thread->resume_pc != record->pc)
		violation(checker, RULE_FLOW, record,
			  "its pc is 0x%" PRIx64 ", but the thread was to resume at 0x%" PRIx64,
			  record->pc, thread->resume_pc);
	else if (!follows && thread->was_moved)
		result->explained++;
	else if (!follows)
		violation(checker, RULE_FLOW, record,
			  "its pc is 0x%" PRIx64 ", but instruction %" PRIu64
			  " leads to 0x%" PRIx64,
			  record->pc, thread->last_n, thread->flow.next);
	thread->has_flow =
		!result->skipped && arch->flow(&record->inst, record->before, &thread->flow);
	thread->last_n = record->n;
	thread->was_moved = thread->has_resume_pc = false;
	thread->is_running = true;
}

static void check_read(struct checker *checker, const struct cursor_item *item,
		       const struct effect *read)
{
	struct rule_result *result = &checker->rules[RULE_MEMORY];
	uint8_t bytes[QBDT_ENTRY_BYTES], states[QBDT_ENTRY_BYTES];
	bool is_checked = false, is_explained = false;

	memory_read(checker->written, read->addr, read->size, bytes, states);
	for (size_t i = 0; i < read->size; i++) {
		is_checked |= states[i] != BYTE_UNKNOWN;
		if (states[i] == BYTE_UNKNOWN || bytes[i] == read->value[i])
			continue;
		/* x64dbg records neither the kernel's writes nor those of other threads. */
		is_explained = states[i] == BYTE_STALE ||
			       !trace_can(checker->cursor->trace, TRACE_HAS_KERNEL);
		if (is_explained)
			continue;
		violation(checker, RULE_MEMORY, item->record,
			  "it read 0x%02x at 0x%" PRIx64 ", where 0x%02x was last written",
			  read->value[i], read->addr + i, bytes[i]);
		break;
	}
	result->checked += is_checked;
	result->explained += is_explained;
}

static void check_memory(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct checker *checker = context;

	if (effect->kind == EFFECT_ANYTHING)
		memory_forget(checker->written);
	else if (effect->kind != EFFECT_SEEN)
		memory_apply_effect(checker->written, effect);
	else if (!effect->is_nearby)
		check_read(checker, item, effect);
}

/* Describes the first register in which the states differ. Returns false if there is none. */
static bool find_difference(const struct cursor *cursor, const struct qbdt_state *anchor,
			    const struct qbdt_state *replayed, char *text, size_t size)
{
	const struct arch *arch = cursor->arch;

	for (size_t i = 0; i < QBDT_MAX_SLOTS; i++)
		if (anchor->regs[i] != replayed->regs[i] && arch->reg_names[i])
			return snprintf(text, size,
					"%s=0x%" PRIx64 " where replay gives 0x%" PRIx64,
					arch->reg_names[i], anchor->regs[i], replayed->regs[i]);
	for (unsigned int i = 0; i < arch->vector_count; i++)
		if (memcmp(&anchor->vectors[i], &replayed->vectors[i],
			   sizeof(anchor->vectors[i])) != 0)
			return snprintf(text, size, "another %s%u than replay gives",
					arch->vector_prefix, i);
	/* Where the flags are a general register, an anchor has them only there. */
	if (cursor->trace->header.flags & QBDT_HAS_NZCV && arch->has_nzcv &&
	    anchor->nzcv != replayed->nzcv)
		return snprintf(text, size, "nzcv=0x%x where replay gives 0x%x", anchor->nzcv,
				replayed->nzcv);
	return false;
}

static void check_anchor(struct checker *checker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct rule_result *result = &checker->rules[RULE_ANCHORS];
	char difference[100];

	if (result->skipped || !thread_of(item)->is_running)
		return;
	result->checked++;
	if (!find_difference(checker->cursor, record->anchor, record->before, difference,
			     sizeof(difference)))
		return;
	if (thread_of(item)->was_moved)
		result->explained++;
	else
		violation(checker, RULE_ANCHORS, record, "its anchor has %s", difference);
}

static void check_syscall(struct checker *checker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct meta_event *line = item->syscall;

	if (line->nr.has && (line->nr.value != record->svc.number || line->tid != record->tid))
		violation(checker, RULE_STRUCTURE, record,
			  "system call %" PRIu64 " is not the one that the .meta describes",
			  record->syscalls);
}

static void check_record(struct checker *checker, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	checker->rules[RULE_STRUCTURE].checked++;
	if (record->flaw)
		violation(checker, RULE_STRUCTURE, record, "%s (byte offset %" PRIu64 ")",
			  record->flaw, record->offset);
	if (record->kind == QBDT_INST) {
		check_flow(checker, item);
	} else if (record->kind == QBDT_ANCHOR) {
		check_anchor(checker, item);
	} else if (record->kind == QBDT_SVC) {
		check_syscall(checker, item);
	} else if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL) {
		/* A signal's handler may be out of scope, so the next pc need not be its. */
		thread_of(item)->was_moved = true;
		thread_of(item)->has_resume_pc = false;
	}
}

static void note_event(const struct cursor_item *item)
{
	struct checked_thread *thread = thread_of(item);

	if (item->event->type == META_THREAD_END) {
		/* Its tid may be given to another. */
		*thread = (struct checked_thread){};
	} else if (item->event->type == META_RESUME) {
		thread->was_moved = thread->has_resume_pc = true;
		thread->resume_pc = item->event->resume.pc;
	}
}

static void check_count(struct checker *checker)
{
	const struct meta_event *end = checker->cursor->ending;
	struct rule_result *result = &checker->rules[RULE_COUNT];
	uint64_t held = cursor_tell(checker->cursor);

	if (!end || !end->end.counted.has) {
		result->skipped = checker->cursor->trace->has_meta ? "the .meta gives no count" :
								     "there is no usable .meta";
		return;
	}
	result->checked = held;
	if (held != end->end.counted.value)
		violation(checker, RULE_COUNT, NULL,
			  "the file holds %" PRIu64
			  " instructions, but the module counted %" PRIu64,
			  held, end->end.counted.value);
	else if (held != end->n)
		violation(checker, RULE_COUNT, NULL,
			  "the file holds %" PRIu64
			  " instructions, but the recorder wrote %" PRIu64,
			  held, end->n);
}

static void choose_rules(const struct cursor *cursor, struct rule_result *rules)
{
	const uint64_t flow_needs = QBDT_HAS_CODE | QBDT_HAS_NZCV | QBDT_REG_DIFF;
	uint64_t flags = cursor->trace->header.flags;

	if (!trace_can(cursor->trace, TRACE_MARKS_GAPS))
		rules[RULE_FLOW].skipped = "x64dbg does not mark gaps, so any jump may be one";
	else if (~flags & flow_needs)
		rules[RULE_FLOW].skipped = "the trace lacks code, registers or flags";
	if (!(flags & QBDT_HAS_MEM))
		rules[RULE_MEMORY].skipped = "the trace has no memory accesses";
	if (!trace_can(cursor->trace, TRACE_HAS_ANCHORS))
		rules[RULE_ANCHORS].skipped = "x64dbg keeps no second account of the registers";
	else if (!(flags & QBDT_REG_DIFF))
		rules[RULE_ANCHORS].skipped = "the trace has no register changes";
}

int verify(const struct trace *trace, struct verdict *verdict)
{
	struct cursor *cursor = cursor_open(trace, sizeof(struct checked_thread));
	struct checker checker = { .cursor = cursor, .rules = verdict->rules };
	const struct qbdt_error *error;
	const struct cursor_item *item;
	struct staleness *staleness;
	bool has_failed;

	if (!cursor)
		return -1;
	*verdict = (struct verdict){ .cursor = cursor };
	choose_rules(cursor, verdict->rules);
	checker.written = memory_create(cursor);
	staleness = staleness_create(cursor);
	while ((item = cursor_next(cursor))) {
		if (item->record)
			check_record(&checker, item);
		else
			note_event(item);
		staleness_visit(staleness, item, check_memory, &checker);
	}
	staleness_destroy(staleness);
	has_failed = memory_has_failed(checker.written);
	memory_destroy(checker.written);
	if (has_failed) {
		verdict_free(verdict);
		return -1;
	}
	if (cursor->meta.bad_data_offset)
		violation(&checker, RULE_STRUCTURE, NULL, "%s is damaged (byte offset %" PRIu64 ")",
			  cursor->meta.is_bad_in_log ? "a block of the log" :
						       "a data line of the .meta",
			  cursor->meta.bad_data_offset);
	check_count(&checker);

	error = cursor_error(cursor);
	if (error->code == QBDT_ERROR_TRUNCATED || error->code == QBDT_ERROR_DAMAGED) {
		violation(&checker, RULE_STRUCTURE, NULL,
			  "%s after %" PRIu64 " instructions: %s (byte offset %" PRIu64 ")",
			  error->code == QBDT_ERROR_DAMAGED ? "damaged" : "truncated",
			  cursor_tell(cursor), error->message, error->offset);
	} else if (cursor_report_problem(cursor)) {
		verdict_free(verdict);
		return -1;
	}
	return 0;
}

bool verdict_is_good(const struct verdict *verdict)
{
	for (int i = 0; i < RULES; i++)
		if (verdict->rules[i].violations)
			return false;
	return true;
}

void verdict_free(struct verdict *verdict)
{
	for (int i = 0; i < RULES; i++)
		for (int j = 0; j < MAX_NAMED_VIOLATIONS; j++)
			free(verdict->rules[i].first[j].message);
	cursor_close(verdict->cursor);
}
