/* SPDX-License-Identifier: MIT */
/* What this machine's system calls write into the caller's memory. */
#ifndef TIPTOE_CALL_OUTPUTS_H
#define TIPTOE_CALL_OUTPUTS_H

#include <stdbool.h>

#include "uapi.h"

/* Fills in the module's table, of at most TIPTOE_MAX_OUTPUTS, and returns its length. */
unsigned int call_outputs_list(struct tiptoe_output *outputs);

/* Whether that table and the module account for all that this call can have written. */
bool call_is_described(const struct tiptoe_call *call);

/* Whether call @nr, or some use of it, is described or is known to be beyond that. */
bool call_is_listed(int nr);

#endif
