/* SPDX-License-Identifier: MIT */
/* What this machine's system calls write into the caller's memory. */
#ifndef TIPTOE_CALL_OUTPUTS_H
#define TIPTOE_CALL_OUTPUTS_H

#include <stdbool.h>

#include "uapi.h"

extern const struct tiptoe_output call_outputs[];
extern const unsigned int call_output_count;

/* Whether @call_outputs accounts for all that this call can have written. */
bool call_is_described(const struct tiptoe_call *call);

#endif
