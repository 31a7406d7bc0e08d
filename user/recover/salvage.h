/* SPDX-License-Identifier: MIT */
/* Makes one whole trace, with its .meta, of one that may have been interrupted. */
#ifndef TIPTOE_SALVAGE_H
#define TIPTOE_SALVAGE_H

#include "read/replay.h"

/* Opens a trace for salvage_write(). NULL after reporting why not. */
struct replay *salvage_open(const char *path);

/*
 * @files are the `file` lines for the new .meta. Returns the summary that --json prints, or NULL
 * after reporting a failure.
 */
json_t *salvage_write(struct replay *trace, const char *output, json_t *files);

#endif
