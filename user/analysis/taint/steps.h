/* SPDX-License-Identifier: MIT */
/* A trace as flows: those of its instructions, of the kernel, and of what was not recorded. */
#ifndef TIPTOE_STEPS_H
#define TIPTOE_STEPS_H

#include "analysis/taint/descriptors.h"
#include "analysis/taint/epoch_plan.h"
#include "analysis/taint/lookahead.h"
#include "analysis/taint/mappings.h"
#include "analysis/taint/pointers.h"
#include "analysis/taint/program_image.h"
#include "trace/selection.h"

/* Above memory, each thread has TAINT_MEMORY locations for its registers, and as many for each copy. */
#define TAINT_THREADS (UINT64_C(1) << 58)
#define SAVED_STATES 7
#define TAINT_PER_THREAD ((SAVED_STATES + 1) * (uint64_t)TAINT_MEMORY)

#define NO_INSTRUCTION UINT64_MAX

struct taint_step {
	uint64_t n, pc; /* of the instruction; otherwise of the one to blame, or the next one */
	uint64_t thread; /* by first appearance, from 0 */
	bool is_instruction;
	bool is_syscall; /* a spool does not keep it */
	bool is_selected;
	bool is_unmodelled;
	bool follows_gap; /* in which code that is not recorded may have moved data */
	const struct flows *flows; /* locations below TAINT_MEMORY are @thread's */
};

/* With a plan, a step that has no flows begins each epoch. Its @pc is the last epoch before that. */
static inline bool step_begins_epoch(const struct taint_step *step)
{
	return !step->is_instruction && !step->flows->count && !step->follows_gap;
}

static inline uint64_t absolute_loc(uint64_t thread, uint64_t loc)
{
	return loc < TAINT_MEMORY ? TAINT_THREADS + thread * TAINT_PER_THREAD + loc : loc;
}

/* Returns false to end the walk after the item that the step comes from. */
typedef bool step_visitor(void *context, const struct taint_step *step);

struct steps {
	struct cursor *cursor;
	struct selection selection;
	struct descriptors *descriptors;
	struct memory_values *values; /* at an instruction's step, memory before it */
	struct program_image image;
	struct mappings mappings;
	struct file_position last_data; /* that the last system call read or mapped */
	uint64_t *tids; /* by a step's @thread */
	size_t thread_count, thread_capacity;

	/* The caller sets these. */
	struct pointers *pointers; /* may be NULL; steps_close() frees it */
	struct lookahead ahead; /* its @size is 0 if there is none */
	struct epoch_plan *plan; /* NULL to read everything */
	bool follows_addresses;
	bool only_conditions; /* so other branches have no flow into TAINT_BRANCH */
	bool skims; /* quicker: instructions give no steps, and memory is kept only for @ahead */

	/* The rest is for the steps*.c files. */
	const struct cursor_item *next;
	uint64_t epochs_entered, syscall_n;
	uint32_t epoch; /* of the last item that was taken */
	bool is_outlined; /* the next item's epoch is not in the plan */
	struct staleness *staleness;
	struct effect *effects; /* of an instruction, that wait for its step */
	size_t effect_count, effect_capacity, effects_before_read;
	uint64_t last_gap;
	uint64_t next_n; /* of the instruction after the last item */
	bool others_run, may_race;
	step_visitor *visit;
	void *context;
	bool goes_on, had_gap;
	struct flows flows;
};

/* Reports why not, and returns NULL. */
struct steps *steps_open(const struct trace *trace, const struct selection *selection);
void steps_close(struct steps *steps);

/* Call it once, before the rest. */
void steps_begin(struct steps *steps);

/* The item that is next to be taken. NULL at the end, or after a failure of @values. */
const struct cursor_item *steps_peek(struct steps *steps);

/* While it @skims: passes over instructions before number @n that make no difference. */
void steps_skim(struct steps *steps, uint64_t n);

/* Takes it. @visit may be NULL. Returns false if it has asked to end the walk. */
bool steps_take(struct steps *steps, step_visitor *visit, void *context);

/* Whether @item only completes the effects of instruction @n, the last that was taken. */
bool steps_completes(struct steps *steps, const struct cursor_item *item, uint64_t n);

uint64_t steps_thread(struct steps *steps, const struct cursor_item *item);

#endif
