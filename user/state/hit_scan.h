/* SPDX-License-Identifier: MIT */
/* Every instruction that a filter picks, an epoch at a time and at the speed of a plain scan. */
#ifndef TIPTOE_HIT_SCAN_H
#define TIPTOE_HIT_SCAN_H

#include "trace/loc_resolver.h"

enum hit_scan_kind {
	SCAN_RUNS = 1 << 0,
	SCAN_READS = 1 << 1,
	SCAN_WRITES = 1 << 2, /* those of the .meta belong to the instruction before them */
};

/* Without kinds or a register, each instruction is a hit. */
struct hit_filter {
	unsigned int kinds;
	const char *loc; /* LOC[/BYTES]; or NULL for the next two */
	uint64_t addr, size;
	const char *reg; /* that changes; or NULL */
	const char *module; /* or NULL */
	uint64_t tid; /* or 0 */
	uint64_t first, end; /* of the instructions */
	bool backwards;
};

struct hit_scan {
	struct scanned_hit {
		uint64_t n, tid, pc; /* the last two are 0 where they are not at hand */
	} * hits; /* in the filter's direction */
	size_t count, capacity;
	bool has_failed; /* which has been reported */
	uint32_t done, total; /* epochs */

	/* The rest is hit_scan.c's. */
	struct hit_filter filter;
	struct cursor *cursor;
	struct selection selection;
	struct locspec loc;
	uint64_t reg_mask, vector_mask, last_n;
	uint32_t lowest;
	bool *marks, wants_flags, is_found;
};

/* Builds the index if there is none. Reports why not, and returns NULL. */
struct hit_scan *hit_scan_open(const struct trace *trace, const struct hit_filter *filter);
/* Takes NULL too. */
void hit_scan_close(struct hit_scan *scan);

/* Reads one more epoch, which may have no hit. Returns false if none is left. */
bool hit_scan_next(struct hit_scan *scan);

#endif
