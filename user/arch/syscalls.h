/* SPDX-License-Identifier: MIT */
/* Each architecture's system calls, by number. */
#ifndef TIPTOE_SYSCALLS_H
#define TIPTOE_SYSCALLS_H

#include "arch/arch.h"

#define SYSCALL_NUMBERS 473

extern const struct arch_syscall arm64_syscalls[SYSCALL_NUMBERS];
extern const struct arch_syscall x86_64_syscalls[SYSCALL_NUMBERS];

#endif
