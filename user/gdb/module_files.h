/* SPDX-License-Identifier: MIT */
/*
 * The files on this machine that are the very ones which ran. A trace is not trusted, so its paths
 * lead only to ELF files that have its build ids.
 */
#ifndef TIPTOE_MODULE_FILES_H
#define TIPTOE_MODULE_FILES_H

#include "symbols/image.h"
#include "trace/trace.h"

struct module_file {
	int fd; /* -1 if there is none */
	uint64_t offset, size; /* of the ELF file in it */
	struct image image;
};

struct module_files {
	const struct trace *trace;
	const struct trace_options *options;
	char **roots; /* that may have the target's files under their own paths */
	size_t root_count, root_capacity;
	char *guest; /* the directory of the guests of this architecture, or NULL */
	struct module_file **found; /* by the module's index; NULL until it is asked for */
};

/* @options has to outlast it. */
void module_files_init(struct module_files *files, const struct trace *trace,
		       const struct trace_options *options);
void module_files_free(struct module_files *files);

/* Whether it was loaded from a file, unlike [anon] and [vdso]. */
bool module_is_file(const struct module *module);

/* NULL if there is none. @module may be NULL too. */
const struct module_file *module_files_get(struct module_files *files, const struct module *module);

/* The program, or NULL. */
const struct module *module_files_program(const struct module_files *files);

/* Says which are missing, and how to supply them. */
void module_files_warn(struct module_files *files);

#endif
