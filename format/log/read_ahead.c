// SPDX-License-Identifier: MIT
#include "read_ahead.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/sysinfo.h>

#include "log_reader.h"

#define BATCH_SIZE (1 << 18) /* the run that passes it is the last */
#define MAX_BATCHES 8 /* that one thread has ready */

struct run_batch {
	STAILQ_ENTRY(run_batch) link;
	size_t size;
	struct replay_buffer runs;
};

struct ahead_worker {
	struct log_ahead *ahead;
	struct log_reader *reader; /* the thread's, while it is busy */
	pthread_t thread;

	/* Under the lock. */
	uint64_t segment; /* or 0 */
	bool is_busy, is_cancelled;
	STAILQ_HEAD(, run_batch) ready;
	size_t ready_count;
};

struct log_ahead {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool is_closing;
	STAILQ_HEAD(, run_batch) spare; /* a large allocation costs its page faults each time */
	size_t count;
	struct ahead_worker workers[LOG_MAX_AHEAD];

	/* The caller's. */
	struct ahead_worker *current;
	struct run_batch *batch;
	size_t taken; /* bytes of that */
};

/* With the lock. */
static void put_aside_current(struct log_ahead *ahead)
{
	if (ahead->batch)
		STAILQ_INSERT_HEAD(&ahead->spare, ahead->batch, link);
	ahead->batch = NULL;
}

static bool run_out_of_memory(struct ahead_worker *worker)
{
	qbdt_fail_errno(&worker->reader->error, worker->segment, "cannot replay the log");
	return false;
}

/* Gives the replayer's buffer away, and a spare one to it. Returns false if the work is to end. */
static bool hand_over(struct ahead_worker *worker, size_t size, bool is_last)
{
	struct replay_buffer *own = &worker->reader->replayer->buffer, empty;
	struct log_ahead *ahead = worker->ahead;
	struct run_batch *batch;
	bool goes_on = false;

	pthread_mutex_lock(&ahead->lock);
	batch = STAILQ_FIRST(&ahead->spare);
	if (batch)
		STAILQ_REMOVE_HEAD(&ahead->spare, link);
	else
		batch = calloc(1, sizeof(*batch));
	if (batch) {
		empty = batch->runs;
		*batch = (struct run_batch){ .size = size, .runs = *own };
		*own = empty;
		STAILQ_INSERT_TAIL(&worker->ready, batch, link);
		worker->ready_count++;
		pthread_cond_broadcast(&ahead->changed);
		while (!is_last && worker->ready_count >= MAX_BATCHES && !worker->is_cancelled)
			pthread_cond_wait(&ahead->changed, &ahead->lock);
		goes_on = !worker->is_cancelled;
	}
	pthread_mutex_unlock(&ahead->lock);
	return batch ? goes_on : run_out_of_memory(worker);
}

/* The replayer puts each run after the last, so nothing is copied. */
static void replay_segment(struct ahead_worker *worker)
{
	struct log_reader *reader = worker->reader;
	struct log_replayer *replayer = reader->replayer;
	size_t used = 0;

	while (log_reader_settle(reader) && reader->segment == worker->segment) {
		replayer->start = used + sizeof(struct replayed_run);
		log_reader_take_entry(reader, 0);
		if (!log_reader_is_in_run(reader))
			continue;
		log_reader_pass_run(reader);
		*(struct replayed_run *)(replayer->buffer.bytes + used) =
			(struct replayed_run){ replayer->size, reader->in.history.pc,
					       *reader->state };
		used = replayer->start + replayer->size;
		if (used < BATCH_SIZE)
			continue;
		if (!hand_over(worker, used, false))
			return;
		used = 0;
	}
	if (used)
		hand_over(worker, used, true);
}

static void *work(void *context)
{
	struct ahead_worker *worker = context;
	struct log_ahead *ahead = worker->ahead;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->is_closing) {
		if (!worker->is_busy) {
			pthread_cond_wait(&ahead->changed, &ahead->lock);
			continue;
		}
		pthread_mutex_unlock(&ahead->lock);
		replay_segment(worker);
		pthread_mutex_lock(&ahead->lock);
		worker->is_busy = false;
		pthread_cond_broadcast(&ahead->changed);
	}
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

struct log_ahead *log_ahead_create(int fd)
{
	const size_t cpus = get_nprocs();
	struct log_ahead *ahead = cpus > 1 ? calloc(1, sizeof(*ahead)) : NULL;
	struct qbdt_error ignored;

