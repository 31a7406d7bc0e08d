// SPDX-License-Identifier: MIT
#include "record/pipeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "record/attach.h"
#include "record/output_files.h"
#include "trace/paths.h"

void pipeline_init(struct pipeline *pipeline, const struct record_options *options,
		   const struct arch *arch, struct source *source, struct witness *witness)
{
	struct space_context context = {
		.options = options,
		.arch = arch,
		.source = source,
		.images = &pipeline->images,
		.witness = witness,
	};

	/* A child's first chunk can come before its parent's. One that is aimed at may have none. */
	if (options->task_count && !record_is_aimed(options))
		context.named_pid = process_of_thread(options->tasks[0].id);
	image_cache_init(&pipeline->images, locations_have_scope(&options->locations));
	spaces_init(&pipeline->spaces, &context, options->output, attach_needs_directory(options));
	source->sink = (struct chunk_sink){ spaces_add_chunk, &pipeline->spaces };
	if (options->max_bytes)
		budget_init(&pipeline->budget, options->max_bytes, &pipeline->spaces);
	if (options->last)
		last_init(&pipeline->last, options->last, &pipeline->spaces);
	if (witness) {
		witness->next = source->sink;
		source->sink = (struct chunk_sink){ witness->see_chunk, witness };
	}
	if (record_is_aimed(options))
		aiming_init(&pipeline->aiming, options, source, &pipeline->images,
			    &pipeline->spaces.omissions);
	else if (source->has_instructions)
		borrowed_init(&pipeline->borrowed, source);
}

int pipeline_save(struct pipeline *pipeline)
{
	const struct spaces *own = &pipeline->spaces;
	char *path = paths_of_saved(own->output, own->is_directory, ++pipeline->saves);
	struct spaces saved;
	int result;

	spaces_init(&saved, &own->context, path, own->is_directory);
	saved.context.witness = NULL;
	saved.stop_reason = REASON_SAVED;
	result = own->is_directory ? output_prepare_directory(path) : 0;
	result = result ?: last_save(&pipeline->last, &saved);
	result |= spaces_finish(&saved);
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
	int result = last_save(&pipeline->last, &pipeline->spaces);

	return spaces_finish(&pipeline->spaces) | result;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	json_decref(pipeline->spaces.first_end);
	free(pipeline->spaces.context.failure);
	budget_destroy(&pipeline->budget);
	last_destroy(&pipeline->last);
	borrowed_destroy(&pipeline->borrowed);
	aiming_destroy(&pipeline->aiming);
	image_cache_destroy(&pipeline->images);
}
