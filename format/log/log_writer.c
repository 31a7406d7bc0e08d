// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "../encode.h"
#include "entries.h"
#include "packer.h"
#include "qbdt_table.h"
#include "replayer.h"

#define SEGMENT_BLOCKS 16 /* where whole records fill them, these end a segment first */
#define ENTRY_ROOM 4096 /* with a thread's first, and a run's head */

struct logged_thread {
	struct table_key tid;
	bool has_state, needs_anchor;
	uint64_t segment; /* the last in which a reader has been given @state */
	struct qbdt_state state, anchor;
};

struct logged_code {
	struct table_key pc;
	uint8_t bytes[QBDT_MAX_CODE], size;
};

struct log_writer {
	struct log_encoder out;
	struct logged_thread *thread;
	struct table threads, codes;
	struct log_packer *packer;
	uint64_t instructions, syscalls;
	bool is_announced, is_closed;
	uint64_t announced_tid;

	uint64_t segment, segment_n, segment_blocks, segment_resets;
	bool has_given_runs,
		has_run; /* only the first's maker can end a segment; the second is in it */
	uint32_t serial; /* of the next that is given */
	struct disk_entry entries[QBDT_MAX_ENTRIES];
	struct qbdt_error error;
};

static int misuse(struct log_writer *writer, const char *message)
{
	/* The failure that stopped the writer is worth more than its consequences. */
	if (writer->is_closed && writer->error.code == QBDT_ERROR_SYSTEM)
		return -1;
	return qbdt_fail(&writer->error, QBDT_ERROR_USAGE, 0, "%s", message);
}

static void end_packed_run(struct log_writer *writer)
{
	struct log_run run = {};

	if (writer->packer && writer->thread)
		run = log_packer_end_run(writer->packer, &writer->thread->state);
	if (!run.count)
		return;
	log_put_run(&writer->out, &run);
	log_put_accesses(&writer->out, writer->entries, 0);
}

static int end_block(struct log_writer *writer)
{
	struct log_sink *sink = &writer->out.sink;

	if (writer->is_closed)
		return misuse(writer, "the file is finished");
	end_packed_run(writer);
	if (!log_sink_pending(sink) && !(sink->block.flags & LOG_IS_END))
		return 0;
	writer->is_closed = log_sink_write_block(sink, &writer->error);
	sink->block = (struct log_block){ .n = writer->instructions, .syscalls = writer->syscalls };
	writer->segment_blocks++;
	return writer->is_closed ? -1 : 0;
}

static int begin_segment(struct log_writer *writer)
{
	if (end_block(writer))
		return -1;
	writer->out.sink.block.flags = LOG_BEGINS_SEGMENT;
	writer->out.history = (struct log_history){};
	if (writer->has_run)
		log_encoder_forget_code(&writer->out);
	if (writer->has_run && writer->packer)
		writer->packer->operations->reset(writer->packer);
	writer->segment++;
	writer->segment_n = writer->instructions;
	writer->segment_blocks = writer->segment_resets = 0;
	writer->is_announced = writer->has_run = false;
	return 0;
}

/* Blocks end between instructions, so a truncated file holds no part of one. */
static int make_room(struct log_writer *writer)
{
	end_packed_run(writer);
	if (!writer->has_given_runs &&
	    (writer->instructions - writer->segment_n >= LOG_USUAL_SEGMENT ||
	     (writer->segment_blocks >= SEGMENT_BLOCKS &&
	      log_sink_pending(&writer->out.sink) >= LOG_USUAL_BLOCK)))
		return begin_segment(writer);
	return writer->is_closed || log_sink_pending(&writer->out.sink) >= LOG_USUAL_BLOCK ?
		       end_block(writer) :
		       0;
}

