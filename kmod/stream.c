// SPDX-License-Identifier: GPL-2.0-only
#include "stream.h"

#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#define MAX_CHUNK SZ_64K
#define MAX_CHUNK_INSTRUCTIONS SZ_128K
#define MAX_CHUNK_AGE (HZ / 4)

enum publishing {
	BY_ITS_THREAD, /* which then begins a new chunk */
	BY_A_SIBLING,
	AT_THE_END, /* by anyone */
};

static void begin_chunk(struct tiptoe_stream *stream, u64 now)
{
	struct tiptoe_recording *recording = stream->recording;
	u64 allowed = recording->config.max_instructions - READ_ONCE(recording->instructions);

	/* Pairs with the release in stamp(): what those chunks did precedes what this one does. */
	stream->header.since = smp_load_acquire(&recording->chunks);
	stream->header.start_ns = now;
	stream->instruction_limit = min_t(u64, allowed, MAX_CHUNK_INSTRUCTIONS);
	stream->has_run = false;
	stream->publish_by = jiffies + MAX_CHUNK_AGE;
	stream->stalled = false;
	stream->chunks_since_state++;
	stream->used = 0;
	stream->instructions = 0;
	stream->committed = stream->flushed = 0;
}

static void identify(struct tiptoe_stream *stream, struct task_struct *task)
{
	struct tiptoe_recording *recording = stream->recording;
	struct tiptoe_chunk *header = &stream->header;

	header->thread = atomic64_inc_return(&recording->last_id);
	header->tid = task_pid_nr_ns(task, recording->pid_ns);
	header->pid = task_tgid_nr_ns(task, recording->pid_ns);
	header->parent_pid = task_ppid_nr_ns(task, recording->pid_ns);
	header->space = stream->space->id;
	header->parent_space = stream->space->parent_id;
}

struct tiptoe_stream *tiptoe_stream_create(struct tiptoe_recording *recording,
					   struct task_struct *task,
					   struct tiptoe_address_space *space)
{
	struct tiptoe_stream *stream = kzalloc(sizeof(*stream), GFP_ATOMIC | __GFP_NOWARN);

	if (!stream)
		return NULL;
	stream->recording = recording;
	stream->space = space;
	refcount_inc(&space->refs);
	raw_spin_lock_init(&stream->lock);
	refcount_set(&stream->refs, 1);
	identify(stream, task);
	begin_chunk(stream, ktime_get_ns());
	return stream;
}

/* Shows lockdep the order in locking.h, so that it reports any path that goes against it. */
static void assert_lock_order(struct tiptoe_stream *stream)
{
	unsigned long flags;

	raw_spin_lock(&stream->lock);
	raw_spin_lock(&stream->recording->lock);
	raw_spin_lock_irqsave(&stream->space->turn.lock, flags);
	raw_spin_unlock_irqrestore(&stream->space->turn.lock, flags);
	raw_spin_unlock(&stream->recording->lock);
	raw_spin_unlock(&stream->lock);
}

int tiptoe_stream_open(struct tiptoe_stream *stream)
{
	struct tiptoe_recording *recording = stream->recording;
	struct tiptoe_address_space *space = stream->space;
	int err;

	if (IS_ENABLED(CONFIG_PROVE_LOCKING))
		assert_lock_order(stream);
	raw_spin_lock(&recording->lock);
	err = tiptoe_recording_stopped(recording) ? -ESHUTDOWN : space->ended ? -ESTALE : 0;
	if (!err) {
		refcount_inc(&stream->refs);
		space->streams++;
		recording->stream_count++;
		list_add_tail(&stream->link, &recording->streams);
	}
	raw_spin_unlock(&recording->lock);
	return err;
}

