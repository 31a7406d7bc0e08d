/* SPDX-License-Identifier: MIT */
/* Results on standard output, as Linux's Documentation/dev-tools/ktap.rst specifies them. */
#ifndef TIPTOE_KTAP_H
#define TIPTOE_KTAP_H

#include <stdbool.h>
#include <stddef.h>

#include "util/report.h"

struct ktap_totals {
	unsigned int passed, failed, skipped;
};

/* Begins @count tests. Within those, it begins one that has @count tests of its own. */
void ktap_begin(const char *name, size_t count);

/* Ends that inner one, which has failed if any of its own did. */
void ktap_end(const char *name);

void ktap_result(const char *name, bool passed);
void ktap_skip(const char *name, const char *reason);

/* A line about the next result. Returns false, so that a failing check can end with it. */
bool ktap_note(const char *format, ...) PRINTF_LIKE(1);

/* Of the innermost tests. */
struct ktap_totals ktap_totals(void);

#endif
