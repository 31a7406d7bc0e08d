/* SPDX-License-Identifier: MIT */
/* A recorded process, stopped at one moment, as a debugger expects to find it. */
#ifndef TIPTOE_DEBUGGEE_H
#define TIPTOE_DEBUGGEE_H

#include "gdb/library_list.h"
#include "state/timeline.h"

#define AFTER_SIGNALS UINT64_MAX

struct stopping_place {
	uint64_t n;
	/* Of the signals at that moment: 2i before number i, and 2i + 1 once it is reported. */
	uint64_t phase;
	uint64_t tid; /* the thread that has stopped */
	bool has_left; /* by a return to code that is not recorded, and has yet to come back */
};

struct debuggee {
	const struct trace *trace;
	struct timeline *timeline;
	struct module_files files;
	struct library_list libraries;
	uint64_t pid;
	bool begins_at_exec;

	struct stopping_place place;
	bool shows_stale;
};

/* At the start. Reports why not, and returns NULL. */
struct debuggee *debuggee_open(const struct trace *trace, const struct trace_options *options);
/* Takes NULL too. */
void debuggee_close(struct debuggee *debuggee);

/* Before instruction @n, in its thread; or at the end, in the thread that was the last to run. */
struct stopping_place debuggee_place_at(struct debuggee *debuggee, uint64_t n);

/* Whether the thread that ran up to moment @n returned to code that is not recorded, and to where. */
bool debuggee_departure(struct debuggee *debuggee, uint64_t n, struct stopping_place *place,
			uint64_t *pc);

/* Those that live now, and the one that has stopped in any case. The caller frees them. */
struct thread_summary *debuggee_threads(struct debuggee *debuggee, size_t *count);
struct optional debuggee_thread_pointer(struct debuggee *debuggee, uint64_t tid);

/* Returns false if none are known but for @registers->pc, which may be 0. */
bool debuggee_registers(struct debuggee *debuggee, uint64_t tid,
			struct thread_registers *registers);

/* To the protocol, thread 0 is any thread. */
static inline uint64_t debuggee_thread_id(uint64_t tid)
{
	return tid ?: INT32_MAX;
}

#endif
