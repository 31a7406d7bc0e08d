/* SPDX-License-Identifier: MIT */
/*
 * A position in a trace, from which its records and the events of its .meta are read in step. A
 * trace can have any number of cursors. Each belongs to one thread at a time.
 */
#ifndef TIPTOE_CURSOR_H
#define TIPTOE_CURSOR_H

#include "arch/disassemble.h"
#include "symbols/address_map.h"
#include "trace/trace.h"

/* What brought a thread to an instruction, if not simply the instruction before. They combine. */
enum discontinuity {
	DISCONT_START = 1 << 0, /* the thread's first, or its first since a seek */
	DISCONT_SIGNAL = 1 << 1, /* the start of a handler */
	DISCONT_SIGRETURN = 1 << 2,
	DISCONT_KERNEL = 1 << 3, /* a restarted system call, rseq or a debugger */
	DISCONT_UNTRACED = 1 << 4, /* XFER_RETURN: a return, a callback or a longjmp */
	DISCONT_GAP = 1 << 5, /* code that is not recorded, or a jump without a cause */
	DISCONT_UNSELECTED = 1 << 6, /* only from selection_next() */
};

#define NOT_CONCURRENT UINT64_MAX
#define MAX_THREAD_NAME 64

struct cursor_thread {
	uint64_t tid;
	STAILQ_ENTRY(cursor_thread) link;
	void *data; /* the caller's own, zeroed at first */
	bool in_selection; /* selection.c's */
	char name[MAX_THREAD_NAME]; /* printable; "" if it is not known */

	/* The rest is for this folder. */
	unsigned int discont;
	uint8_t last_code[QBDT_MAX_CODE], last_code_size; /* kept only where there is no .meta */
	uint64_t last_pc;
	uint64_t since, chunk_end;
	uint32_t saved_in; /* the epoch */
};

/* Either a record of the trace or an event from the .meta. It lasts until the next one. */
struct cursor_item {
	const struct qbdt_record *record;
	const struct meta_event *event;
	struct cursor_thread *thread; /* NULL for a record that is no thread's, such as CODE */
	const struct meta_event *syscall; /* of an SVC record or its instruction, or META_NONE */
	const struct memory_word *words; /* see TRACE_HAS_EXACT_ACCESSES; or NULL */
	unsigned int discont; /* of an instruction: enum discontinuity, or 0 */
	/* Other threads' items from this instruction on may in truth have come later. */
	uint64_t since; /* or NOT_CONCURRENT */
	bool undecoded; /* the instruction may have made accesses that are not recorded */
	bool meta_covers; /* the .meta has everything that happened up to here */
};

/* An instruction, as much of it as a row of results needs. It lasts as long as the trace. */
struct cursor_inst {
	uint64_t n, tid, pc;
	const struct module *module;
	uint8_t code[QBDT_MAX_CODE], code_size;
	bool exists; /* false in a zeroed one */
	struct optional syscall; /* its number */
};

/* A system call, from its record and its line together. */
struct cursor_syscall {
	uint64_t n, index, tid, pc;
	struct qbdt_svc svc;
	struct meta_event line; /* or META_NONE */
};

enum epoch_choice {
	READ_EPOCH,
	READ_OUTLINE, /* it may leave out plain instructions, and the values that were written */
	SKIP_EPOCH,
};

struct cursor {
	const struct trace *trace;
	const struct arch *arch; /* the trace's */
	struct disassembler *disassembler;
	struct address_map map; /* as it was at the last item */
	STAILQ_HEAD(, cursor_thread) threads; /* those met so far, in that order */
	size_t thread_count;

	/* The trace's, until a damaged line is met. Nothing after that is trusted. */
	enum meta_status meta_status;
	const struct meta_event *ending; /* or NULL */
	bool is_meta_damaged;

	/* If set, effects_visit() gives no value for a `write` line outside these addresses. */
	const struct ranges *wanted_values;
	bool wants_reads; /* so `read` lines are items */
	/* If set, it gets the `mapping` and `thread_pointer` lines, which are no items. */
	void (*watch_layout)(void *context, const struct meta_event *line);
	/* If set, it says how much of each epoch to read, after cursor_enter_epoch(). */
	enum epoch_choice (*choose_epoch)(void *context, uint32_t epoch);
	void *context;

	const char *activity; /* for progress */

	const struct index_file *index; /* NULL until the cursor uses it */
	uint32_t epoch; /* of the last item, from then on */
	uint64_t epochs_entered;

