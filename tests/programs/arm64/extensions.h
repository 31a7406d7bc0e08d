/* SPDX-License-Identifier: MIT */
/* Routines that may use any extension of the architecture. */
#ifndef EXTENSIONS_H
#define EXTENSIONS_H

#include "routines.h"

/* For the assembler alone: the compiler's own code must run on every CPU. */
asm(".arch armv8.8-a+sve+memtag");

static inline void *tagged(void *pointer, uint64_t tag)
{
	return (void *)((uintptr_t)pointer | tag << 56);
}

#endif
