/* SPDX-License-Identifier: MIT */
/* Allocation that ends the program when memory runs out. */
#ifndef TIPTOE_ALLOC_H
#define TIPTOE_ALLOC_H

#include <stddef.h>

#include "util/report.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The status that out_of_memory() exits with; each verb has its own for trouble. */
extern int out_of_memory_status;

_Noreturn void out_of_memory(void);
void *xcalloc(size_t count, size_t size);
void *xmemdup(const void *bytes, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1);

/* Returns @array with room for at least @count elements; doubles *@capacity as needed. */
void *xgrow(void *array, size_t *capacity, size_t count, size_t size);

/* Adds an element to a growing array, and is that element. */
#define ARRAY_ADD(array, count, capacity)                                                  \
	(*((array) = xgrow(array, &(capacity), (count) + 1, sizeof(__typeof__(*(array)))), \
	   &(array)[(count)++]))

#endif
