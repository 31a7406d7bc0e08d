/* SPDX-License-Identifier: MIT */
/* One recording of a known program, made by "tiptoe record" as a user would. */
#ifndef TIPTOE_TRIAL_H
#define TIPTOE_TRIAL_H

#include <signal.h>

#include "selftest/evidence.h"

#define TRIAL_OPTIONS 3

struct trial {
	const char *engine; /* as the .meta calls it */
	const char *program; /* see known_program() */
	const char *options[TRIAL_OPTIONS];
	bool attaches; /* to the program, once that runs; otherwise the recorder starts it */
	const char *path;
	uint64_t timeout_ms;

	/* What came of it */
	int program_status; /* as a shell gives it */
	bool has_evidence;
	struct evidence evidence;
};

/* SIGALRM once a trial has run out of time, or the signal that asked us to end. Else 0. */
extern volatile sig_atomic_t trial_ending;

void trial_take_signals(void);

/* If the recorder or the program has anything to complain of, that becomes KTAP notes. */
void trial_run(struct trial *trial);

/* "PROGRAM+0xOFFSET" for something in this program. The caller frees it. */
char *trial_location(const void *address);

#endif
