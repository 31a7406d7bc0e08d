/* SPDX-License-Identifier: GPL-2.0-only */
/* Whether tasks that are not recorded have run in a thread's address space. */
#ifndef TIPTOE_SIBLINGS_H
#define TIPTOE_SIBLINGS_H

#include <linux/types.h>

struct tiptoe_stream;

/* What a look found. Two that differ show that one of those tasks has run in between. */
struct tiptoe_siblings {
	u64 hash; /* of the tasks and their counts of context switches */
	u32 escapes; /* the space's count */
	bool has_looked, has_any, is_running;
};

/* For a thread of @stream's process. Returns whether any has run since the look in @stream. */
bool tiptoe_siblings_look(const struct tiptoe_stream *stream, struct tiptoe_siblings *now);

#endif
