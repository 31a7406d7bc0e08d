/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_ARM64_SYSCALLS_H
#define TIPTOE_ARM64_SYSCALLS_H

#include "arch/arch.h"

#define ARM64_SYSCALLS 463

extern const struct arch_syscall arm64_syscalls[ARM64_SYSCALLS];

#endif