static int begin_entry(struct log_writer *writer)
{
	struct logged_thread *thread = writer->thread;

	if (!thread)
		return misuse(writer, "there is no current thread");
	if (make_room(writer))
		return -1;
	if (!writer->is_announced || writer->announced_tid != thread->tid.key) {
		log_put(&writer->out, LOG_ENTRIES, LOG_THREAD);
		log_put(&writer->out, LOG_ENTRIES, thread->tid.key);
		writer->announced_tid = thread->tid.key;
		writer->is_announced = true;
	}
	if (thread->has_state && thread->segment != writer->segment) {
		log_put(&writer->out, LOG_ENTRIES, LOG_KEY_FRAME);
		log_put_state(&writer->out, &thread->state);
	}
	thread->segment = writer->segment;
	return 0;
}

static int begin_instruction(struct log_writer *writer, uint64_t pc)
{
	struct logged_thread *thread = writer->thread;

	if (begin_entry(writer))
		return -1;
	if (!thread->needs_anchor)
		return 0;
	log_put(&writer->out, LOG_ENTRIES, LOG_ANCHOR);
	log_put(&writer->out, LOG_ENTRIES, pc);
	log_put_state(&writer->out, &thread->anchor);
	thread->state = thread->anchor;
	thread->has_state = true;
	thread->needs_anchor = false;
	return 0;
}

static void put_svc(struct log_writer *writer, enum log_entry kind, uint64_t pc,
		    const struct qbdt_svc *svc)
{
	log_put(&writer->out, LOG_ENTRIES, kind);
	log_put(&writer->out, LOG_ENTRIES, pc);
	log_put_bytes(&writer->out, LOG_VALUES, svc, sizeof(*svc));
	writer->syscalls++;
}

int log_writer_note_code(struct log_writer *writer, uint64_t pc, const void *code, size_t size)
{
	struct logged_code *known = (void *)table_probe(&writer->codes, pc);

	if (known->pc.used && known->size == size &&
	    (size == 4 ? get32(known->bytes) == get32(code) : !memcmp(known->bytes, code, size)))
		return 0;
	known = qbdt_table_insert(&writer->codes, pc);
	if (!known)
		return qbdt_fail_errno(&writer->error, 0, "cannot remember the code");
	memcpy(known->bytes, code, known->size = size);
	return QBDT_NEW_CODE;
}

int log_writer_append(struct log_writer *writer, const struct qbdt_inst *inst)
{
	const struct qbdt_state *state = log_writer_state(writer);
	enum log_packing packing = LOG_CANNOT_PACK;
	int count;

	if (!state)
		return misuse(writer, "the thread has no state yet");
	if (!inst->code_size || inst->code_size > QBDT_MAX_CODE)
		return misuse(writer, "an instruction has 1 to 15 bytes");
	if (inst->reg_mask & ~qbdt_slots_of(writer->out.sink.header.trace.arch)->general)
		return misuse(writer, "the mask names a slot that is not a general register");
	count = qbdt_entries_encode(writer->entries, inst->accesses, inst->access_count,
				    &writer->error);
	if (count < 0)
		return -1;
	if (writer->packer)
		packing = log_packer_try(writer->packer, state, inst, writer->entries, count);
	if (packing != LOG_CONTINUES_RUN && begin_instruction(writer, inst->pc))
		return -1;
	if (packing) {
		log_packer_add(writer->packer, inst);
		writer->has_run = true;
	} else {
		if (inst->svc)
			put_svc(writer, LOG_SVC_OF_INST, inst->pc, inst->svc);
		log_put(&writer->out, LOG_ENTRIES, LOG_INST);
		log_put_inst(&writer->out, inst, &writer->thread->state);
		log_put_accesses(&writer->out, writer->entries, count);
	}
	qbdt_apply_inst(&writer->thread->state, inst);
	writer->thread->state.nzcv &= 15;
	writer->instructions++;
	return log_writer_note_code(writer, inst->pc, inst->code, inst->code_size);
}

/* With --parallel each chunk does this, and a block for each would be slow and large. */
static int reset_caches(struct log_writer *writer)
{
	if (writer->instructions - writer->segment_n + writer->segment_resets * LOG_RESET_WEIGHT >=
		    LOG_USUAL_SEGMENT / 2 ||
	    writer->segment_blocks >= SEGMENT_BLOCKS)
		return begin_segment(writer);
	end_packed_run(writer);
	/* All code is logged again, so a replay may as well keep what it has. */
	log_put(&writer->out, LOG_ENTRIES, LOG_RESET);
	writer->segment_resets++;
	return 0;
}

