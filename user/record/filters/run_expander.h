/* SPDX-License-Identifier: MIT */
/* A stage that replays the module's runs, for later ones that need each instruction. */
#ifndef TIPTOE_RUN_EXPANDER_H
#define TIPTOE_RUN_EXPANDER_H

#include "record/chunks.h"

struct run_expander {
	bool is_for_all; /* or only for children in their parents' memory */
	struct chunk_sink next;
	struct map processes;
	struct bytes out;
};

/* Puts itself ahead of @sink. */
void run_expander_init(struct run_expander *expander, struct chunk_sink *sink, bool is_for_all);
void run_expander_destroy(struct run_expander *expander);

#endif
