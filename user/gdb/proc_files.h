/* SPDX-License-Identifier: MIT */
/* What /proc/PID would show. What an older trace lacks is made up from its modules. */
#ifndef TIPTOE_PROC_FILES_H
#define TIPTOE_PROC_FILES_H

#include "gdb/debuggee.h"
#include "util/bytes.h"

void proc_put_auxv(struct bytes *to, struct debuggee *debuggee);
void proc_put_maps(struct bytes *to, struct debuggee *debuggee);

/* Fills an empty @layout with the same. */
void proc_layout(struct debuggee *debuggee, struct memory_layout *layout);

#endif
