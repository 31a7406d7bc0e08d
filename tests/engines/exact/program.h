/* SPDX-License-Identifier: MIT */
/* Programs leave their results in global variables, which start.S writes out. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stddef.h>
#include <stdint.h>

#include "tests/include/random.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Keeps both builds of a program at a length that is quick to compare. */
#ifdef __OPTIMIZE__
#define ROUNDS(unoptimized, optimized) (optimized)
#else
#define ROUNDS(unoptimized, optimized) (unoptimized)
#endif

void run(void);

/* @size is a multiple of 8. */
static inline void randomize(void *data, size_t size)
{
	typedef uint64_t __attribute__((may_alias, aligned(1))) word;

	for (size_t i = 0; i < size / 8; i++)
		((word *)data)[i] = random64();
}

#endif
