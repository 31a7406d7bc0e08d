/* SPDX-License-Identifier: MIT */
/* One pass over a selection, with the call tracker running. */
#ifndef TIPTOE_WALK_H
#define TIPTOE_WALK_H

#include "state/stacks/tracker.h"
#include "trace/loc_resolver.h"
#include "trace/selection.h"

struct walk {
	struct cursor *cursor;
	struct selection selection;
	const char *function_text; /* --function as typed, or NULL */
	struct locspec function;
	/* If set, it gets every item that is read, of any thread or none. */
	void (*watch)(void *context, const struct cursor_item *item);
	void *watch_context;
	struct selection used; /* as the last pass left it */
	unsigned int passes;
};

/*
 * Gets each item of the chosen threads, after the tracker. @frame is NULL but for an instruction.
 * Returns false to stop.
 */
typedef bool walk_visitor(void *context, const struct cursor_item *item, struct frame *frame,
			  bool is_chosen);

/* Opens a cursor and checks the choices. Returns -1 after reporting why not. */
int walk_open(struct walk *walk, const struct trace *trace, size_t thread_data_size);

/* The trace must be at its start. @visit gets @hooks.context. Returns false if it stopped. */
bool walk_run(struct walk *walk, struct tracker_hooks hooks, walk_visitor *visit);

/* Reports a problem with the trace, or that --function was never met, and returns -1 then. */
int walk_check(const struct walk *walk, bool met_function);

/* The hooks hear of the frames of every thread. */
bool walk_has_thread_of(const struct walk *walk, const struct frame *frame);

/* Whether it is a chosen thread's call into a chosen module, or out of one. */
bool walk_has_call(const struct walk *walk, const struct frame *frame);

/* Whether --function names @pc in @module, which may be NULL, or a location in the same symbol. */
bool walk_is_function(const struct walk *walk, const struct module *module, uint64_t pc);

#endif
