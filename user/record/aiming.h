/* SPDX-License-Identifier: MIT */
/*
 * The stage of an aimed recording. It answers the module's questions, names callees, and passes on
 * nothing of a process until some of it is recorded, so that one that only waits gets no file.
 */
#ifndef TIPTOE_AIMING_H
#define TIPTOE_AIMING_H

#include "record/image_cache.h"
#include "record/omissions.h"
#include "record/planner.h"
#include "record/source.h"

struct aiming {
	const struct record_options *options;
	struct source *source;
	struct image_cache *images;
	struct omissions *omissions;
	struct chunk_sink next;
	struct planner planner;
	void *processes; /* a tree */
	struct bytes out;
	uint64_t plans; /* given so far */
};

/* Puts itself between @source and the sink that it had. */
void aiming_init(struct aiming *aiming, const struct record_options *options, struct source *source,
		 struct image_cache *images, struct omissions *omissions);
void aiming_destroy(struct aiming *aiming);

/* A struct tiptoe_leave that is passed on has these in place of what the module put there. */
#define LEAVE_FUNCTION(leave) ((leave)->question.kind) /* a library_call_index() */
#define LEAVE_CALLEE(leave) ((leave)->slots[0])
#define LEAVE_IMPORT(leave) ((leave)->slots[1]) /* a struct lazy_import's address, or 0 */

#endif
