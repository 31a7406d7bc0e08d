// SPDX-License-Identifier: MIT
#include "log_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "../encode.h"
#include "expand.h"

#define MAX_THREADS 131072

struct replayed_state {
	struct table_key tid;
	struct qbdt_state state;
};

static bool refuse(struct log_reader *reader, enum qbdt_error_code code, const char *cause)
{
	qbdt_fail(&reader->error, code, reader->in.source.offset, "%s, at instruction %" PRIu64,
		  cause, reader->n);
	reader->has_ended = true;
	reader->run_at = reader->run_end = NULL;
	return false;
}

static bool run_out_of_memory(struct log_reader *reader)
{
	qbdt_fail_errno(&reader->error, reader->in.source.offset, "cannot replay the log");
	reader->has_ended = true;
	return false;
}

static void begin_segment(struct log_reader *reader)
{
	const bool had_runs = reader->replayed;

	if (reader->replayer && had_runs && !reader->is_fed)
		log_replayer_reset(reader->replayer);
	qbdt_table_clear(&reader->threads);
	reader->state = NULL;
	reader->in.history = (struct log_history){};
	reader->segment = reader->in.source.offset;
	reader->entries = reader->replayed = 0;
	reader->is_fed = false;
	if (had_runs)
		log_reader_look_ahead(reader);
}

static bool load_block(struct log_reader *reader)
{
	struct log_source *source = &reader->in.source;
	const struct log_block *block = &source->block;

	for (int i = 0; i < LOG_STREAMS; i++)
		if (source->streams[i].at != source->streams[i].end)
			return refuse(reader, QBDT_ERROR_DAMAGED, "a block has bytes to spare");
	reader->has_ended = log_source_load_next(source, &reader->error);
	if (reader->has_ended || block->flags & LOG_IS_DATA)
		return !reader->has_ended;
	if (reader->is_lost && reader->segment != sizeof(source->header)) {
		reader->n = block->n;
		reader->syscalls = block->syscalls;
	}
	if (block->n != reader->n || block->syscalls != reader->syscalls ||
	    (reader->is_lost && !(block->flags & LOG_BEGINS_SEGMENT)))
		return refuse(reader, QBDT_ERROR_DAMAGED, "a block is out of order");
	reader->is_lost = false;
	if (block->flags & LOG_BEGINS_SEGMENT)
		begin_segment(reader);
	if (block->flags & LOG_IS_END &&
	    (source->next_offset != source->file_size || block->packed_size))
		return refuse(reader, QBDT_ERROR_DAMAGED, "something follows the log's end");
	reader->has_ended = block->flags & LOG_IS_END;
	reader->blocks += !reader->has_ended;
	reader->stream_bytes += source->streams[LOG_STREAMS - 1].end - source->unpacked;
	return !reader->has_ended;
}

static inline void apply_last(struct log_reader *reader)
{
	if (!reader->is_unapplied || !reader->state)
		return;
	if (reader->record.kind == QBDT_ANCHOR)
		*reader->state = reader->anchor;
	else
		qbdt_apply_inst(reader->state, &reader->record.inst);
	reader->is_unapplied = false;
}

static bool has_entry(const struct log_reader *reader)
{
	const struct log_view *entries = &reader->in.source.streams[LOG_ENTRIES];

	return entries->at != entries->end;
}

bool log_reader_settle(struct log_reader *reader)
{
	apply_last(reader);
	while (!reader->has_ended && !log_reader_is_in_run(reader) && !has_entry(reader))
		load_block(reader);
	return !reader->has_ended;
}

static bool make_state(struct log_reader *reader)
{
	struct replayed_state *thread;

	if (reader->state)
		return true;
	if (reader->threads.count == MAX_THREADS)
		return refuse(reader, QBDT_ERROR_LIMIT,
			      "the log has more than 131072 threads at once");
	thread = qbdt_table_insert(&reader->threads, reader->tid);
	reader->state = thread ? &thread->state : NULL;
	return thread || run_out_of_memory(reader);
}

static void find_state(struct log_reader *reader)
{
	struct replayed_state *thread = table_find(&reader->threads, reader->tid);

	reader->state = thread ? &thread->state : NULL;
}

