/* SPDX-License-Identifier: MIT */
/* Makes the events that hooks want from a trace's records, whether those are read or written. */
#ifndef TIPTOE_EVENTS_H
#define TIPTOE_EVENTS_H

#include "arch/arch.h"
#include "libtiptoe/tiptoe.h"

struct tiptoe_observer {
	struct tiptoe_hook *hooks;
	size_t count, capacity;
	uint64_t events; /* of all hooks */
};

/* Starts zeroed, but for the first four and the last. */
struct events {
	const struct tiptoe_observer *observer;
	const struct arch *arch;
	struct disassembler *disassembler;
	enum tiptoe_action (*deliver)(struct events *events, size_t hook,
				      const struct tiptoe_event *event);
	bool has_ended; /* a hook has said so */
	bool is_darwin; /* whose system calls have other numbers */
};

/* One for each thread. Starts zeroed. */
struct events_thread {
	uint64_t last_pc;
	uint8_t last_size;
	bool is_in_block, may_repeat;
};

/* Where a record comes from, and what only its source knows about it. */
struct events_origin {
	struct events_thread *thread;
	uint64_t pid, tid, n;
	const struct qbdt_state *before;
	const uint64_t *result; /* of its system call, or NULL */
	const char *callee; /* the name of its library call, or NULL */

	/* Sets the module, the symbol and their offsets from the event's pc. */
	void (*locate)(const void *code, struct tiptoe_event *event);
	const void *code;
};

/* Of @record, only the kind, the pc and the union are used. */
void events_of_record(struct events *events, const struct events_origin *origin,
		      const struct qbdt_record *record);

/* More of what the thread's last instruction wrote. */
void events_of_write(struct events *events, const struct events_origin *origin, uint64_t addr,
		     const void *bytes, size_t size);

#endif
