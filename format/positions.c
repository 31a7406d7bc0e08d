// SPDX-License-Identifier: MIT
/* Starting anywhere, from what an index has kept. */
#include "reader.h"

bool qbdt_reader_is_between_blocks(const struct qbdt_reader *reader)
{
	return reader->parser.source.at == reader->parser.source.end ||
	       !(reader->header.flags & QBDT_BLOCK_COMPRESSED);
}

void qbdt_reader_get_position(struct qbdt_reader *reader, struct qbdt_position *position)
{
	const struct qbdt_source *source = &reader->parser.source;
	const struct piece *piece = source->at == source->end ? &source->next : &source->last;

	*position = (struct qbdt_position){ piece->number,	  piece->file_offset,
					    piece->stream_offset, source_tell(source).stream_offset,
					    reader->cursor.n,	  reader->cursor.syscalls,
					    reader->cursor.tid };
}

void qbdt_reader_get_thread(struct qbdt_reader *reader, struct qbdt_thread *thread)
{
	memset(thread, 0, sizeof(*thread));
	thread->tid = reader->cursor.tid;
	if (!reader->thread)
		return;
	reader_apply_last(reader);
	thread->pc = reader->thread->pc;
	thread->has_state = true;
	thread->just_anchored = reader->thread->just_anchored;
	thread->state = reader->thread->state;
}

static void rely_on(struct qbdt_reader *reader, const struct qbdt_code_source *code)
{
	qbdt_checkpoints_free(&reader->checkpoints);
	reader->checkpoints = (struct checkpoints){ .due = UINT64_MAX };
	reader->code_has_changed = reader->codes.count;
	reader->code_source = *code;
}

void qbdt_reader_set_position(struct qbdt_reader *reader, const struct qbdt_position *position,
			      const struct qbdt_code_source *code)
{
	const struct source_position to = { { position->block, position->block_offset,
					      position->block_start },
					    position->stream_offset };
	const bool stays = reader->code_source.find && !reader->ended &&
			   source_tell(&reader->parser.source).stream_offset == to.stream_offset;

	if (!reader->code_source.find)
		rely_on(reader, code);
	reader->cursor =
		(struct read_position){ position->n, position->syscalls, .tid = position->tid };
	reader->thread = table_find(&reader->threads, position->tid);
	reader->unapplied = false;
	if (stays)
		return;
	if (reader->code_has_changed)
		memset(reader->recent, 0, sizeof(reader->recent));
	reader->code_has_changed = false;
	reader->parser.error = (struct qbdt_error){};
	reader->ended = qbdt_source_seek(&reader->parser.source, &to, &reader->parser.error);
}

void qbdt_reader_set_thread(struct qbdt_reader *reader, const struct qbdt_thread *thread)
{
	struct replayed_thread *own = qbdt_table_insert(&reader->threads, thread->tid);

	if (!own) {
		reader->ended = qbdt_fail_errno(&reader->parser.error, 0, "cannot grow a table");
	} else if (!thread->has_state) {
		qbdt_table_remove(&reader->threads, own);
	} else {
		own->just_anchored = thread->just_anchored;
		own->pc = thread->pc;
		own->state = thread->state;
	}
	reader->thread = table_find(&reader->threads, reader->cursor.tid);
}
