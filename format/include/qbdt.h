/* SPDX-License-Identifier: MIT */
/*
 * libqbdt: QBDT instruction traces, in and out. It prints nothing and has no global state. A
 * handle belongs to one thread at a time. docs/reference/qbdt.md has examples and limits.
 */
#ifndef QBDT_H
#define QBDT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

enum qbdt_error_code {
	QBDT_OK,
	QBDT_ERROR_SYSTEM, /* a system call or an allocation failed; see system_errno */
	QBDT_ERROR_USAGE, /* the call's arguments make no sense; nothing was changed */
	QBDT_ERROR_LIMIT, /* past a limit of the format or of this library */
	QBDT_ERROR_EMPTY, /* the file has no bytes */
	QBDT_ERROR_FOREIGN, /* the file is not QBDT */
	QBDT_ERROR_UNSUPPORTED, /* a version, flag or architecture that we do not know */
	QBDT_ERROR_TRUNCATED, /* the file ends early; what was read before is sound */
	QBDT_ERROR_DAMAGED,
};

struct qbdt_error {
	enum qbdt_error_code code;
	int system_errno;
	uint64_t offset; /* in the file; for a compressed record, that of its frame */
	char message[200];
};

/* The header */

enum qbdt_arch {
	QBDT_ARCH_ARM64 = 1,
	QBDT_ARCH_X86_64 = 2
};
enum qbdt_os {
	QBDT_OS_UNKNOWN,
	QBDT_OS_DARWIN,
	QBDT_OS_ANDROID,
	QBDT_OS_LINUX
};

enum qbdt_flag {
	QBDT_HAS_MEM = 1 << 0,
	QBDT_HAS_NZCV = 1 << 1,
	QBDT_REG_DIFF = 1 << 2,
	QBDT_HAS_CODE = 1 << 3,
	QBDT_PC_DELTA = 1 << 4,
	QBDT_OLD_VALUE = 1 << 5,
	QBDT_HAS_FPR = 1 << 6,
	QBDT_COMPRESSED = 1 << 7,
	QBDT_BLOCK_COMPRESSED = 1 << 8,
	QBDT_BRANCH_HINT = 1 << 9,
	QBDT_CALL_META = 1 << 10,
	QBDT_MEMIMG = 1 << 11,
};

/* The one module that a header can describe. */
struct qbdt_module {
	uint64_t base;
	uint64_t slide; /* run-time minus link-time address */
	uint64_t start, end; /* the traced range */
	const char *name; /* may be NULL; of a longer one, the last 255 bytes are written */
};

struct qbdt_header {
	uint32_t version;
	uint32_t arch; /* enum qbdt_arch */
	uint32_t os; /* enum qbdt_os */
	uint64_t flags; /* enum qbdt_flag */
	struct qbdt_module module;
};

/* Instructions */

#define QBDT_MAX_SLOTS 34
#define QBDT_VECTORS 32
#define QBDT_MAX_CODE 15
#define QBDT_SVC_ARGS 6

/* An instruction holds this many entries, each with this many bytes of value. */
#define QBDT_MAX_ENTRIES 255
#define QBDT_ENTRY_BYTES 16

struct qbdt_vector {
	uint64_t low, high;
};

/*
 * A thread's registers. The pc's slot is unused, and so is AArch64's slot for the flags: there,
 * regs[0] to regs[30] are x0 to x30 and regs[31] is sp.
 */
struct qbdt_state {
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	uint8_t nzcv; /* N is bit 3, V is bit 0 */
};

enum qbdt_hint {
	QBDT_HINT_NONE = 0,
	QBDT_HINT_CALL = 1,
	QBDT_HINT_RETURN = 2,
	QBDT_HINT_JUMP = 4,
};

enum qbdt_direction {
	QBDT_READ = 1,
	QBDT_WRITE = 2
};

struct qbdt_access {
	uint64_t addr;
	uint64_t size;
	const void *value; /* @size bytes in address order, or NULL if unknown */
	uint8_t direction; /* enum qbdt_direction; other writers' files may have both bits */

	/* Only the reader uses the rest. */
	bool size_is_minimum; /* more than @size bytes may have been accessed */
	const void *old_value; /* what a write replaced, or NULL */
};

struct qbdt_svc {
	uint64_t number;
	uint64_t args[QBDT_SVC_ARGS];
};

