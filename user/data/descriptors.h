/* SPDX-License-Identifier: MIT */
/* Which file each descriptor stands for, and how far it has been read, from system calls. */
#ifndef TIPTOE_DESCRIPTORS_H
#define TIPTOE_DESCRIPTORS_H

#include <jansson.h>

#include "data/flows.h"

/* A system call that has returned. */
struct call {
	const char *name; /* "" if unknown */
	uint64_t args[QBDT_SVC_ARGS];
	size_t arg_count;
	uint64_t result;
	const json_t *meta; /* may be NULL */
};

struct file_position {
	uint32_t file; /* an id from 1; 0 if there is no file */
	uint64_t offset;
};

struct opened_file {
	char *path; /* printable, as it was opened; NULL if the trace does not show that */
	uint32_t fd;
	uint64_t position;
};

/* Starts zeroed. */
struct descriptors {
	struct opened_file *files; /* by id, less 1 */
	size_t file_count, file_capacity;
	uint32_t *ids; /* by descriptor */
	size_t id_capacity;
};

/* Takes in @call. Returns where the bytes that it read or mapped begin. */
struct file_position descriptors_follow(struct descriptors *all, const struct call *call);

/* After system calls that are not recorded, any descriptor may stand for anything. */
void descriptors_forget(struct descriptors *all);
void descriptors_free(struct descriptors *all);

#endif