	/* The rest is for this folder. */
	void *reader;
	struct epoch_reader *epochs;
	struct bytes *journal;
	char damage[sizeof(((struct meta_reader *)NULL)->problem)];
	struct qbdt_error error; /* a limit of the cursor's own, which ends it */
	struct meta_reader meta;
	struct meta_reader *second_meta; /* for syscall_memory.c */
	struct meta_event ahead, event, syscall;
	const struct qbdt_record *waiting; /* for the events before it to be given out */
	uint64_t items, syscalls, undecoded_n;
	size_t thread_data_size;
	struct map threads_by_tid;
	struct cursor_thread *last_thread;
	struct cursor_item item;
	bool *is_selected; /* by --module, for each module */
	struct locspec **locspecs; /* lists of instances, to be freed */
	size_t locspec_count, locspec_capacity;
};

/* At the start. Reports why not, and returns NULL. Each thread gets @thread_data_size bytes. */
struct cursor *cursor_open(const struct trace *trace, size_t thread_data_size);
/* Takes NULL too. */
void cursor_close(struct cursor *cursor);

/* NULL at the end, or where the trace cannot be read further. */
const struct cursor_item *cursor_next(struct cursor *cursor);

/*
 * Moves forwards or backwards to the events before instruction @n. Returns false if there is no
 * such one. Threads keep their data.
 */
bool cursor_seek(struct cursor *cursor, uint64_t n);

/* Moves to instruction @n itself, by reading on if that is near. NULL if it cannot be read. */
const struct cursor_item *cursor_go_to(struct cursor *cursor, uint64_t n);

/* From now on it reads by way of @index. It must seek, rewind or enter an epoch next. */
void cursor_use_index(struct cursor *cursor, const struct index_file *index);
struct index_reader *cursor_index_tables(const struct cursor *cursor);

/* To that epoch's start. Unlike after a seek, the items are as if it had read all that lies before. */
void cursor_enter_epoch(struct cursor *cursor, uint32_t epoch);
/* The next item of the same epoch, or NULL. */
const struct cursor_item *cursor_next_in_epoch(struct cursor *cursor);

/* Back to the very first item, ahead of any memory image. */
void cursor_rewind(struct cursor *cursor);

/* The instructions that have been read or skipped. */
uint64_t cursor_tell(const struct cursor *cursor);
struct qbdt_progress cursor_progress(const struct cursor *cursor);

/* Its code is QBDT_OK unless the records ended at a problem. */
const struct qbdt_error *cursor_error(const struct cursor *cursor);

/*
 * After the last item: warns of a truncated trace and returns 0, or reports a worse problem and
 * returns -1.
 */
int cursor_report_problem(const struct cursor *cursor);

/* "whole", "partial", "ignored" or "absent" */
const char *cursor_meta_status(const struct cursor *cursor);

/* Whether any item may have a @since. */
bool cursor_may_have_races(const struct cursor *cursor);

static inline const struct module *cursor_module_at(const struct cursor *cursor, uint64_t addr)
{
	return ranges_get(&cursor->map.ranges, addr);
}

static inline struct location cursor_locate(const struct cursor *cursor, uint64_t addr)
{
	return location_in(cursor_module_at(cursor, addr), addr);
}

static inline char *cursor_describe(const struct cursor *cursor, uint64_t addr)
{
	return location_describe(cursor_module_at(cursor, addr), addr);
}

static inline uint64_t cursor_item_n(const struct cursor_item *item)
{
	return item->record ? item->record->n : item->event->n;
}

/* NULL if it is none. */
static inline const struct qbdt_inst *cursor_item_inst(const struct cursor_item *item)
{
	return item->record && item->record->kind == QBDT_INST ? &item->record->inst : NULL;
}

/* For this folder. With @damage, the .meta is of no use from there on. */
struct cursor_thread *cursor_find_thread(struct cursor *cursor, uint64_t tid);
void cursor_seek_meta(struct cursor *cursor, const struct meta_checkpoint *checkpoint,
		      const char *damage);

/* What outlasts an item. These take the current item, or its record. */

struct cursor_inst cursor_copy_inst(const struct cursor *cursor, const struct qbdt_record *record);

/* Of an SVC record, or of an instruction that has one. Its line needs meta_event_clear(). */
struct cursor_syscall cursor_copy_syscall(const struct cursor_item *item);

/* The function of a QBDT_CALL record, or NULL; and its readable strings. The caller frees each. */
char *cursor_name_callee(const struct cursor *cursor, const struct qbdt_record *record);
struct meta_strings *cursor_copy_strings(const struct qbdt_call *call);

#endif
