// SPDX-License-Identifier: MIT
/*
 * A cursor hands out events, but keeps modules, symbols and maps to itself and seeks past early
 * lines. Those come from a second reader of the input's .meta, which follows along.
 */
#include "export/cut_meta.h"

#include <stdlib.h>
#include <sys/param.h>

#include "state/memory.h"
#include "trace/meta_writer.h"
#include "uapi/records.h"
#include "util/alloc.h"
#include "util/dirty_ranges.h"
#include "util/version.h"

struct cut_meta {
	struct export_job *job;
	const struct selection *selection;
	struct meta_writer writer;
	bool has_holes; /* instructions are missing between the first and the last */

	struct meta_reader input;
	struct meta_event ahead;
	bool has_volatiles;

	/* What happened out of sight, to be told before the next chosen instruction. */
	struct dirty_ranges dirty_ranges;
	struct cut_lines waiting;

	struct memory *believed; /* by a reader of the output; NULL unless threads race */
};

static void add_line(struct cut_lines *lines, const struct meta_event *line)
{
	ARRAY_ADD(lines->list, lines->count, lines->capacity) = meta_event_copy(line);
}

static void clear_lines(struct cut_lines *lines)
{
	if (!lines->list)
		return;
	while (lines->count)
		meta_event_clear(&lines->list[--lines->count]);
	free(lines->list);
	*lines = (struct cut_lines){};
}

static void write_at(struct cut_meta *meta, struct meta_event line, uint64_t tid)
{
	const struct selection *selection = meta->selection;
	const uint64_t since = line.since.value;

	line.since = optional_if(
		line.since.has && selection->tid_count != 1,
		meta->has_holes || since < selection->from ? 0 : since - selection->from);
	line.n = meta->job->instructions;
	line.tid = tid;
	meta_write(&meta->writer, &line);
}

static void write_all_at(struct cut_meta *meta, struct cut_lines *lines, uint64_t tid)
{
	for (size_t i = 0; i < lines->count; i++)
		write_at(meta, lines->list[i], tid);
	clear_lines(lines);
}

static void write_clobber(struct cut_meta *meta, uint64_t tid, uint64_t addr, uint64_t size)
{
	write_at(meta,
		 (struct meta_event){ META_CLOBBER, META_CAUSE_UNRECORDED,
				      .region = { addr, size } },
		 tid);
}

/* That memory can change unseen outlasts the instructions and threads that said so. */
static void keep_if_lasting(struct cut_meta *meta, const struct meta_event *line)
{
	meta->has_volatiles |= line->type == META_VOLATILE;
	if (line->type == META_VOLATILE || line->type == META_UNRECORDED_THREADS ||
	    line->type == META_UNRECORDED_THREADS_END ||
	    (line->type == META_CLOBBER && meta->has_volatiles &&
	     line->cause == META_CAUSE_MAPPING))
		add_line(&meta->waiting, line);
}

/*
 * Copies the lines that a cursor keeps to itself, up to those for instruction @n of the input. Unless
 * @takes_names, later names wait: they must not come between a call and what it read or wrote.
 */
static void follow_input(struct cut_meta *meta, uint64_t n, bool takes_names)
{
	struct meta_event *line = &meta->ahead;

	for (; line->type && ((takes_names && line->type < META_MAP) || line->n <= n);
	     meta_read(&meta->input, line, NULL)) {
		const bool is_pointer = line->type == META_THREAD_POINTER &&
					selection_has_thread(meta->selection, line->tid);

		if (line->type == META_MAP || line->type == META_MAPPING || is_pointer)
			line->n = meta->job->instructions;
		if ((line->type >= META_PROCESS && line->type <= META_MAPPING) || is_pointer)
			meta_write(&meta->writer, line);
		else if (line->n < meta->selection->from && meta->job->has_instructions)
			keep_if_lasting(meta, line);
	}
}

static void note_unseen(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct cut_meta *meta = context;

	(void)item;
	if (effect->kind == EFFECT_ANYTHING)
		dirty_ranges_add(&meta->dirty_ranges, 0, TIPTOE_ALL_MEMORY);
	else if (effect->kind == EFFECT_WRITE && effect->size)
		dirty_ranges_add(&meta->dirty_ranges, effect->addr,
				 range_end(effect->addr, effect->size));
}

static void tell_unseen(struct cut_meta *meta, uint64_t tid)
{
	for (size_t i = 0; i < meta->dirty_ranges.count; i++) {
		const struct range *range = &meta->dirty_ranges.list[i];
		uint64_t size = range->end - range->start;

		write_clobber(meta, tid, range->start, MIN(size, INT64_MAX));
		if (meta->believed)
			memory_apply_effect(
				meta->believed,
				&(struct effect){
					.kind = !range->start && size >= TIPTOE_ALL_MEMORY ?
							EFFECT_ANYTHING :
							EFFECT_WRITE,
					.addr = range->start,
					.size = size });
	}
	meta->dirty_ranges.count = 0;
	write_all_at(meta, &meta->waiting, tid);
}

