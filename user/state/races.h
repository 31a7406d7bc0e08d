/* SPDX-License-Identifier: MIT */
/*
 * Accesses whose true order the file does not give: those of concurrent chunks, and what a system
 * call wrote while other threads ran.
 */
#ifndef TIPTOE_RACES_H
#define TIPTOE_RACES_H

#include "state/effects.h"

struct races;

/* Reads the whole trace, if it has any such accesses, and rewinds it. Otherwise returns NULL. */
struct races *races_find(struct cursor *cursor);
/* Takes NULL too. */
void races_free(struct races *races);

/* The same, as a part of another pass. The last takes NULL, and may free @races and return NULL. */
struct races *races_create(void);
void races_note(struct races *races, const struct cursor *cursor, const struct cursor_item *item);
struct races *races_finish(struct races *races, const struct cursor *cursor);

/* Sets @marks for the epochs in which races_visit() may find something, or must see it. */
void races_mark(struct races *races, const struct index_file *index, struct index_reader *tables,
		bool *marks);

typedef void race_visitor(void *context, uint64_t addr, uint64_t size);

/*
 * Feed it every effect from the start, or of the marked epochs, in order. It visits those of the effect's bytes whose value
 * is uncertain, because another thread's write may have come on either side of it.
 */
void races_visit(struct races *races, const struct cursor_item *item, const struct effect *effect,
		 race_visitor *visit, void *context);

/* From this instruction on, threads may have run whose chunks the end of the recording cut off. */
uint64_t races_cut_off(const struct races *races);

#endif
