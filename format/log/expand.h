/* SPDX-License-Identifier: MIT */
/* A short way from a replay's records to QBDT, for the usual instructions. */
#ifndef TIPTOE_EXPAND_H
#define TIPTOE_EXPAND_H

#include "qbdt.h"

/*
 * Appends the records from *@next on, as qbdt_writer_append() would, and returns how many. Leaves
 * *@next at the last before @end, or else at the first that needs that function.
 */
size_t log_expand_usual(struct qbdt_writer *writer, const uint8_t **next, const uint8_t *end);

#endif
