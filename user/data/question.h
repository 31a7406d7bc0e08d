/* SPDX-License-Identifier: MIT */
/* What `tiptoe origin` and `tiptoe taint` are asked. */
#ifndef TIPTOE_QUESTION_H
#define TIPTOE_QUESTION_H

#include "read/selection.h"

#define DEFAULT_LIMIT 40

struct question {
	const char *path;
	uint64_t n;
	const char *value; /* REG or LOC, with or without /BYTES */
	bool after; /* instruction @n, instead of before it */
	bool follows_addresses;
	uint64_t limit; /* on the steps, and on the findings of each kind */
	bool fits_screen; /* no limit was given, and the answer is text */
	bool lists_all; /* of the findings */
	bool json;
	struct selection selection; /* of the steps to list */
};

/* Each prints the answer, and returns 0, or -1 after reporting why not. */
int origin_answer(const struct question *question);
int taint_answer(const struct question *question);

#endif
