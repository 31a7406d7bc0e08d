// SPDX-License-Identifier: MIT
/*
 * A replay hands out events, but keeps modules, symbols and maps to itself and seeks past early
 * lines. Those come from a second reader of the input's .meta, which follows along.
 */
#include "export/cut_meta.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/lines.h"
#include "common/version.h"
#include "export/dirt.h"
#include "read/memory.h"
#include "read/output.h"
#include "uapi.h"

struct cut_meta {
	struct export_job *job;
	const struct selection *selection;
	FILE *stream;
	bool has_holes; /* instructions are missing between the first and the last */

	struct meta_file input;
	struct meta_line ahead;
	bool has_volatiles;

	/* What happened out of sight, to be told before the next chosen instruction. */
	struct dirt dirt;
	json_t *waiting;

	struct memory *believed; /* by a reader of the output; NULL unless threads race */
};

static void renumber_since(const struct cut_meta *meta, json_t *line)
{
	const struct selection *selection = meta->selection;
	const uint64_t since = meta_get_number(line, "since");

	if (selection->tid_count == 1)
		json_object_del(line, "since");
	if (meta_has(line, "since"))
		json_put(line, "since",
			 json_count(meta->has_holes || since < selection->from ?
					    0 :
					    since - selection->from));
}

/* Takes over @line. */
static void write_at(struct cut_meta *meta, json_t *line, uint64_t tid)
{
	renumber_since(meta, line);
	json_put(line, "n", json_count(meta->job->instructions));
	json_put(line, "tid", json_count(tid));
	line_write(meta->stream, line);
}

static void write_all_at(struct cut_meta *meta, json_t *lines, uint64_t tid)
{
	json_t *line;
	size_t i;

	json_array_foreach(lines, i, line)
		write_at(meta, json_incref(line), tid);
	json_array_clear(lines);
}

static void write_clobber(struct cut_meta *meta, uint64_t tid, uint64_t addr, uint64_t size)
{
	write_at(meta,
		 json_pack("{ss si si so so ss}", "type", "clobber", "n", 0, "tid", 0, "addr",
			   json_hex(addr), "size", json_count(size), "cause", "unrecorded"),
		 tid);
}

/* That memory can change unseen outlasts the instructions and threads that said so. */
static void keep_if_lasting(struct cut_meta *meta, const struct meta_line *line)
{
	meta->has_volatiles |= line->type == META_VOLATILE;
	if (line->type == META_VOLATILE || line->type == META_UNRECORDED_THREADS ||
	    line->type == META_UNRECORDED_THREADS_END ||
	    (line->type == META_CLOBBER && meta->has_volatiles &&
	     !strcmp(meta_get_text(line->json, "cause"), "mapping")))
		json_array_append_new(meta->waiting, json_copy(line->json));
}

/* Copies the lines about code, up to those for instruction @n of the input. */
static void follow_input(struct cut_meta *meta, uint64_t n)
{
	struct meta_line *line = &meta->ahead;

	for (; line->json && (line->type < META_MAP || line->n <= n);
	     meta_read(&meta->input, line, false)) {
		if (line->type == META_MAP)
			json_put(line->json, "n", json_count(meta->job->instructions));
		if (line->type >= META_MODULE && line->type <= META_MAP)
			line_write(meta->stream, json_incref(line->json));
		else if (line->n < meta->selection->from && meta->job->has_instructions)
			keep_if_lasting(meta, line);
	}
}

static void note_unseen(void *context, const struct replay_item *item, const struct effect *effect)
{
	struct cut_meta *meta = context;

	(void)item;
	if (effect->kind == EFFECT_ANYTHING)
		dirt_add(&meta->dirt, 0, TIPTOE_ALL_MEMORY);
	else if (effect->kind == EFFECT_WRITE && effect->size)
		dirt_add(&meta->dirt, effect->addr, range_end(effect->addr, effect->size));
}

