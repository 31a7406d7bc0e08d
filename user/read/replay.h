/* SPDX-License-Identifier: MIT */
/* A trace and its .meta, read in step. Every command that reads goes through this. */
#ifndef TIPTOE_REPLAY_H
#define TIPTOE_REPLAY_H

#include "arch/arch.h"
#include "read/input.h"
#include "read/places.h"

/* What brought a thread to an instruction, if not simply the instruction before. They combine. */
enum arrival {
	ARRIVED_AT_START = 1 << 0, /* the thread's first, or its first since a seek */
	ARRIVED_IN_HANDLER = 1 << 1, /* of a signal */
	ARRIVED_BY_SIGRETURN = 1 << 2,
	ARRIVED_BY_KERNEL = 1 << 3, /* a restarted system call, rseq or a debugger */
	ARRIVED_FROM_UNTRACED = 1 << 4, /* XFER_RETURN: a return, a callback or a longjmp */
	ARRIVED_AFTER_GAP = 1 << 5, /* a stretch that is not recorded, or a jump without a cause */
	ARRIVED_FROM_UNSELECTED = 1 << 6, /* only from selection_next() */
};

#define NOT_CONCURRENT UINT64_MAX
#define MAX_THREAD_NAME 64

struct replay_thread {
	uint64_t tid;
	STAILQ_ENTRY(replay_thread) link;
	void *data; /* the command's own, zeroed at first */
	char name[MAX_THREAD_NAME]; /* printable; "" if it is not known */

	/* The rest is for replay.c and selection.c. */
	unsigned int arrival;
	bool in_selection;
	uint8_t last_code[QBDT_MAX_CODE], last_code_size; /* kept only where there is no .meta */
	uint64_t last_pc;
	uint64_t since, chunk_end;
};

enum meta_status {
	META_IS_ABSENT,
	META_IS_IGNORED, /* stale, of a later version, or unreadable */
	META_IS_PARTIAL, /* damaged or unfinished; good up to there */
	META_IS_WHOLE,
};

/* Either a record of the trace or an event from the .meta. It lasts until the next one. */
struct replay_item {
	const struct qbdt_record *record;
	const struct meta_line *event;
	struct replay_thread *thread; /* NULL for a record that is no thread's, such as CODE */
	json_t *syscall; /* the .meta line for an SVC record or its instruction, or NULL */
	const struct x64dbg_entry *words; /* from x64dbg: the whole word of each access */
	unsigned int arrival; /* of an instruction: enum arrival, or 0 if the one before led here */
	/* Other threads' items from this instruction on may in truth have come later. */
	uint64_t since; /* or NOT_CONCURRENT */
	bool undecoded; /* the instruction may have made accesses that are not recorded */
	bool meta_covers; /* the .meta has everything that happened up to here */
};

struct replay {
	const char *path;
	const struct arch *arch;
	const struct qbdt_header *header;
	bool is_x64dbg; /* then @header is made up, and its version is x64dbg's */
	bool follows_outside; /* what untraced code wrote is recorded */
	bool is_ordered; /* its threads took turns */
	struct places places; /* as they were at the last item */
	STAILQ_HEAD(, replay_thread) threads; /* those met so far, in that order */

	enum meta_status meta_status; /* final only after the last item */
	json_t *recording, *ending; /* the .meta's first line and its "end"; may be NULL */
	json_t *files; /* an array of its "file" lines */
	/* If set, effects_visit() gives no value for a `write` line outside these addresses. */
	const struct ranges *wanted_values;

	/* The rest is replay.c's. */
	struct input input;
	uint64_t items;
	bool meta_is_damaged;
	char *meta_path;
	struct meta_file meta;
	struct meta_line ahead, event, syscall;
	const struct qbdt_record *waiting; /* for the events before it to be given out */
	uint64_t syscalls, undecoded_n;
	size_t thread_count, thread_data_size;
	void *threads_by_tid;
	struct replay_thread *last_thread;
	struct replay_item item;
};

/* Reports why not, and returns NULL. Each thread gets @thread_data_size bytes for the caller. */
struct replay *replay_open(const char *path, size_t thread_data_size);

/* The same, with no warning of a .meta that ends early. */
struct replay *replay_open_interrupted(const char *path, size_t thread_data_size);
void replay_close(struct replay *trace);

/* NULL at the end, or where the trace cannot be read further. */
const struct replay_item *replay_next(struct replay *trace);

/*
 * Moves forwards or backwards to the events before instruction @n. Returns false if there is no
 * such one. Threads keep their data.
 */
bool replay_skip_to(struct replay *trace, uint64_t n);

/* Back to the very first item, ahead of any memory image. */
void replay_rewind(struct replay *trace);

/* The instructions that have been read or skipped. */
uint64_t replay_tell(const struct replay *trace);
struct qbdt_progress replay_progress(const struct replay *trace);

/* Its code is QBDT_OK unless the records ended at a problem. */
const struct qbdt_error *replay_error(const struct replay *trace);

/* The first module that a user who typed @name means. Reports that there is none, and gives NULL. */
struct module *replay_module_called(const struct replay *trace, const char *name);

/* NULL for an unknown number, and for all of Darwin's, as our tables are Linux's. */
const struct arch_syscall *replay_known_syscall(const struct replay *trace, uint64_t number);

/* The .meta from its start, for a second reader. Reports why not, and returns NULL. */
FILE *replay_reopen_meta(const struct replay *trace);

/* Whether any item may have a @since. */
bool replay_may_have_races(const struct replay *trace);

static inline uint64_t replay_item_n(const struct replay_item *item)
{
	return item->record ? item->record->n : item->event->n;
}

/* False for a file of system calls alone. */
bool replay_has_instructions(const struct replay *trace);

/*
 * After the last item: warns of a truncated trace and returns 0, or reports a worse problem and
 * returns -1.
 */
int replay_report_problem(const struct replay *trace);

/* {"kind", "message", "offset"}, or NULL if the trace was whole. */
json_t *replay_problem_json(const struct replay *trace);

/* "whole", "partial", "ignored" or "absent" */
const char *replay_meta_status(const struct replay *trace);

#endif
