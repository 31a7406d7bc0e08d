/* SPDX-License-Identifier: MIT */
/* Loops as they ran: an instruction that comes round again within one call begins one. */
#ifndef TIPTOE_LOOPS_H
#define TIPTOE_LOOPS_H

#include "util/map.h"

/* One for each distinct instruction, zeroed but for @id. It is a loop's head if @most is above 1. */
struct loop {
	uint64_t entries, trips, fewest, most;
	uint32_t id;
	uint32_t height; /* one more than its location on @path, or 0 */
	struct path *path;
};

/* A thread's instructions since its calls began, with the finished trips cut out. Starts zeroed. */
struct path {
	uint32_t id; /* the caller's to set */
	struct path_step *steps;
	size_t height, capacity;
};

/* Starts zeroed. */
struct loops {
	struct map parked; /* the heights on other paths than a loop's current one */
	size_t steps;
	bool was_full; /* so some trips were missed */
};

/* @floor is the height that @path had when the current call began. */
void loops_step(struct loops *loops, struct path *path, size_t floor, struct loop *loop);

/* Ends the loops above @floor. */
void loops_leave(struct loops *loops, struct path *path, size_t floor);

#endif
