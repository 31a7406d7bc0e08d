/* SPDX-License-Identifier: MIT */
/* What the user sees of a recording, on standard error. */
#ifndef TIPTOE_SUMMARY_H
#define TIPTOE_SUMMARY_H

#include "record/spaces.h"

/* A line that overwrites itself; for a terminal. */
void summary_show_progress(const struct spaces *spaces);
void summary_clear_progress(void);

/* After spaces_finish(). */
void summary_show(const struct spaces *spaces, pid_t pid);

#endif