int tiptoe_stream_allocate(struct tiptoe_stream *stream)
{
	u32 size = min_t(u32, MAX_CHUNK, stream->recording->rings.size / 2);

	/* Charging the target's cgroup could push it over its limit, so the total has its own. */
	if ((u64)READ_ONCE(stream->recording->stream_count) * size / PAGE_SIZE >
	    totalram_pages() / 4)
		return -ENOMEM;
	stream->chunk = kvzalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (!stream->chunk)
		return -ENOMEM;
	stream->capacity = size - sizeof(struct tiptoe_chunk);
	return 0;
}

static void free_stream(struct rcu_head *rcu)
{
	struct tiptoe_stream *stream = container_of(rcu, struct tiptoe_stream, rcu);

	tiptoe_space_put(stream->space);
	kvfree(stream->chunk);
	kfree(stream);
}

/* kvfree() works in a softirq, but not in a task with preemption off. */
void tiptoe_stream_put(struct tiptoe_stream *stream)
{
	if (refcount_dec_and_test(&stream->refs))
		call_rcu(&stream->rcu, free_stream);
}

/* Returns whether it was the last of its space. */
static bool unlink_stream(struct tiptoe_stream *stream)
{
	struct tiptoe_address_space *space = stream->space;

	lockdep_assert_held(&stream->lock);
	lockdep_assert_held(&stream->recording->lock);
	list_del_init(&stream->link);
	stream->recording->stream_count--;
	stream->closed = true;
	tiptoe_turn_forget(stream);
	space->ended = !--space->streams;
	return space->ended;
}

/* Gives the chunk its place in the order, and as many instructions as the limit leaves. */
static void stamp(struct tiptoe_stream *stream, u32 instructions)
{
	struct tiptoe_recording *recording = stream->recording;
	struct tiptoe_chunk *header = &stream->header;
	u64 allowed = recording->config.max_instructions - recording->instructions;

	lockdep_assert_held(&recording->lock);
	header->instructions = min_t(u64, instructions, allowed);
	if (header->instructions < instructions && header->end != TIPTOE_THREAD_GOES_ON)
		header->end = TIPTOE_THREAD_LET_GO;
	stream->space->instructions += header->instructions;
	WRITE_ONCE(stream->space->bytes, stream->space->bytes + header->size);
	header->space_instructions = stream->space->instructions;
	header->sequence = recording->chunks;
	WRITE_ONCE(recording->instructions, recording->instructions + header->instructions);
	smp_store_release(&recording->chunks, recording->chunks + 1);
}

static bool have_others_run(struct tiptoe_stream *stream)
{
	struct tiptoe_siblings now;
	bool ran;

	lockdep_assert_held(&stream->lock);
	/* The daemon cannot tell. */
	if (task_tgid_nr_ns(current, stream->recording->pid_ns) != stream->header.pid)
		return stream->siblings.has_any;
	ran = tiptoe_siblings_look(stream, &now);
	stream->siblings = now;
	return ran;
}

void tiptoe_stream_note_siblings(struct tiptoe_stream *stream)
{
	raw_spin_lock(&stream->lock);
	have_others_run(stream);
	raw_spin_unlock(&stream->lock);
}

bool tiptoe_stream_overtaken(struct tiptoe_stream *stream)
{
	struct tiptoe_siblings now;
	bool overtaken;

	raw_spin_lock(&stream->lock);
	overtaken = (tiptoe_recording_has(stream->recording, TIPTOE_PARALLEL) &&
		     READ_ONCE(stream->recording->chunks) != stream->header.since) ||
		    tiptoe_siblings_look(stream, &now);
	raw_spin_unlock(&stream->lock);
	return overtaken;
}

static bool is_past_allowance(const struct tiptoe_recording *recording)
{
	return READ_ONCE(recording->instructions) > READ_ONCE(recording->allowance);
}

