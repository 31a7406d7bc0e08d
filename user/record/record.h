/* SPDX-License-Identifier: MIT */
/* Records a program that it runs, or targets that run already. */
#ifndef TIPTOE_RECORD_H
#define TIPTOE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "record/filters/filter_location.h"
#include "util/alloc.h"

#define RECORD_MIN_BYTES (32 << 10)
#define RECORD_MAX_LAST 1000000000

struct record_observer;

struct record_options {
	/* The target is one of these five. */
	char **command;
	struct tiptoe_target *tasks;
	size_t task_count;
	char *cgroup;
	char *uid;
	char *package;

	char *run_as;
	char *output;
	char *output_shown; /* its name in messages */
	uint32_t qbdt_version;
	int zstd_level;
	uint64_t max_instructions; /* 0 for no limit, as for @duration_ms */
	uint64_t duration_ms;
	uint64_t max_bytes;
	uint64_t last; /* 0 to keep all */
	uint64_t buffer_size; /* 0 to suit the machine */
	uint32_t max_stall_ms;
	bool run_ahead; /* the fast engine */
	bool keeps_log; /* --format log */
	bool follow_children;
	bool parallel;
	bool syscalls_only;
	bool in_background;
	bool json;

	struct locations locations;
	uint64_t skip_hits, max_hits;
	bool starts_all, leaves_program;
	bool run_outside;
	bool snapshot;
	bool all_syscalls;
};

/* Whether the targets are all that fit a rule, now or later. */
static inline bool record_has_rule(const struct record_options *options)
{
	return options->cgroup || options->uid || options->package;
}

static inline bool record_has_filter(const struct record_options *options)
{
	return options->locations.count || options->snapshot;
}

/* For --daemon. The caller frees it. */
static inline char *record_log_path(const struct record_options *options)
{
	return xasprintf("%s.log", options->output);
}

/*
 * Returns 0, or our exit status after reporting a failure. *@program_status is left alone unless
 * there is a program and it has ended. @observer may be NULL.
 */
int record_run(const struct record_options *options, struct record_observer *observer,
	       int *program_status);

#endif
