/* SPDX-License-Identifier: MIT */
/* What the user sees of a recording, on standard error. */
#ifndef TIPTOE_SUMMARY_H
#define TIPTOE_SUMMARY_H

#include "record/daemon/pipeline.h"

/* A line that overwrites itself; for a terminal. */
void summary_show_progress(const struct pipeline *pipeline);
void summary_clear_progress(void);

/* What 'tiptoe status' shows. */
json_t *summary_state(const struct pipeline *pipeline);

/* After pipeline_finish(). Returns -1 if the recording caught nothing or missed a trigger. */
int summary_show(const struct pipeline *pipeline, pid_t pid);

#endif
