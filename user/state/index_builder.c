// SPDX-License-Identifier: MIT
#include "state/index_builder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "state/history.h"
#include "state/races.h"
#include "state/stacks/frame_log.h"
#include "state/staleness.h"
#include "state/touches.h"
#include "trace/index/epoch_writer.h"
#include "trace/index/index_cache.h"
#include "util/scratch_file.h"

/* Fewer instructions than this are read about as quickly as an index is. */
#define MIN_INSTRUCTIONS 500000
/* A few times what an instruction takes in a file. */
#define MAX_BYTES_PER_INSTRUCTION 32

struct builder {
	struct cursor *cursor;
	struct index_file *file;
	struct index_writer *writer;
	struct staleness *staleness;
	struct races *races; /* NULL if there can be none */
	struct epoch_writer epochs;
	struct touch_writer touches;
	struct frame_log frames;
	struct history_writer history;
	const struct cursor_thread *thread; /* of the epoch's last instruction */
	uint64_t run_start, run_end; /* the straight code that has just run */
	uint32_t volatiles;
	struct bytes entry;
};

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct builder *builder = context;
	const struct range range = effect_range(effect);
	enum touch_kind kind = TOUCH_SHOWN;

	if (effect->kind == EFFECT_ANYTHING || effect->kind == EFFECT_STALE) {
		if (range.end - range.start >= TIPTOE_ALL_MEMORY)
			builder->epochs.epoch->flags |= EPOCH_HAS_GAP;
		return;
	}
	if (effect->kind == EFFECT_WRITE)
		kind = TOUCH_WRITE;
	else if (effect->is_nearby)
		kind = TOUCH_NEARBY;
	else if (effect->kind == EFFECT_SEEN && cursor_item_inst(item))
		return; /* take_accesses() has it */
	touches_add(&builder->touches, kind, effect->addr, effect->size);
}

static inline void take_accesses(struct builder *builder, const struct qbdt_inst *inst)
{
	const uint64_t mask = builder->cursor->arch->address_mask;
	struct touch_writer *touches = &builder->touches;

	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++) {
		const bool is_read = access->direction == QBDT_READ;
		const enum touch_kind kind = !is_read	   ? TOUCH_WRITE :
					     access->value ? TOUCH_READ :
							     TOUCH_BLIND_READ;

		touches_add(touches, kind, access->addr & mask, access->size);
		if (access->old_value)
			touches_add_slowly(touches, TOUCH_SHOWN, access->addr & mask, access->size);
		if (access->direction == (QBDT_READ | QBDT_WRITE))
			touches_add_slowly(touches, TOUCH_BLIND_READ, access->addr & mask,
					   access->size);
	}
}

static inline void end_run(struct builder *builder, uint64_t next)
{
	touches_add(&builder->touches, TOUCH_RUN, builder->run_start,
		    builder->run_end - builder->run_start);
	builder->run_start = builder->run_end = next;
}

static inline void take_inst(struct builder *builder, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;

	if (inst->pc != builder->run_end)
		end_run(builder, inst->pc);
	builder->run_end += inst->code_size ?: 1;
	take_accesses(builder, inst);
	if (item->thread != builder->thread) {
		builder->thread = item->thread;
		touches_add(&builder->touches, TOUCH_THREAD, item->thread->tid, 1);
	}
}

static void take_other(struct builder *builder, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	if (record && record->kind == QBDT_CODE)
		effects_visit_code(builder->cursor, item, take_effect, builder);
	if (!record && item->event->type == META_READ)
		touches_add(&builder->touches, TOUCH_BLIND_READ,
			    item->event->write.addr & builder->cursor->arch->address_mask,
			    meta_written_size(item->event));
	if (!record && item->event->type == META_UNRECORDED_THREADS_END)
		builder->epochs.epoch->flags |= EPOCH_HAS_GAP;
	staleness_visit(builder->staleness, item, take_effect, builder);
	history_take(&builder->history, item);
}

static void begin_epoch(struct builder *builder)
{
	struct epoch *epoch = builder->epochs.epoch;

	builder->entry.size = 0;
	if (staleness_save(builder->staleness, &builder->entry))
		index_put(builder->writer, KEY_VOLATILES, ++builder->volatiles, 0, &builder->entry);
	epoch->volatiles = builder->volatiles;
	history_begin_epoch(&builder->history, epoch);
	builder->thread = NULL;
}

static void end_epoch(struct builder *builder)
{
	end_run(builder, 0);
	frame_log_end_epoch(&builder->frames, cursor_tell(builder->cursor));
	touches_end_epoch(&builder->touches);
}

