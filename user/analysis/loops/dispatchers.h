/* SPDX-License-Identifier: MIT */
/* The dispatchers of virtual machines: indirect branches that share many targets, the handlers. */
#ifndef TIPTOE_DISPATCHERS_H
#define TIPTOE_DISPATCHERS_H

#include "trace/selection.h"

#define MIN_HANDLERS 4

struct dispatcher {
	uint64_t pc; /* of its busiest branch */
	const struct module *module;
	uint64_t dispatches, first_n;
	size_t branches, handlers; /* it is threaded if it has several branches */
	uint16_t opcode_mask; /* of what is read to index that table */
	bool reads_handlers; /* their addresses, as they are */
	struct optional table; /* where the entry for opcode 0 is or would be */
};

struct dispatch {
	uint64_t n, tid, pc; /* of the handler's first instruction */
	const struct module *module;
	struct optional opcode; /* with a table */
	struct optional addr; /* that it, or else the handler's address, was read from */
	uint64_t value, size; /* all that this read got */
};

struct dispatchers {
	struct cursor *cursor;
	struct selection selection;
	struct dispatcher *list; /* the likeliest first */
	size_t count;

	struct map branches; /* the rest is dispatchers.c's */
};

/* Reads the trace. Returns -1 after reporting trouble; otherwise dispatchers_free() must follow. */
int dispatchers_find(struct dispatchers *all, const struct trace *trace,
		     const struct selection *selection);

/* Returns false to stop. */
typedef bool dispatch_visitor(void *context, const struct dispatch *dispatch);

/* Reads it again, for the handlers that one of the list ran. */
void dispatchers_replay(struct dispatchers *all, const struct dispatcher *dispatcher,
			dispatch_visitor *visit, void *context);
void dispatchers_free(struct dispatchers *all);

#endif
