/* SPDX-License-Identifier: MIT */
/* Checks a trace's structure and the four rules that docs/reference/reading.md states. */
#ifndef TIPTOE_VERIFY_H
#define TIPTOE_VERIFY_H

#include "trace/cursor.h"

#define MAX_NAMED_VIOLATIONS 10

enum rule {
	RULE_STRUCTURE,
	RULE_FLOW,
	RULE_MEMORY,
	RULE_ANCHORS,
	RULE_COUNT,
	RULES
};

struct rule_result {
	uint64_t checked; /* things that the rule was applied to */
	uint64_t explained; /* of those, differences that an event or a race explains */
	uint64_t violations;
	struct violation {
		struct cursor_inst inst; /* need not exist */
		char *message;
	} first[MAX_NAMED_VIOLATIONS];
	const char *skipped; /* why the rule could not be applied, or NULL */
};

struct verdict {
	struct cursor *cursor;
	struct rule_result rules[RULES];
};

/* Returns -1, after reporting why, if the file cannot be read as a trace. */
int verify(const struct trace *trace, struct verdict *verdict);
bool verdict_is_good(const struct verdict *verdict);
void verdict_free(struct verdict *verdict);

#endif
