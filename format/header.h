/* SPDX-License-Identifier: MIT */
#ifndef QBDT_HEADER_H
#define QBDT_HEADER_H

#include "layout.h"

/* Returns 0 if the first @size bytes of a file, in @header, begin a trace that we can read. */
int qbdt_header_check(const struct disk_header *header, size_t size, struct qbdt_error *error);

/* Checks a writer's @options too. Returns 0 or -1. */
int qbdt_header_make(struct disk_header *header, const struct qbdt_writer_options *options,
		     struct qbdt_error *error);
void qbdt_header_set_module(struct disk_header *header, const struct qbdt_module *module);

#endif
