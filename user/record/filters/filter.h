/* SPDX-License-Identifier: MIT */
/*
 * The stage of a recording with triggers or a scope. It replies to the module's upcalls, names callees, and passes on
 * nothing of a process until some of it is recorded, so that one that only waits gets no file.
 */
#ifndef TIPTOE_FILTER_H
#define TIPTOE_FILTER_H

#include "record/filters/filter_builder.h"
#include "record/images/image_cache.h"
#include "record/sources/source.h"
#include "record/writing/omissions.h"

struct filter {
	const struct record_options *options;
	struct source *source;
	struct image_cache *images;
	struct omissions *omissions;
	struct chunk_sink next;
	struct filter_builder builder;
	struct map processes;
	struct bytes out;
	uint64_t tables; /* given so far */
};

/* Puts itself between @source and the sink that it had. */
void filter_init(struct filter *filter, const struct record_options *options, struct source *source,
		 struct image_cache *images, struct omissions *omissions);
void filter_destroy(struct filter *filter);

#endif
