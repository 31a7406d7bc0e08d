/* SPDX-License-Identifier: MIT */
/* What `tiptoe doctor` has found, for people or as JSON. */
#ifndef TIPTOE_DIAGNOSIS_H
#define TIPTOE_DIAGNOSIS_H

#include <jansson.h>
#include <stdbool.h>

#include "util/report.h"

/* What a user cannot do while something is missing. */
#define STOPS_ALL "all recording"
#define STOPS_INSTRUCTIONS "recording instructions"
#define STOPS_TRIGGERS "triggers"
#define STOPS_SYSCALLS_ONLY "--syscalls-only"
#define STOPS_CGROUP "--cgroup"

struct diagnosis {
	const char *check; /* that the next findings belong to */
	json_t *list;
	unsigned int missing;
};

/* @stops is NULL unless something is missing. */
void diagnosis_add(struct diagnosis *diagnosis, const char *status, const char *stops,
		   const char *format, ...) PRINTF_LIKE(4);

#define diagnosis_well(diagnosis, ...) diagnosis_add(diagnosis, "ok", NULL, __VA_ARGS__)
#define diagnosis_missing(diagnosis, ...) diagnosis_add(diagnosis, "missing", __VA_ARGS__)
/* What is not in the way now, or cannot be seen from here. */
#define diagnosis_note(diagnosis, ...) diagnosis_add(diagnosis, "note", NULL, __VA_ARGS__)

/* Goes with the last finding. */
void diagnosis_fix(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);

void diagnosis_print(const struct diagnosis *diagnosis, bool json);

#endif
