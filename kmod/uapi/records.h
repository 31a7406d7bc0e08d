/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The record schema: what the module and the BPF program give to the daemon. Times are
 * CLOCK_MONOTONIC nanoseconds. Process and thread ids are those of the daemon's namespace.
 */
#ifndef TIPTOE_RECORDS_H
#define TIPTOE_RECORDS_H

#include <linux/types.h>

/* Raise it with any change of layout or meaning here. A new type of record needs none. */
#define TIPTOE_SCHEMA 4

#define TIPTOE_SYSCALL_FOREIGN (1 << 29) /* in the number of a 32-bit call from a 64-bit process */
#define TIPTOE_SYSCALL_ARGS 6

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
#define TIPTOE_CHUNK_LEAVES_UNSEEN_THREADS (1 << 1) /* which BPF has not met */
#define TIPTOE_CHUNK_OTHERS_RAN (1 << 2) /* unrecorded tasks, in this memory */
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
	TIPTOE_RECORD_SYSCALL,
	TIPTOE_RECORD_MEMORY,
	TIPTOE_RECORD_SIGNAL,
	TIPTOE_RECORD_REGION,
	TIPTOE_RECORD_UPCALL,
	TIPTOE_RECORD_LEAVE,
	TIPTOE_RECORD_WRITES,
	TIPTOE_RECORD_HIT,
	TIPTOE_RECORD_PAUSE, /* only a header: the thread is no longer being recorded */
	TIPTOE_RECORD_ARGUMENTS, /* a struct tiptoe_string: those of a forked or execed process */
	TIPTOE_RECORD_NAME,
	TIPTOE_RECORD_LEFT_OUT,
	TIPTOE_RECORD_MAPPING,
	TIPTOE_RECORD_PROCESS,
	TIPTOE_RECORD_THREAD_POINTER,
	TIPTOE_RECORD_RUN,
};

struct tiptoe_record {
	__u8 type;
	__u8 flags;
	__u16 size; /* with this header */
};

#define TIPTOE_GPRS 32 /* on arm64, x0 to x30 and sp; for x86-64, see x86_operands.h */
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

/* Once a space's chunks have taken this much since its caches were empty, they are emptied again. */
#define TIPTOE_SEGMENT_BYTES (16 << 20)

#define TIPTOE_RUN_RESETS 0x10 /* the caches were empty before it */
#define TIPTOE_RUN_ENDS_IN_BRANCH 0x20 /* on arm64, where that makes no access */

/* What the interpreter's results depend on, beside registers, code and loads. */
struct tiptoe_run_context {
	__u64 features;
	union {
		struct {
			__u64 pac_mask, dczid, vl;
			__u64 tpidr, fpcr, fpsr;
		} a64;
		struct {
			__u64 model[4]; /* of the undefined flags */
			__u64 fs_base, mxcsr;
		} x64;
	};
};

/*
 * Instructions that the interpreter ran, and that a replay has to run again. @values holds the misses
 * of isa/common/isa_miss.h, and then registers as for an instruction. In the daemon, accesses may
 * follow: further ones of the last instruction.
 */
