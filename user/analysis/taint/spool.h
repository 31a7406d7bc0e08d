/* SPDX-License-Identifier: MIT */
/* A stack of steps of any depth. All but the newest wait, compressed, in a temporary file. */
#ifndef TIPTOE_SPOOL_H
#define TIPTOE_SPOOL_H

#include "analysis/taint/steps.h"

struct spool;

struct spool *spool_create(void);
void spool_destroy(struct spool *spool);

/* Returns -1 after reporting why not. */
int spool_push(struct spool *spool, const struct taint_step *step);

/* After the last push. Returns 1 with a step that lasts until the next, 0 if empty, or -1. */
int spool_pop(struct spool *spool, struct taint_step *step);

#endif
