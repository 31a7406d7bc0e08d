/* SPDX-License-Identifier: MIT */
/* Where a thread's own variables are, such as errno. */
#ifndef TIPTOE_THREAD_STORAGE_H
#define TIPTOE_THREAD_STORAGE_H

#include "gdb/debuggee.h"

/* The start of the thread's copy of @module's, if the trace shows it. */
struct optional thread_storage_find(struct debuggee *debuggee, uint64_t tid,
				    const struct module *module);

#endif
