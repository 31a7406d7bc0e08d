// SPDX-License-Identifier: MIT
// build: -fno-optimize-sibling-calls -fno-ipa-icf -fno-ipa-cp
/* Places to start and stop at, and data to watch. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

volatile long word, neighbour;
volatile char table[24] __attribute__((aligned(8)));
char secret[32];
static jmp_buf escape;
static volatile int alarms;

long eight_passes(void);

__asm__(".globl eight_passes, loop_top, loop_done\n" EIGHT_PASSES);

NAMED static long twice(long n)
{
	__asm__ volatile("" : "+r"(n));
	return 2 * n;
}

NAMED static void store(long n)
{
	word = n;
}

NAMED static long load(void)
{
	return word;
}

NAMED static long descend(long depth) /* NOLINT(misc-no-recursion) */
{
	return depth ? twice(descend(depth - 1)) : 1;
}

NAMED static void leap(void)
{
	longjmp(escape, 1);
}

NAMED static void leap_over(void)
{
	leap();
}

NAMED static int first_of_secret(void)
{
	return *(volatile char *)secret;
}

NAMED static void set_last_of_table(void)
{
	table[sizeof(table) - 1] = 1;
}

static void loop(void)
{
	printf("%ld\n", eight_passes());
}

static void *call_100_times(void *unused)
{
	long sum = 0;

	for (int i = 0; i < 100; i++)
		sum += twice(i);
	CHECK(sum == 9900);
	return unused;
}

static void calls(void)
{
	call_100_times(NULL);
}

static void data(void)
{
	for (int i = 0; i < 100; i++) {
		neighbour = i;
		store(i);
	}
	for (int i = 0; i < 7; i++)
		CHECK(load() == 99);
	set_last_of_table();
}

NAMED static void reads_secret_twice(void)
{
	size_t (*volatile length)(const char *) = strlen;

	CHECK(!first_of_secret() && !length(secret));
	twice(0);
}

static void recursion(void)
{
	CHECK(descend(5) == 32 && descend(2) == 4);
}

static void leaps(void)
{
	for (volatile int i = 0; i < 3; i++)
		if (!setjmp(escape))
			leap_over();
	twice(0);
}

static void threads(void)
{
	pthread_t others[3];

	for (int i = 0; i < 3; i++)
		CHECK(!pthread_create(&others[i], NULL, call_100_times, NULL));
	for (int i = 0; i < 3; i++)
		CHECK(!pthread_join(others[i], NULL));
}

static void on_alarm(int signal)
{
	alarms += signal == SIGALRM;
}

static void signals(void)
{
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 1 } }, NULL);
	call_100_times(NULL);
	while (!alarms)
		;
}

static void many_signals(void)
{
	signal(SIGALRM, on_alarm);
	ualarm(1000, 1000);
	for (long i = 0; i < 2000; i++)
		CHECK(twice(i) == 2 * i);
	ualarm(0, 0);
}

static void children(void)
{
	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			if (i == 1)
				execlp("triggers", "triggers", "calls", NULL);
			_exit(i ? (int)twice(0) : 0);
		}
		CHECK(wait(NULL) > 0);
	}
}

static void with_secret(void)
{
	snprintf(secret, sizeof(secret), "key-%d", 6 * 7);
	CHECK(access("/before/the/trigger", F_OK) && first_of_secret() == 'k');
}

SCENARIOS(SCENARIO(loop), SCENARIO(calls), SCENARIO(data), SCENARIO(reads_secret_twice),
	  SCENARIO(recursion), SCENARIO(leaps), SCENARIO(threads), SCENARIO(signals),
	  SCENARIO(many_signals), SCENARIO(children), SCENARIO(with_secret))
