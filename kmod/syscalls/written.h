/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads back what a system call wrote, with the target's own rights. Context: Task work. */
#ifndef TIPTOE_WRITTEN_H
#define TIPTOE_WRITTEN_H

#include "thread.h"

/* One pass over a call's outputs. A later pass skips what earlier ones recorded. */
struct tiptoe_written {
	struct tiptoe_thread *thread;
	u64 skip;
	u32 pieces_left;
	bool interrupted; /* it could not wait for room */
};

static inline struct tiptoe_written tiptoe_written_begin(struct tiptoe_thread *thread)
{
	return (struct tiptoe_written){ thread, thread->syscall.bytes_recorded, TIPTOE_MAX_PIECES };
}

/* Returns false if it was interrupted, or some of it cannot be read and is marked instead. */
bool tiptoe_wrote(struct tiptoe_written *written, u64 addr, u64 size);

/* Records what the call has read, as far as that can be read again. */
void tiptoe_was_read(struct tiptoe_written *written, u64 addr, u64 size);

/* Marks it as unknown, as far as a copy from @addr on could have got. */
void tiptoe_may_have_written(struct tiptoe_written *written, u64 addr, u64 size);

/* How many of the @size bytes at @addr come before the first that is not writable. */
u64 tiptoe_writable_size(u64 addr, u64 size);

#endif
