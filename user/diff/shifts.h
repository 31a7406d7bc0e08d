/* SPDX-License-Identifier: MIT */
/* How far each part of the address space lies from its twin in the other run. */
#ifndef TIPTOE_DIFF_SHIFTS_H
#define TIPTOE_DIFF_SHIFTS_H

#include "common/map.h"
#include "read/replay.h"

/* The smallest of any architecture. */
#define PAGE_BYTES 4096

struct shifts {
	const struct arch *arch;
	struct map known; /* of regions with their shifts, and of zones */
	uint64_t recent[256]; /* keys that are in it */
	uint64_t sp[2]; /* now */
};

/* Starts from the modules that both traces have. */
void shifts_init(struct shifts *shifts, const struct replay *a, const struct replay *b);
void shifts_free(struct shifts *shifts);

/* Whether these are one module, loaded in each run. Either may be NULL. */
bool modules_are_twins(const struct module *a, const struct module *b);

/*
 * Takes the untagged addresses that one instruction used in the two runs. Returns whether they
 * can be one place.
 */
bool shifts_learn(struct shifts *shifts, uint64_t a, uint64_t b);

/* Whether two values point to one place, whatever their tags and signatures. */
bool shifts_explain(const struct shifts *shifts, uint64_t a, uint64_t b);

/* The same for pointers that may lead where neither run has been yet. */
bool shifts_may_explain(const struct shifts *shifts, uint64_t a, uint64_t b);

#endif
