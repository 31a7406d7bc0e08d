// SPDX-License-Identifier: MIT
// build: -static
/* Prints the nanoseconds of one trivial system call, from the best of many short rounds. */
#include <stdio.h>
#include <unistd.h>

#include "now.h"

#define ROUNDS 100
#define CALLS 2000

int main(void)
{
	double best = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		double start = now(), elapsed;

		for (int i = 0; i < CALLS; i++)
			getppid();
		elapsed = now() - start;
		best = elapsed < best ? elapsed : best;
	}
	printf("%.0f\n", best / CALLS * 1e9);
	return 0;
}