/* An instruction and its effects. Values are as they were after it. */
struct qbdt_inst {
	uint64_t pc;
	const void *code;
	uint8_t code_size; /* when reading, 0 if the file does not have the bytes */
	uint8_t nzcv;
	uint8_t hint; /* enum qbdt_hint */
	uint32_t vector_mask;
	uint64_t reg_mask; /* bit N: slot N changed */
	const uint64_t *regs; /* a value for each bit of @reg_mask, lowest first */
	const struct qbdt_vector *vectors; /* likewise for @vector_mask */
	const struct qbdt_access *accesses; /* in program order */
	size_t access_count;
	const struct qbdt_svc *svc; /* the system call that it makes, or NULL */
};

/* Writing. Unless stated, a function returns 0, or -1 with the cause in qbdt_writer_error(). */

struct qbdt_record;
struct qbdt_writer;

struct qbdt_writer_options {
	uint32_t version; /* 4, 5, 7, 8 or 9; 0 means 7. Vector registers need 7 or later. */
	uint32_t arch;
	uint32_t os;
	int level; /* of zstd; 0 means 1 */
	unsigned int workers; /* compressing threads, up to 64; 0 means 1 */
	struct qbdt_module module;
	/*
	 * For copying another trace: the flags that it lacks. Those that say what was recorded are
	 * left out of the header, and so is QBDT_HAS_FPR in versions 8 and 9. Others are ignored.
	 */
	uint64_t lacking;
};

struct qbdt_totals {
	uint64_t instructions;
	uint64_t syscalls;
	uint64_t file_size; /* written so far */
};

/* Writes the header to @fd, which is at offset 0 and stays the caller's. NULL on failure. */
struct qbdt_writer *qbdt_writer_open(int fd, const struct qbdt_writer_options *options,
				     struct qbdt_error *error);

/* Rewrites the header, for a module that was not known at first. Needs a seekable file. */
int qbdt_writer_set_module(struct qbdt_writer *writer, const struct qbdt_module *module);

/* Makes @tid the current thread, to which the calls below apply. */
int qbdt_writer_switch_thread(struct qbdt_writer *writer, uint64_t tid);

/* Sets the state before the thread's next instruction, which gets an anchor. Needed once. */
int qbdt_writer_set_state(struct qbdt_writer *writer, const struct qbdt_state *state);

/* The state after the thread's last instruction, or NULL if it has none. Valid until a switch. */
const struct qbdt_state *qbdt_writer_state(const struct qbdt_writer *writer);

/* Frees the state of a thread that has ended. If it was the current one, none is. */
void qbdt_writer_forget_thread(struct qbdt_writer *writer, uint64_t tid);

#define QBDT_NEW_CODE 1

/*
 * Appends an instruction. Returns QBDT_NEW_CODE if its pc is new or its bytes have changed.
 *
 * An access takes an entry for every QBDT_ENTRY_BYTES of its value, or one if that is unknown.
 * More than QBDT_MAX_ENTRIES fail with QBDT_ERROR_LIMIT, and the writer is as it was before.
 */
int qbdt_writer_append(struct qbdt_writer *writer, const struct qbdt_inst *inst);

/* Appends a system call that has no instruction. The thread needs no state. */
int qbdt_writer_append_svc(struct qbdt_writer *writer, uint64_t pc, const struct qbdt_svc *svc);

/*
 * Appends a QBDT_EVENT, QBDT_CALL, QBDT_RETVAL or QBDT_OBJC to the current thread, which needs no
 * state. Only @record's kind, pc and union are used, and text is cut to what the format holds.
 * Below version 8, a function id above 255 is written as 0 and a QBDT_RETVAL is left out.
 *
 * A QBDT_IMAGE may be of any size and needs no thread. It needs version 9, and must come before
 * the first instruction.
 */
int qbdt_writer_append_record(struct qbdt_writer *writer, const struct qbdt_record *record);

/* Ends the block early, and returns when all that was appended is in the file. */
int qbdt_writer_flush(struct qbdt_writer *writer);

/* Flushes, and writes the index and the footer. Nothing can be appended afterwards. */
int qbdt_writer_finish(struct qbdt_writer *writer);

struct qbdt_totals qbdt_writer_totals(const struct qbdt_writer *writer);

/*
 * The most that the file could take if it were finished now. What is not compressed yet counts
 * in full, so the bound is exact after qbdt_writer_flush(), once a thread has a record.
 */
uint64_t qbdt_writer_size_bound(const struct qbdt_writer *writer);

