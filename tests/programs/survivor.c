// SPDX-License-Identifier: MIT
// build: -static
/* Says its pid, keeps busy or sleeps until SIGUSR1, and then shows that it is unharmed. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

static atomic_int released;

static void release(int signal)
{
	(void)signal;
	released = 1;
}

static void announce(void)
{
	signal(SIGUSR1, release);
	printf("%d\n", getpid());
}

static void *count(void *unused)
{
	volatile unsigned long steps = 0, sum = 0;

	while (!released)
		sum += ++steps;
	CHECK(sum == steps * (steps + 1) / 2);
	return unused;
}

static void spins(void)
{
	announce();
	count(NULL);
	puts("survived");
}

static void sleeps(void)
{
	sigset_t usr1, none;

	sigemptyset(&none);
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	announce();
	sigsuspend(&none);
	puts("survived");
}

static void threads(void)
{
	pthread_t others[2];

	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&others[i], NULL, count, NULL));
	announce();
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(others[i], NULL));
	puts("survived");
}

SCENARIOS(SCENARIO(spins), SCENARIO(sleeps), SCENARIO(threads))
