/* SPDX-License-Identifier: MIT */
/* The open calls of each thread, coroutine and goroutine, rebuilt from branches and stack pointers. */
#ifndef TIPTOE_TRACKER_H
#define TIPTOE_TRACKER_H

#include "arch/calling.h"
#include "trace/cursor.h"

#define FRAME_MAX_ARGS 8

/* On all stacks together. Further calls count as part of their caller. */
#define TRACKER_MAX_FRAMES 500000

/* Stacks that no thread runs on. Past either limit, the one that has waited longest is ended. */
#define TRACKER_MAX_PARKED 50000

enum frame_kind {
	FRAME_CALL,
	FRAME_TAIL_CALL,
	FRAME_SIGNAL, /* a handler */
	FRAME_CALLBACK, /* called by code that was not recorded */
	FRAME_RUNNING, /* no call was seen: the start of a thread, a gap, or another stack */
};

enum frame_end {
	FRAME_UNFINISHED, /* the recording ended first, or no thread came back to it */
	FRAME_RETURNED,
	FRAME_UNWOUND, /* by longjmp, an exception or the like */
	FRAME_REPLACED, /* by its own tail call, in a chain too long to nest */
	FRAME_CONTINUED, /* not at all: it is entered again, with a change */
};

enum frame_change {
	FRAME_IS_NEW,
	FRAME_WAS_BOUND, /* it was a stub's, and the dynamic linker has now found its function */
	FRAME_WAS_MOVED, /* it has another stack and depth: its caller has gone on without it */
};

struct frame {
	enum frame_kind kind;
	enum frame_change change;
	uint64_t tid; /* that entered it */
	uint64_t stack; /* 0 for that thread's own; others are numbered from 1 */
	uint32_t depth; /* 0 for the outermost of its stack */
	int signal; /* for FRAME_SIGNAL */
	uint64_t pc; /* the first instruction, past any stub such as a PLT entry; 0 if unknown */
	uint64_t call_pc, call_n; /* the instruction that led here, or 0 */
	const struct module *module, *call_module; /* of those two; for location_in() */
	const struct symbol *stub; /* that it was called through, such as strlen@plt; or NULL */
	uint64_t n; /* of its first instruction */
	uint64_t change_n; /* the same, or when it changed */
	uint64_t args[FRAME_MAX_ARGS];
	uint8_t arg_count; /* 0 if they are not known */

	/* These are set by the time that it is left. */
	bool is_untraced; /* its code was not recorded */
	struct meta_strings *strings; /* that the recorder captured, or NULL; @leave may take it */
	bool has_result;
	enum frame_end end;
	uint64_t result;
	uint64_t end_n; /* one past the last instruction in it; at least @change_n */
	uint64_t instructions; /* on its stack, so with all that it called */
	uint64_t own_instructions;

	/* The caller's own, zeroed at first. */
	void *data;
	uint64_t mark;
};

/* A frame as the index has it. */
struct past_frame {
	enum frame_kind kind;
	int signal;
	uint64_t n, pc; /* of its first instruction; @pc is 0 if that is not known */
	struct optional call_n;
	uint64_t from_pc; /* the call, or what a signal interrupted; or 0 */
	uint64_t return_pc, top; /* as in stack.h */
	bool is_untraced;
	bool is_plain; /* it is on its thread's own stack, and not Go's */
	uint64_t args[FRAME_MAX_ARGS]; /* only for tracker_hooks.resume() */
	uint8_t arg_count;
};

/*
 * Within a stack, the two nest properly, and each frame is entered before it makes a call or a
 * system call. Stubs delay @enter by a few instructions, so go by @frame->n. @caller may be NULL.
 * Either hook may be NULL, and the pointers last only for the call.
 */
struct tracker_hooks {
	void (*enter)(void *context, struct frame *frame, struct frame *caller);
	void (*leave)(void *context, struct frame *frame);
	void *context;
	/* May be NULL. The frames that are open at a thread's first instruction @n, innermost first. */
	struct past_frame *(*resume)(void *context, uint64_t n, size_t *count);
};

struct tracker;

const struct calling *tracker_calling(const struct trace *trace);

struct tracker *tracker_new(struct cursor *cursor, struct tracker_hooks hooks);

/*
 * Takes the items of all threads, in order: a stack may go from one to another. For an instruction,
 * returns the frame that it runs in, which lasts until the next item; otherwise NULL.
 */
struct frame *tracker_feed(struct tracker *tracker, const struct cursor_item *item);

/* Leaves all open frames, innermost first, and frees @tracker. It @warns if a limit was met. */
void tracker_finish(struct tracker *tracker, bool warns);

/* "memcpy" by any stub or ifunc, "libc.so.6+0x8a4c0" or the address; printable. The caller frees it. */
char *frame_name(const struct frame *frame);

/* The same for any address in @module, which may be NULL. */
char *frame_name_at(const struct module *module, uint64_t pc);

/* Where its function begins: at its symbol, or else at its pc. */
uint64_t frame_function(const struct frame *frame);

/* Words for JSON, such as "tail_call" and "unwound". */
const char *frame_kind_name(enum frame_kind kind);
const char *frame_end_name(enum frame_end end);

#endif
