/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The control ABI: how the daemon drives the module.
 *
 * One open of /dev/tiptoe is one recording: VERSION, START, mmap the rings, have a child call
 * TRACE_EXEC or ATTACH to what runs already, then poll, COLLECT and drain until no stream is left. Closing the last descriptor and
 * mapping ends the recording and lets every target go. Every call needs CAP_SYS_ADMIN.
 */
#ifndef TIPTOE_CONTROL_H
#define TIPTOE_CONTROL_H

#include <linux/ioctl.h>

#include "uapi/records.h"

#define TIPTOE_DEVICE "/dev/tiptoe"

/* A new minor adds to the ABI; a new major breaks it. The VERSION call never changes. */
#define TIPTOE_ABI_MAJOR 3
#define TIPTOE_ABI_MINOR 4

struct tiptoe_version {
	__u32 major;
	__u32 minor;
};

/* System calls: what to capture. */

#define TIPTOE_SYSCALL_NUMBERS 512
#define TIPTOE_MAX_OUTPUTS 2048
#define TIPTOE_MAX_STRING 4096

#define TIPTOE_OPERAND_RESULT TIPTOE_SYSCALL_ARGS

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
	/* These two are inputs, with TIPTOE_ON_ENTRY. */
	TIPTOE_OUTPUT_STRINGS, /* an array of them, as for execve() */
	TIPTOE_OUTPUT_DESCRIPTOR, /* the name of what @pointer's argument stands for */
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
#define TIPTOE_OUTPUT_DATA (1 << 2) /* from the descriptor in argument 0, or to it */
#define TIPTOE_OUTPUT_IS_INPUT (1 << 3) /* the call reads it; it comes after the call's outputs */
#define TIPTOE_OUTPUT_FLAGS ((1 << 4) - 1)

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
#define TIPTOE_RUN_AHEAD (1 << 1) /* the fast engine */
#define TIPTOE_FILTERED (1 << 2) /* threads are recorded as a filter table says */
#define TIPTOE_TRIGGERED (1 << 3) /* with TIPTOE_FILTERED: only from a trigger on */
#define TIPTOE_RUN_OUTSIDE (1 << 4) /* calls that leave the scope run natively */
#define TIPTOE_ALL_SYSCALLS (1 << 5) /* system calls of threads that are not being recorded, too */
#define TIPTOE_UPCALL_BEFORE_FIRST (1 << 6) /* see TIPTOE_UPCALL_BEGIN */
#define TIPTOE_PARALLEL (1 << 7) /* a process's threads take no turns, and their chunks overlap */
#define TIPTOE_START_ALL (1 << 8) /* from the first hit on, it is as if there were no trigger */
#define TIPTOE_FLAGS ((1 << 9) - 1)

struct tiptoe_start {
	__u32 size; /* of this struct; a longer one must have a tail of zeros */
	__u32 flags;
	__u32 ring_size; /* bytes for each CPU; a power of two */
	__u32 max_stall_ms; /* above 0 */
	__u64 max_instructions; /* 0 for no limit */
	__u64 outputs; /* address of @output_count struct tiptoe_output */
	__u32 output_count;
	__u32 reserved;
	__u8 strings[TIPTOE_SYSCALL_NUMBERS]; /* bit N if argument N is a C string */

	__u64 skip_hits;
	__u64 max_hits; /* 0 for no limit */
};

enum tiptoe_stop_reason {
	TIPTOE_RUNNING,
	TIPTOE_STOP_REQUESTED,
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

/* Filter tables: where one process's scope and triggers are. Addresses are at run time, without tags. */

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
#define TIPTOE_ZONE_WATCHED (1 << 2) /* make an upcall if any of it is unmapped */

/* It reaches to the start of the next. The first starts at 0. */
struct tiptoe_zone {
	__u64 start;
	__u64 flags;
};

#define TIPTOE_FILTER_IN_REACH (1 << 0) /* some of the scope is mapped: without triggers, begin */
#define TIPTOE_FILTER_AWAITS_OTHER_CODE (1 << 1) /* announce code without a file, too */

struct tiptoe_reply {
	__u64 thread; /* that made the upcall */

	/* To TIPTOE_UPCALL_FILTER. */
	__u64 zones; /* address of @zone_count struct tiptoe_zone, in rising order */
	__u64 points; /* address of @point_count struct tiptoe_point */
	__u32 zone_count;
	__u32 point_count;
	__u32 flags;

	/* To TIPTOE_UPCALL_CALLEE. */
	__u8 strings; /* bit N if argument N is to be captured */
	__u8 only_once; /* the reply is not to be cached */

	__u16 serial; /* of an upcall that has one; otherwise 0 */
};

#define TIPTOE_IOC 0xb9

#define TIPTOE_IOC_VERSION _IOR(TIPTOE_IOC, 0, struct tiptoe_version)
/* Returns the module's TIPTOE_SCHEMA. */
#define TIPTOE_IOC_SCHEMA _IO(TIPTOE_IOC, 11)
/* Takes a struct tiptoe_start and returns the number of rings. EINVAL, EBUSY if started already. */
#define TIPTOE_IOC_START _IO(TIPTOE_IOC, 1)
/* Records the calling thread from its next exec on. EBUSY if another recording has it. */
#define TIPTOE_IOC_TRACE_EXEC _IO(TIPTOE_IOC, 2)
/* Call after moving tails: wakes waiting threads, publishes leftover chunks and clears POLLIN. */
#define TIPTOE_IOC_COLLECT _IOR(TIPTOE_IOC, 3, struct tiptoe_status)
/*
 * Takes a count of the recording's instructions. From there on, threads wait as for a full ring, as
 * a run takes little room but may take the daemon long. At first there is no such count.
 */
#define TIPTOE_IOC_ALLOW _IO(TIPTOE_IOC, 12)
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
/* Lets a thread go on that has sent a struct tiptoe_upcall. ESRCH if it has given up. */
#define TIPTOE_IOC_REPLY _IOW(TIPTOE_IOC, 7, struct tiptoe_reply)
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

#endif