static int take_serial(struct log_writer *writer, const struct tiptoe_run *run)
{
	const bool resets = run->record.flags & TIPTOE_RUN_RESETS;

	if (!resets && (!writer->has_given_runs || run->serial != writer->serial))
		return misuse(writer, "one of the module's runs is missing");
	if (resets && writer->has_run && reset_caches(writer))
		return -1;
	free(writer->packer);
	writer->packer = NULL;
	writer->has_given_runs = true;
	writer->serial = run->serial + 1;
	return 0;
}

int log_writer_append_run(struct log_writer *writer, const struct tiptoe_run *run, uint32_t kept)
{
	const void *end = (const uint8_t *)run + run->record.size, *accesses;
	struct qbdt_access list[QBDT_MAX_ENTRIES];
	struct log_run logged;
	int count;

	if (!log_writer_state(writer))
		return misuse(writer, "the thread has no state yet");
	if (take_serial(writer, run) || begin_instruction(writer, run->pc))
		return -1;
	logged = log_run_of(run, &writer->thread->state, &accesses);
	logged.kept = kept;
	count = qbdt_entries_encode(writer->entries, list,
				    log_list_accesses(list, QBDT_MAX_ENTRIES, accesses, end),
				    &writer->error);
	if (count < 0)
		return -1;
	log_put_run(&writer->out, &logged);
	log_put_accesses(&writer->out, writer->entries, kept == run->kept ? count : 0);
	writer->has_run = true;
	writer->instructions += kept;
	return 0;
}

int log_writer_append_svc(struct log_writer *writer, uint64_t pc, const struct qbdt_svc *svc)
{
	if (begin_entry(writer))
		return -1;
	put_svc(writer, LOG_SVC, pc, svc);
	return 0;
}

static int append_image(struct log_writer *writer, const struct qbdt_image *image)
{
	if (!(writer->out.sink.header.trace.flags & QBDT_MEMIMG) || writer->instructions)
		return misuse(writer, "an image needs version 9, and comes before instructions");
	for (size_t done = 0, size; done < image->contents.size; done += size) {
		size = image->contents.size - done;
		size = size < MAX_IMAGE_RECORD - IMAGE_HEAD ? size : MAX_IMAGE_RECORD - IMAGE_HEAD;
		if (make_room(writer))
			return -1;
		log_put(&writer->out, LOG_ENTRIES, LOG_IMAGE);
		log_put(&writer->out, LOG_ENTRIES, image->addr + done);
		log_put(&writer->out, LOG_ENTRIES, size);
		log_put_bytes(&writer->out, LOG_VALUES,
			      (const uint8_t *)image->contents.data + done, size);
	}
	return 0;
}

int log_writer_append_record(struct log_writer *writer, const struct qbdt_record *record)
{
	const uint64_t flags = writer->out.sink.header.trace.flags;
	uint8_t **values = &writer->out.sink.at[LOG_VALUES], *end;

	if (record->kind == QBDT_IMAGE)
		return append_image(writer, &record->image);
	if (qbdt_encode_refusal(record))
		return misuse(writer, qbdt_encode_refusal(record));
	if (record->kind == QBDT_RETVAL && !(flags & QBDT_CALL_META))
		return 0;
	if (begin_entry(writer))
		return -1;
	end = qbdt_encode_record(*values, record, flags);
	log_put(&writer->out, LOG_ENTRIES, LOG_RECORD);
	log_put(&writer->out, LOG_ENTRIES, end - *values);
	*values = end;
	return 0;
}

