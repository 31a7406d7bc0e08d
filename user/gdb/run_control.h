/* SPDX-License-Identifier: MIT */
/* Breakpoints, and stepping and continuing in both directions. */
#ifndef TIPTOE_RUN_CONTROL_H
#define TIPTOE_RUN_CONTROL_H

#include <signal.h>

#include "gdb/debuggee.h"

/* As in a Z packet. */
enum breakpoint_type {
	BREAK_SOFTWARE,
	BREAK_HARDWARE,
	BREAK_ON_WRITE,
	BREAK_ON_READ,
	BREAK_ON_ACCESS,
	BREAKPOINT_TYPES
};

struct stop_event {
	enum {
		STOP_STEPPED,
		STOP_BREAKPOINT,
		STOP_SIGNAL,
		STOP_AT_BEGIN,
		STOP_AT_END,
		STOP_FOR_LIBRARIES, /* the client's list of them no longer holds */
		STOP_INTERRUPTED,
	} reason;
	enum breakpoint_type type;
	uint64_t addr; /* of a watched access, with the watchpoint's tag */
	struct past_signal signal;
};

/* Starts zeroed, but for the first. */
struct run_control {
	struct debuggee *debuggee;
	bool passes[NSIG]; /* the signals at which it does not stop */
	bool stops_before_access; /* as arm64 does; the client then takes a step */
	/* The moments for which the client has the list of libraries; @libraries_end is 0 for all. */
	uint64_t libraries_first, libraries_end;
	uint64_t libraries_moment; /* for which it should get the next one */

	/* The rest is run_control.c's. */
	void *breakpoints;
	bool have_changed;
	struct ranges runs, reads, writes; /* to breakpoints */
	bool is_arriving; /* a breakpoint at this very place is still to be reported */
	struct {
		bool is_due, backwards;
		struct stopping_place to;
	} crossing; /* of the access that has been reported */
};

void run_control_free(struct run_control *control);

void run_control_set_breakpoint(struct run_control *control, enum breakpoint_type type,
				uint64_t addr, uint64_t size, bool is_set);

/* Other threads move too, but do not stop. */
struct stop_event run_control_step(struct run_control *control, uint64_t tid, bool backwards);
/* Stops only in thread @tid, unless that is ANY_THREAD. */
struct stop_event run_control_continue(struct run_control *control, uint64_t tid, bool backwards);
void run_control_jump(struct run_control *control, struct stopping_place place);

#endif
