// SPDX-License-Identifier: MIT
#include "read_ahead.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/sysinfo.h>

#include "log_reader.h"

#define BATCH_SIZE (1 << 19)
#define MAX_BATCHES 8 /* that one thread has ready */

struct run_batch {
	STAILQ_ENTRY(run_batch) link;
	size_t size, capacity;
	uint8_t runs[] __attribute__((aligned(8)));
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
	struct run_batch *spare; /* a large allocation costs its page faults each time */
};

struct log_ahead {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool is_closing;
	size_t count;
	struct ahead_worker workers[LOG_MAX_AHEAD];

	/* The caller's. */
	struct ahead_worker *current;
	struct run_batch *batch;
	size_t taken; /* bytes of that */
};

/* Hands over @full, which may be NULL. Returns an empty one, or NULL if the work is to end. */
static struct run_batch *exchange(struct ahead_worker *worker, struct run_batch *full,
				  size_t needed)
{
	struct log_ahead *ahead = worker->ahead;
	struct run_batch *empty;
	bool is_over;

	pthread_mutex_lock(&ahead->lock);
	if (full) {
		STAILQ_INSERT_TAIL(&worker->ready, full, link);
		worker->ready_count++;
		pthread_cond_broadcast(&ahead->changed);
	}
	while (needed && worker->ready_count >= MAX_BATCHES && !worker->is_cancelled)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	is_over = !needed || worker->is_cancelled;
	empty = is_over ? NULL : worker->spare;
	worker->spare = is_over ? worker->spare : NULL;
	pthread_mutex_unlock(&ahead->lock);
	if (is_over)
		return NULL;
	if (!empty || empty->capacity < needed) {
		const size_t capacity = needed > BATCH_SIZE ? needed : BATCH_SIZE;

		free(empty);
		empty = malloc(sizeof(*empty) + capacity);
		if (!empty) {
			qbdt_fail_errno(&worker->reader->error, worker->segment,
					"cannot replay the log");
			return NULL;
		}
		empty->capacity = capacity;
	}
	empty->size = 0;
	return empty;
}

static void replay_segment(struct ahead_worker *worker)
{
	struct log_reader *reader = worker->reader;
	struct run_batch *batch = NULL;

	while (log_reader_settle(reader) && reader->segment == worker->segment) {
		struct replayed_run *run;
		size_t size;

		log_reader_take_entry(reader, 0);
		if (!log_reader_is_in_run(reader))
			continue;
		size = reader->run_end - reader->run_at;
		if ((!batch || batch->size + sizeof(*run) + size > batch->capacity) &&
		    !(batch = exchange(worker, batch, sizeof(*run) + size)))
			return;
		run = (void *)(batch->runs + batch->size);
		memcpy(run + 1, reader->run_at, size);
		log_reader_pass_run(reader);
		*run = (struct replayed_run){ size, reader->in.history.pc, *reader->state };
		batch->size += sizeof(*run) + size;
	}
	exchange(worker, batch, 0);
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
	for (; ahead->count < cpus && ahead->count < LOG_MAX_AHEAD; ahead->count++) {
		struct ahead_worker *worker = &ahead->workers[ahead->count];

		worker->ahead = ahead;
		STAILQ_INIT(&worker->ready);
		worker->reader = log_reader_open(fd, &ignored);
		if (worker->reader)
			worker->reader->walk_start = UINT64_MAX;
		if (!worker->reader || pthread_create(&worker->thread, NULL, work, worker)) {
			log_reader_close(worker->reader);
			break;
		}
	}
	return ahead;
}

/* With the lock. */
static void dismiss(struct log_ahead *ahead, struct ahead_worker *worker)
{
	struct run_batch *batch;

	worker->is_cancelled = true;
	pthread_cond_broadcast(&ahead->changed);
	while (worker->is_busy)
		pthread_cond_wait(&ahead->changed, &ahead->lock);
	while ((batch = STAILQ_FIRST(&worker->ready))) {
		STAILQ_REMOVE_HEAD(&worker->ready, link);
		free(batch);
	}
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
	pthread_cond_broadcast(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	free(ahead->batch);
	ahead->batch = NULL;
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
		free(worker->spare);
		worker->spare = ahead->batch;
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
	run = (const void *)(ahead->batch->runs + ahead->taken);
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
		free(ahead->workers[i].spare);
	}
	pthread_cond_destroy(&ahead->changed);
	pthread_mutex_destroy(&ahead->lock);
	free(ahead);
}
