/* SPDX-License-Identifier: MIT */
/*
 * A stage for children that run in their parent's memory, as after vfork(): it tells the parent's
 * trace where they wrote.
 */
#ifndef TIPTOE_VFORK_WRITES_H
#define TIPTOE_VFORK_WRITES_H

#include "record/sources/source.h"

struct vfork_writes {
	struct chunk_sink next;
	struct map parents; /* of those that have yet to be told */
};

/* Puts itself between @source and the sink that it had. */
void vfork_writes_init(struct vfork_writes *vfork_writes, struct source *source);
void vfork_writes_destroy(struct vfork_writes *vfork_writes);

#endif