uint64_t log_writer_add_data(struct log_writer *writer, const void *bytes, size_t size)
{
	const uint64_t offset = writer->out.sink.file_size;

	if (writer->is_closed || size > LOG_LARGEST_BLOCK)
		return 0;
	writer->is_closed = log_sink_write_data(&writer->out.sink, bytes, size, &writer->error);
	return writer->is_closed ? 0 : offset;
}

int log_writer_switch_thread(struct log_writer *writer, uint64_t tid)
{
	if (writer->thread && writer->thread->tid.key == tid)
		return 0;
	end_packed_run(writer);
	writer->thread = qbdt_table_insert(&writer->threads, tid);
	return writer->thread ? 0 : qbdt_fail_errno(&writer->error, 0, "cannot add a thread");
}

int log_writer_set_state(struct log_writer *writer, const struct qbdt_state *state)
{
	if (!writer->thread)
		return misuse(writer, "there is no current thread");
	end_packed_run(writer);
	writer->thread->anchor = *state;
	writer->thread->anchor.nzcv &= 15;
	writer->thread->needs_anchor = true;
	return 0;
}

const struct qbdt_state *log_writer_state(const struct log_writer *writer)
{
	const struct logged_thread *thread = writer->thread;

	if (thread && thread->needs_anchor)
		return &thread->anchor;
	return thread && thread->has_state ? &thread->state : NULL;
}

void log_writer_forget_thread(struct log_writer *writer, uint64_t tid)
{
	const uint64_t current = writer->thread ? writer->thread->tid.key : tid;
	struct logged_thread *ended = table_find(&writer->threads, tid);

	/* A failure stays, for the next call to return. */
	if (!ended || make_room(writer))
		return;
	log_put(&writer->out, LOG_ENTRIES, LOG_THREAD_END);
	log_put(&writer->out, LOG_ENTRIES, tid);
	qbdt_table_remove(&writer->threads, ended);
	writer->thread = table_find(&writer->threads, current);
}

int log_writer_flush(struct log_writer *writer)
{
	return end_block(writer);
}

int log_writer_finish(struct log_writer *writer)
{
	if (end_block(writer))
		return -1;
	writer->out.sink.block.flags |= LOG_IS_END;
	if (end_block(writer))
		return -1;
	writer->is_closed = true;
	return 0;
}

struct qbdt_totals log_writer_totals(const struct log_writer *writer)
{
	return (struct qbdt_totals){ writer->instructions, writer->syscalls,
				     writer->out.sink.file_size };
}

uint64_t log_writer_size_bound(const struct log_writer *writer)
{
	const size_t pending = log_sink_pending(&writer->out.sink) +
			       (writer->packer ? writer->packer->run.misses_size : 0);

	return writer->out.sink.file_size +
	       (writer->is_closed ? 0 : ZSTD_COMPRESSBOUND(pending) + ENTRY_ROOM);
}

const struct qbdt_error *log_writer_error(const struct log_writer *writer)
{
	return &writer->error;
}

int log_writer_set_module(struct log_writer *writer, const struct qbdt_module *module)
{
	qbdt_header_set_module(&writer->out.sink.header.trace, module);
	return log_sink_write_header(&writer->out.sink, &writer->error);
}

struct log_writer *log_writer_open(int fd, const struct qbdt_writer_options *options, bool packs,
				   struct qbdt_error *error)
{
	struct log_writer *writer = calloc(1, sizeof(*writer));

	if (!writer || qbdt_table_init(&writer->codes, sizeof(struct logged_code)) ||
	    qbdt_table_init(&writer->threads, sizeof(struct logged_thread)) ||
	    (packs && !(writer->packer = log_packer_create(options->arch))))
		qbdt_fail_errno(error, 0, "cannot allocate a writer");
	else if (!log_sink_open(&writer->out.sink, fd, options, error) && !begin_segment(writer))
		return writer;
	log_writer_close(writer);
	return NULL;
}

void log_writer_close(struct log_writer *writer)
{
	if (!writer)
		return;
	log_sink_free(&writer->out.sink);
	qbdt_table_free(&writer->threads);
	qbdt_table_free(&writer->codes);
	free(writer->packer);
	free(writer);
}
