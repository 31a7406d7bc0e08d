/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_AT_H
#define TIPTOE_AT_H

#include "read/selection.h"

struct at_options {
	struct selection selection; /* the first instruction that it takes is shown */
	const char **places; /* of memory, each LOC[/BYTES] or REGISTER[+0xOFFSET][/BYTES] */
	size_t place_count;
	const char *raw_path; /* where the bytes go in place of the listing, or NULL */
	bool json;
};

/* Prints the state before an instruction of the trace at @path. Returns -1 after reporting. */
int at_show(const char *path, const struct at_options *options);

#endif
