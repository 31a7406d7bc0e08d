/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The contract between the kernel side and the daemon.
 *
 * One open of /dev/tiptoe is one recording: VERSION, START, mmap the rings, have a child call
 * TRACE_EXEC or ATTACH to what runs already, then poll, COLLECT and drain until no stream is left. Closing the last descriptor and
 * mapping ends the recording and lets every target go. Every call needs CAP_SYS_ADMIN.
 *
 * Times are CLOCK_MONOTONIC nanoseconds. Process and thread ids are those of the daemon's namespace.
 */
#ifndef TIPTOE_UAPI_H
#define TIPTOE_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define TIPTOE_DEVICE "/dev/tiptoe"

/* A new minor adds to the ABI; a new major breaks it. The VERSION call never changes. */
#define TIPTOE_ABI_MAJOR 3
#define TIPTOE_ABI_MINOR 1

struct tiptoe_version {
	__u32 major;
	__u32 minor;
};

/* System calls: what to capture. */

#define TIPTOE_CALL_NUMBERS 512
#define TIPTOE_CALL_FOREIGN (1 << 29) /* in the number of a 32-bit call from a 64-bit process */
#define TIPTOE_CALL_ARGS 6
#define TIPTOE_MAX_OUTPUTS 1024
#define TIPTOE_MAX_STRING 4096

#define TIPTOE_OPERAND_RESULT TIPTOE_CALL_ARGS

/* Argument @arg plus @offset, or the @width bytes (4 or 8) there. If the argument is 0, so is this. */
struct tiptoe_operand {
	__u8 arg;
	__u8 width;
	__u16 offset;
};

/* True if (operand & @mask) is from @low to @high, and so when it is all zeros. */
struct tiptoe_selector {
	struct tiptoe_operand operand;
	__u32 reserved;
	__u64 mask;
	__u64 low;
	__u64 high;
};

static inline int tiptoe_selects(const struct tiptoe_selector *selector, __u64 value)
{
	return (value & selector->mask) >= selector->low &&
	       (value & selector->mask) <= selector->high;
}

/* What a call writes at @pointer. Elements have @size bytes, and are @stride apart unless that is 0. */
enum tiptoe_output_kind {
	TIPTOE_OUTPUT_FIXED, /* one element */
	TIPTOE_OUTPUT_ARRAY, /* @count elements */
	TIPTOE_OUTPUT_RESULT, /* as many as the result says, at most @count */
	TIPTOE_OUTPUT_PAGES, /* one for each page in @count bytes */
	TIPTOE_OUTPUT_FD_SET, /* @count bits, in whole longs */
	TIPTOE_OUTPUT_NODES, /* likewise, for one bit less */
	TIPTOE_OUTPUT_SOCKLEN, /* the lesser of @count before the call and after it */
	TIPTOE_OUTPUT_BINDER, /* from @count before the call to @count after it, and transactions' data */
	TIPTOE_OUTPUT_IOVEC, /* the result, in bytes, over @count struct iovec */
	TIPTOE_OUTPUT_MSGHDR, /* all that recvmsg() fills */
	TIPTOE_OUTPUT_MMSGHDR, /* likewise for recvmmsg() */
	TIPTOE_OUTPUT_KINDS
};

enum tiptoe_output_when {
	TIPTOE_ON_ZERO = 1 << 0,
	TIPTOE_ON_POSITIVE = 1 << 1,
	TIPTOE_ON_INTERRUPTED = 1 << 2, /* EINTR, or about to be restarted */
	TIPTOE_ON_FAILURE = 1 << 3, /* after EFAULT, any output may be written in part */
	TIPTOE_ON_ENTRY = 1 << 4, /* and at any later time: it becomes volatile */
};

#define TIPTOE_OUTPUT_MAYBE (1 << 0) /* some of it, or none: it becomes unknown */
#define TIPTOE_OUTPUT_IF_FITS (1 << 1) /* likewise, if the result is above @count */
#define TIPTOE_OUTPUT_DATA (1 << 2) /* from the descriptor in argument 0 */
#define TIPTOE_OUTPUT_FLAGS ((1 << 3) - 1)

