/* SPDX-License-Identifier: MIT */
/* --last: a stage that keeps each process's newest chunks, and passes them on when it ends. */
#ifndef TIPTOE_LAST_H
#define TIPTOE_LAST_H

#include "record/writing/chunk_packer.h"
#include "record/writing/writer_set.h"

struct last {
	uint64_t limit; /* instructions */
	struct writer_set *writers;
	struct map processes;
	uint64_t instructions; /* ever seen */
	struct bytes scratch, part;
	struct chunk_packer packer;
};

/* Puts itself between the source and @writers. */
void last_init(struct last *last, uint64_t limit, struct writer_set *writers);

/* Writes what the living processes have so far to other @writers, and keeps it too. */
int last_save(struct last *last, struct writer_set *writers);
void last_destroy(struct last *last);

#endif