/* A segment names its first thread even if that has not changed. */
static bool take_thread(struct log_reader *reader)
{
	const uint64_t tid = log_get(&reader->in, LOG_ENTRIES);
	const bool is_new = !reader->has_tid || tid != reader->tid;

	reader->svc_waits &= !is_new;
	reader->record.tid = reader->tid = tid;
	reader->has_tid = true;
	find_state(reader);
	reader->record.kind = QBDT_THREAD;
	return is_new;
}

static void take_thread_end(struct log_reader *reader)
{
	const uint64_t tid = log_get(&reader->in, LOG_ENTRIES);
	void *thread = table_find(&reader->threads, tid);

	if (thread)
		qbdt_table_remove(&reader->threads, thread);
	find_state(reader);
	if (reader->expansion)
		qbdt_writer_forget_thread(reader->expansion, tid);
}

static bool take_svc(struct log_reader *reader, bool is_alone)
{
	struct qbdt_record *record = &reader->record;

	record->kind = QBDT_SVC;
	record->pc = reader->svc_pc = log_get(&reader->in, LOG_ENTRIES);
	log_get_copy(&reader->in, LOG_VALUES, &reader->svc, sizeof(reader->svc));
	record->svc = reader->svc;
	reader->svc_waits = true;
	reader->svc_is_alone = is_alone;
	reader->syscalls++;
	return true;
}

static bool take_record(struct log_reader *reader)
{
	const uint64_t size = log_get(&reader->in, LOG_ENTRIES);
	const uint8_t *bytes = log_get_bytes(&reader->in, LOG_VALUES, size);
	struct qbdt_parser *parser = &reader->parser;

	if (!bytes || !size ||
	    (*bytes != QBDT_EVENT && *bytes != QBDT_CALL && *bytes != QBDT_RETVAL &&
	     *bytes != QBDT_OBJC))
		return reader->in.is_damaged = true;
	parser->source.at = bytes;
	parser->source.end = bytes + size;
	reader->in.is_damaged |= !qbdt_parse(parser) || parser->source.at != parser->source.end;
	parser->record.n = reader->n;
	parser->record.syscalls = reader->syscalls;
	parser->record.tid = reader->tid;
	parser->record.offset = reader->record.offset;
	reader->record = parser->record;
	return true;
}

static bool take_image(struct log_reader *reader)
{
	struct qbdt_image *image = &reader->record.image;

	reader->record.kind = QBDT_IMAGE;
	image->addr = log_get(&reader->in, LOG_ENTRIES);
	image->contents.size = log_get(&reader->in, LOG_ENTRIES);
	image->contents.data = log_get_bytes(&reader->in, LOG_VALUES, image->contents.size);
	reader->in.is_damaged |= reader->n || !image->contents.size ||
				 image->contents.size > MAX_IMAGE_RECORD ||
				 image->addr + image->contents.size < image->addr;
	return true;
}

static inline void end_inst(struct log_reader *reader)
{
	struct qbdt_record *record = &reader->record;

	record->kind = QBDT_INST;
	record->pc = record->inst.pc;
	record->inst.accesses = reader->accesses;
	record->inst.svc = reader->svc_waits && reader->svc_pc == record->pc ? &reader->svc : NULL;
	reader->svc_waits = false;
	reader->is_unapplied = true;
	reader->n++;
}

static bool take_inst(struct log_reader *reader)
{
	struct qbdt_inst *inst = &reader->record.inst;

	log_get_inst(&reader->in, inst, reader->state, &reader->parser.slots);
	inst->access_count = log_get_accesses(&reader->in, reader->accesses);
	if (!reader->in.is_damaged)
		end_inst(reader);
	return true;
}

void log_reader_pass_run(struct log_reader *reader)
{
	if (reader->is_fed)
		*reader->state = reader->taken_run->after;
	else
		reader->replayer->operations->get_state(reader->replayer, reader->state);
	reader->run_at = reader->run_end;
	reader->svc_waits = reader->is_unapplied = false;
	reader->n = reader->run_end_n;
}

