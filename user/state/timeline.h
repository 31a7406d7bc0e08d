/* SPDX-License-Identifier: MIT */
/*
 * Any moment of a trace, by way of its index. Moment N is the one before instruction N, and the
 * last is @count. A timeline belongs to one thread at a time; a trace can have any number of them.
 */
#ifndef TIPTOE_TIMELINE_H
#define TIPTOE_TIMELINE_H

#include "state/decoded.h"
#include "state/history.h"
#include "state/stacks/frame_reader.h"

#define NO_MOMENT UINT64_MAX
#define ANY_THREAD UINT64_MAX

struct timeline {
	const struct trace *trace;
	const struct index_file *index;
	uint64_t count; /* of instructions */
	struct index_reader *tables; /* for history.h */
	struct frame_reader *frames;

	/* If set, a search asks it now and then, and gives up if it says so. */
	bool (*is_cancelled)(void *context);
	void *context;
	bool has_given_up; /* for that reason, or after a failure; the caller clears it */

	/* The rest is for this folder. */
	struct cursor *cursor;
	struct decoder *decoder;
	struct address_map map;
	bool *marks; /* for each epoch; all false between calls */
};

/* Builds the index if there is none. Reports why not, and returns NULL. */
struct timeline *timeline_open(const struct trace *trace);
/* Takes NULL too. */
void timeline_close(struct timeline *timeline);

/* If so, that has been reported, and no answer since the last check can be trusted. */
bool timeline_has_failed(const struct timeline *timeline);

/* Warns if the trace is truncated; or reports a worse problem at its end, and returns -1. */
int timeline_report_problem(struct timeline *timeline);

struct timeline_step {
	struct unpacked_record
		unpacked; /* its code and values last until the timeline's next use */
	unsigned int discont;
	bool is_undecoded;
};

/* Returns false if there is no instruction @n. */
bool timeline_step_at(struct timeline *timeline, uint64_t n, struct timeline_step *step);

/* The modules at that moment, until the next call. */
const struct address_map *timeline_modules(struct timeline *timeline, uint64_t n);

/* The thread's first instruction from @n on, or with @backwards its last before @n; or NO_MOMENT. */
uint64_t timeline_thread_step(struct timeline *timeline, uint64_t tid, uint64_t n, bool backwards);

struct thread_registers {
	struct qbdt_state state;
	uint64_t pc;
	uint64_t n; /* the instruction that they are before or after, for its call stack */
	bool is_outside; /* it runs unrecorded, and these are from when it left */
	bool is_after;
};

/* Returns false if the thread has no instruction at all. */
bool timeline_registers(struct timeline *timeline, uint64_t tid, uint64_t n,
			struct thread_registers *registers);
/* As its last instruction before @n left them, whatever the kernel did then. False if it has none. */
bool timeline_registers_after(struct timeline *timeline, uint64_t tid, uint64_t n,
			      struct thread_registers *registers);

/* Of the function that instruction @n is in: its call, and the first instruction after its end. */
uint64_t timeline_call_of(struct timeline *timeline, uint64_t n);
uint64_t timeline_return_of(struct timeline *timeline, uint64_t n);
/* The moment after its end; with @is_entered, that of the nearest whose call is not recorded. */
uint64_t timeline_end_of(struct timeline *timeline, uint64_t n, bool is_entered);

/* The bits of a pointer that hold its signature. */
uint64_t timeline_pac_mask(const struct trace *trace);

/* The values of the ranges are anything but NULL. */
struct timeline_query {
	struct ranges runs; /* that hold a pc */
	struct ranges reads, writes;
	uint64_t tid; /* or ANY_THREAD */
	uint64_t first, end; /* of the instructions */
	bool backwards;
};

struct timeline_hit {
	uint64_t n; /* it takes place between this moment and the next */
	uint64_t tid;
	uint64_t addr; /* the first that was asked for */
	enum {
		HIT_RUN,
		HIT_READ,
		HIT_WRITE
	} kind;
	bool is_unknown; /* a write whose value is not recorded */
};

/* The first in that direction. Returns false if there is none, or it was cancelled. */
bool timeline_find(struct timeline *timeline, const struct timeline_query *query,
		   struct timeline_hit *hit);

/* The last moment from @first to @last before which any memory may have changed, or NO_MOMENT. */
uint64_t timeline_last_gap(struct timeline *timeline, uint64_t first, uint64_t last);

#endif
