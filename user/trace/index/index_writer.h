/* SPDX-License-Identifier: MIT */
/* Writes an index. A failure is kept until the end. */
#ifndef TIPTOE_INDEX_WRITER_H
#define TIPTOE_INDEX_WRITER_H

#include "trace/index/index_file.h"

struct index_writer;

/* @file has its descriptor and is otherwise zeroed. Its summary and epochs are the caller's job. */
struct index_writer *index_writer_create(struct index_file *file);

/* The times of one key never fall. */
void index_add(struct index_writer *writer, enum index_table table, uint64_t key, uint64_t time,
	       const void *bytes, size_t size);

static inline void index_put(struct index_writer *writer, enum index_kind kind, uint64_t number,
			     uint64_t time, const struct bytes *bytes)
{
	index_add(writer, INDEX_STATE, index_key(kind, number), time, bytes->data, bytes->size);
}

/*
 * Between two times: writes the tables that have grown large, or with @all, all of them, so that
 * they can be read. Returns 0, or the errno of the first failure.
 */
int index_writer_flush(struct index_writer *writer, bool all);

/* Completes the file, frees @writer, and returns likewise. */
int index_writer_finish(struct index_writer *writer);

#endif
