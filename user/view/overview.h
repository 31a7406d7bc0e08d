/* SPDX-License-Identifier: MIT */
/* Behind the screen, a thread builds the index and then samples the whole run for the timeline. */
#ifndef TIPTOE_OVERVIEW_H
#define TIPTOE_OVERVIEW_H

#include <stdatomic.h>

#include "trace/trace.h"

#define OVERVIEW_SAMPLES 512

struct overview {
	const struct trace *trace; /* the thread's own until it is indexed */
	atomic_uint percent;
	atomic_bool is_indexed, is_done;
	struct overview_sample {
		uint64_t tid;
		const struct module *module;
		atomic_bool is_taken;
	} samples[OVERVIEW_SAMPLES];
};

/* There is one in a process, and it runs until that ends. Reports why not, and returns NULL. */
struct overview *overview_start(const char *path, const struct trace_options *options);

/* The sample of that part of the run, or the nearest before it; NULL if there is none yet. */
const struct overview_sample *overview_at(const struct overview *overview, int part, int parts);

#endif
