/* SPDX-License-Identifier: MIT */
/* Records fixtures, checks their traces, and prints KTAP. */
#ifndef TIPTOE_SELFTEST_H
#define TIPTOE_SELFTEST_H

#include <stdbool.h>
#include <stdint.h>

enum selftest_engine {
	SELFTEST_STEP,
	SELFTEST_FAST,
	SELFTEST_SYSCALLS,
	SELFTEST_ENGINES
};

extern const char *const selftest_engine_names[SELFTEST_ENGINES];

struct selftest_options {
	unsigned int engines; /* a bit for each; 0 means all that the machine has */
	uint64_t timeout_ms; /* of each recording */
};

/* Whether it ran to its end, and nothing failed. */
bool selftest_run(const struct selftest_options *options);

#endif
