/* SPDX-License-Identifier: MIT */
/* The part of a trace that --from, --count, --tid and --module choose. */
#ifndef TIPTOE_SELECTION_H
#define TIPTOE_SELECTION_H

#include "trace/cursor.h"

/* Make a copy for each trace, and for each pass over one. */
struct selection {
	uint64_t from; /* an instruction, or a system call in a file without any */
	uint64_t count; /* of those that are chosen; UINT64_MAX for all */
	uint64_t *tids; /* none means all */
	size_t tid_count;
	const char **modules; /* likewise */
	size_t module_count;

	/* The rest is selection.c's. */
	const bool *is_selected; /* the cursor's */
	bool by_syscall, has_skipped;
	uint64_t taken, syscalls;
	struct cursor_item item;
};

#define SELECTION_OF_ALL ((struct selection){ .count = UINT64_MAX })

/* Call it first. Returns -1 after reporting a module that the trace does not have. */
int selection_begin(struct selection *selection, const struct cursor *cursor);

/*
 * The next chosen item, or NULL. It seeks to --from, and so passes over what lies before. An
 * instruction that follows an unchosen one of its thread has DISCONT_UNSELECTED.
 */
const struct cursor_item *selection_next(struct selection *selection, struct cursor *cursor);

/*
 * For a command that must see every item, and so calls cursor_next() itself: whether @item is
 * chosen. Call it once for each, in order. An event goes with its thread's last instruction, and
 * an item that is no thread's, such as a memory image, is chosen from --from on.
 */
bool selection_takes(struct selection *selection, const struct cursor *cursor,
		     const struct cursor_item *item);

/* --count is used up, so reading can stop. */
bool selection_is_full(const struct selection *selection);

bool selection_has_thread(const struct selection *selection, uint64_t tid);

/* @module may be NULL, for code that is in none. */
bool selection_has_module(const struct selection *selection, const struct module *module);

/*
 * After the last item, in place of cursor_report_problem(): does that, and also reports a --from
 * past the end or a --tid that never ran. Returns -1 after an error.
 */
int selection_end(const struct selection *selection, const struct cursor *cursor);

#endif