#define TIPTOE_MAX_ELEMENT (1 << 20)
#define TIPTOE_SELECTORS 2

/* The table is in rising order of @nr. Of two outputs that overlap, the later counts. */
struct tiptoe_output {
	__u16 nr;
	__u8 kind;
	__u8 when;
	__u32 flags;
	__u32 size;
	__u32 stride;
	struct tiptoe_operand pointer;
	struct tiptoe_operand count;
	struct tiptoe_selector selectors[TIPTOE_SELECTORS];
};

/* Starting and ending. */

#define TIPTOE_MIN_RING (64 << 10)
#define TIPTOE_MAX_RING (1 << 30)

#define TIPTOE_FOLLOW_CHILDREN (1 << 0)
#define TIPTOE_RUN_AHEAD (1 << 1) /* the fast engine, where there is one */
#define TIPTOE_AIMED (1 << 2) /* threads ask for a plan, and are recorded only as it says */
#define TIPTOE_TRIGGERED \
	(1 << 3) /* with TIPTOE_AIMED: only from a start point or a watched access */
#define TIPTOE_RUN_OUTSIDE (1 << 4) /* calls that leave the scope run natively */
#define TIPTOE_ALL_CALLS (1 << 5) /* system calls of threads that are not being recorded, too */
#define TIPTOE_ASK_BEFORE_FIRST (1 << 6) /* see TIPTOE_ASK_TO_BEGIN */
#define TIPTOE_PARALLEL (1 << 7) /* a process's threads take no turns, and their chunks overlap */
#define TIPTOE_FLAGS ((1 << 8) - 1)

struct tiptoe_start {
	__u32 size; /* of this struct; a longer one must have a tail of zeros */
	__u32 flags;
	__u32 ring_size; /* bytes for each CPU; a power of two */
	__u32 max_stall_ms; /* above 0 */
	__u64 max_instructions; /* 0 for no limit */
	__u64 outputs; /* address of @output_count struct tiptoe_output */
	__u32 output_count;
	__u32 reserved;
	__u8 strings[TIPTOE_CALL_NUMBERS]; /* by call number: bit N if argument N is a C string */

	__u64 skip_hits;
	__u64 max_hits; /* 0 for no limit */
};

enum tiptoe_stop_reason {
	TIPTOE_RUNNING,
	TIPTOE_STOP_ASKED,
	TIPTOE_STOP_MAX_INSTRUCTIONS,
	TIPTOE_STOP_STALLED,
	TIPTOE_STOP_NO_MEMORY,
	TIPTOE_STOP_MAX_HITS,
	TIPTOE_STOP_NO_DEBUG_REGISTERS,
	TIPTOE_STOP_POINT_REACHED, /* a stop point, in a recording without triggers */
	TIPTOE_STOP_EXCLUSIVE, /* a store-exclusive that cannot be emulated keeps failing */
	TIPTOE_STOP_KPROBES_OFF,
	TIPTOE_STOP_WATCHPOINT, /* QEMU would hang if the next instruction were stepped */
};

struct tiptoe_status {
	__u64 chunks; /* published so far */
	__u64 instructions; /* in those chunks */
	__u64 waits; /* times that a thread found its ring full */
	__u32 streams; /* threads whose last chunk is still to come */
	__u32 stop_reason;
};

struct tiptoe_counters {
	__u64 hits; /* of triggers, skipped ones too */
	__u64 busy; /* threads that were left alone because another recording has them */
};

/* Live targets. Each is recorded from its next instruction on, without a stop or a signal. */

enum tiptoe_target_kind {
	TIPTOE_TARGET_PROCESS,
	TIPTOE_TARGET_THREAD,
	TIPTOE_TARGET_CGROUP, /* @id is a descriptor of its directory; descendants and newcomers too */
	TIPTOE_TARGET_UID, /* the real one; newcomers too */
};

struct tiptoe_target {
	__u32 kind;
	__u32 id;
	__u32 busy_pid; /* set with EBUSY */
	__u32 reserved;
};

/* Plans: where one process's scope and triggers are. Addresses are at run time, without tags. */

