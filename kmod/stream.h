/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thread's records. It appends them to a private chunk without a lock, and publishes the chunk to
 * the ring of the CPU that it is on. Another task may publish it as far as it is committed, so
 * neither the next turn nor the recording's end waits for a thread that is asleep or stopped.
 */
#ifndef TIPTOE_STREAM_H
#define TIPTOE_STREAM_H

#include <linux/jiffies.h>
#include <linux/sizes.h>

#include "address_space.h"
#include "recording.h"
#include "thread_table.h"

/* The most that one instruction adds, with its call and a state record on either side. */
#define TIPTOE_INSTRUCTION_ROOM SZ_8K
/* With less room, a chunk is full. The difference is for signals taken while the ring is full. */
#define TIPTOE_FULL_ROOM (TIPTOE_INSTRUCTION_ROOM + SZ_4K)

#define TIPTOE_CHUNKS_PER_STATE 8

struct tiptoe_stream {
	/* The thread's own. */
	u8 *chunk;
	u32 capacity;
	u32 used;
	u32 instructions;
	u32 instruction_limit; /* this many fill a chunk, or may reach the recording's limit */
	bool has_run; /* a record of that type is in this chunk */
	unsigned long publish_by; /* jiffies */
	long patience; /* jiffies that it may yet wait for room; valid while @stalled */
	bool stalled;
	bool hurried; /* a signal waits, but the thread cannot take it before it has prepared a step */
	bool is_reporting; /* foreign writes; whoever publishes reads this */
	u32 chunks_since_state;
	long reply_wait; /* jiffies that it has waited since a reply last came */
	u32 replies_seen;
	u16 serial; /* of its last numbered upcall */

	u64 committed; /* @used, and @instructions in the high half */

	raw_spinlock_t lock; /* publishing, and the next five */
	enum tiptoe_thread_end end;
	u64 flushed; /* as much of @committed as others have published */
	struct tiptoe_siblings siblings; /* when the chunk began */
	struct tiptoe_chunk header;
	bool closed;

	struct tiptoe_recording *recording;
	struct tiptoe_address_space *space;
	struct list_head link; /* under the recording's lock */
	bool ended; /* likewise */
	refcount_t refs; /* the thread, and the recording's list */
	struct rcu_head rcu;
};

/* Context: Atomic, in any task. */
struct tiptoe_stream *tiptoe_stream_create(struct tiptoe_recording *recording,
					   struct task_struct *task,
					   struct tiptoe_address_space *space);
/* ESHUTDOWN if the recording has stopped, ESTALE if the space has ended. Locking: threads_lock. */
int tiptoe_stream_open(struct tiptoe_stream *stream);
/* Publishes the last chunk, or leaves it for the daemon to collect. */
void tiptoe_stream_end(struct tiptoe_stream *stream, enum tiptoe_thread_end end, u32 wait_status);
void tiptoe_stream_put(struct tiptoe_stream *stream);

/* Context: Task work. */

/* Gives the stream its chunk; until then it has no room. */
int tiptoe_stream_allocate(struct tiptoe_stream *stream);
/* Returns false if the ring is full. */
bool tiptoe_stream_try_publish(struct tiptoe_stream *stream);
/*
 * Waits for room. Returns false if the recording stopped, or if the thread must take a signal
 * first. Unless that signal is fatal, TIPTOE_INSTRUCTION_ROOM is then still free.
 */
bool tiptoe_stream_publish(struct tiptoe_stream *stream);
/* The same, but it waits on through any signal that is not fatal. */
bool tiptoe_stream_publish_killable(struct tiptoe_stream *stream);
/* Likewise for what a sibling has committed, in the thread of @own. */
bool tiptoe_stream_flush(struct tiptoe_stream *stream, struct tiptoe_stream *own);
/* Before the thread's next recorded instruction: what its siblings did earlier does not count. */
void tiptoe_stream_note_siblings(struct tiptoe_stream *stream);
/* Whether the chunk is no longer in a known order with what other threads did. */
bool tiptoe_stream_overtaken(struct tiptoe_stream *stream);

/* Context: Process. */

/* Publishes the last chunks that fit: of ended streams, or of all once the recording stopped. */
void tiptoe_streams_collect(struct tiptoe_recording *recording);
/* Closes every stream of a stopped recording that has lost its daemon. */
void tiptoe_streams_discard(struct tiptoe_recording *recording);

/* Context: Any, in the stream's own thread. */

/* Appends a zeroed record, or returns NULL if it does not fit. */
void *tiptoe_stream_add(struct tiptoe_stream *stream, enum tiptoe_record_type type, u32 size);

/* Cuts the newest record down to @size bytes; 0 removes it. */
void tiptoe_stream_trim(struct tiptoe_stream *stream, struct tiptoe_record *record, u32 size);

static inline u32 tiptoe_stream_room(const struct tiptoe_stream *stream)
{
	return stream->capacity - stream->used;
}

/* The room that is left for records of any length, once an instruction's is set aside. */
static inline u32 tiptoe_stream_spare(const struct tiptoe_stream *stream)
{
	return max_t(int, tiptoe_stream_room(stream) - TIPTOE_INSTRUCTION_ROOM, 0);
}

static inline void *tiptoe_stream_cursor(const struct tiptoe_stream *stream)
{
	return stream->chunk + stream->used;
}

static inline void tiptoe_stream_commit(struct tiptoe_stream *stream)
{
	/* Threads that have seen the stop run natively, and these records may hold what they wrote. */
	smp_rmb();
	if (unlikely(tiptoe_recording_stopped(stream->recording)))
		return;
	/* Pairs with the acquire in publish(), which may run in another task. */
	smp_store_release(&stream->committed, (u64)stream->instructions << 32 | stream->used);
}

static __always_inline const void *tiptoe_access_end(const struct tiptoe_access *access)
{
	return access->value +
	       (access->flags & TIPTOE_ACCESS_NO_VALUE ? 0 : (access->size + 7) / 8);
}

/* Copies the writes among the accesses from @from to @end. It may copy downwards in place. */
static __always_inline void *tiptoe_copy_writes(void *to, const void *from, const void *end)
{
	u64 *word = to;

	while (from < end) {
		const struct tiptoe_access *access = from;
		const void *next = tiptoe_access_end(access);

		if (access->flags & TIPTOE_ACCESS_WRITE)
			for (; from < next; from += sizeof(u64))
				*word++ = *(const u64 *)from;
		from = next;
	}
	return word;
}

/* Gives @writes its header, unless it is empty. Returns where the next record goes. */
static inline void *tiptoe_close_writes(struct tiptoe_writes *writes, void *end)
{
	if (end == writes->accesses)
		return writes;
	*writes = (struct tiptoe_writes){ { .type = TIPTOE_RECORD_WRITES,
					    .size = end - (void *)writes } };
	return end;
}

static inline bool tiptoe_stream_due(const struct tiptoe_stream *stream)
{
	return tiptoe_stream_room(stream) < TIPTOE_FULL_ROOM ||
	       stream->instructions >= stream->instruction_limit ||
	       time_after(jiffies, stream->publish_by);
}

static inline bool tiptoe_stream_may_put_off(const struct tiptoe_stream *stream)
{
	return !TIPTOE_CAN_TRAP_FIRST && stream->hurried && tiptoe_stream_spare(stream);
}

/* The true registers now and then let a reader check all that lies between us and the file. */
static inline bool tiptoe_stream_state_due(const struct tiptoe_stream *stream)
{
	return stream->chunks_since_state >= TIPTOE_CHUNKS_PER_STATE;
}

#endif
