/* SPDX-License-Identifier: MIT */
/* As arm64/assembly_calls.h. */
#ifndef ASSEMBLY_CALLS_H
#define ASSEMBLY_CALLS_H

long call(long a, long b, long c, long d, long e, long f, long number) __asm__("system_call");

asm(".pushsection .text\n"
    "system_call: mov %rcx, %r10; mov 8(%rsp), %rax; syscall; ret\n"
    ".globl _start\n"
    "_start: call start\n"
    ".popsection\n");

#endif