#define TIPTOE_MAX_POINTS 32
#define TIPTOE_MAX_ZONES 65536

enum tiptoe_point_kind {
	TIPTOE_POINT_START,
	TIPTOE_POINT_STOP,
	TIPTOE_POINT_WRITE,
	TIPTOE_POINT_READ,
	TIPTOE_POINT_ACCESS,
	TIPTOE_POINT_KINDS
};

struct tiptoe_point {
	__u64 addr;
	__u32 kind;
	__u32 size; /* of data, which stays within an aligned word of 8 bytes */
};

#define TIPTOE_ZONE_FILE_CODE (1 << 0) /* is in scope, if it has a file on disk or is the vDSO */
#define TIPTOE_ZONE_OTHER_CODE (1 << 1) /* is in scope, if not */
#define TIPTOE_ZONE_WATCHED (1 << 2) /* ask again if any of it is unmapped */

/* It reaches to the start of the next. The first starts at 0. */
struct tiptoe_zone {
	__u64 start;
	__u64 flags;
};

#define TIPTOE_PLAN_IN_REACH (1 << 0) /* some of the scope is mapped: without triggers, begin */
#define TIPTOE_PLAN_AWAITS_OTHER_CODE (1 << 1) /* announce code without a file, too */

struct tiptoe_answer {
	__u64 thread; /* that asked */

	/* To TIPTOE_ASK_PLAN. */
	__u64 zones; /* address of @zone_count struct tiptoe_zone, in rising order */
	__u64 points; /* address of @point_count struct tiptoe_point */
	__u32 zone_count;
	__u32 point_count;
	__u32 flags;

	/* To TIPTOE_ASK_CALLEE. */
	__u8 strings; /* bit N if argument N is to be captured */
	__u8 only_once; /* ask again at the next call of this address */

	__u16 serial; /* of a question that has one; otherwise 0 */
};

#define TIPTOE_IOC 0xb9

#define TIPTOE_IOC_VERSION _IOR(TIPTOE_IOC, 0, struct tiptoe_version)
/* Takes a struct tiptoe_start and returns the number of rings. EINVAL, EBUSY if started already. */
#define TIPTOE_IOC_START _IO(TIPTOE_IOC, 1)
/* Records the calling thread from its next exec on. EBUSY if another recording has it. */
#define TIPTOE_IOC_TRACE_EXEC _IO(TIPTOE_IOC, 2)
/* Call after moving tails: wakes waiting threads, publishes leftover chunks and clears POLLIN. */
#define TIPTOE_IOC_COLLECT _IOR(TIPTOE_IOC, 3, struct tiptoe_status)
/* Lets the targets go. COLLECT then delivers what they had recorded. */
#define TIPTOE_IOC_STOP _IO(TIPTOE_IOC, 4)
/* Takes the @file of a struct tiptoe_map, once, and returns a read-only descriptor. */
#define TIPTOE_IOC_OPEN_FILE _IO(TIPTOE_IOC, 5)
/*
 * ESRCH, EBUSY if another recording has it, ENOEXEC for a 32-bit program or a kernel thread, EDEADLK
 * for a daemon. This and TRACE_EXEC may fail with EAGAIN, and are then to be called again.
 * Processes and threads may be added freely; a cgroup or a uid is the only target.
 */
#define TIPTOE_IOC_ATTACH _IOWR(TIPTOE_IOC, 6, struct tiptoe_target)
/* Lets a thread go on that has sent a struct tiptoe_question. ESRCH if it has given up. */
#define TIPTOE_IOC_ANSWER _IOW(TIPTOE_IOC, 7, struct tiptoe_answer)
#define TIPTOE_IOC_COUNTERS _IOR(TIPTOE_IOC, 8, struct tiptoe_counters)
/*
 * On arm64, TRACE_EXEC and ATTACH fail with ENOTCONN until a way to catch steps has been seen to work
 * since the module was loaded. This returns that way's number, or 0 if there is none yet.
 *
 * A throwaway process, with a recording of its own, tries each number from 1 on: the first call with
 * it steps the caller, whom a hook that stays silent kills, and the second call confirms it. ENODEV if
 * the kernel lacks that hook, ERANGE after the last. Provers take turns through flock() on the device.
 */
