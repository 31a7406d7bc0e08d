/* SPDX-License-Identifier: MIT */
/* libqbdt: moving about in a large trace. */
#ifndef QBDT_INDEX_H
#define QBDT_INDEX_H

#include "qbdt.h"

/* Goes back to the first record. A failure shows in qbdt_reader_error(), as at the end. */
void qbdt_reader_rewind(struct qbdt_reader *reader);

/* Any instruction up to this one can be sought quickly. Reading further raises it. */
uint64_t qbdt_reader_reach(const struct qbdt_reader *reader);

/*
 * What makes seeking quick, as bytes that the caller frees; NULL if memory runs out. They suit
 * only this build of the library, and the caller has to know that the file is still the same.
 */
void *qbdt_reader_make_index(const struct qbdt_reader *reader, size_t *size);

/* The reach of an index, from its first QBDT_INDEX_HEAD bytes; 0 if this build cannot use it. */
#define QBDT_INDEX_HEAD 64
uint64_t qbdt_index_reach(const void *head);

/* Takes in an index that reaches further than the reader, and rewinds. False if it is unsound. */
bool qbdt_reader_use_index(struct qbdt_reader *reader, const void *index, size_t size);

#endif
