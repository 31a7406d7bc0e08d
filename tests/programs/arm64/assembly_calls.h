/* SPDX-License-Identifier: MIT */
/* For a program without libc: it begins at start(), and makes system calls with call(). */
#ifndef ASSEMBLY_CALLS_H
#define ASSEMBLY_CALLS_H

long call(long a, long b, long c, long d, long e, long f, long number);

asm(".pushsection .text\n"
    "call: mov x8, x6; svc #0; ret\n"
    ".globl _start\n"
    "_start: b start\n"
    ".popsection\n");

#endif