#define TIPTOE_IOC_PROVE_HOOK _IO(TIPTOE_IOC, 10)

/*
 * Rings. The file's first TIPTOE_TAILS_SPAN bytes are writable: a struct tiptoe_position for each
 * ring, its tail. The rest is read-only: for each ring, a page that starts with its head, then its
 * data. Positions count bytes and never wrap; a chunk may wrap around the end of the data.
 */

#define TIPTOE_TAILS_SPAN (1 << 20)

struct tiptoe_position {
	__u64 bytes;
	__u64 own_cache_line[15];
};

enum tiptoe_thread_end {
	TIPTOE_THREAD_GOES_ON,
	TIPTOE_THREAD_EXITED,
	TIPTOE_THREAD_EXECED,
	TIPTOE_THREAD_EXECED_32_BIT,
	TIPTOE_THREAD_LET_GO,
	TIPTOE_THREAD_LEFT_CGROUP,
	TIPTOE_THREAD_MET_UPROBE,
};

#define TIPTOE_CHUNK_LAST_OF_SPACE (1 << 0)
#define TIPTOE_CHUNK_LEAVES_STRANGERS (1 << 1) /* from BPF: threads that it has not met live on */

#define TIPTOE_CHUNK_OTHERS_RAN \
	(1 << 2) /* meanwhile, tasks that are not recorded, in this memory */
#define TIPTOE_CHUNK_IN_PARENTS_MEMORY (1 << 3) /* as after vfork() */

/* A run of one thread's records. A space is one process between two execs. */
struct tiptoe_chunk {
	__u32 size; /* with this header */
	__u32 instructions; /* any further ones are past the limit: ignore them and what follows */
	__u64 sequence; /* from 0, without gaps, over all rings */
	__u64 since; /* chunks below this sequence were complete before this one began */
	__u64 start_ns;
	__u64 end_ns;
	__u64 thread; /* never reused, nor is @space; 0 if BPF only closes the space */
	__u64 space;
	__u64 parent_space; /* that forked or execed this one; 0 for the first */
	__u64 space_instructions; /* in this space's chunks so far */
	__u32 tid;
	__u32 pid;
	__u32 parent_pid;
	__u32 wait_status; /* with TIPTOE_THREAD_EXITED */
	__u32 end; /* enum tiptoe_thread_end */
	__u32 flags;
};

/* Records. Each is a multiple of 8 bytes. Skip unknown types. */

enum tiptoe_record_type {
	TIPTOE_RECORD_INSTRUCTION,
	TIPTOE_RECORD_STATE,
	TIPTOE_RECORD_MAP,
	TIPTOE_RECORD_STRING,
	TIPTOE_RECORD_CALL,
	TIPTOE_RECORD_MEMORY,
	TIPTOE_RECORD_SIGNAL,
	TIPTOE_RECORD_REGION,
	TIPTOE_RECORD_QUESTION,
	TIPTOE_RECORD_LEAVE,
	TIPTOE_RECORD_WRITES,
	TIPTOE_RECORD_HIT,
	TIPTOE_RECORD_PAUSE, /* only a header: the thread is no longer being recorded */
	TIPTOE_RECORD_ARGUMENTS, /* a struct tiptoe_string: those of a forked or execed process */
	TIPTOE_RECORD_NAME,
	TIPTOE_RECORD_LEFT_OUT,
};

struct tiptoe_record {
	__u8 type;
	__u8 flags;
	__u16 size; /* with this header */
};

#define TIPTOE_GPRS 32 /* on arm64, x0 to x30 and sp; for x86-64, see uapi_x86.h */
#define TIPTOE_VECTORS 32

#define TIPTOE_INSTRUCTION_NZCV 0x0f /* after the instruction */
#define TIPTOE_INSTRUCTION_UNDECODED 0x10 /* it may have made accesses that are not listed */
#define TIPTOE_INSTRUCTION_INTERPRETED 0x20 /* the fast engine ran it, not the hardware */

