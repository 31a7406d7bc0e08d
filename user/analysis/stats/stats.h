/* SPDX-License-Identifier: MIT */
/* Mnemonics, hot functions and loops. */
#ifndef TIPTOE_STATS_H
#define TIPTOE_STATS_H

#include "analysis/calls/walk.h"

/* One for each distinct instruction, zeroed but for @id. It heads a loop if @most is above 1. */
struct loop {
	uint64_t entries, trips, fewest, most;
	uint32_t id;
	uint32_t height; /* one more than its position on @path, or 0 */
	struct path *path;
};

/* Each list has the highest count first. */
struct stats {
	uint64_t instructions;
	struct stats_mnemonic {
		char name[32];
		uint64_t count;
	} * mnemonics;
	struct stats_function {
		const struct module *module;
		uint64_t pc;
		uint32_t id;
		uint64_t calls, own, total;
	} * functions;
	struct stats_loop {
		const struct module *module;
		uint64_t pc, first_n;
		struct loop counts;
	} * loops;
	size_t mnemonic_count, function_count, loop_count;
};

/* The @top of each. Returns -1 after reporting that the trace has too many instructions. */
int stats_gather(struct walk *walk, size_t top, struct stats *result);
void stats_free(struct stats *result);

#endif