static bool take_outcome(struct log_reader *reader)
{
	reader->taken_run = log_ahead_take(reader->ahead, &reader->error);
	if (!reader->taken_run) {
		reader->has_ended = true;
		return !reader->error.code &&
		       refuse(reader, QBDT_ERROR_DAMAGED, "the file has changed while it was read");
	}
	reader->in.history.pc = reader->taken_run->end_pc;
	reader->run_at = (const uint8_t *)(reader->taken_run + 1);
	reader->run_end = reader->run_at + reader->taken_run->size;
	return true;
}

bool log_reader_make_replayer(struct log_reader *reader)
{
	reader->replayer = reader->replayer ?: log_replayer_create(reader->header.arch);
	if (reader->replayer)
		reader->replayer->revision = reader->in.source.header.revision;
	return reader->replayer;
}

static bool replay(struct log_reader *reader, const struct log_run *run, bool is_skipped)
{
	enum log_replayed outcome = LOG_NO_MEMORY;

	if (log_reader_make_replayer(reader))
		outcome = log_replay(reader->replayer, run, reader->state, !is_skipped);
	if (outcome == LOG_NO_MEMORY)
		return run_out_of_memory(reader);
	if (outcome == LOG_DIFFERS)
		return refuse(reader, QBDT_ERROR_DAMAGED,
			      "a replay differs from what was recorded");
	reader->in.history.pc = reader->replayer->end_pc;
	reader->run_at = log_replayer_records(reader->replayer);
	reader->run_end = reader->run_at + reader->replayer->size;
	return true;
}

static void take_run(struct log_reader *reader, uint64_t skip)
{
	struct log_run run;
	bool is_skipped;

	log_get_run(&reader->in, &run);
	reader->added_count = log_get_accesses(&reader->in, reader->added);
	reader->replayed += run.count;
	reader->run_end_n = reader->n + run.kept;
	reader->in.is_damaged |= reader->replayed > LOG_LONGEST_SEGMENT;
	is_skipped = reader->run_end_n <= skip && run.kept == run.count;
	if (!reader->in.is_damaged &&
	    (reader->is_fed ? take_outcome(reader) : replay(reader, &run, is_skipped)) &&
	    is_skipped)
		log_reader_pass_run(reader);
}

static bool take_kind(struct log_reader *reader, uint64_t kind, uint64_t skip)
{
	struct qbdt_record *record = &reader->record;

	if ((kind == LOG_INST || kind == LOG_RUN) && !reader->state)
		return refuse(reader, QBDT_ERROR_DAMAGED, "a thread has no registers");
	switch (kind) {
	case LOG_THREAD:
		return take_thread(reader);
	case LOG_KEY_FRAME:
		if (make_state(reader))
			log_get_state(&reader->in, reader->state);
		return false;
	case LOG_ANCHOR:
		record->kind = QBDT_ANCHOR;
		record->pc = log_get(&reader->in, LOG_ENTRIES);
		record->anchor = &reader->anchor;
		log_get_state(&reader->in, &reader->anchor);
		return true;
	case LOG_INST:
		return take_inst(reader);
	case LOG_RUN:
		take_run(reader, skip);
		return false;
	case LOG_CONTEXT:
		log_get_context(&reader->in);
		return false;
	case LOG_SVC:
	case LOG_SVC_OF_INST:
		return take_svc(reader, kind == LOG_SVC);
	case LOG_RECORD:
		return take_record(reader);
	case LOG_IMAGE:
		return take_image(reader);
	case LOG_RESET:
		reader->replayed += LOG_RESET_WEIGHT;
		reader->in.is_damaged |= reader->replayed > LOG_LONGEST_SEGMENT;
		if (reader->replayer && !reader->is_fed)
			log_replayer_forget_values(reader->replayer);
		return false;
	case LOG_THREAD_END:
		take_thread_end(reader);
		return false;
	default:
		return reader->in.is_damaged = true;
	}
}

