/* SPDX-License-Identifier: MIT */
/* Records a program that it runs, or targets that run already. */
#ifndef TIPTOE_RECORD_H
#define TIPTOE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "record/location.h"
#include "vm/vm.h"

struct record_options {
	/* The target is one of these four. */
	char **command;
	struct tiptoe_target *tasks;
	size_t task_count, task_capacity;
	const char *cgroup;
	const char *uid;

	const char *run_as;
	const char *output;
	const char *output_shown; /* its name in messages */
	uint32_t qbdt_version;
	int zstd_level;
	uint64_t max_instructions; /* 0 for no limit, as for @duration_ms */
	uint64_t duration_ms;
	uint64_t max_bytes;
	uint64_t last; /* 0 to keep all */
	uint64_t buffer_size; /* 0 to suit the machine */
	uint32_t max_stall_ms;
	bool run_ahead; /* the fast engine */
	bool follow_children;
	bool syscalls_only;
	bool in_background;
	bool json;

	struct locations locations;
	uint64_t skip_hits, max_hits;
	bool run_outside;
	bool snapshot;
	bool all_syscalls;
};

static inline bool record_is_aimed(const struct record_options *options)
{
	return options->locations.count || options->snapshot;
}

/* Both return the exit status, having reported any failure. */
int record_run(const struct record_options *options);

/* @passed_on are the options for the guest's own tiptoe record, and end in NULL. */
int record_in_guest(const struct record_options *options, struct vm_options *guest,
		    char *const passed_on[]);

#endif
