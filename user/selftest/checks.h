/* SPDX-License-Identifier: MIT */
/* Each holds a trial that has evidence to what is known, and says in a KTAP note what differs. */
#ifndef TIPTOE_SELFTEST_CHECKS_H
#define TIPTOE_SELFTEST_CHECKS_H

#include "selftest/trial.h"

#define ATTACHED_INSTRUCTIONS 2000

/* The program ran as it does alone, on the engine asked for, and its trace verifies. */
bool check_recording(const struct trial *trial);

/* Of "tour" */
bool check_pcs(const struct trial *trial);
bool check_registers(const struct trial *trial);
bool check_memory(const struct trial *trial);
bool check_calls(const struct trial *trial);
bool check_signal(const struct trial *trial);
bool check_fault(const struct trial *trial);
bool check_threads(const struct trial *trial);
bool check_child(const struct trial *trial);

/* Of "walks", with the first hit skipped; of the same with a watch; and of "spin". */
bool check_trigger(const struct trial *trial);
bool check_watch(const struct trial *trial);
bool check_attach(const struct trial *trial);

#endif
