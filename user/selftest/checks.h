/* SPDX-License-Identifier: MIT */
/* Each checks a test run's parsed trace against its fixture, and says in a KTAP note what differs. */
#ifndef TIPTOE_SELFTEST_CHECKS_H
#define TIPTOE_SELFTEST_CHECKS_H

#include "selftest/test_run.h"

#define ATTACHED_INSTRUCTIONS 2000

enum check_recording {
	TOUR,
	TRIGGER, /* "walks", with the first hit skipped */
	WATCH, /* "walks" */
	ATTACH /* "spin" */
};

/* Those of one recording are together. The last has no name. */
extern const struct selftest_check {
	const char *name;
	bool (*passes)(const struct test_run *run);
	enum check_recording recording;
	bool needs_instructions;
} selftest_checks[];

#endif
