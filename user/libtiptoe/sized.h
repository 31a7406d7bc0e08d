/* SPDX-License-Identifier: MIT */
/* The caller's structs, which start with their size and may be of an earlier or a later release. */
#ifndef TIPTOE_SIZED_H
#define TIPTOE_SIZED_H

#include <stddef.h>

/* What @from lacks becomes zero. Reports one that asks for more than we know, and returns -1. */
int sized_take(void *to, size_t size, const void *from, const char *name);

/* Keeps @to's own size. */
void sized_give(void *to, const void *from, size_t size);

#endif
