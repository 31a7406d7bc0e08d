/* SPDX-License-Identifier: MIT */
#ifndef BENCH_NOW_H
#define BENCH_NOW_H

#include <time.h>

/* In seconds. */
static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#endif