const struct qbdt_error *qbdt_writer_error(const struct qbdt_writer *writer);

/* Frees @writer, which may be NULL. Without qbdt_writer_finish(), the file is left truncated. */
void qbdt_writer_close(struct qbdt_writer *writer);

/* Reading */

enum qbdt_kind {
	QBDT_INST,
	QBDT_ANCHOR,
	QBDT_THREAD,
	QBDT_EVENT,
	QBDT_SVC,
	QBDT_OBJC,
	QBDT_CODE,
	QBDT_CALL,
	QBDT_RETVAL,
	QBDT_IMAGE,
};

enum qbdt_event_type {
	QBDT_SEQ_ENTRY = 1,
	QBDT_SEQ_EXIT,
	QBDT_XFER_CALL, /* into untraced code */
	QBDT_XFER_RETURN,
};

struct qbdt_event {
	uint8_t type; /* enum qbdt_event_type */
	uint64_t addr, site;
};

/* Bytes from the file, with no NUL after them. */
struct qbdt_bytes {
	const void *data;
	size_t size;
};

struct qbdt_objc {
	uint8_t variant;
	uint64_t receiver, selector;
	struct qbdt_bytes class_name, selector_name;
};

#define QBDT_CALL_ARGS 8
#define QBDT_CALL_STRINGS 4

/* A call of a library function that was not traced. */
struct qbdt_call {
	uint16_t function;
	uint8_t arg_count, string_count;
	uint64_t callee;
	uint64_t args[QBDT_CALL_ARGS];
	struct qbdt_call_string {
		uint8_t arg;
		bool truncated, unreadable;
		struct qbdt_bytes text;
	} strings[QBDT_CALL_STRINGS];
};

struct qbdt_retval {
	uint8_t answers; /* QBDT_SVC, QBDT_OBJC or QBDT_CALL */
	uint8_t nzcv;
	bool has_errno;
	int32_t errno_before, errno_after;
	uint64_t id, callee, resume;
	uint64_t values[2];
};

/* Memory as it was before the first instruction. */
struct qbdt_image {
	uint64_t addr;
	struct qbdt_bytes contents;
};

struct qbdt_record {
	enum qbdt_kind kind;
	uint64_t n; /* instructions before this record, so an instruction's own number */
	uint64_t syscalls; /* SVC records before it */
	uint64_t tid;
	uint64_t pc; /* 0 for a kind that has none */
	uint64_t offset; /* as in struct qbdt_error */
	const char *flaw; /* a rule that the record breaks, though it could be read; or NULL */
	const struct qbdt_state *before; /* the thread's, replayed; NULL until it has an anchor */
	union {
		struct qbdt_inst inst;
		const struct qbdt_state *anchor;
		struct qbdt_event event;
		struct qbdt_svc svc;
		struct qbdt_objc objc;
		struct qbdt_bytes code;
		struct qbdt_call call;
		struct qbdt_retval retval;
		struct qbdt_image image;
	};
};

struct qbdt_progress {
	uint64_t file_size;
	bool has_index; /* and a footer, so the file was finished */
	uint64_t stream_bytes; /* of records, up to the reader's position */
	uint64_t blocks; /* likewise */
	uint64_t file_offset; /* up to which the file has been read */
};

struct qbdt_reader;

/* Reads the header of @fd, a regular file that stays the caller's. NULL on failure. */
struct qbdt_reader *qbdt_reader_open(int fd, struct qbdt_error *error);
void qbdt_reader_close(struct qbdt_reader *reader);

const struct qbdt_header *qbdt_reader_header(const struct qbdt_reader *reader);

/*
 * The next record; it and all that it points to last until the reader is next moved. NULL at the
 * end, where the code in qbdt_reader_error() is QBDT_OK only if the file was whole.
 */
const struct qbdt_record *qbdt_reader_next(struct qbdt_reader *reader);

/*
 * Moves forwards or backwards so that the next record is instruction @n. Returns false if the
 * records end before it; qbdt_reader_error() is then as at the end.
 */
bool qbdt_reader_seek(struct qbdt_reader *reader, uint64_t n);

/* The instructions before the reader's position. */
uint64_t qbdt_reader_tell(const struct qbdt_reader *reader);

struct qbdt_progress qbdt_reader_progress(const struct qbdt_reader *reader);
const struct qbdt_error *qbdt_reader_error(const struct qbdt_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
