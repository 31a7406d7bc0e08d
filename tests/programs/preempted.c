// SPDX-License-Identifier: MIT
/*
 * Usage: preempted URGENT_THREADS
 * On one CPU, a thread makes calls without pause, and urgent ones keep waking in the midst of them.
 * Each thread's close() calls count down from -1 and carry its number.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define WAKINGS 300
#define MOST_CALLS 30000
#define NAP_US 300

static atomic_int unfinished;

static void *wake_often(void *number)
{
	struct sched_param urgency = { .sched_priority = (int)(long)number };

	CHECK(!pthread_setschedparam(pthread_self(), SCHED_FIFO, &urgency));
	for (long i = 1; i <= WAKINGS; i++) {
		usleep(NAP_US);
		syscall(SYS_close, -i, number);
	}
	unfinished--;
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc > 1 ? strtol(argv[1], NULL, 10) : 0, calls = 0;
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	CHECK(threads > 0 && !sched_setaffinity(0, sizeof(one), &one));
	unfinished = (int)threads;
	for (long number = 1; number <= threads; number++)
		CHECK(!pthread_create(&thread, NULL, wake_often, (void *)number));
	while (unfinished)
		if (calls < MOST_CALLS)
			syscall(SYS_close, -++calls, 0L);
	printf("%ld", calls);
	for (long number = 1; number <= threads; number++)
		printf(" %d", WAKINGS);
	return 0;
}
