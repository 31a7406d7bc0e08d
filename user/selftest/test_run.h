/* SPDX-License-Identifier: MIT */
/* One recording of a fixture, made by "tiptoe record" as a user would. */
#ifndef TIPTOE_TEST_RUN_H
#define TIPTOE_TEST_RUN_H

#include <signal.h>

#include "selftest/parsed_trace.h"

#define RUN_OPTIONS 3

struct test_run {
	const char *engine; /* as the .meta calls it */
	const char *program; /* see fixture_program() */
	const char *options[RUN_OPTIONS];
	bool attaches; /* to the program, once that runs; otherwise the recorder starts it */
	const char *path;
	uint64_t timeout_ms;

	/* What came of it */
	int program_status; /* as a shell gives it */
	bool has_parsed;
	struct parsed_trace parsed;
};

/* SIGALRM once a test run has run out of time, or the signal that asked us to end. Else 0. */
extern volatile sig_atomic_t test_run_ending;

void test_run_take_signals(void);

/* If the recorder or the program has anything to complain of, that becomes KTAP notes. */
void test_run_run(struct test_run *run);

/* "PROGRAM+0xOFFSET" for something in this program. The caller frees it. */
char *test_run_location(const void *address);

#endif
