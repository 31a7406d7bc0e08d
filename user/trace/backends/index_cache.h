/* SPDX-License-Identifier: MIT */
/*
 * Indexes of large traces, kept in the user's cache directory. They only save time, so every
 * failure here is silent.
 */
#ifndef TIPTOE_INDEX_CACHE_H
#define TIPTOE_INDEX_CACHE_H

#include "qbdt.h"

/* Fewer instructions than this are read about as quickly as an index. */
#define INDEX_WORTH 500000

/* @fd is the reader's. Loading may rewind the reader. */
void index_load(struct qbdt_reader *reader, int fd);
void index_save(const struct qbdt_reader *reader, int fd);

#endif
