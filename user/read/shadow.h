/* SPDX-License-Identifier: MIT */
/* What the recorded writes say memory holds, against which reads are checked. */
#ifndef TIPTOE_SHADOW_H
#define TIPTOE_SHADOW_H

#include "qbdt.h"

/* Who does something, and when. */
struct moment {
	uint64_t tid;
	uint64_t n;
	/* Other threads' instructions from this one on may really have come later. */
	uint64_t since;
};

#define NOT_CONCURRENT UINT64_MAX

/* An instruction, as a report names it. */
struct spot {
	uint64_t n, tid, pc;
	struct module *module;
};

/* A read that disagrees with the last write. */
struct misread {
	struct spot spot;
	uint64_t addr; /* of the first byte that differs */
	uint8_t read, written;
	uint64_t times; /* that it was repeated */
};

struct shadow_totals {
	uint64_t checked; /* reads of bytes whose last write is known */
	uint64_t disagreed; /* of those; what is not a misread has an excuse */
	bool was_full; /* so that some memory went unchecked */
};

struct shadow;

/* Addresses are without tags throughout. */
struct shadow *shadow_create(void);
void shadow_destroy(struct shadow *shadow);

/* What memory held before the first instruction. */
void shadow_load(struct shadow *shadow, uint64_t addr, size_t size, const uint8_t *contents);

/* A NULL @value is unknown. */
void shadow_write(struct shadow *shadow, const struct moment *when, uint64_t addr, uint64_t size,
		  const uint8_t *value);

/* Anything at all may have been written. */
void shadow_forget(struct shadow *shadow, const struct moment *when);

/* From now on, any byte can change at any time. */
void shadow_excuse_all(struct shadow *shadow);

/* Says whether these bytes can change at any time. */
void shadow_set_volatile(struct shadow *shadow, uint64_t addr, uint64_t size, bool is_volatile);

/* @size is at most QBDT_ENTRY_BYTES. */
void shadow_read(struct shadow *shadow, const struct moment *when, const struct spot *spot,
		 uint64_t addr, size_t size, const uint8_t *value);

/*
 * A write later in the file can excuse a read, so the verdict comes at the end: this calls @found
 * for each misread, in order.
 */
struct shadow_totals shadow_conclude(struct shadow *shadow,
				     void (*found)(void *context, const struct misread *misread),
				     void *context);

#endif
