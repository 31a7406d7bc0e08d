/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Memory that the kernel writes at a time of its own choosing: for AIO, io_uring and robust futexes.
 * It is marked as volatile before the call that allows it. Context: Task work.
 */
#ifndef TIPTOE_ASYNC_H
#define TIPTOE_ASYNC_H

struct tiptoe_thread;

/* After the process has run unseen, when requests may be in flight. */
void tiptoe_async_at_start(struct tiptoe_thread *thread);
void tiptoe_async_prepare(struct tiptoe_thread *thread);
void tiptoe_async_finish(struct tiptoe_thread *thread);

#endif
