/* SPDX-License-Identifier: MIT */
/* Indexes are kept in the user's cache directory. That only saves time, so its failures are silent. */
#ifndef TIPTOE_INDEX_CACHE_H
#define TIPTOE_INDEX_CACHE_H

#include "trace/index/index_file.h"

struct trace;

/* The name of the index that suits @trace as it is now. The caller frees it. */
char *index_cache_name(const struct trace *trace);

/* NULL if there is none. */
struct index_file *index_cache_find(const char *name);

/* An empty file for an index that is to have that name, or NULL. */
struct index_file *index_cache_draft(const char *name);

/* Gives the draft that name and makes room for it; or with a NULL @name, takes it out of the cache. */
void index_cache_commit(struct index_file *draft, const char *name);

#endif
