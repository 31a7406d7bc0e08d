/* SPDX-License-Identifier: MIT */
/* A trace as flows: those of its instructions, of the kernel, and of what was not recorded. */
#ifndef TIPTOE_STEPS_H
#define TIPTOE_STEPS_H

#include "data/descriptors.h"
#include "data/recent.h"
#include "read/selection.h"

/* Above memory, each thread has CELL_MEMORY cells for its registers, and as many for each copy. */
#define CELL_THREADS (UINT64_C(1) << 58)
#define SAVED_STATES 7
#define CELLS_PER_THREAD ((SAVED_STATES + 1) * (uint64_t)CELL_MEMORY)

struct step {
	uint64_t n, pc; /* of the instruction; otherwise of the one to blame, or the next one */
	uint64_t thread; /* by first appearance, from 0 */
	bool is_instruction;
	bool is_selected;
	bool is_unmodelled;
	bool follows_gap; /* in which code that is not recorded may have moved data */
	const struct flows *flows; /* cells below CELL_MEMORY are @thread's */
};

static inline uint64_t absolute_cell(uint64_t thread, uint64_t cell)
{
	return cell < CELL_MEMORY ? CELL_THREADS + thread * CELLS_PER_THREAD + cell : cell;
}

/* Gets the item that the step comes from. Returns false to end the walk. */
typedef bool step_visitor(void *context, const struct step *step, const struct replay_item *item);

struct steps {
	struct replay *trace;
	struct selection selection;
	struct descriptors descriptors;
	struct recent *recent; /* at an instruction's step, memory before it */

	/* The rest is steps.c's. */
	uint64_t *tids;
	size_t thread_count, thread_capacity;
	step_visitor *visit;
	void *context;
	bool goes_on, had_gap;
	struct flows flows;
};

/* Reports why not, and returns NULL. */
struct steps *steps_open(const char *path, const struct selection *selection);
void steps_close(struct steps *steps);

/* From where the trace is. Returns true if it reached the end. */
bool steps_walk(struct steps *steps, step_visitor *visit, void *context);

uint64_t steps_tid(const struct steps *steps, uint64_t thread);

#endif
