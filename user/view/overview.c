// SPDX-License-Identifier: MIT
#include "view/overview.h"

#include <signal.h>
#include <stdlib.h>

#include "state/index_builder.h"
#include "trace/cursor.h"

#define FIRST_STRIDE 32

static struct overview overview;
static struct trace_options own_options;
static const char *own_path;

static void note_progress(const char *activity, uint64_t done, uint64_t total)
{
	(void)activity;
	overview.percent = total ? (unsigned int)(100.0 * (double)done / (double)total) : 0;
}

/* Coarsely at first, so that a long run has a picture soon. */
static void take_samples(struct cursor *cursor, uint64_t count)
{
	for (size_t stride = FIRST_STRIDE; stride; stride /= 2) {
		for (size_t i = 0; i < OVERVIEW_SAMPLES; i += stride) {
			struct overview_sample *sample = &overview.samples[i];
			const struct cursor_item *item =
				sample->is_taken ? NULL :
						   cursor_go_to(cursor, (__uint128_t)count * i /
										OVERVIEW_SAMPLES);

			if (!item)
				continue;
			sample->tid = item->record->tid;
			sample->module = cursor_module_at(cursor, item->record->pc);
			sample->is_taken = true;
		}
	}
}

static void *work(void *unused)
{
	const struct trace *trace = overview.trace = trace_open(own_path, &own_options);
	const struct index_file *index = trace ? index_obtain(trace, true) : NULL;
	struct cursor *cursor = index ? cursor_open(trace, 0) : NULL;

	overview.is_indexed = cursor;
	if (cursor)
		take_samples(cursor, index->summary.instructions);
	cursor_close(cursor);
	overview.is_done = true;
	return unused;
}

struct overview *overview_start(const char *path, const struct trace_options *options)
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	own_path = path;
	own_options = *options;
	own_options.show_progress = note_progress;
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, work, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		return &overview;
	report_error("cannot start a thread: %s", strerror(error));
	return NULL;
}

const struct overview_sample *overview_at(const struct overview *overview, int part, int parts)
{
	for (int i = part * OVERVIEW_SAMPLES / parts; i >= 0; i--)
		if (overview->samples[i].is_taken)
			return &overview->samples[i];
	return NULL;
}
