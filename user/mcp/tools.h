/* SPDX-License-Identifier: MIT */
/* The tools of `tiptoe mcp`. Each is a reading command, and its parameters are that one's. */
#ifndef TIPTOE_TOOLS_H
#define TIPTOE_TOOLS_H

#include "util/json.h"

/* The traces that it was given: their printable names, and their paths. */
struct tools_traces {
	json_t *names;
	char **paths;
};

/* The result of tools/list. */
json_t *tools_list(const struct tools_traces *traces);

struct tools_call {
	char **words; /* for a job; NULL if the answer is the list of traces */
	size_t count, capacity;
	uint64_t offset, limit; /* of the rows */
};

bool tools_exists(const char *name);

/* Returns NULL, or what is wrong with @arguments. The caller frees that, and ends @call. */
char *tools_begin_call(struct tools_call *call, const struct tools_traces *traces, const char *name,
		       const json_t *arguments);
void tools_end_call(struct tools_call *call);

#endif
