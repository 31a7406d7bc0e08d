/* SPDX-License-Identifier: MIT */
/* Makes one whole trace, with its .meta, of one that may have been interrupted. */
#ifndef TIPTOE_SALVAGE_H
#define TIPTOE_SALVAGE_H

#include "trace/cursor.h"

/* Opens a trace for salvage_write(). NULL after reporting why not. */
const struct trace *salvage_open(const char *path);

/*
 * @files are the `file` lines for the new .meta. Returns the summary that --json prints, or NULL
 * after reporting a failure.
 */
json_t *salvage_write(const struct trace *trace, const char *output, const struct meta_event *files,
		      size_t file_count);

#endif
