// SPDX-License-Identifier: MIT
#include "arch/syscalls.h"

const struct arch_syscall arm64_syscalls[SYSCALL_NUMBERS] = {
#define SHARED(name, arm64, x86_64, args, result) [arm64] = { name, args, result },
#define X86_64(name, number, args, result)
#include "arch/syscall_list.h"
#undef SHARED
#undef X86_64
};

const struct arch_syscall x86_64_syscalls[SYSCALL_NUMBERS] = {
#define SHARED(name, arm64, x86_64, args, result) [x86_64] = { name, args, result },
#define X86_64(name, number, args, result) [number] = { name, args, result },
#include "arch/syscall_list.h"
};