struct tiptoe_run {
	struct tiptoe_record record; /* flags: also NZCV, after it */
	__u16 count;
	__u16 kept; /* the daemon lowers it, where the limit falls within a run */
	__u32 changed_gprs;
	__u32 changed_vectors; /* all that it wrote */
	__u32 misses_size;
	__u32 serial; /* of the runs since the caches were empty */
	__u64 pc, end_pc;
	struct tiptoe_run_context context; /* before it */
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
	TIPTOE_CAUSE_TRIGGER = 1 << 7, /* a recording interval begins */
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
#define TIPTOE_MAP_ANNOUNCED (1 << 3) /* for TIPTOE_UPCALL_FILTER; nothing need run in it */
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

#define TIPTOE_MAPPING_EXISTS (1 << 0)
#define TIPTOE_MAPPING_READ (1 << 1)
#define TIPTOE_MAPPING_WRITE (1 << 2)
#define TIPTOE_MAPPING_EXECUTE (1 << 3)
#define TIPTOE_MAPPING_SHARED (1 << 4)

/* What these addresses are from now on: any kind of mapping, or a hole. */
struct tiptoe_mapping {
	struct tiptoe_record record;
	__u32 rights;
	__u64 start;
	__u64 end;
	__u64 offset;
	char path[]; /* as in /proc/PID/maps; ends in NUL */
};

/* Once for each space. */
struct tiptoe_process {
	struct tiptoe_record record;
	__u32 reserved;
	__u64 pac_mask; /* where a pointer has its signature; 0 if it has none */
	__u64 auxv[][2]; /* up to AT_NULL or the record's end */
};

/* TPIDR_EL0 or the base of fs, from now on. An instruction may have set it a little earlier. */
struct tiptoe_thread_pointer {
	struct tiptoe_record record;
	__u32 reserved;
	__u64 value;
};

#define TIPTOE_STRING_TRUNCATED (1 << 0)
#define TIPTOE_STRING_NAMES_DESCRIPTOR (1 << 1) /* as in /proc/PID/fd, or by a socket's addresses */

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

#define TIPTOE_SYSCALL_RETURNED (1 << 0)
#define TIPTOE_SYSCALL_REFUSED (1 << 1) /* seccomp or a debugger answered in its place */
#define TIPTOE_SYSCALL_ALONE (1 << 2) /* its instruction is not recorded */
#define TIPTOE_SYSCALL_RESTARTS (1 << 3) /* it may run again; its strings are not resent */
#define TIPTOE_SYSCALL_HAS_OFFSET (1 << 4)

/* The system call that the next instruction record made. The BPF program makes these too. */
struct tiptoe_syscall {
	struct tiptoe_record record;
	__s32 nr;
	__u64 pc;
	__u64 args[TIPTOE_SYSCALL_ARGS];
	__u64 result;
	__u64 enter_ns;
	__u64 exit_ns;
	__u64 offset; /* the file's position before the call */
};

#define TIPTOE_MEMORY_IS_READ (1 << 0) /* by the call; the bytes are as it left them */
#define TIPTOE_MEMORY_IS_EARLY (1 << 1) /* by the next call, which may never return */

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
	TIPTOE_REGION_SYSCALL, /* the thread's last call may have written it */
	TIPTOE_REGION_UNRECORDED, /* the thread ran, and its writes are not known */
	TIPTOE_REGION_UNMAPPED, /* for TIPTOE_UPCALL_FILTER: what was announced here is gone */
};

/* Memory that changes to values that are not recorded. */
struct tiptoe_region {
	struct tiptoe_record record;
	__u32 kind;
	__u64 addr;
	__u64 size;
};

#define TIPTOE_ALL_MEMORY (1ULL << 56) /* as a region's size */

/* Upcalls. The thread waits for TIPTOE_IOC_REPLY, for at most @max_stall_ms. */

enum tiptoe_upcall_kind {
	TIPTOE_UPCALL_FILTER, /* after the mappings that are new or gone */
	TIPTOE_UPCALL_CALLEE, /* the record is a struct tiptoe_leave, which is then sent again as such */
	TIPTOE_UPCALL_BEGIN, /* before the thread's first recorded instruction */
	TIPTOE_UPCALL_DECODE, /* see x86_operands.h */
};

struct tiptoe_upcall {
	struct tiptoe_record record;
	__u32 kind;
};

#define TIPTOE_CALLEE_ARGS 8
#define TIPTOE_MAX_CALLEE_STRING 256

#define TIPTOE_LEAVE_CALL (1 << 0) /* by a call or a jump, so it has arguments */

/* The thread has left the scope. Strings for its arguments come before this. */
struct tiptoe_leave {
	struct tiptoe_upcall upcall;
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

/* A recording interval reaches the scope. Whatever its first instruction needs comes after this. */
struct tiptoe_hit {
	struct tiptoe_record record;
	__u32 reserved;
	__u64 number; /* of the trigger, from 1 over the whole recording; 0 without triggers */
	__u64 pc, sp; /* where it fired; a signal's handler may run first */
};

#endif