/* Where instructions vary in length, they are in this slot and, past 8 bytes, in the next. */
#define TIPTOE_CODE_SLOT 30

/* @values holds the changed general registers, the changed vectors, and then the accesses. */
struct tiptoe_instruction {
	struct tiptoe_record record;
	__u32 code; /* or its length, with TIPTOE_CODE_SLOT */
	__u32 changed_gprs;
	__u32 changed_vectors;
	__u64 pc;
	__u64 values[];
};

#define TIPTOE_ACCESS_WRITE (1 << 0)
#define TIPTOE_ACCESS_NO_VALUE (1 << 1)

/* An instruction's accesses make at most this many pieces of 16 bytes. */
#define TIPTOE_MAX_PIECES 255

struct tiptoe_access {
	__u64 addr; /* with its tag */
	__u32 size;
	__u32 flags;
	__u64 value[]; /* @size bytes, padded with zeros */
};

enum tiptoe_cause {
	TIPTOE_CAUSE_START = 1 << 0,
	TIPTOE_CAUSE_SIGNAL = 1 << 1,
	TIPTOE_CAUSE_SIGRETURN = 1 << 2,
	TIPTOE_CAUSE_RESTART = 1 << 3,
	TIPTOE_CAUSE_RSEQ = 1 << 4,
	TIPTOE_CAUSE_DEBUGGER = 1 << 5,
	TIPTOE_CAUSE_DEBUGGER_STEPS = 1 << 6,
	TIPTOE_CAUSE_TRIGGER = 1 << 7, /* a stretch begins */
	TIPTOE_CAUSE_SCOPE = 1 << 8, /* back from outside it */
	TIPTOE_CAUSE_UNSTEPPED = 1 << 9, /* instructions have run without a trap */
	TIPTOE_CAUSE_VSYSCALL = 1 << 10, /* the kernel has emulated a function, and returned */
};

/* All registers before the next instruction. With no cause, earlier records should agree. */
struct tiptoe_state {
	struct tiptoe_record record; /* flags: NZCV */
	__u32 causes;
	__u64 pc;
	__u64 gprs[TIPTOE_GPRS];
	__u64 vectors[TIPTOE_VECTORS][2];
};

#define TIPTOE_MAP_PROGRAM (1 << 0) /* the main program's code; comes before any other */
#define TIPTOE_MAP_VDSO (1 << 1)
#define TIPTOE_MAP_ON_DISK (1 << 2) /* a file that has a name */
#define TIPTOE_MAP_ANNOUNCED (1 << 3) /* for TIPTOE_ASK_PLAN; nothing need run in it */
/*
 * Anonymous memory that is said to hold the library at @path, which may be "ARCHIVE!/MEMBER". Then
 * @offset counts from the ELF header in memory, modulo 2^64, and the record ends with the
 * TIPTOE_MAP_HEAD bytes that are there.
 */
#define TIPTOE_MAP_COPY (1 << 4)
#define TIPTOE_MAP_HEAD 1024

/* An executable mapping, before the thread's first instruction in it. It may be repeated. */
struct tiptoe_map {
	struct tiptoe_record record;
	__u32 file; /* for TIPTOE_IOC_OPEN_FILE, which must be called; 0 for none */
	__u64 start;
	__u64 end;
	__u64 offset;
	char path[]; /* ends in NUL */
};

#define TIPTOE_STRING_TRUNCATED (1 << 0)

/* An argument of the thread's next call, if that argument turns out to be @addr. */
struct tiptoe_string {
	struct tiptoe_record record;
	__u16 arg;
	__u16 length;
	__u64 addr;
	char text[];
};

/* The thread's name, from now on. */
struct tiptoe_name {
	struct tiptoe_record record;
	char text[20]; /* ends in NUL */
};

/* The thread has forked a child that is not followed. */
struct tiptoe_left_out {
	struct tiptoe_record record;
	__u32 pid;
};

