/* SPDX-License-Identifier: MIT */
/*
 * The last values of recently used memory, to notice what changed unrecorded. Unlike a struct
 * memory it is a cache of a fixed size, which leaves the room to what is being followed.
 */
#ifndef TIPTOE_RECENT_H
#define TIPTOE_RECENT_H

#include "data/flows.h"

struct recent;

struct recent *recent_create(void); /* for free() */

/* A NULL @value is unknown. */
void recent_write(struct recent *recent, uint64_t addr, uint64_t size, const uint8_t *value);

/* Likewise for a read. Adds FLOW_UNRECORDED to @changes for the bytes that were different. */
void recent_read(struct recent *recent, uint64_t addr, uint64_t size, const uint8_t *value,
		 struct flows *changes);

/* Returns false unless all the bytes are known. */
bool recent_get(const struct recent *recent, uint64_t addr, uint64_t size, void *value);

#endif
