/* SPDX-License-Identifier: MIT */
/* The lines of a .meta file, as typed events. docs/reference/meta.md says what each member means. */
#ifndef TIPTOE_META_H
#define TIPTOE_META_H

#include "qbdt.h"
#include "util/json.h"

#define META_SUFFIX ".meta"
#define META_VERSION 1
#define META_MAX_PACKED ((size_t)1 << 20) /* bytes in a `data` line */

enum meta_type {
	META_NONE, /* there is no such line, and every member is zero */
	/* These hold for the whole trace. */
	META_HEAD,
	META_FILE,
	META_END,
	META_FAILURE,
	META_PROGRESS,
	META_PROCESS,
	META_MODULE,
	META_SYMBOL,
	/* These take place at instruction n; from META_THREAD on, in thread tid. */
	META_MAP,
	META_MAPPING,
	META_THREAD,
	META_THREAD_END,
	META_SYSCALL,
	META_SIGNAL,
	META_RESUME,
	META_WRITE,
	META_CLOBBER,
	META_VOLATILE,
	META_UNDECODED,
	META_CHUNK,
	META_HIT,
	META_UNRECORDED_THREADS,
	META_UNRECORDED_THREADS_END,
	META_THREAD_NAME,
	META_THREAD_POINTER,
	META_READ,
};

/* In each of these three, a word that this release does not know counts as none. */
enum meta_cause {
	META_CAUSE_NONE,
	META_CAUSE_SIGNAL_FRAME,
	META_CAUSE_MAPPING,
	META_CAUSE_DISCARDED,
	META_CAUSE_SYSCALL,
	META_CAUSE_UNRECORDED,
	META_CAUSE_SHARED,
	META_CAUSE_KERNEL,
	META_CAUSE_FILE,
	META_CAUSE_FREED,
	META_CAUSE_FORK,
	META_CAUSE_EXEC,
};

enum meta_resume_cause {
	RESUME_SIGNAL = 1 << 0,
	RESUME_SIGRETURN = 1 << 1,
	RESUME_RESTART = 1 << 2,
	RESUME_RSEQ = 1 << 3,
	RESUME_DEBUGGER = 1 << 4,
	RESUME_DEBUGGER_STEPS = 1 << 5,
	RESUME_TRIGGER = 1 << 6,
	RESUME_UNSTEPPED = 1 << 7,
	RESUME_VSYSCALL = 1 << 8,
	RESUME_OUTSIDE = 1 << 9,
};

enum meta_reason {
	REASON_NONE,
	REASON_EXIT,
	REASON_SIGNAL,
	REASON_EXEC,
	REASON_EXEC_32_BIT,
	REASON_UPROBE,
	REASON_LEFT_CGROUP,
	REASON_MAX_INSNS,
	REASON_MAX_BYTES,
	REASON_MAX_HITS,
	REASON_DURATION,
	REASON_STOP,
	REASON_SAVED,
	REASON_CUT,
	REASON_RECOVERED,
	REASON_NO_DEBUG_REGISTERS,
	REASON_EXCLUSIVE,
	REASON_KPROBES_OFF,
	REASON_WATCHPOINT,
	REASON_INTERRUPTED,
	REASON_STALLED,
	REASON_NO_MEMORY,
	REASON_ERROR,
};

/* A number that a line need not have. Its value is 0 then. */
struct optional {
	bool has;
	uint64_t value;
};

static inline struct optional optional_if(bool has, uint64_t value)
{
	return (struct optional){ has, has ? value : 0 };
}

#define OPTIONAL(value) optional_if(true, value)

static inline bool optional_equals(struct optional a, struct optional b)
{
	return a.has == b.has && a.value == b.value;
}

/* The arguments of a call that point to text. */
struct meta_strings {
	size_t count;
	struct meta_string {
		uint64_t arg;
		const char *text;
		bool is_truncated;
	} list[QBDT_CALL_ARGS];
};

/*
 * Text that was read is printable, and "" if the line has none. Text that the caller sets is raw
 * bytes, and is escaped as it is written; NULL leaves the key out.
 */
struct meta_event {
	enum meta_type type;
	enum meta_cause cause; /* of a clobber, a volatile or a file */
	uint64_t n, tid;
	struct optional since, time_ns;
	union {
		struct meta_head {
			uint64_t version, module_base;
			const char *tiptoe, *arch, *engine, *kernel, *started, *outside;
			struct optional pid, parent_pid;
			json_t *command; /* an array of escaped strings */
			json_t *cpu; /* see arch/cpu.h */
			bool is_ordered, is_command_truncated;
		} head;
		struct {
			const char *name;
			uint64_t pid, parent_pid;
		} file;
		struct meta_end {
			enum meta_reason reason;
			struct optional counted, interpreted, file_size, waits, lost, dropped;
			struct optional status, signal, tid, pc, addr;
			const char *message;
		} end;
		const char *failure, *thread_name;
		uint64_t thread_pointer;
		struct {
			json_t *auxv; /* an array of pairs */
			struct optional pac_mask;
		} process;
		struct meta_mapping {
			uint64_t start, end, offset;
			const char *rights; /* such as "r-xp"; "" for a hole */
			const char *path;
		} mapping;
		struct {
			uint64_t id, base, slide;
			const char *name, *path, *build_id, *soname;
			struct optional end, text, text_size, dynamic;
			bool is_main;
		} module;
		struct {
			uint64_t module, addr, size;
			const char *name;
		} symbol;
		struct {
			uint64_t module, start, end;
			bool is_unloaded;
		} map;
		struct { /* META_SYSCALL */
			uint64_t index;
			struct optional nr, result, duration_ns, offset;
			struct meta_strings strings, paths;
			uint64_t next_offset; /* of the line after it, if it was read */
			bool is_undescribed, is_refused, is_alone;
		};
		struct {
			uint64_t number, code, pc;
			struct optional addr;
			bool is_handled;
		} signal;
		struct {
			uint64_t pc;
			unsigned int causes; /* enum meta_resume_cause */
		} resume;
		struct { /* META_WRITE and META_READ; meta_reader.h has its bytes */
			uint64_t addr;
			struct optional by, size, packed, in_log;
			const char *hex;
			struct meta_reader *reader;
			uint64_t data_offset, data_length; /* of its `data` line, if it has one */
		} write;
		struct { /* META_CLOBBER and META_VOLATILE */
			uint64_t addr, size;
		} region;
		struct {
			uint64_t count, start_ns, end_ns;
		} chunk;
		struct {
			uint64_t number, pc, sp;
		} hit;
	};
	json_t *source; /* the line that was read, which owns its text; or NULL */
};

static inline bool meta_has_bytes(const struct meta_event *event)
{
	return event->type == META_WRITE || event->type == META_READ;
}

/* It outlasts @event, until meta_event_clear(). */
struct meta_event meta_event_copy(const struct meta_event *event);
void meta_event_clear(struct meta_event *event);

/*
 * Fills @event from @line, and takes that over. Its type is META_NONE if it is not known. Returns
 * NULL, or a key that is missing or malformed.
 */
const char *meta_from_json(struct meta_event *event, json_t *line);

/* A new object. Keys and words that this release does not know are kept from @event->source. */
json_t *meta_to_json(const struct meta_event *event);

/* The cause, causes or reason of a line that was read, in its own words. The caller frees it. */
char *meta_describe_cause(const struct meta_event *event);

/* NULL for REASON_NONE. */
const char *meta_reason_name(enum meta_reason reason);

#endif
