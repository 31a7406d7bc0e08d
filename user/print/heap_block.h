/* SPDX-License-Identifier: MIT */
/* What `at --heap` adds. */
#ifndef TIPTOE_HEAP_BLOCK_H
#define TIPTOE_HEAP_BLOCK_H

#include "state/timeline.h"

/* For @addr before instruction @n. NULL after reporting trouble. */
json_t *heap_block_json(struct timeline *timeline, uint64_t n, uint64_t addr);

/* Takes that object, or NULL. */
void heap_block_print(const json_t *heap);

#endif
