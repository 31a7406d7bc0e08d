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

void diagnosis_well(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);

/* What is not in the way now, or cannot be seen from here. */
void diagnosis_note(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);
void diagnosis_missing(struct diagnosis *diagnosis, const char *stops, const char *format, ...)
	PRINTF_LIKE(3);

/* Goes with the last finding. */
void diagnosis_fix(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);

void diagnosis_print(const struct diagnosis *diagnosis, bool json);

#endif