/* A racing write can lie anywhere in the file, so also in the part that is left out. */
static void explain_race(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct cut_meta *meta = context;
	uint8_t bytes[QBDT_ENTRY_BYTES], states[QBDT_ENTRY_BYTES];

	if (effect->kind == EFFECT_SEEN) {
		memory_read(meta->believed, effect->addr, effect->size, bytes, states);
		for (size_t i = 0; i < effect->size; i++) {
			if (states[i] == BYTE_KNOWN && bytes[i] != effect->value[i]) {
				write_clobber(meta, item->thread->tid, effect->addr, effect->size);
				break;
			}
		}
	}
	memory_apply_effect(meta->believed, effect);
}

void cut_meta_take_syscall(struct cut_meta *meta, const struct cursor_syscall *call)
{
	struct meta_event line = call->line;

	follow_input(meta, call->n, true);
	line.index = meta->job->syscalls;
	if (line.type)
		write_at(meta, line, call->tid);
}

/* QBDT has a lower bound on a size, but libqbdt writes one only at the largest size. */
static bool loses_a_bound(const struct qbdt_inst *inst)
{
	for (size_t i = 0; i < inst->access_count; i++)
		if (inst->accesses[i].size_is_minimum && inst->accesses[i].size != UINT16_MAX)
			return true;
	return false;
}

static void take_inst(struct cut_meta *meta, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct cut_thread *thread = item->thread->data;

	follow_input(meta, record->n, true);
	tell_unseen(meta, record->tid);
	if (meta->believed)
		effects_visit(meta->job->cursor, item, explain_race, meta);
	write_all_at(meta, &thread->resumes, record->tid);
	/* With a .meta, a reader no longer looks for such jumps itself. */
	if (!meta->input.stream && item->discont & DISCONT_GAP)
		write_at(meta, (struct meta_event){ META_RESUME, .resume.pc = record->pc },
			 record->tid);
	if (record->inst.svc) {
		struct cursor_syscall call = cursor_copy_syscall(item);

		cut_meta_take_syscall(meta, &call);
		meta_event_clear(&call.line);
	}
	if (item->undecoded || loses_a_bound(&record->inst))
		write_at(meta, (struct meta_event){ .type = META_UNDECODED }, record->tid);
	thread->has_run = true;
	thread->last_n = record->n;
	thread->last_new_n = meta->job->instructions;
}

/* Whether the instruction that a write is "by" is in the output. If so, @line gets its number. */
static bool renumber_writer(const struct cut_meta *meta, const struct cut_thread *thread,
			    struct meta_event *line)
{
	uint64_t by = line->write.by.value;

	if (thread->has_run && by == thread->last_n)
		by = thread->last_new_n;
	else if (!meta->has_holes && by - meta->selection->from < meta->job->instructions)
		by -= meta->selection->from;
	else
		return false;
	line->write.by = OPTIONAL(by);
	return true;
}

static bool is_kept(struct cut_meta *meta, const struct cursor_item *item, struct meta_event *line,
		    bool chosen)
{
	const bool is_ours = selection_has_thread(meta->selection, item->thread->tid) &&
			     !selection_is_full(meta->selection);
	const struct export_salvage *salvage = meta->job->options->salvage;
	const uint64_t limit = salvage ? salvage->limit : meta->selection->count;
	struct cut_thread *thread = item->thread->data;

	switch (item->event->type) {
	case META_WRITE:
	case META_READ:
		return renumber_writer(meta, thread, line);
	case META_CHUNK:
		line->chunk.count = MIN(line->chunk.count, limit - meta->job->instructions);
		return is_ours;
	case META_THREAD:
	case META_THREAD_NAME:
	case META_HIT:
		return is_ours;
	case META_THREAD_END:
		clear_lines(&thread->resumes);
		return chosen || thread->has_run;
	case META_RESUME:
		if (!meta->selection->module_count)
			return chosen;
		add_line(&thread->resumes, line);
		return false;
	default:
		return chosen;
	}
}

/* Returns whether the output has it. */
static bool take_event(struct cut_meta *meta, const struct cursor_item *item, bool chosen)
{
	struct meta_event line = *item->event;

	follow_input(meta, item->event->n, !meta_has_bytes(item->event));
	if (!is_kept(meta, item, &line, chosen)) {
		keep_if_lasting(meta, item->event);
		return false;
	}
	meta->has_volatiles |= item->event->type == META_VOLATILE;
	tell_unseen(meta, item->thread->tid);
	write_at(meta, line, item->thread->tid);
	return true;
}

