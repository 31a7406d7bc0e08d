/* SPDX-License-Identifier: MIT */
/* The string arguments of known functions, from memory as it was when each was called. */
#ifndef TIPTOE_CALL_STRINGS_H
#define TIPTOE_CALL_STRINGS_H

#include "state/stacks/tracker.h"
#include "arch/library_calls.h"

/* Without @from_start, it knows only what each call itself reads. */
struct call_strings *call_strings_create(struct cursor *cursor, bool from_start);
void call_strings_destroy(struct call_strings *all);

/* Feed it every item, after the tracker has had the one before. */
void call_strings_take(struct call_strings *all, const struct cursor_item *item);

/* NULL if it is no known function. */
const struct library_call *call_strings_function(struct call_strings *all,
						 const struct frame *frame);

/* When the tracker enters and leaves a frame. The caller frees the result, which may be NULL. */
void call_strings_begin(struct call_strings *all, const struct frame *frame, uint64_t id);
struct meta_strings *call_strings_end(struct call_strings *all, uint64_t id);

#endif
