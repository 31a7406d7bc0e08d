/* SPDX-License-Identifier: GPL-2.0-only */
/* What a system call takes from the target: memory, and descriptors. Context: Task work. */
#ifndef TIPTOE_INPUTS_H
#define TIPTOE_INPUTS_H

#include "syscalls/written.h"

/* For a table's row with TIPTOE_OUTPUT_IS_INPUT, after the call. */
void tiptoe_inputs_add(struct tiptoe_written *written, const struct tiptoe_output *input, u64 addr,
		       u64 count, u64 result);

/* These two come before the call, and take only the room that the chunk has. */
void tiptoe_inputs_add_strings(struct tiptoe_stream *stream, u64 array);
void tiptoe_inputs_add_descriptor(struct tiptoe_stream *stream, unsigned int arg, u64 fd);

#endif
