// SPDX-License-Identifier: MIT
// build: -static
/* Four threads count to 4,000 between them. */
#include <pthread.h>

#include "check.h"

#define THREADS 4
#define ADDITIONS 1000

long counter;
static pthread_barrier_t all_started;

NAMED static void with_xadd(void)
{
	long one = 1;

	__asm__ volatile("lock xadd %0, %1" : "+r"(one), "+m"(counter));
}

NAMED static void with_cmpxchg(void)
{
	long seen = 0, next;

	__asm__ volatile("1: lea 1(%0), %1\n lock cmpxchg %1, %2\n jne 1b"
			 : "+a"(seen), "=&r"(next), "+m"(counter));
}

NAMED static void with_add(void)
{
	__asm__ volatile("lock addq $1, %0" : "+m"(counter));
}

static void *count(void *add_one)
{
	pthread_barrier_wait(&all_started);
	for (int i = 0; i < ADDITIONS; i++)
		((void (*)(void))add_one)();
	return NULL;
}

static void contend(void (*add_one)(void))
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&all_started, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, count, add_one));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	printf("%ld\n", counter);
}

static void xadd(void)
{
	contend(with_xadd);
}

static void cmpxchg(void)
{
	contend(with_cmpxchg);
}

static void add(void)
{
	contend(with_add);
}

SCENARIOS(SCENARIO(xadd), SCENARIO(cmpxchg), SCENARIO(add))