#define TIPTOE_CALL_RETURNED (1 << 0)
#define TIPTOE_CALL_REFUSED (1 << 1) /* seccomp or a debugger answered in its place */
#define TIPTOE_CALL_ALONE (1 << 2) /* its instruction is not recorded */
#define TIPTOE_CALL_RESTARTS (1 << 3) /* it may run again, without its strings being sent again */
#define TIPTOE_CALL_HAS_OFFSET (1 << 4)

/* The system call that the next instruction record made. The BPF program makes these too. */
struct tiptoe_call {
	struct tiptoe_record record;
	__s32 nr;
	__u64 pc;
	__u64 args[TIPTOE_CALL_ARGS];
	__u64 result;
	__u64 enter_ns;
	__u64 exit_ns;
	__u64 offset; /* the file's position before the call */
};

/* More of what the thread's last call wrote. */
struct tiptoe_memory {
	struct tiptoe_record record;
	__u32 size;
	__u64 addr;
	__u8 bytes[];
};

#define TIPTOE_SIGNAL_HANDLED (1 << 0)
#define TIPTOE_SIGNAL_FAULT (1 << 1) /* @addr is valid */

struct tiptoe_signal {
	struct tiptoe_record record;
	__s16 number;
	__s16 code;
	__u64 pc;
	__u64 addr;
};

enum tiptoe_region_kind {
	TIPTOE_REGION_SIGNAL_FRAME,
	TIPTOE_REGION_REMAPPED, /* also ends the four kinds that follow, unless they are all memory */
	TIPTOE_REGION_SHARED, /* from now on, other processes may write it */
	TIPTOE_REGION_KERNEL, /* from now on, the kernel may write it */
	TIPTOE_REGION_FREED, /* a page may turn to zeros, until the process writes it */
	TIPTOE_REGION_FILE, /* likewise, it may follow the file beneath it */
	TIPTOE_REGION_DISCARDED,
	TIPTOE_REGION_CALL, /* the thread's last call may have written it */
	TIPTOE_REGION_UNRECORDED, /* the thread ran, and its writes are not known */
	TIPTOE_REGION_UNMAPPED, /* for TIPTOE_ASK_PLAN: what was announced here is gone */
};

/* Memory that changes to values that are not recorded. */
struct tiptoe_region {
	struct tiptoe_record record;
	__u32 kind;
	__u64 addr;
	__u64 size;
};

#define TIPTOE_ALL_MEMORY (1ULL << 56) /* as a region's size */

/* Questions. The thread waits for TIPTOE_IOC_ANSWER, for at most @max_stall_ms. */

enum tiptoe_question_kind {
	TIPTOE_ASK_PLAN, /* after the mappings that are new or gone */
	TIPTOE_ASK_CALLEE, /* the record is a struct tiptoe_leave, which is then sent again as such */
	TIPTOE_ASK_TO_BEGIN, /* before the thread's first recorded instruction */
	TIPTOE_ASK_ACCESSES, /* see uapi_x86.h */
};

struct tiptoe_question {
	struct tiptoe_record record;
	__u32 kind;
};

#define TIPTOE_CALLEE_ARGS 8
#define TIPTOE_MAX_CALLEE_STRING 256

#define TIPTOE_LEAVE_CALL \
	(1 << 0) /* by a call or a jump: the arguments and strings mean something */

/* The thread has left the scope. Strings for its arguments come before this. */
struct tiptoe_leave {
	struct tiptoe_question question;
	__u64 site; /* the last instruction in scope */
	__u64 target;
	__u64 args[TIPTOE_CALLEE_ARGS];
	__u64 return_addr;
	__u64 sp;
	__u64 slots
		[2]; /* where a PLT leaves the address of its GOT slot: bound, and not yet bound */
};

/* What code outside the scope wrote, in order. */
struct tiptoe_writes {
	struct tiptoe_record record;
	__u32 reserved;
	__u64 accesses[]; /* struct tiptoe_access, up to the record's end */
};

/* A stretch reaches the scope. Whatever its first instruction needs comes after this. */
struct tiptoe_hit {
	struct tiptoe_record record;
	__u32 reserved;
	__u64 number; /* of the trigger, from 1 over the whole recording; 0 without triggers */
	__u64 pc, sp; /* where it fired; a signal's handler may run first */
};

#endif
