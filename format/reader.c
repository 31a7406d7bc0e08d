// SPDX-License-Identifier: MIT
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_THREADS 131072
#define MAX_CODE_ADDRESSES 8388608

/* Adds @key to @table, which may hold @limit of @what. */
static void *insert(struct qbdt_reader *reader, struct table *table, uint64_t key, size_t limit,
		    const char *what)
{
	struct qbdt_parser *parser = &reader->parser;
	void *item;

	if (table->count == limit && !table_find(table, key)) {
		qbdt_fail(&parser->error, QBDT_ERROR_LIMIT, parser->record.offset,
			  "the trace has more than %zu %s", limit, what);
		return NULL;
	}
	item = qbdt_table_insert(table, key);
	if (!item)
		qbdt_fail_errno(&parser->error, parser->record.offset, "cannot grow a table");
	return item;
}

static struct recent_code *recent_at(struct qbdt_reader *reader, uint64_t pc)
{
	return &reader->recent[(pc >> reader->code_shift) % RECENT_CODES];
}

/* Notes a CODE record. One that lies @ahead of the reader only fills a gap. */
static bool learn_code(struct qbdt_reader *reader, const struct qbdt_record *record, bool ahead)
{
	struct code_bytes bytes = { .size = record->code.size };
	struct known_code *code;

	if (reader->code_source.find)
		recent_at(reader, record->pc)->bytes.size = 0;
	if (record->flaw || reader->code_source.find)
		return true;
	code = insert(reader, &reader->codes, record->pc, MAX_CODE_ADDRESSES, "code addresses");
	if (!code)
		return false;
	memcpy(bytes.bytes, record->code.data, bytes.size);
	if (!code->first.size) {
		code->first = code->now = bytes;
	} else if (!ahead && memcmp(&code->now, &bytes, sizeof(bytes)) != 0) {
		code->now = bytes;
		recent_at(reader, record->pc)->bytes.size = 0;
		reader->code_has_changed = true;
	}
	return true;
}

/* Some writers put CODE after its instruction, so read the whole file for it, once. */
static bool scout_for_code(struct qbdt_reader *reader)
{
	const struct qbdt_source *source = &reader->parser.source;
	struct qbdt_parser *scout = calloc(1, sizeof(*scout));
	bool fine;

	reader->scouted = true;
	if (!scout) {
		qbdt_fail_errno(&reader->parser.error, 0, "cannot allocate a reader");
		return false;
	}
	scout->slots = reader->parser.slots;
	fine = !qbdt_source_init(&scout->source, source->fd, source->file_size, source->flags,
				 &reader->parser.error);
	/* Whatever stops the scout, the reader will meet and report in its turn. */
	while (fine && qbdt_source_load(&scout->source, 1, &scout->error) > 0 && qbdt_parse(scout))
		if (scout->record.kind == QBDT_CODE)
			fine = learn_code(reader, &scout->record, true);
	qbdt_source_free(&scout->source);
	free(scout);
	return fine;
}

static __attribute__((noinline)) bool look_up_code(struct qbdt_reader *reader,
						   struct qbdt_record *record)
{
	const struct qbdt_code_source *source = &reader->code_source;
	struct recent_code *recent = recent_at(reader, record->pc);
	const struct known_code *code;

	if (source->find) {
		recent->pc = record->pc;
		recent->bytes.size = source->find(source->context, record->pc, record->n,
						  recent->bytes.bytes, &reader->code_has_changed);
		return true;
	}
	code = table_find(&reader->codes, record->pc);
	if (!code && reader->header.flags & QBDT_HAS_CODE) {
		if (!reader->scouted && !scout_for_code(reader))
			return false;
		code = table_find(&reader->codes, record->pc);
		if (!code)
			record->flaw = "the file has no code for it";
	}
	if (code)
		*recent = (struct recent_code){ record->pc, code->now };
	else
		recent->bytes.size = 0;
	return true;
}

static bool find_code(struct qbdt_reader *reader, struct qbdt_record *record)
{
	const struct recent_code *recent = recent_at(reader, record->pc);

	if (unlikely(recent->pc != record->pc || !recent->bytes.size) &&
	    !look_up_code(reader, record))
		return false;
	record->inst.code = recent->bytes.size ? recent->bytes.bytes : NULL;
	record->inst.code_size = recent->bytes.size;
	return true;
}

static bool replay_inst(struct qbdt_reader *reader, struct qbdt_record *record)
{
	struct replayed_thread *thread = reader->thread;
	struct read_position *cursor = &reader->cursor;

	if (!thread) {
		qbdt_fail(&reader->parser.error, QBDT_ERROR_DAMAGED, record->offset,
			  "instruction %" PRIu64 " comes before its thread's first anchor",
			  record->n);
		return false;
	}
	if (reader->header.flags & QBDT_PC_DELTA)
		record->pc += thread->pc;
	if (thread->just_anchored && record->pc != thread->pc)
		record->flaw = "its pc differs from its anchor's";
	if (!find_code(reader, record))
		return false;
	record->inst.pc = thread->pc = record->pc;
	thread->just_anchored = false;
	if (cursor->svc_waits && cursor->svc_pc == record->pc)
		record->inst.svc = &cursor->svc;
	cursor->svc_waits = false;
	cursor->n++;
	reader->unapplied = true;
	return true;
}

static bool replay_anchor(struct qbdt_reader *reader, const struct qbdt_record *record)
{
	if (!reader->thread)
		reader->thread =
			insert(reader, &reader->threads, record->tid, MAX_THREADS, "threads");
	if (!reader->thread)
		return false;
	reader->thread->pc = record->pc;
	reader->thread->just_anchored = true;
	reader->unapplied = true;
	return true;
}

