// SPDX-License-Identifier: MIT
#include "record/daemon/pipeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "record/targets/attach.h"
#include "record/writing/output_files.h"
#include "trace/paths.h"

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
		   const struct arch *arch, struct source *source, struct record_observer *observer)
{
	struct writer_context context = {
		.options = options,
		.arch = arch,
		.source = source,
		.images = &pipeline->images,
		.observer = observer,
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
	vfork_writes_destroy(&pipeline->vfork_writes);
	filter_destroy(&pipeline->filter);
	image_cache_destroy(&pipeline->images);
}
