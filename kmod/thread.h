/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A traced thread. It begins at a clone, an exec or our attaching, and ends at its exit, its next
 * exec, or the end of the recording.
 *
 * Only the thread itself touches this, with one exception. While it is parked (not stepping, and in
 * none of our code), the end of the recording may take it away, so that a thread that is asleep in
 * a system call, stopped or frozen does not pin the module.
 */
#ifndef TIPTOE_THREAD_H
#define TIPTOE_THREAD_H

#include <linux/sched/signal.h>
#include <linux/workqueue.h>

#include "architecture.h"
#include "filter/thread_filter.h"
#include "locking.h"
#include "memory/code_maps.h"
#include "stream.h"
#include "syscalls/syscall.h"

enum tiptoe_phase {
	TIPTOE_AWAITING_EXEC,
	TIPTOE_SUSPENDED, /* task work is queued, and runs before the next instruction */
	TIPTOE_SYNCING, /* armed to trap before the next instruction */
	TIPTOE_STEPPING, /* armed to trap after the prepared instruction */
	TIPTOE_IN_SYSCALL,
	TIPTOE_NATIVE, /* until a kick, a breakpoint, a signal or a system call brings it back */
	TIPTOE_YIELDED, /* a debugger is stepping it */
	TIPTOE_ENDED,
};

/* What the trap hook cannot do, and leaves to task work. */
enum tiptoe_work {
	TIPTOE_WORK_RETURN = 1 << 0, /* only the kernel's own work on the way to user mode */
	TIPTOE_WORK_PUBLISH = 1 << 1,
	TIPTOE_WORK_CODE = 1 << 2,
	TIPTOE_WORK_SYSCALL = 1 << 3,
	TIPTOE_WORK_ARCH = 1 << 4,
	TIPTOE_WORK_FILTER = 1 << 5, /* a new table, or to run natively */
	TIPTOE_WORK_BEGIN = 1 << 6,
	TIPTOE_WORK_LEAVE = 1 << 7,
	TIPTOE_WORK_TURN = 1 << 8,
};

struct tiptoe_thread {
	struct hlist_node hash_link;
	struct task_struct *task;
	struct tiptoe_recording *recording;
	struct tiptoe_stream *stream;
	enum tiptoe_phase phase;
	unsigned int pending; /* enum tiptoe_work */
	unsigned int causes; /* enum tiptoe_cause, for the next state record */
	bool is_replaced; /* by an exec: its task may have a second thread for a moment */
	bool in_new_signal_frame;
	bool work_queued; /* or running */
	bool is_working; /* in code of ours that may sleep, so it must not be parked */
	bool has_given_way; /* that work, to the kernel's own */
	bool has_pointer;
	u64 pointer; /* the thread pointer, as last reported */
	char name[TASK_COMM_LEN]; /* likewise */
	atomic_t parking;
	struct callback_head work;
	struct rcu_head rcu;
	struct work_struct free_work;
	struct tiptoe_thread_turn turn;
	struct tiptoe_thread_maps maps;
	struct tiptoe_thread_syscall syscall;
	struct tiptoe_filter filter;
	struct tiptoe_arch_thread arch;
};

/* Context: Process. */
int tiptoe_threads_init(void);
void tiptoe_threads_exit(void);
/* Waits until the threads that have ended have given up their debug registers. */
void tiptoe_threads_flush(void);
/* Unloading the module waits for @work. */
void tiptoe_queue_cleanup(struct work_struct *work);

/* Context: Atomic, in any task. */

/*
 * In @space, or else in a new one that descends from @parent, which may be NULL too. With
 * TIPTOE_NATIVE, @task may be running: the thread is parked, and only valid under RCU.
 * EBUSY if @task is traced already, and the errors of tiptoe_stream_open().
 */
struct tiptoe_thread *tiptoe_thread_create(struct tiptoe_recording *recording,
					   struct task_struct *task,
					   struct tiptoe_address_space *space,
					   const struct tiptoe_address_space *parent,
					   enum tiptoe_phase phase);
/* Ends @thread unless it is busy, in which case it will see for itself why it must. Locking: RCU. */
void tiptoe_thread_let_go(struct tiptoe_thread *thread);
/* Ends the parked threads of recordings that have stopped. The others end themselves. */
void tiptoe_threads_let_go(void);
bool tiptoe_threads_any_armed(void);
/* For a thread that is not armed. Frees it, unless task work is queued, which then must. */
void tiptoe_thread_end(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status);
void tiptoe_thread_free(struct tiptoe_thread *thread);

/* Context: Atomic. */

/* First in task work. False if the thread was taken away: it is then gone. */
bool tiptoe_thread_claim_for_work(struct tiptoe_thread *thread);
/* Parks the thread if it is idle. It may be gone afterwards. */
void tiptoe_thread_unclaim(struct tiptoe_thread *thread);

/* Context: Any. */

/* The calling thread, no longer parked, or NULL if it is not traced. Takes no lock. */
struct tiptoe_thread *tiptoe_thread_claim(void);
/* Parks a thread that is not armed, as it leaves the CPU. Its task work may be queued. */
void tiptoe_thread_park(struct tiptoe_thread *thread);

static inline bool tiptoe_thread_is_recording(const struct tiptoe_thread *thread)
{
	return thread->filter.state == TIPTOE_IN_SCOPE;
}

static inline bool tiptoe_thread_is_filtered(const struct tiptoe_thread *thread)
{
	return tiptoe_recording_has(thread->recording, TIPTOE_FILTERED);
}

/* Whether the trace follows what happens to its memory. */
static inline bool tiptoe_thread_keeps_memory(const struct tiptoe_thread *thread)
{
	return tiptoe_thread_is_recording(thread) || thread->filter.state == TIPTOE_OUT_OF_SCOPE;
}

static inline bool tiptoe_thread_takes_turns(const struct tiptoe_thread *thread)
{
	return tiptoe_thread_keeps_memory(thread) &&
	       !tiptoe_recording_has(thread->recording, TIPTOE_PARALLEL);
}

static inline bool tiptoe_thread_has_turn(const struct tiptoe_thread *thread)
{
	return READ_ONCE(thread->stream->space->turn.holder) == thread->stream;
}

/* Whether it has the turn, and every other task in its memory waits for that. */
static inline bool tiptoe_thread_runs_alone(const struct tiptoe_thread *thread)
{
	const struct tiptoe_siblings *siblings = &thread->stream->siblings;

	return tiptoe_thread_has_turn(thread) &&
	       data_race(siblings->has_looked && !siblings->has_any &&
			 siblings->escapes == atomic_read(&thread->stream->space->escapes));
}

/* The thread's writes are no longer recorded. */
static inline void tiptoe_thread_escapes(struct tiptoe_thread *thread)
{
	if (get_nr_threads(thread->task) > 1)
		atomic_inc(&thread->stream->space->escapes);
	tiptoe_turn_release(thread->stream);
}

static inline bool tiptoe_thread_armed(const struct tiptoe_thread *thread)
{
	return thread->phase == TIPTOE_SYNCING || thread->phase == TIPTOE_STEPPING;
}

#endif