/* Returns false if the ring is full. */
static bool publish(struct tiptoe_stream *stream, enum publishing how)
{
	const bool last = how == AT_THE_END;
	struct tiptoe_recording *recording = stream->recording;
	struct tiptoe_chunk *header = &stream->header;
	bool last_of_space = false;
	u64 committed, fresh;
	u32 room;

	raw_spin_lock(&stream->lock);
	committed = smp_load_acquire(&stream->committed);
	fresh = committed - stream->flushed;
	if (stream->closed || (how == BY_A_SIBLING && !fresh)) {
		raw_spin_unlock(&stream->lock);
		return how != BY_ITS_THREAD;
	}
	header->size = sizeof(*header) + (u32)fresh;
	room = tiptoe_ring_room(&recording->rings);
	if (room < header->size || (!last && fresh >> 32 && is_past_allowance(recording))) {
		raw_spin_unlock(&stream->lock);
		tiptoe_recording_call_daemon(recording);
		return false;
	}
	room -= header->size;
	header->end_ns = ktime_get_ns();
	header->flags = stream->space->borrows_memory ? TIPTOE_CHUNK_IN_PARENTS_MEMORY : 0;
	if (have_others_run(stream) ||
	    (fresh >> 32 &&
	     tiptoe_foreign_pending(&stream->space->foreign, READ_ONCE(stream->is_reporting))))
		header->flags |= TIPTOE_CHUNK_OTHERS_RAN;
	if (last)
		header->end = stream->end ?: TIPTOE_THREAD_LET_GO;

	raw_spin_lock(&recording->lock);
	stamp(stream, fresh >> 32);
	if (last)
		last_of_space = unlink_stream(stream);
	/* Set under the lock, so that COLLECT never reports the limit's chunk without its reason. */
	if (recording->instructions == recording->config.max_instructions)
		cmpxchg(&recording->stop_reason, TIPTOE_RUNNING, TIPTOE_STOP_MAX_INSTRUCTIONS);
	raw_spin_unlock(&recording->lock);

	header->flags |= last_of_space ? TIPTOE_CHUNK_LAST_OF_SPACE : 0;
	tiptoe_ring_write(&recording->rings, header, stream->chunk + (u32)stream->flushed);
	stream->flushed = committed;
	header->start_ns = header->end_ns;
	if (how == BY_ITS_THREAD)
		begin_chunk(stream, header->end_ns);
	raw_spin_unlock(&stream->lock);

	if (tiptoe_recording_stopped(recording))
		tiptoe_recording_announce_stop(recording);
	else if (last || room < recording->rings.size / 4 * 3)
		tiptoe_recording_call_daemon(recording);
	if (last)
		tiptoe_stream_put(stream); /* the list's; the caller holds another */
	return true;
}

bool tiptoe_stream_try_publish(struct tiptoe_stream *stream)
{
	tiptoe_stream_commit(stream);
	return publish(stream, BY_ITS_THREAD);
}

/* @stream is the calling thread's own, and @which that or a sibling's. */
static bool publish_waiting(struct tiptoe_stream *stream, struct tiptoe_stream *which,
			    unsigned int state)
{
	const enum publishing how = which == stream ? BY_ITS_THREAD : BY_A_SIBLING;
	struct tiptoe_recording *recording = stream->recording;
	long max_stall = msecs_to_jiffies(recording->config.max_stall_ms);
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	bool published;

	if (how == BY_ITS_THREAD)
		tiptoe_stream_commit(stream);
	if (publish(which, how))
		return true;
	if (!stream->stalled) {
		stream->stalled = true;
		stream->patience = max_stall;
		atomic64_inc(&recording->waits);
	}
	add_wait_queue(&recording->room_wait, &wait);
	while (!(published = publish(which, how)) && !tiptoe_recording_stopped(recording) &&
	       !signal_pending_state(state, current)) {
		u64 chunks = READ_ONCE(recording->chunks);
		u64 allowance = READ_ONCE(recording->allowance);

		if (!stream->patience)
			tiptoe_recording_stop(recording, TIPTOE_STOP_STALLED);
		else
			stream->patience = wait_woken(&wait, state, stream->patience);
		/* Other threads got the room, or the daemon is catching up, so it is alive. */
		if (READ_ONCE(recording->chunks) != chunks ||
		    READ_ONCE(recording->allowance) != allowance)
			stream->patience = max_stall;
	}
	remove_wait_queue(&recording->room_wait, &wait);
	stream->stalled &= !published;
	return published;
}

