/* SPDX-License-Identifier: MIT */
/* The records for leaving the scope and coming back. Each returns -1 if the writer failed. */
#ifndef TIPTOE_TRANSFERS_H
#define TIPTOE_TRANSFERS_H

#include "record/writing/trace_writer.h"

int transfer_leave(struct trace_writer *writer, struct writer_thread *thread,
		   const struct stage_leave *leave);
int transfer_enter(struct trace_writer *writer, struct writer_thread *thread,
		   const struct tiptoe_state *state);

#endif
