/* SPDX-License-Identifier: MIT */
/* Makes a trace's index, in one pass. */
#ifndef TIPTOE_INDEX_BUILDER_H
#define TIPTOE_INDEX_BUILDER_H

#include "trace/trace.h"

/*
 * The trace's index, from the cache or else built now. That of a short trace goes into the cache
 * only with @keeps. Reports why not, and returns NULL.
 */
const struct index_file *index_obtain(const struct trace *trace, bool keeps);

/* Whether building one is likely to pay, for a command that needs instruction @n. */
bool index_is_worthwhile(const struct trace *trace, uint64_t n);

#endif
