/* SPDX-License-Identifier: MIT */
/* What this machine's syscalls write into the caller's memory. */
#ifndef TIPTOE_OUTPUT_BUFFERS_H
#define TIPTOE_OUTPUT_BUFFERS_H

#include <stdbool.h>

#include "uapi/control.h"

/* Fills in the module's table, of at most TIPTOE_MAX_OUTPUTS, and returns its length. */
unsigned int syscall_outputs_list(struct tiptoe_output *outputs);

/* Whether that table and the module account for all that this syscall can have written. */
bool syscall_is_described(const struct tiptoe_syscall *call);

/* Whether syscall @nr, or some use of it, is described or is known to be beyond that. */
bool syscall_is_listed(int nr);

#endif
