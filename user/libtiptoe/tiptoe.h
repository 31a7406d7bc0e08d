/* SPDX-License-Identifier: MIT */
/*
 * libtiptoe: tiptoe's recorder, callbacks over a live recording or a file, and a cursor that goes
 * to any moment of a file. library.md in the manual has the rest.
 *
 * Recording needs root. Callbacks come after the fact, and cannot change the target.
 *
 * Unless stated, a function returns 0 or a handle, or else -1 or NULL with the cause in
 * tiptoe_error(). A struct that starts with @size can grow: zero it, and set that to its sizeof.
 */
#ifndef TIPTOE_H
#define TIPTOE_H

#include <sys/types.h>

#include "qbdt.h"

#ifdef __cplusplus
extern "C" {
#endif

const char *tiptoe_version(void);

/* Messages */

enum tiptoe_message_kind {
	TIPTOE_MESSAGE_ERROR,
	TIPTOE_MESSAGE_HINT, /* the way out of the error before */
	TIPTOE_MESSAGE_WARNING,
	TIPTOE_MESSAGE_NOTE,
};

typedef void tiptoe_message_handler(enum tiptoe_message_kind kind, const char *text, void *data);

/* For the whole process, so set it early. Without one, messages go to standard error. */
void tiptoe_set_message_handler(tiptoe_message_handler *handler, void *data);

/* The calling thread's latest error, or "". */
const char *tiptoe_error(void);

/* Callbacks */

enum tiptoe_event_kind {
	TIPTOE_EVENT_BLOCK_ENTRY = 1 << 0, /* before the first instruction of a straight run */
	TIPTOE_EVENT_INSTRUCTION = 1 << 1,
	TIPTOE_EVENT_READ = 1 << 2,
	TIPTOE_EVENT_WRITE = 1 << 3, /* also by the kernel, or by followed code out of scope */
	TIPTOE_EVENT_SYSCALL = 1 << 4,
	TIPTOE_EVENT_BLOCK_EXIT = 1 << 5, /* after the branch that ends such a run */
	TIPTOE_EVENT_LIBRARY_CALL = 1 << 6, /* of a known function, before its transfer */
	TIPTOE_EVENT_TRANSFER_CALL = 1 << 7, /* out of the scope */
	TIPTOE_EVENT_TRANSFER_RETURN = 1 << 8, /* into it */
};

#define TIPTOE_EVENT_ARGS 8

/* It lasts for the callback. What does not apply or is not known is 0 or NULL. It can grow. */
struct tiptoe_event {
	uint32_t kind; /* enum tiptoe_event_kind */
	uint32_t arch; /* enum qbdt_arch */
	uint64_t pid, tid;
	uint64_t n; /* the instruction's number in its trace, or else the next one's */

	uint64_t pc;
	const char *module, *symbol; /* printable; a C++ name is mangled */
	uint64_t module_offset, symbol_offset;

	/* The instruction, for the kinds down to TIPTOE_EVENT_BLOCK_EXIT. */
	const uint8_t *code;
	uint64_t code_size;
	const char *mnemonic, *operands;
	const struct qbdt_state *before, *after;

	/* An access, of which a wide one comes in pieces; or where a call or a transfer goes. */
	uint64_t addr, size;
	const uint8_t *value;

	/* A system call or a library call. */
	const char *name;
	uint64_t number; /* of a system call */
	uint64_t args[TIPTOE_EVENT_ARGS], arg_count;
	const char *strings[TIPTOE_EVENT_ARGS]; /* of a library call, by argument; raw bytes */
	uint64_t result, has_result; /* of a system call */
};

/* The index of @name, such as "x0" or "rdi", in struct qbdt_state's regs; or -1. */
int tiptoe_register_slot(enum qbdt_arch arch, const char *name);

enum tiptoe_action {
	TIPTOE_CONTINUE,
	TIPTOE_END, /* no more callbacks, and a live recording ends */
};

/* Of its recorder's functions, it may call only those from tiptoe_stop() on. */
typedef enum tiptoe_action tiptoe_callback(const struct tiptoe_event *event, void *data);

struct tiptoe_hook {
	size_t size;
	uint64_t events; /* enum tiptoe_event_kind, combined */
	tiptoe_callback *callback;
	void *data;

	/* Filters. A range leaves out its end, and an end of 0 is the end of memory. */
	const char *mnemonic; /* a shell pattern such as "ld*", in any case */
	uint64_t code_start, code_end; /* holds the pc */
	uint64_t data_start, data_end; /* overlaps the access, whatever its tag */
};

/* A set of hooks, which are called in the order of adding. */
struct tiptoe_observer;

struct tiptoe_observer *tiptoe_observer_new(void);
int tiptoe_observe(struct tiptoe_observer *observer, const struct tiptoe_hook *hook);
void tiptoe_observer_free(struct tiptoe_observer *observer);

/* Goes through a QBDT trace or an x64dbg recording. It needs no root. */
int tiptoe_read(const char *path, const struct tiptoe_observer *observer);

/* The cursor */

/* Threads can share one. It has to outlast its cursors. */
struct tiptoe_trace;

struct tiptoe_trace *tiptoe_trace_open(const char *path);
void tiptoe_trace_close(struct tiptoe_trace *trace);

/*
 * A moment: N is the one before instruction N, and the last is after them all. A cursor belongs to
 * one thread at a time. What it gives lasts until its next call.
 */
struct tiptoe_cursor;

/* At 0. The first builds the trace's index, unless that is in the cache. */
struct tiptoe_cursor *tiptoe_cursor_new(struct tiptoe_trace *trace);
void tiptoe_cursor_free(struct tiptoe_cursor *cursor);

/* The trace's instructions. */
uint64_t tiptoe_cursor_count(const struct tiptoe_cursor *cursor);
uint64_t tiptoe_cursor_tell(const struct tiptoe_cursor *cursor);
int tiptoe_cursor_seek(struct tiptoe_cursor *cursor, uint64_t n);

/* The rest return 1, or 0 if there is no such thing and the cursor stays, or -1. */

enum tiptoe_search_flag {
	TIPTOE_SEARCH_RUN = 1 << 0, /* of a pc in the range */
	TIPTOE_SEARCH_READ = 1 << 1,
	TIPTOE_SEARCH_WRITE = 1 << 2, /* also by the kernel, or by followed code out of scope */
	TIPTOE_SEARCH_BACKWARDS = 1 << 3,
	TIPTOE_SEARCH_HERE = 1 << 4, /* the instruction at the cursor counts too */
};

struct tiptoe_search {
	size_t size;
	uint64_t flags; /* enum tiptoe_search_flag, combined */
	uint64_t start, end; /* as in struct tiptoe_hook */
	uint64_t tid; /* 0 for any */
};

/* To the nearest such instruction. Without any of the first three flags, each is one: a step. */
int tiptoe_cursor_find(struct tiptoe_cursor *cursor, const struct tiptoe_search *search);

/* To the call of the function that it is in, or to the first instruction after that has ended. */
int tiptoe_cursor_to_call(struct tiptoe_cursor *cursor);
int tiptoe_cursor_to_return(struct tiptoe_cursor *cursor);

/* Where a pc is, as in struct tiptoe_event. */
struct tiptoe_code_place {
	uint64_t pc;
	const char *module, *symbol;
	uint64_t module_offset, symbol_offset;
};

struct tiptoe_step {
	size_t size;
	uint64_t arch, tid;
	struct tiptoe_code_place place;
	const char *text;
	const struct qbdt_state *before;
	const struct qbdt_inst
		*inst; /* its bytes, its accesses and the registers that it changes */
};

/* The instruction at the cursor. */
int tiptoe_cursor_get_step(struct tiptoe_cursor *cursor, struct tiptoe_step *step);

enum tiptoe_byte_state {
	TIPTOE_BYTE_UNKNOWN, /* its value is given as 0 */
	TIPTOE_BYTE_STALE, /* as last seen, but something unrecorded may have changed it */
	TIPTOE_BYTE_KNOWN,
};

/* Fills @bytes, and @states with one of those for each. Returns 1 if all are known. */
int tiptoe_cursor_read(struct tiptoe_cursor *cursor, uint64_t addr, size_t size, void *bytes,
		       uint8_t *states);

struct tiptoe_thread_state {
	size_t size;
	uint64_t tid;
	const char *name; /* printable; "" if it is not known */
	struct tiptoe_code_place place;
	const struct qbdt_state *registers;
	uint64_t is_outside; /* it runs unrecorded, and those are from when it left */
	uint64_t pointer, has_pointer; /* tpidr_el0 or fs_base */
};

/* The threads that live, from 0, in the order of their beginning. */
int tiptoe_cursor_get_thread(struct tiptoe_cursor *cursor, size_t index,
			     struct tiptoe_thread_state *thread);

struct tiptoe_stack_frame {
	size_t size;
	struct tiptoe_code_place place; /* that it is at; its pc is 0 if that is not known */
	const char *kind; /* as in "tiptoe calls --json" */
	uint64_t function, n; /* its first pc, or 0; and its first instruction */
	uint64_t call_n, has_call;
};

/* The open calls of a thread, or with a @tid of 0 of the cursor's. The innermost is 0. */
int tiptoe_cursor_get_frame(struct tiptoe_cursor *cursor, uint64_t tid, size_t index,
			    struct tiptoe_stack_frame *frame);

struct tiptoe_map_entry {
	size_t size;
	uint64_t start, end, offset;
	const char *rights, *path; /* as in /proc/PID/maps, and printable */
};

/* The mappings, from 0, by address. A trace of an earlier release or another recorder has none. */
int tiptoe_cursor_get_mapping(struct tiptoe_cursor *cursor, size_t index,
			      struct tiptoe_map_entry *mapping);

/* The name of a slot of struct qbdt_state's regs, or NULL if that is unused. */
const char *tiptoe_cursor_register_name(const struct tiptoe_cursor *cursor, size_t slot);

/* Where LOC[/BYTES] is at the cursor's instruction. *@size is 0 unless that or a symbol gives one. */
int tiptoe_cursor_locate(struct tiptoe_cursor *cursor, const char *loc, uint64_t *addr,
			 uint64_t *size);

/* Scans: every instruction that a filter picks, far sooner than a cursor finds them one by one. */

/* Without a register or any of the first three flags, it picks each. */
struct tiptoe_scan_filter {
	size_t size;
	uint64_t flags; /* enum tiptoe_search_flag, but for the last */
	const char *loc; /* LOC[/BYTES], or NULL for @addr */
	uint64_t addr, bytes; /* 0 bytes are as many as @loc has, or 1 */
	const char *reg; /* a register that changes, or NULL */
	const char *module; /* or NULL */
	uint64_t tid; /* 0 for any */
	uint64_t first, end; /* of the instructions */
};

struct tiptoe_found {
	uint64_t n;
	uint64_t tid, pc; /* 0 if the kernel or code out of scope made the access */
};

/* It belongs to one thread at a time, and its trace has to outlast it. */
struct tiptoe_scan;

struct tiptoe_scan *tiptoe_scan_new(struct tiptoe_trace *trace,
				    const struct tiptoe_scan_filter *filter);
/* Gives the next few, which may be none and last until the next call. Returns 0 at the end. */
int tiptoe_scan_next(struct tiptoe_scan *scan, const struct tiptoe_found **found, size_t *count);
void tiptoe_scan_free(struct tiptoe_scan *scan);

/* Options. Each is the option of "tiptoe record" with that name, and 0 is its default. */

enum tiptoe_place_use {
	TIPTOE_PLACE_MODULE,
	TIPTOE_PLACE_RANGE,
	TIPTOE_PLACE_EXCLUDE,
	TIPTOE_PLACE_START,
	TIPTOE_PLACE_STOP,
	TIPTOE_PLACE_WATCH,
	TIPTOE_PLACE_RWATCH,
	TIPTOE_PLACE_AWATCH,
	TIPTOE_PLACE_START_ALL,
};

struct tiptoe_place {
	enum tiptoe_place_use use;
	const char *text;
};

enum tiptoe_engine {
	TIPTOE_ENGINE_AUTO,
	TIPTOE_ENGINE_STEP,
	TIPTOE_ENGINE_FAST,
};

enum tiptoe_option_flag {
	TIPTOE_OPTION_NO_CHILDREN = 1 << 0,
	TIPTOE_OPTION_SYSCALLS_ONLY = 1 << 1,
	TIPTOE_OPTION_OUTSIDE_RUN = 1 << 2,
	TIPTOE_OPTION_SNAPSHOT = 1 << 3,
	TIPTOE_OPTION_ALL_SYSCALLS = 1 << 4,
	TIPTOE_OPTION_DAEMON = 1 << 5, /* these two are for tiptoe_run() alone */
	TIPTOE_OPTION_JSON = 1 << 6,
	TIPTOE_OPTION_PARALLEL = 1 << 7,
	TIPTOE_OPTION_FORMAT_LOG = 1 << 8,
	TIPTOE_OPTION_NO_WAIT = 1 << 9, /* tiptoe_run() returns even if the program runs on */
};

struct tiptoe_options {
	size_t size;

	/* One kind of target; or none, to record the caller's own code. */
	char *const *command; /* ends in NULL */
	const pid_t *pids, *tids;
	size_t pid_count, tid_count;
	const char *cgroup, *uid, *package;

	const char *output;
	const char *output_shown; /* what messages call it, if not that */
	const char *run_as;
	const struct tiptoe_place *places;
	size_t place_count;
	const struct tiptoe_observer *observer; /* has to outlast the recorder */

	uint64_t flags; /* enum tiptoe_option_flag */
	uint64_t engine; /* enum tiptoe_engine */
	uint64_t qbdt_version, level;
	uint64_t max_insns, duration_ms, max_bytes, last;
	uint64_t buffer_size, max_stall_ms;
	uint64_t skip_hits, max_hits;
};

/* Recording */

/* It makes one recording at a time. */
struct tiptoe_recorder;

/* Checks and copies @options. Nothing is recorded yet. */
struct tiptoe_recorder *tiptoe_open(const struct tiptoe_options *options);

/* Ends a recording that still runs, without further callbacks. @recorder may be NULL. */
void tiptoe_close(struct tiptoe_recorder *recorder);

/* Forks a recorder process, and returns once it has the targets. */
int tiptoe_start(struct tiptoe_recorder *recorder);

/*
 * Makes the callbacks, and returns when the files are whole and any program has ended or was let
 * go. *@status, unless that is NULL, gets the program's exit status, or 128 + its signal; or 0
 * if no program ended.
 */
int tiptoe_wait(struct tiptoe_recorder *recorder, int *status);

/*
 * Is "tiptoe record": makes the calling process the recorder, which takes over its signals, its
 * standard input, its standard output and malloc's settings. Returns the status to exit with. There
 * are no callbacks and no figures, and tiptoe_stop() and tiptoe_force_anchor() do nothing.
 */
int tiptoe_run(struct tiptoe_recorder *recorder);

/*
 * These two run code of the caller's own on the calling thread, record it until it returns, and
 * return when the file is whole. Callbacks come on a thread of the library's.
 *
 * They return 0, -1 if the code did not run, or 1 if it ran but its recording failed. *@result,
 * unless that is NULL, gets the code's result register.
 */

/* With up to TIPTOE_EVENT_ARGS integer or pointer arguments. */
int tiptoe_run_call(struct tiptoe_recorder *recorder, void (*function)(void), const uint64_t *args,
		    size_t arg_count, uint64_t *result);

/*
 * From @pc, with @state's general registers, vectors and arithmetic flags. On arm64, x16 holds @pc.
 * If the stack pointer is 0, the code gets the thread's stack and a return address, as in a call.
 * Otherwise it is for the caller to make it return to tiptoe_return_address().
 */
int tiptoe_run_at(struct tiptoe_recorder *recorder, uint64_t pc, const struct qbdt_state *state,
		  uint64_t *result);
uint64_t tiptoe_return_address(void);

/*
 * The rest may be called from any thread, a callback, a signal handler or the recorded code. The
 * figures of a recording stay until the next begins.
 */

/* Asks the recording to end. Its targets run on. */
void tiptoe_stop(struct tiptoe_recorder *recorder);

/* The first trace, or the directory of traces. */
const char *tiptoe_output_path(const struct tiptoe_recorder *recorder);

/* Each thread gets an anchor: the calling one before this returns, and others within moments. */
void tiptoe_force_anchor(struct tiptoe_recorder *recorder);

struct tiptoe_stats {
	size_t size;
	uint64_t instructions, syscalls, bytes, files, hits, waits, lost;
	uint64_t has_ended; /* as has any program, unless it was let go; the rest are final */
};

void tiptoe_get_stats(const struct tiptoe_recorder *recorder, struct tiptoe_stats *stats);

#define TIPTOE_LATEST_PCS 1024

struct tiptoe_pc {
	uint64_t tid, pc;
};

/* Fills @pcs with the latest that the recorder has seen, oldest first. Returns how many. */
size_t tiptoe_latest_pcs(const struct tiptoe_recorder *recorder, struct tiptoe_pc *pcs,
			 size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
