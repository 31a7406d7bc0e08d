/* SPDX-License-Identifier: MIT */
#ifndef QBDT_HEADER_H
#define QBDT_HEADER_H

#include "layout.h"

/* Returns 0 if the first @size bytes of a file, in @header, begin a trace that we can read. */
int qbdt_header_check(const struct disk_header *header, size_t size, struct qbdt_error *error);

#endif
