/* SPDX-License-Identifier: GPL-2.0-only */
/* Text for the daemon: the names of the calling thread and its process, and string arguments. */
#ifndef TIPTOE_STRING_RECORDS_H
#define TIPTOE_STRING_RECORDS_H

#include "thread.h"

/*
 * Adds the string at @addr, or its first @limit bytes. Returns false if it cannot be read.
 * Context: Task work, or any with page faults off.
 */
bool tiptoe_capture_string(struct tiptoe_stream *stream, unsigned int arg, u64 addr, long limit);
/* Only a space's first call adds anything. Context: Task work, with a chunk that is nearly empty. */
void tiptoe_report_arguments(struct tiptoe_thread *thread);
/* Adds the thread's name, if that has changed. Context: Any. */
void tiptoe_report_name(struct tiptoe_thread *thread);

#endif
