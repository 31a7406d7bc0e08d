/* SPDX-License-Identifier: MIT */
/* What the index keeps of threads, signals and mappings. */
#ifndef TIPTOE_HISTORY_H
#define TIPTOE_HISTORY_H

#include "qbdt_util.h"
#include "trace/cursor.h"
#include "trace/index/index_reader.h"
#include "trace/index/index_writer.h"
#include "trace/memory_layout.h"

/* Starts zeroed, but for history_writer_init(). */
struct history_writer {
	struct index_writer *index;
	uint32_t pointer_mask, pointer_code; /* of an instruction that may set the thread pointer */
	struct memory_layout layout;
	uint32_t
		generation; /* a key that begins with all mappings, and goes on with their changes */
	size_t changes;
	struct bytes entry;
};

void history_writer_init(struct history_writer *writer, struct index_writer *index,
			 const struct arch *arch);
void history_writer_free(struct history_writer *writer);

void history_begin_epoch(struct history_writer *writer, struct epoch *epoch);
/* For cursor->watch_layout. */
void history_take_line(void *context, const struct meta_event *line);
/* Takes the items that are not plain, and the instructions for which the next is true. */
void history_take(struct history_writer *writer, const struct cursor_item *item);

static inline bool history_wants(const struct history_writer *writer, const struct qbdt_inst *inst)
{
	return inst->code_size >= sizeof(uint32_t) &&
	       (get32(inst->code) & writer->pointer_mask) == writer->pointer_code;
}

struct thread_summary {
	uint64_t tid;
	uint64_t first_n, end_n; /* of its first instruction, and of its end or UINT64_MAX */
	struct optional pointer;
	char name[MAX_THREAD_NAME];
};

/*
 * The threads that have begun by instruction @n, and did not end before it, in the order of their
 * beginning. The caller frees them.
 */
struct thread_summary *history_threads(struct index_reader *tables, uint64_t n, size_t *count);

struct past_signal {
	uint64_t n, tid, number, code, pc;
	struct optional addr;
	bool is_handled;
};

/* Those before the instructions from @first to @last, in order. The caller frees them. */
struct past_signal *history_signals(struct index_reader *tables, uint64_t first, uint64_t last,
				    size_t *count);

/* Fills an empty @layout as it was before instruction @n. It stays empty for an older trace. */
void history_layout(const struct index_file *index, struct index_reader *tables, uint64_t n,
		    struct memory_layout *layout);

#endif