bool log_reader_take_entry(struct log_reader *reader, uint64_t skip)
{
	struct log_view *entries = &reader->in.source.streams[LOG_ENTRIES];
	struct qbdt_record *record = &reader->record;
	const uint8_t kind = *entries->at++;
	bool has_record;

	record->n = reader->n;
	record->syscalls = reader->syscalls;
	record->tid = reader->tid;
	record->offset = reader->in.source.offset;
	record->pc = 0;
	record->flaw = NULL;
	reader->entries++;
	has_record = take_kind(reader, kind, skip);
	/* So that a thread's first record in a segment has its registers. */
	if (kind == LOG_THREAD && has_entry(reader) && *entries->at == LOG_KEY_FRAME)
		take_kind(reader, *entries->at++, skip);
	if (reader->in.is_damaged)
		return refuse(reader, QBDT_ERROR_DAMAGED, "an entry is damaged");
	record->before = reader->state;
	if (kind == LOG_ANCHOR)
		reader->is_unapplied = make_state(reader);
	return has_record && !reader->has_ended;
}

/* Into the entries that QBDT would have. */
static __attribute__((noinline)) size_t split_accesses(struct log_reader *reader, const void *from,
						       const void *end)
{
	size_t count = log_list_accesses(reader->accesses, QBDT_MAX_ENTRIES, from, end);
	int pieces;

	for (size_t i = 0; !log_reader_is_in_run(reader) && i < reader->added_count; i++)
		reader->accesses[count++] = reader->added[i];
	pieces = qbdt_entries_encode(reader->pieces, reader->accesses, count, &reader->error);
	if (pieces < 0)
		return refuse(reader, QBDT_ERROR_DAMAGED, "an instruction has too many accesses");
	for (int i = 0; i < pieces; i++) {
		const struct disk_entry *piece = &reader->pieces[i];

		reader->accesses[i] =
			(struct qbdt_access){ piece->addr, piece->size,
					      piece->flags & ENTRY_VALUE_UNKNOWN ? NULL :
										   piece->value,
					      .direction = piece->direction };
	}
	return pieces;
}

static inline __attribute__((always_inline)) void take_replayed(struct log_reader *reader)
{
	const struct tiptoe_instruction *from = (const void *)reader->run_at;
	const uint8_t *end = reader->run_at += from->record.size;
	struct qbdt_inst *inst = &reader->record.inst;
	const __u64 *value = from->values;
	const struct tiptoe_access *access;

	inst->pc = from->pc;
	inst->code = &from->code;
	inst->code_size = sizeof(from->code);
	inst->nzcv = from->record.flags & TIPTOE_INSTRUCTION_NZCV;
	inst->hint = log_hint_in(from->record.flags);
	inst->reg_mask = from->changed_gprs;
	inst->vector_mask = from->changed_vectors;
	inst->regs = (const uint64_t *)value;
	for (uint32_t mask = from->changed_gprs; mask; mask &= mask - 1)
		value++;
	if (reader->header.arch != QBDT_ARCH_ARM64) {
		inst->code = value - 1 - (from->code > sizeof(*value));
		inst->code_size = from->code;
		inst->reg_mask &= (1U << TIPTOE_CODE_SLOT) - 1;
	}
	inst->vectors = (const void *)value;
	for (uint32_t mask = from->changed_vectors; unlikely(mask); mask &= mask - 1)
		value += 2;
	access = (const void *)value;
	inst->access_count = (const uint8_t *)access != end;
	if (unlikely((end == reader->run_end && reader->added_count) ||
		     end - (const uint8_t *)access > (ptrdiff_t)sizeof(*access) + QBDT_ENTRY_BYTES))
		inst->access_count = split_accesses(reader, access, end);
	else if (inst->access_count)
		log_list_accesses(reader->accesses, 1, access, end);
	reader->record.n = reader->n;
	end_inst(reader);
}

const struct qbdt_record *log_reader_next(struct log_reader *reader)
{
	apply_last(reader);
	while (unlikely(!log_reader_is_in_run(reader))) {
		if (!log_reader_settle(reader))
			return NULL;
		if (log_reader_take_entry(reader, 0))
			return &reader->record;
	}
	take_replayed(reader);
	return reader->has_ended ? NULL : &reader->record;
}