static void tell_unseen(struct cut_meta *meta, uint64_t tid)
{
	for (size_t i = 0; i < meta->dirt.count; i++) {
		const struct range *range = &meta->dirt.list[i];
		uint64_t size = range->end - range->start;

		write_clobber(meta, tid, range->start, size < INT64_MAX ? size : INT64_MAX);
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
	meta->dirt.count = 0;
	write_all_at(meta, meta->waiting, tid);
}

/* A racing write can lie anywhere in the file, so also in the part that is left out. */
static void explain_race(void *context, const struct replay_item *item, const struct effect *effect)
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

void cut_meta_take_syscall(struct cut_meta *meta, const struct export_syscall *call)
{
	json_t *line = call->line ? json_copy(call->line) : NULL;

	follow_input(meta, call->n);
	if (!line)
		return;
	json_put(line, "index", json_count(meta->job->syscalls));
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

static void take_inst(struct cut_meta *meta, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	struct cut_thread *thread = item->thread->data;

	follow_input(meta, record->n);
	tell_unseen(meta, record->tid);
	if (meta->believed)
		effects_visit(meta->job->trace, item, explain_race, meta);
	write_all_at(meta, thread->resumes, record->tid);
	/* With a .meta, a reader no longer looks for such jumps itself. */
	if (!meta->input.stream && item->arrival & ARRIVED_AFTER_GAP)
		write_at(meta,
			 json_pack("{ss so s[]}", "type", "resume", "pc", json_hex(record->pc),
				   "causes"),
			 record->tid);
	if (record->inst.svc) {
		struct export_syscall call = export_syscall_of(item);

		cut_meta_take_syscall(meta, &call);
	}
	if (item->undecoded || loses_a_bound(&record->inst))
		write_at(meta, json_pack("{ss}", "type", "undecoded"), record->tid);
	thread->has_run = true;
	thread->last_n = record->n;
	thread->last_new_n = meta->job->instructions;
}

/* Whether the instruction that a write is "by" is in the output. If so, @line gets its number. */
static bool renumber_writer(const struct cut_meta *meta, const struct cut_thread *thread,
			    json_t *line)
{
	uint64_t by = meta_get_number(line, "by");

	if (thread->has_run && by == thread->last_n)
		by = thread->last_new_n;
	else if (!meta->has_holes && by - meta->selection->from < meta->job->instructions)
		by -= meta->selection->from;
	else
		return false;
	json_put(line, "by", json_count(by));
	return true;
}

static void shorten_chunk(const struct cut_meta *meta, json_t *line)
{
	const uint64_t room = meta->selection->count - meta->job->instructions;

	if (meta_get_number(line, "count") > room)
		json_put(line, "count", json_count(room));
}

static bool is_kept(struct cut_meta *meta, const struct replay_item *item, json_t *line,
		    bool chosen)
{
	const bool is_ours = selection_has_thread(meta->selection, item->thread->tid) &&
			     !selection_is_full(meta->selection);
	struct cut_thread *thread = item->thread->data;

	switch (item->event->type) {
	case META_WRITE:
		return renumber_writer(meta, thread, line);
	case META_CHUNK:
		shorten_chunk(meta, line);
		return is_ours;
	case META_THREAD:
	case META_THREAD_NAME:
	case META_HIT:
		return is_ours;
	case META_THREAD_END:
		json_array_clear(thread->resumes);
		return chosen || thread->has_run;
	case META_RESUME:
		if (!meta->selection->module_count)
			return chosen;
		thread->resumes = thread->resumes ? thread->resumes : json_array();
		json_array_append(thread->resumes, line);
		return false;
	default:
		return chosen;
	}
}

/* Returns whether the output has it. */
static bool take_event(struct cut_meta *meta, const struct replay_item *item, bool chosen)
{
	json_t *line = json_copy(item->event->json);
	char *data;

	follow_input(meta, item->event->n);
	if (!is_kept(meta, item, line, chosen)) {
		keep_if_lasting(meta, item->event);
		json_decref(line);
		return false;
	}
	meta->has_volatiles |= item->event->type == META_VOLATILE;
	tell_unseen(meta, item->thread->tid);
	write_at(meta, line, item->thread->tid);
	data = meta_data_line(item->event);
	fputs(data ?: "", meta->stream);
	free(data);
	return true;
}

void cut_meta_take(struct cut_meta *meta, const struct replay_item *item, bool chosen)
{
	const bool is_inst = item->record && item->record->kind == QBDT_INST;

	if (item->event)
		chosen = take_event(meta, item, chosen);
	if (is_inst && chosen) {
		take_inst(meta, item);
	} else if (!chosen) {
		if (is_inst)
			json_array_clear(((struct cut_thread *)item->thread->data)->resumes);
		effects_visit(meta->job->trace, item, note_unseen, meta);
	} else if (meta->believed) {
		effects_visit(meta->job->trace, item, memory_take_effect, meta->believed);
	}
}

static bool is_cut(const struct cut_meta *meta)
{
	return meta->has_holes || meta->selection->from || meta->selection->count != UINT64_MAX;
}

/* Takes over @end. */
static void write_end(struct cut_meta *meta, json_t *end, uint64_t file_size)
{
	json_put(end, "n", json_count(meta->job->instructions));
	json_put(end, "file_size", json_count(file_size));
	line_write(meta->stream, end);
}

void cut_meta_finish(struct cut_meta *meta, uint64_t file_size)
{
	const struct export_salvage *salvage = meta->job->options->salvage;
	const struct replay *trace = meta->job->trace;
	const bool ends_early = selection_is_full(meta->selection) || replay_error(trace)->code;
	json_t *end;

	if (salvage) {
		write_end(meta, json_incref(salvage->end), file_size);
		for (size_t i = 0; i < json_array_size(salvage->files); i++)
			line_write(meta->stream, json_incref(json_array_get(salvage->files, i)));
		return;
	}
	if (!ends_early)
		follow_input(meta, UINT64_MAX);
	/* An "end" would vouch for the lines that the input has lost. */
	if (trace->meta_status == META_IS_PARTIAL && !meta->ahead.json)
		return;
	end = trace->ending && !ends_early ? json_copy(trace->ending) :
					     json_pack("{ss ss}", "type", "end", "reason", "cut");
	if (is_cut(meta)) {
		json_object_del(end, "counted");
		json_object_del(end, "interpreted");
	}
	write_end(meta, end, file_size);
}

static void write_head(struct cut_meta *meta)
{
	const struct replay *trace = meta->job->trace;
	json_t *head = trace->recording ? json_copy(trace->recording) :
					  json_pack("{ss si ss ss so}", "type", "meta", "version",
						    META_VERSION, "tiptoe", TIPTOE_VERSION, "arch",
						    trace->arch->name, "module_base",
						    json_hex(trace->header->module.base));

	/* What the code that is left out wrote is told, if only as clobbers. */
	if (meta->selection->module_count && trace->recording && !meta_has(head, "outside"))
		json_put(head, "outside", json_string("follow"));
	line_write(meta->stream, head);
}

static int open_files(struct cut_meta *meta)
{
	struct export_job *job = meta->job;
	char *path = xasprintf("%s" META_SUFFIX, job->options->output);
	struct staged_file *file = export_add_file(job, path);

	free(path);
	if (!file)
		return -1;
	meta->stream = file->stream;
	if (!job->trace->recording)
		return 0;
	meta->input.stream = replay_reopen_meta(job->trace);
	return meta->input.stream ? 0 : -1;
}

/* It would be taken for the new file's. */
static int remove_earlier(const struct export_job *job)
{
	char *path = xasprintf("%s" META_SUFFIX, job->options->output);
	int result = job->file->temporary ? staged_file_remove(path, job->trace->path) : 0;

	free(path);
	return result;
}

int cut_meta_open(struct export_job *job, struct cut_meta **result)
{
	const struct selection *selection = &job->options->selection;
	struct cut_meta *meta;

	/* Bare QBDT can say that code was left out, but not that a thread was. */
	if (!job->trace->recording && !selection->tid_count)
		return remove_earlier(job);
	if (!job->file->temporary) {
		report_warning("%s is not a file, so no .meta goes with it", job->options->output);
		return 0;
	}
	meta = *result = xcalloc(1, sizeof(*meta));
	meta->job = job;
	meta->selection = selection;
	meta->has_holes = selection->tid_count || selection->module_count;
	meta->waiting = json_array();
	if (open_files(meta))
		return -1;
	if (is_cut(meta) && replay_may_have_races(job->trace))
		meta->believed = memory_create(job->trace);
	if (meta->input.stream)
		meta_read(&meta->input, &meta->ahead, false);
	write_head(meta);
	return 0;
}

void cut_meta_close(struct cut_meta *meta)
{
	struct replay_thread *thread;

	if (!meta)
		return;
	STAILQ_FOREACH(thread, &meta->job->trace->threads, link)
		json_decref(((struct cut_thread *)thread->data)->resumes);
	if (meta->believed)
		memory_destroy(meta->believed);
	meta_line_clear(&meta->ahead);
	meta_close(&meta->input);
	json_decref(meta->waiting);
	free(meta);
}