/* Completes a parsed record from the records before it. */
static bool replay(struct qbdt_reader *reader, struct qbdt_record *record)
{
	struct read_position *cursor = &reader->cursor;

	if (record->kind == QBDT_THREAD) {
		cursor->svc_waits &= cursor->tid == record->tid;
		cursor->tid = record->tid;
		reader->thread = table_find(&reader->threads, record->tid);
	}
	record->before = reader->thread ? &reader->thread->state : NULL;
	switch (record->kind) {
	case QBDT_INST:
		return replay_inst(reader, record);
	case QBDT_ANCHOR:
		return replay_anchor(reader, record);
	case QBDT_CODE:
		return learn_code(reader, record, false);
	case QBDT_SVC:
		cursor->svc_waits = true;
		cursor->svc_pc = record->pc;
		cursor->svc = record->svc;
		cursor->syscalls++;
		return true;
	default:
		return true;
	}
}

/* Finishes the last record. Returns whether another follows, with its first byte loaded. */
static inline __attribute__((always_inline)) bool settle(struct qbdt_reader *reader)
{
	struct qbdt_source *source = &reader->parser.source;

	if (reader->ended)
		return false;
	reader_apply_last(reader);
	if (source->at == source->end && qbdt_source_load(source, 1, &reader->parser.error) <= 0)
		reader->ended = true;
	else if (source_tell(source).stream_offset >= reader->checkpoints.due)
		reader->ended = qbdt_checkpoint_take(reader);
	return !reader->ended;
}

const struct qbdt_record *qbdt_reader_next(struct qbdt_reader *reader)
{
	struct qbdt_record *record = &reader->parser.record;

	if (!settle(reader))
		return NULL;
	record->n = reader->cursor.n;
	record->syscalls = reader->cursor.syscalls;
	record->tid = reader->cursor.tid;
	reader->ended = !qbdt_parse(&reader->parser) || !replay(reader, record);
	return reader->ended ? NULL : record;
}

bool qbdt_reader_seek(struct qbdt_reader *reader, uint64_t n)
{
	if (!reader->code_source.find && qbdt_checkpoint_approach(reader, n))
		return false;
	while (settle(reader)) {
		if (reader->cursor.n == n && *reader->parser.source.at == QBDT_INST)
			return true;
		qbdt_reader_next(reader);
	}
	return false;
}

uint64_t qbdt_reader_tell(const struct qbdt_reader *reader)
{
	return reader->cursor.n;
}

struct qbdt_progress qbdt_reader_progress(const struct qbdt_reader *reader)
{
	const struct qbdt_source *source = &reader->parser.source;

	return (struct qbdt_progress){
		.file_size = source->file_size,
		.has_index = source->indexed,
		.stream_bytes = source_tell(source).stream_offset,
		.blocks = source->flags & QBDT_BLOCK_COMPRESSED ? source->next.number : 0,
		.file_offset = source->context ? source->input_offset + source->in.pos :
						 source->next.file_offset,
	};
}

const struct qbdt_header *qbdt_reader_header(const struct qbdt_reader *reader)
{
	return &reader->header;
}

const struct qbdt_error *qbdt_reader_error(const struct qbdt_reader *reader)
{
	return &reader->parser.error;
}

static int start(struct qbdt_reader *reader, int fd)
{
	struct qbdt_error *error = &reader->parser.error;
	struct disk_header *disk = &reader->disk_header;
	struct stat file;
	ssize_t size;

	if (fstat(fd, &file))
		return qbdt_fail_errno(error, 0, "cannot read");
	if (!S_ISREG(file.st_mode))
		return qbdt_fail(error, QBDT_ERROR_USAGE, 0, "not a regular file");
	size = pread(fd, disk, sizeof(*disk), 0);
	if (size < 0)
		return qbdt_fail_errno(error, 0, "cannot read");
	if (qbdt_header_check(disk, size < file.st_size ? size : file.st_size, error))
		return -1;
	reader->header = (struct qbdt_header){
		.version = disk->version,
		.arch = disk->arch,
		.os = disk->os,
		.flags = disk->flags,
		.module = { disk->base, disk->slide, disk->start, disk->end, disk->name },
	};
	reader->code_shift = disk->arch == QBDT_ARCH_ARM64 ? 2 : 0;
	reader->parser.slots = *qbdt_slots_of(disk->arch);
	if (qbdt_table_init(&reader->threads, sizeof(struct replayed_thread)) ||
	    qbdt_table_init(&reader->codes, sizeof(struct known_code)))
		return qbdt_fail_errno(error, 0, "cannot allocate a reader");
	if (qbdt_source_init(&reader->parser.source, fd, file.st_size, disk->flags, error))
		return -1;
	return qbdt_checkpoint_take(reader);
}

struct qbdt_reader *qbdt_reader_open(int fd, struct qbdt_error *error)
{
	struct qbdt_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		qbdt_fail_errno(error, 0, "cannot allocate a reader");
		return NULL;
	}
	if (start(reader, fd)) {
		*error = reader->parser.error;
		qbdt_reader_close(reader);
		return NULL;
	}
	return reader;
}

void qbdt_reader_close(struct qbdt_reader *reader)
{
	if (!reader)
		return;
	qbdt_checkpoints_free(&reader->checkpoints);
	qbdt_source_free(&reader->parser.source);
	qbdt_table_free(&reader->codes);
	qbdt_table_free(&reader->threads);
	free(reader);
}