static int expand_record(struct log_reader *reader, struct qbdt_writer *to)
{
	struct qbdt_record *record = &reader->record;

	if (record->kind == QBDT_IMAGE)
		return qbdt_writer_append_record(to, record);
	if (qbdt_writer_switch_thread(to, record->tid))
		return -1;
	switch (record->kind) {
	case QBDT_THREAD:
		return 0;
	case QBDT_ANCHOR:
		return qbdt_writer_set_state(to, record->anchor);
	case QBDT_SVC:
		return reader->svc_is_alone ? qbdt_writer_append_svc(to, record->pc, &record->svc) :
					      0;
	case QBDT_INST:
		record->inst.svc = reader->svc_is_alone ? NULL : record->inst.svc;
		for (size_t i = 0; i < record->inst.access_count; i++)
			reader->accesses[i].size += reader->accesses[i].size_is_minimum;
		return qbdt_writer_append(to, &record->inst) < 0 ? -1 : 0;
	default:
		return qbdt_writer_append_record(to, record);
	}
}

/* The writer follows the registers itself. */
static int expand_run(struct log_reader *reader, struct qbdt_writer *to)
{
	reader->svc_waits = false;
	while (log_reader_is_in_run(reader)) {
		reader->n += log_expand_usual(to, &reader->run_at, reader->run_end);
		take_replayed(reader);
		if (unlikely(reader->has_ended || qbdt_writer_append(to, &reader->record.inst) < 0))
			return -1;
	}
	log_reader_pass_run(reader);
	return 0;
}

int log_reader_expand(struct log_reader *reader, uint64_t size, uint64_t count,
		      struct qbdt_writer *to)
{
	/* An entry counts too, as a system call may take as long as many instructions. */
	uint64_t spent = 0;

	reader->in.source.file_size = size;
	reader->expansion = to;
	for (const uint64_t first = reader->n; reader->n - first + spent < count; spent += 8) {
		apply_last(reader);
		if (!has_entry(reader) && reader->in.source.next_offset == size)
			return 0;
		if (!log_reader_settle(reader) ||
		    (log_reader_take_entry(reader, 0) && expand_record(reader, to)) ||
		    reader->has_ended ||
		    (log_reader_is_in_run(reader) &&
		     (qbdt_writer_switch_thread(to, reader->tid) || expand_run(reader, to))))
			return -1;
	}
	return 1;
}

uint64_t log_reader_tell(const struct log_reader *reader)
{
	return reader->n;
}

struct qbdt_progress log_reader_progress(const struct log_reader *reader)
{
	const struct log_source *source = &reader->in.source;

	return (struct qbdt_progress){ source->file_size, source->is_finished, reader->stream_bytes,
				       reader->blocks, source->next_offset };
}

const struct qbdt_header *log_reader_header(const struct log_reader *reader)
{
	return &reader->header;
}

const struct qbdt_error *log_reader_error(const struct log_reader *reader)
{
	return &reader->error;
}

struct log_reader *log_reader_open(int fd, struct qbdt_error *error)
{
	struct log_reader *reader = calloc(1, sizeof(*reader));
	const struct disk_header *disk;

	if (!reader || qbdt_table_init(&reader->threads, sizeof(struct replayed_state))) {
		qbdt_fail_errno(error, 0, "cannot allocate a reader");
		goto fail;
	}
	if (log_source_open(&reader->in.source, fd, error))
		goto fail;
	disk = &reader->in.source.header.trace;
	reader->header = (struct qbdt_header){
		.version = disk->version,
		.arch = disk->arch,
		.os = disk->os,
		.flags = disk->flags,
		.module = { disk->base, disk->slide, disk->start, disk->end, disk->name },
	};
	reader->parser.slots = *qbdt_slots_of(disk->arch);
	/* It has no file, so it reads only what it is pointed at. */
	reader->parser.source.flags = disk->flags & ~(QBDT_COMPRESSED | QBDT_BLOCK_COMPRESSED);
	reader->listed_end = sizeof(struct log_header);
	log_reader_rewind(reader);
	return reader;
fail:
	log_reader_close(reader);
	return NULL;
}

void log_reader_close(struct log_reader *reader)
{
	if (!reader)
		return;
	log_ahead_destroy(reader->ahead);
	log_source_free(&reader->in.source);
	log_replayer_destroy(reader->replayer);
	qbdt_table_free(&reader->threads);
	free(reader->segments);
	free(reader);
}