static void read_all(struct builder *builder)
{
	const struct cursor_item *item;
	bool needs_all = false;

	while ((item = cursor_next(builder->cursor))) {
		const struct qbdt_inst *inst = cursor_item_inst(item);
		const bool is_plain = epoch_item_is_plain(item);

		if (inst)
			take_inst(builder, item);
		if (!is_plain || needs_all || item->words ||
		    history_wants(&builder->history, inst)) {
			take_other(builder, item);
			needs_all = staleness_needs_all_writes(builder->staleness);
		}
		if (builder->races)
			races_note(builder->races, builder->cursor, item);
		if (item->since < builder->epochs.epoch->since)
			builder->epochs.epoch->since = item->since;
		frame_log_take(&builder->frames, item);
		if (!epoch_writer_take(&builder->epochs, item, is_plain))
			continue;
		end_epoch(builder);
		if (index_writer_flush(builder->writer, false))
			return;
		epoch_writer_next(&builder->epochs);
		begin_epoch(builder);
	}
	end_epoch(builder);
}

/* Returns 0, or the errno of a failure to write. */
static int build(struct index_file *file, struct cursor *cursor)
{
	static const struct ranges no_addresses;
	struct builder *builder = xcalloc(1, sizeof(*builder));
	struct index_writer *writer = index_writer_create(file);
	struct races *races = cursor_may_have_races(cursor) ? races_create() : NULL;

	builder->cursor = cursor;
	builder->file = file;
	builder->touches.index = builder->writer = writer;
	builder->staleness = staleness_create_without_races(cursor);
	builder->races = races;
	cursor->wanted_values = &no_addresses;
	cursor->wants_reads = true;
	cursor->watch_layout = history_take_line;
	cursor->context = &builder->history;
	history_writer_init(&builder->history, writer, cursor->arch);
	frame_log_init(&builder->frames, writer, cursor);
	epoch_writer_init(&builder->epochs, cursor, file, writer);
	read_all(builder);
	epoch_writer_finish(&builder->epochs);
	frame_log_finish(&builder->frames);
	history_writer_free(&builder->history);
	touches_free(&builder->touches);
	staleness_destroy(builder->staleness);
	free(builder->entry.data);
	free(builder);

	file->summary.instructions = cursor_tell(cursor);
	file->summary.syscalls = cursor->syscalls;
	file->summary.threads = cursor->thread_count;
	file->summary.cut_off = UINT64_MAX;
	races = races_finish(races, cursor);
	if (races && !index_writer_flush(writer, true))
		staleness_index_races(races, cursor->trace, file, writer);
	races_free(races);
	return index_writer_finish(writer);
}

/* Whether another look at the file would end in the same way. */
static bool is_lasting(const struct cursor *cursor)
{
	char *name = index_cache_name(cursor->trace);
	const bool is_same = !strcmp(name, cursor->trace->index->name);

	free(name);
	return is_same && cursor_error(cursor)->code != QBDT_ERROR_SYSTEM;
}

/* Takes over @file. Returns NULL and sets errno if it cannot be written. */
static struct index_file *build_in(struct index_file *file, const struct trace *trace, bool keeps)
{
	struct cursor *cursor = cursor_open(trace, 0);
	int error = EIO;

	if (cursor) {
		cursor->activity = "indexing";
		error = build(file, cursor);
	}
	keeps |= file->summary.instructions >= MIN_INSTRUCTIONS;
	index_cache_commit(file, keeps && !error && is_lasting(cursor) ? trace->index->name : NULL);
	cursor_close(cursor);
	if (!error)
		return file;
	index_file_close(file);
	errno = error;
	return NULL;
}

static struct index_file *build_somewhere(const struct trace *trace, bool keeps)
{
	struct index_file *file = index_cache_draft(trace->index->name);
	struct scratch_file scratch = {};

	file = file ? build_in(file, trace, keeps) : NULL;
	if (file || scratch_open(&scratch))
		return file;
	file = build_in(xmemdup(&(struct index_file){ .fd = scratch.fd }, sizeof(*file)), trace,
			false);
	if (!file)
		scratch_fail(&scratch);
	return file;
}

const struct index_file *index_obtain(const struct trace *trace, bool keeps)
{
	struct index_slot *slot = trace->index;
	const struct index_file *file = trace_find_index(trace);

	if (file)
		return file;
	pthread_mutex_lock(&slot->lock);
	file = slot->file = slot->file ?: build_somewhere(trace, keeps);
	pthread_mutex_unlock(&slot->lock);
	return file;
}

bool index_is_worthwhile(const struct trace *trace, uint64_t n)
{
	return n >= MIN_INSTRUCTIONS &&
	       n >= (uint64_t)lseek(trace->fd, 0, SEEK_END) / MAX_BYTES_PER_INSTRUCTION;
}