void cut_meta_take(struct cut_meta *meta, const struct cursor_item *item, bool chosen)
{
	const bool is_inst = cursor_item_inst(item);

	if (item->event)
		chosen = take_event(meta, item, chosen);
	if (is_inst && chosen) {
		take_inst(meta, item);
	} else if (!chosen) {
		if (is_inst)
			clear_lines(&((struct cut_thread *)item->thread->data)->resumes);
		effects_visit(meta->job->cursor, item, note_unseen, meta);
	} else if (meta->believed) {
		effects_visit(meta->job->cursor, item, memory_take_effect, meta->believed);
	}
}

static bool is_cut(const struct cut_meta *meta)
{
	return meta->has_holes || meta->selection->from || meta->selection->count != UINT64_MAX;
}

static void write_end(struct cut_meta *meta, struct meta_event end, uint64_t file_size)
{
	end.n = meta->job->instructions;
	end.end.file_size = OPTIONAL(file_size);
	meta_write(&meta->writer, &end);
}

void cut_meta_finish(struct cut_meta *meta, uint64_t file_size)
{
	const struct export_salvage *salvage = meta->job->options->salvage;
	const struct cursor *cursor = meta->job->cursor;
	const bool ends_early = selection_is_full(meta->selection) || cursor_error(cursor)->code;
	struct meta_event end = { META_END, .end.reason = REASON_CUT };

	if (salvage) {
		write_end(meta, salvage->end, file_size);
		for (size_t i = 0; i < salvage->file_count; i++)
			meta_write(&meta->writer, &salvage->files[i]);
		return;
	}
	if (!ends_early)
		follow_input(meta, UINT64_MAX, true);
	/* An "end" would vouch for the lines that the input has lost. */
	if (cursor->meta_status == META_IS_PARTIAL && !meta->ahead.type)
		return;
	if (cursor->ending && !ends_early)
		end = *cursor->ending;
	if (is_cut(meta))
		end.end.counted = end.end.interpreted = (struct optional){};
	write_end(meta, end, file_size);
}

static void write_head(struct cut_meta *meta)
{
	const struct trace *trace = meta->job->cursor->trace;
	struct meta_event line = trace->recording;

	if (!trace->has_meta)
		line = (struct meta_event){ META_HEAD,
					    .head = { META_VERSION, trace->header.module.base,
						      TIPTOE_VERSION, .arch = trace->arch->name } };
	/* What the code that is left out wrote is told, if only as clobbers. */
	if (meta->selection->module_count && trace->has_meta && !trace->is_scoped)
		line.head.outside = "follow";
	meta_write(&meta->writer, &line);
}

static int open_at(struct export_job *job, const char *path, struct cut_meta **result)
{
	const struct selection *selection = &job->options->selection;
	const struct trace *trace = job->cursor->trace;
	struct staged_file *file;
	struct cut_meta *meta;

	/*
	 * Bare QBDT can say that code was left out, but not that a thread was. An earlier .meta
	 * would be taken for the new file's.
	 */
	if (!trace->has_meta && !selection->tid_count)
		return job->file->temporary ? staged_file_remove(path, trace->path) : 0;
	if (!job->file->temporary) {
		report_warning("%s is not a file, so no .meta goes with it", job->options->output);
		return 0;
	}
	file = export_add_file(job, path);
	if (!file)
		return -1;
	meta = *result = xcalloc(1, sizeof(*meta));
	meta->job = job;
	job->cursor->wants_reads = true;
	meta->selection = selection;
	meta->has_holes = selection->tid_count || selection->module_count;
	meta->writer.stream = file->stream;
	if (trace->has_meta) {
		meta_reader_open(&meta->input, trace->meta_fd);
		meta->input.log_fd = trace->fd;
		meta_read(&meta->input, &meta->ahead, NULL);
	}
	if (is_cut(meta) && cursor_may_have_races(job->cursor))
		meta->believed = memory_create(job->cursor);
	write_head(meta);
	return 0;
}

int cut_meta_open(struct export_job *job, struct log_writer *log, struct cut_meta **result)
{
	char *path = xasprintf("%s" META_SUFFIX, job->options->output);
	const int status = open_at(job, path, result);

	if (*result)
		(*result)->writer.log = log;
	free(path);
	return status;
}

void cut_meta_close(struct cut_meta *meta)
{
	struct cursor_thread *thread;

	if (!meta)
		return;
	STAILQ_FOREACH(thread, &meta->job->cursor->threads, link)
		clear_lines(&((struct cut_thread *)thread->data)->resumes);
	if (meta->believed)
		memory_destroy(meta->believed);
	meta_event_clear(&meta->ahead);
	meta_reader_close(&meta->input);
	clear_lines(&meta->waiting);
	free(meta);
}
