/* SPDX-License-Identifier: MIT */
/* How far each part of the address space lies from its counterpart in the other run. */
#ifndef TIPTOE_SLIDES_H
#define TIPTOE_SLIDES_H

#include "trace/cursor.h"
#include "util/map.h"

/* The smallest of any architecture. */
#define PAGE_BYTES 4096

struct slides {
	const struct arch *arch;
	struct map known; /* of regions with their slides, and of zones */
	uint64_t recent[256]; /* keys that are in it */
	uint64_t sp[2]; /* now */
};

/* Starts from the modules that both traces have. */
void slides_init(struct slides *slides, const struct cursor *a, const struct cursor *b);
void slides_free(struct slides *slides);

/* Whether these are one module, loaded in each run. Either may be NULL. */
bool slides_modules_match(const struct module *a, const struct module *b);

/*
 * Takes the untagged addresses that one instruction used in the two runs. Returns whether they
 * can be one location.
 */
bool slides_learn(struct slides *slides, uint64_t a, uint64_t b);

/* Whether two values point to one location, whatever their tags and signatures. */
bool slides_explain(const struct slides *slides, uint64_t a, uint64_t b);

/* The same for pointers that may lead where neither run has been yet. */
bool slides_may_explain(const struct slides *slides, uint64_t a, uint64_t b);

#endif
