/* SPDX-License-Identifier: MIT */
/* Each checks a test run's parsed trace against its fixture, and says in a KTAP note what differs. */
#ifndef TIPTOE_SELFTEST_CHECKS_H
#define TIPTOE_SELFTEST_CHECKS_H

#include "selftest/test_run.h"

#define ATTACHED_INSTRUCTIONS 2000

/* The program ran as it does alone, on the engine asked for, and its trace verifies. */
bool check_recording(const struct test_run *run);

/* Of "tour" */
bool check_pcs(const struct test_run *run);
bool check_registers(const struct test_run *run);
bool check_memory(const struct test_run *run);
bool check_calls(const struct test_run *run);
bool check_signal(const struct test_run *run);
bool check_fault(const struct test_run *run);
bool check_threads(const struct test_run *run);
bool check_child(const struct test_run *run);

/* Of "walks", with the first hit skipped; of the same with a watch; and of "spin". */
bool check_trigger(const struct test_run *run);
bool check_watch(const struct test_run *run);
bool check_attach(const struct test_run *run);

#endif
