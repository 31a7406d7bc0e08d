/* SPDX-License-Identifier: GPL-2.0-only */
/* One recording: what the daemon asked for, and what its threads share. */
#ifndef TIPTOE_RECORDING_H
#define TIPTOE_RECORDING_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/perf_event.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "architecture.h"
#include "ring.h"
#include "targets.h"

/* How the lower files call back into the upper ones. */
struct tiptoe_recording_ops {
	void (*release)(struct kref *ref);
	void (*on_kick)(void);
	perf_overflow_handler_t on_breakpoint;
};

/* The open file holds one reference, and each thread one. */
struct tiptoe_recording {
	struct kref ref;
	const struct tiptoe_recording_ops *ops;
	struct tiptoe_start config;
	struct tiptoe_output *outputs;
	u16 first_output[TIPTOE_SYSCALL_NUMBERS + 1]; /* by call number */
	struct pid_namespace *pid_ns;
	struct tiptoe_rings rings;
	struct xarray files; /* struct path of mappings that the daemon has yet to open */
	u32 stop_reason; /* set once */
	struct tiptoe_targets targets;

	struct mutex upcalls_lock; /* also for changing a space's table */
	struct list_head upcalls;
	u32 replies;
	wait_queue_head_t reply_wait;
	atomic64_t hits;
	atomic64_t finished_hits;
	bool has_started_all; /* set once */

	wait_queue_head_t daemon_wait;
	wait_queue_head_t room_wait;
	bool needs_daemon;
	u64 allowance; /* see TIPTOE_IOC_ALLOW */
	atomic64_t waits;
	atomic64_t last_id;

	struct tiptoe_arch_recording arch ____cacheline_aligned;

	/* Taken once a chunk, inside a stream's lock, never with interrupts off. */
	raw_spinlock_t lock ____cacheline_aligned;
	struct list_head streams; /* those that have ended come first */
	u32 stream_count;
	u64 chunks;
	u64 instructions;
};

/* Context: Process. */
void tiptoe_recording_put(struct tiptoe_recording *recording);

/* Each thread notices a stop by itself, and lets go. Context: Atomic, in any task. */
void tiptoe_recording_stop(struct tiptoe_recording *recording, enum tiptoe_stop_reason reason);
void tiptoe_recording_announce_stop(struct tiptoe_recording *recording);
void tiptoe_recording_call_daemon(struct tiptoe_recording *recording);

static inline bool tiptoe_recording_stopped(const struct tiptoe_recording *recording)
{
	return READ_ONCE(recording->stop_reason) != TIPTOE_RUNNING;
}

static inline bool tiptoe_recording_has(const struct tiptoe_recording *recording, u32 flag)
{
	return recording->config.flags & flag;
}

#endif
