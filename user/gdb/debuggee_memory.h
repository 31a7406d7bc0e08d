/* SPDX-License-Identifier: MIT */
/* Memory now: what the trace shows, and else what the files that were mapped hold. */
#ifndef TIPTOE_DEBUGGEE_MEMORY_H
#define TIPTOE_DEBUGGEE_MEMORY_H

#include "gdb/debuggee.h"

/* Returns how many bytes from the start are known. */
size_t debuggee_read(struct debuggee *debuggee, uint64_t addr, void *bytes, size_t size);

#endif
