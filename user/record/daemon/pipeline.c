// SPDX-License-Identifier: MIT
#include "record/daemon/pipeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "record/targets/attach.h"
#include "record/writing/output_files.h"
#include "trace/paths.h"

#define SLICE_NS (4 * NS_PER_MS) /* a thread may be waiting for our answer */
#define BACKLOG_SECONDS 20
#define FIRST_RATE 1000000 /* instructions a second, until it has been measured */
#define RATE_MEMORY_NS (2 * NS_PER_SECOND)
#define LEAST_LEAD (1 << 17)
#define MAX_ENDED 8

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
		   const struct arch *arch, struct source *source, struct record_observer *observer)
{
	struct writer_context context = {
		.options = options,
		.arch = arch,
		.source = source,
		.images = &pipeline->images,
		.observer = observer,
		/* These two need each instruction as it comes. */
		.has_runs = source->has_runs && !observer && !options->max_bytes,
	};

	/* A child's first chunk can come before its parent's. One with a filter may have none. */
	if (options->task_count && !record_has_filter(options))
		context.named_pid = attach_process_of(options->tasks[0].id);
	image_cache_init(&pipeline->images, locations_have_scope(&options->locations));
	writer_set_init(&pipeline->writers, &context, options->output,
			attach_needs_directory(options));
	source->sink = (struct chunk_sink){ writer_set_add_chunk, &pipeline->writers };
	if (options->max_bytes)
		budget_init(&pipeline->budget, options->max_bytes, &pipeline->writers);
	if (options->last)
		last_init(&pipeline->last, options->last, &pipeline->writers);
	if (observer) {
		observer->next = source->sink;
		source->sink = (struct chunk_sink){ observer->see_chunk, observer };
	}
	if (record_has_filter(options))
		filter_init(&pipeline->filter, options, source, &pipeline->images,
			    &pipeline->writers.omissions);
	else if (source->has_instructions)
		vfork_writes_init(&pipeline->vfork_writes, source);
	if (source->has_runs && (!context.has_runs || !record_has_filter(options)))
		run_expander_init(&pipeline->expander, &source->sink, !context.has_runs);
	if (source->has_runs)
		source->operations->allow(source, LEAST_LEAD);
}

/* So that closing takes no longer than BACKLOG_SECONDS, at the rate of late. */
static int64_t lead(const struct pipeline *pipeline, struct writer_backlog backlog)
{
	const uint64_t rate = (pipeline->expanded + FIRST_RATE / 10) * NS_PER_SECOND /
			      (pipeline->expanding_ns + NS_PER_SECOND / 10);
	const uint64_t most = MAX(rate * BACKLOG_SECONDS, LEAST_LEAD);

	if (!pipeline->writers.context.has_runs)
		return LEAST_LEAD;
	return (int64_t)(backlog.ended > MAX_ENDED ? 0 : most) - (int64_t)backlog.instructions;
}

int pipeline_catch_up(struct pipeline *pipeline)
{
	struct source *source = pipeline->writers.context.source;
	struct writer_backlog before, after;
	uint64_t start;
	int result;

	if (!source->has_runs)
		return 0;
	start = clock_ns();
	before = writer_set_backlog(&pipeline->writers);
	result = writer_set_expand(&pipeline->writers, start + SLICE_NS);
	after = writer_set_backlog(&pipeline->writers);
	if (result > 0) {
		pipeline->expanded += before.instructions - after.instructions;
		pipeline->expanding_ns += clock_ns() - start;
	}
	if (pipeline->expanding_ns > RATE_MEMORY_NS) {
		pipeline->expanded /= 2;
		pipeline->expanding_ns /= 2;
	}
	source->operations->allow(source, lead(pipeline, after));
	return result;
}

int pipeline_save(struct pipeline *pipeline)
{
	const struct writer_set *own = &pipeline->writers;
	char *path = paths_of_saved(own->output, own->is_directory, ++pipeline->saves);
	struct writer_set saved;
	int result;

	writer_set_init(&saved, &own->context, path, own->is_directory);
	saved.context.observer = NULL;
	saved.stop_reason = REASON_SAVED;
	result = own->is_directory ? output_prepare_directory(path) : 0;
	result = result ?: last_save(&pipeline->last, &saved);
	result |= writer_set_finish(&saved);
	if (!result && saved.totals.files)
		report_note("saved %" PRIu64 " instructions in %s", saved.totals.instructions,
			    path);
	else if (!result)
		report_note("there is nothing to save yet");
	json_decref(saved.first_end);
	free(path);
	return result;
}

int pipeline_finish(struct pipeline *pipeline)
{
	/* Processes are left only if the recorder is giving up. */
	int result = last_save(&pipeline->last, &pipeline->writers);

	return writer_set_finish(&pipeline->writers) | result;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	json_decref(pipeline->writers.first_end);
	free(pipeline->writers.context.failure);
	budget_destroy(&pipeline->budget);
	last_destroy(&pipeline->last);
	run_expander_destroy(&pipeline->expander);
	vfork_writes_destroy(&pipeline->vfork_writes);
	filter_destroy(&pipeline->filter);
	image_cache_destroy(&pipeline->images);
}
