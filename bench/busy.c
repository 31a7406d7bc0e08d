// SPDX-License-Identifier: MIT
// build: -static -fno-ipa-cp
/* Usage: busy THREADS CALLS INSIDE OUTSIDE. Each call hashes INSIDE words itself and OUTSIDE in a callee. */
#include <pthread.h>
#include <stdlib.h>

#define MAX_THREADS 16
#define WORDS 512

/* QEMU runs a page that has a breakpoint one instruction at a time, so each has its own. */
#define OWN_PAGE __attribute__((noinline, aligned(4096)))

static long calls, inside, outside;

static inline __attribute__((always_inline)) void hash(volatile unsigned long *table, long count)
{
	for (long i = 0; i < count; i++)
		table[i % WORDS] = table[(i + 7) % WORDS] * 0x9e3779b97f4a7c15 + i;
}

OWN_PAGE static void callee(volatile unsigned long *table)
{
	hash(table, outside);
}

OWN_PAGE static void *caller(void *unused)
{
	volatile unsigned long table[WORDS] = {};

	for (long i = 0; i < calls; i++) {
		hash(table, inside);
		callee(table);
	}
	return unused;
}

OWN_PAGE static void finish(void)
{
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 5 ? strtol(argv[1], NULL, 10) : 0;

	if (count < 1 || count > MAX_THREADS)
		return 2;
	calls = strtol(argv[2], NULL, 10);
	inside = strtol(argv[3], NULL, 10);
	outside = strtol(argv[4], NULL, 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, caller, NULL))
			return 1;
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	finish();
	return 0;
}