	if (!ahead)
		return NULL;
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->changed, NULL);
	STAILQ_INIT(&ahead->spare);
	for (; ahead->count < cpus && ahead->count < LOG_MAX_AHEAD; ahead->count++) {
		struct ahead_worker *worker = &ahead->workers[ahead->count];

		worker->ahead = ahead;
		STAILQ_INIT(&worker->ready);
		worker->reader = log_reader_open(fd, &ignored);
		if (!worker->reader)
			break;
		worker->reader->walk_start = UINT64_MAX;
		if (!log_reader_make_replayer(worker->reader) ||
		    pthread_create(&worker->thread, NULL, work, worker)) {
			log_reader_close(worker->reader);
			break;
		}
	}
	return ahead;
}

/* With the lock. */
static void dismiss(struct log_ahead *ahead, struct ahead_worker *worker)
{
	worker->is_cancelled = true;
	pthread_cond_broadcast(&ahead->changed);
	while (worker->is_busy)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	STAILQ_CONCAT(&ahead->spare, &worker->ready);
	worker->segment = worker->ready_count = 0;
	worker->is_cancelled = false;
}

static struct ahead_worker *worker_of(struct log_ahead *ahead, uint64_t segment)
{
	for (size_t i = 0; i < ahead->count; i++)
		if (ahead->workers[i].segment == segment)
			return &ahead->workers[i];
	return NULL;
}

bool log_ahead_enter(struct log_ahead *ahead, const uint64_t *segments, size_t count, uint64_t size)
{
	pthread_mutex_lock(&ahead->lock);
	for (struct ahead_worker *worker = ahead->workers; worker < ahead->workers + ahead->count;
	     worker++)
		if (worker->segment && (!count || worker->segment < *segments))
			dismiss(ahead, worker);
	for (size_t i = 0; i < count; i++) {
		struct ahead_worker *idle =
			worker_of(ahead, segments[i]) ? NULL : worker_of(ahead, 0);

		if (!idle)
			continue;
		idle->reader->in.source.file_size = size;
		log_reader_restart(idle->reader, idle->segment = segments[i], 0);
		idle->is_busy = true;
	}
	ahead->current = count ? worker_of(ahead, *segments) : NULL;
	put_aside_current(ahead);
	pthread_cond_broadcast(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	return ahead->current;
}

void log_ahead_cancel(struct log_ahead *ahead)
{
	if (ahead)
		log_ahead_enter(ahead, NULL, 0, 0);
}

const struct replayed_run *log_ahead_take(struct log_ahead *ahead, struct qbdt_error *error)
{
	struct ahead_worker *worker = ahead->current;
	const struct replayed_run *run;

	if (!ahead->batch || ahead->taken == ahead->batch->size) {
		pthread_mutex_lock(&ahead->lock);
		put_aside_current(ahead);
		while (!worker->ready_count && worker->is_busy)
			pthread_cond_wait(&ahead->changed, &ahead->lock);
		ahead->batch = STAILQ_FIRST(&worker->ready);
		if (ahead->batch) {
			STAILQ_REMOVE_HEAD(&worker->ready, link);
			worker->ready_count--;
			pthread_cond_broadcast(&ahead->changed);
		} else {
			*error = worker->reader->error;
		}
		pthread_mutex_unlock(&ahead->lock);
		ahead->taken = 0;
	}
	if (!ahead->batch)
		return NULL;
	run = (const void *)(ahead->batch->runs.bytes + ahead->taken);
	ahead->taken += sizeof(*run) + run->size;
	return run;
}

void log_ahead_destroy(struct log_ahead *ahead)
{
	if (!ahead)
		return;
	log_ahead_cancel(ahead);
	pthread_mutex_lock(&ahead->lock);
	ahead->is_closing = true;
	pthread_cond_broadcast(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	for (size_t i = 0; i < ahead->count; i++) {
		pthread_join(ahead->workers[i].thread, NULL);
		log_reader_close(ahead->workers[i].reader);
	}
	while ((ahead->batch = STAILQ_FIRST(&ahead->spare))) {
		STAILQ_REMOVE_HEAD(&ahead->spare, link);
		free(ahead->batch->runs.bytes);
		free(ahead->batch);
	}
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	free(ahead);
}
