/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the daemon what the calling thread and its process are called. */
#ifndef TIPTOE_IDENTITY_H
#define TIPTOE_IDENTITY_H

struct tiptoe_thread;

/* From task work, with a chunk that is nearly empty. Only a space's first call adds anything. */
void tiptoe_report_arguments(struct tiptoe_thread *thread);
/* Adds the thread's name, if that has changed. Any context. */
void tiptoe_report_name(struct tiptoe_thread *thread);

#endif
