/* SPDX-License-Identifier: MIT */
/* Which instructions `dump --fold` leaves out: later passes of a loop, as long as they bring no new code. */
#ifndef TIPTOE_FOLDING_H
#define TIPTOE_FOLDING_H

#include "state/stacks/tracker.h"

struct fold {
	uint64_t n, tid, pc; /* of the first that was left out, which is the loop's head */
	const struct module *module;
	uint64_t passes; /* of the head in this call so far, the listed ones too */
	uint64_t instructions, syscalls; /* that were left out */
};

/* Starts zeroed. */
struct folding {
	struct map listed;
	struct fold fold; /* under way, if it has instructions */
	struct listed_code *head;
};

/* Returns whether to leave out the instruction, which runs in @frame. If not, end the fold next. */
bool folding_hides(struct folding *folding, const struct cursor *cursor,
		   const struct cursor_item *item, const struct frame *frame);

/* Returns the one that was under way. Its @instructions is 0 if there was none. */
struct fold folding_end(struct folding *folding);
void folding_free(struct folding *folding);

#endif
