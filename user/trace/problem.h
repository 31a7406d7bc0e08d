/* SPDX-License-Identifier: MIT */
/* What to tell the user about a trace that cannot be read, or not to its end. */
#ifndef TIPTOE_PROBLEM_H
#define TIPTOE_PROBLEM_H

#include "qbdt.h"

/* What to do about @error. */
const char *problem_way_out(const struct qbdt_error *error);

/* Reports @error in the file at @path, with the way out. Returns -1. */
int problem_report(const char *path, const struct qbdt_error *error);

#endif