bool tiptoe_stream_publish_killable(struct tiptoe_stream *stream)
{
	return publish_waiting(stream, stream, TASK_KILLABLE | TASK_FREEZABLE);
}

bool tiptoe_stream_flush(struct tiptoe_stream *stream, struct tiptoe_stream *own)
{
	return publish_waiting(own, stream, TASK_KILLABLE | TASK_FREEZABLE);
}

bool tiptoe_stream_publish(struct tiptoe_stream *stream)
{
	if (tiptoe_stream_spare(stream) && !stream->hurried)
		return publish_waiting(stream, stream, TASK_INTERRUPTIBLE);
	return tiptoe_stream_publish_killable(stream);
}

void tiptoe_stream_end(struct tiptoe_stream *stream, enum tiptoe_thread_end end, u32 wait_status)
{
	struct tiptoe_recording *recording = stream->recording;

	raw_spin_lock(&stream->lock);
	if (!stream->closed) {
		stream->end = end;
		stream->header.wait_status = wait_status;
		raw_spin_lock(&recording->lock);
		stream->ended = true;
		list_move(&stream->link, &recording->streams);
		raw_spin_unlock(&recording->lock);
	}
	raw_spin_unlock(&stream->lock);
	tiptoe_turn_release(stream);
	publish(stream, AT_THE_END);
}

static struct tiptoe_stream *get_stream_to_close(struct tiptoe_recording *recording)
{
	struct tiptoe_stream *stream;

	raw_spin_lock(&recording->lock);
	stream = list_first_entry_or_null(&recording->streams, struct tiptoe_stream, link);
	if (stream && (stream->ended || tiptoe_recording_stopped(recording)))
		refcount_inc(&stream->refs);
	else
		stream = NULL;
	raw_spin_unlock(&recording->lock);
	return stream;
}

void tiptoe_streams_collect(struct tiptoe_recording *recording)
{
	struct tiptoe_stream *stream;
	bool fits = true;

	while (fits && (stream = get_stream_to_close(recording))) {
		fits = publish(stream, AT_THE_END);
		tiptoe_stream_put(stream);
		cond_resched();
	}
}

static void discard(struct tiptoe_stream *stream)
{
	raw_spin_lock(&stream->lock);
	if (stream->closed) {
		raw_spin_unlock(&stream->lock);
		return;
	}
	raw_spin_lock(&stream->recording->lock);
	unlink_stream(stream);
	raw_spin_unlock(&stream->recording->lock);
	raw_spin_unlock(&stream->lock);
	tiptoe_stream_put(stream);
}

void tiptoe_streams_discard(struct tiptoe_recording *recording)
{
	struct tiptoe_stream *stream;

	while ((stream = get_stream_to_close(recording))) {
		discard(stream);
		tiptoe_stream_put(stream);
		cond_resched();
	}
}

void *tiptoe_stream_add(struct tiptoe_stream *stream, enum tiptoe_record_type type, u32 size)
{
	struct tiptoe_record *record = tiptoe_stream_cursor(stream);

	size = ALIGN(size, 8);
	if (size > tiptoe_stream_room(stream))
		return NULL;
	memset(record, 0, size);
	record->type = type;
	record->size = size;
	stream->used += size;
	return record;
}

void tiptoe_stream_trim(struct tiptoe_stream *stream, struct tiptoe_record *record, u32 size)
{
	/* The rest was scratch space, perhaps for d_path(). */
	memset((void *)record + size, 0, ALIGN(size, 8) - size);
	size = ALIGN(size, 8);
	stream->used -= record->size - size;
	record->size = size;
}
