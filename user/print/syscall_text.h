/* SPDX-License-Identifier: MIT */
/* A system call's arguments, spelled as strace spells them. */
#ifndef TIPTOE_SYSCALL_TEXT_H
#define TIPTOE_SYSCALL_TEXT_H

#include "trace/cursor.h"

/*
 * An object with "decoded", a printable string for each argument, and perhaps "data". At most @limit
 * bytes of a buffer are shown. @inst may be NULL.
 */
json_t *syscall_decode(const struct cursor *cursor, const struct cursor_syscall *call,
		       const struct qbdt_inst *inst, struct optional result, size_t limit);

#endif
