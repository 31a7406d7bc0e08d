/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_KNOWN_SYSCALL_H
#define TIPTOE_KNOWN_SYSCALL_H

#include "read/replay.h"

/* What a system call's @number means in @trace, or NULL. The tables are Linux's. */
static inline const struct arch_syscall *known_syscall(const struct replay *trace, uint64_t number)
{
	return trace->header->os == QBDT_OS_DARWIN ? NULL : arch_syscall(trace->arch, number);
}

#endif
