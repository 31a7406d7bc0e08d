// SPDX-License-Identifier: MIT
// build: -static
/* Laps of threads, signals, forks and execs, each of which checks its own results. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define WORKERS 2
#define WORDS 64
#define LAPS_PER_EXEC 4
#define CHILD_STATUS 42
#define HOARD_STEP (64 << 10)
#define CROWD 4
#define CROWD_PASSES 200

static atomic_int released;
static atomic_ulong passes_done;
static unsigned long passes = 2, laps;
static _Thread_local sem_t *signalled;

static void on_signal(int signal)
{
	if (signal == SIGUSR1)
		released = 1;
	else
		sem_post(signalled);
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		CHECK(errno == EINTR);
}

NAMED static void crunch(void)
{
	volatile unsigned long words[WORDS];

	for (unsigned long pass = 1; pass <= passes; pass++) {
		unsigned long sum = 0;

		for (unsigned long i = 0; i < WORDS; i++)
			words[i] = pass * i;
		for (unsigned long i = 0; i < WORDS; i++)
			sum += words[i];
		CHECK(sum == pass * WORDS * (WORDS - 1) / 2);
		passes_done++;
	}
}

static void *work(void *ready)
{
	sem_t own;

	sem_init(&own, 0, 0);
	signalled = &own;
	sem_post(ready);
	crunch();
	await(&own);
	signalled = NULL;
	return NULL;
}

static void leave(void)
{
	_exit(CHILD_STATUS);
}

static pid_t start_child(void)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return child;
	crunch();
	if (laps % LAPS_PER_EXEC == LAPS_PER_EXEC - 1)
		CHECK(!execl("/proc/self/exe", "churn", "leave", NULL));
	_exit(CHILD_STATUS);
}

NAMED static void lap(void)
{
	pid_t child = start_child();
	pthread_t workers[WORKERS];
	sem_t ready;
	int status;

	sem_init(&ready, 0, 0);
	for (int i = 0; i < WORKERS; i++) {
		CHECK(!pthread_create(&workers[i], NULL, work, &ready));
		await(&ready);
		CHECK(!pthread_kill(workers[i], SIGUSR2));
	}
	crunch();
	for (int i = 0; i < WORKERS; i++)
		CHECK(!pthread_join(workers[i], NULL));
	CHECK(waitpid(child, &status, 0) == child && status == W_EXITCODE(CHILD_STATUS, 0));
	CHECK(atomic_exchange(&passes_done, 0) == (WORKERS + 1) * passes);
	laps++;
}

static void *sleep_until(void *finished)
{
	await(finished);
	return NULL;
}

/* Says its pid, and laps until SIGUSR1. One thread sleeps in a call all the while. */
static void run_until_released(void (*each_lap)(void))
{
	pthread_t sleeper;
	sem_t finished;

	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);
	sem_init(&finished, 0, 0);
	CHECK(!pthread_create(&sleeper, NULL, sleep_until, &finished));
	printf("%d\n", getpid());
	while (!released)
		each_lap();
	/* So that every part is seen to work after the fault. */
	for (int i = 0; i < LAPS_PER_EXEC; i++)
		lap();
	sem_post(&finished);
	CHECK(!pthread_join(sleeper, NULL));
	puts("survived");
}

static void runs(void)
{
	run_until_released(lap);
}

NAMED static void hoard(void)
{
	char *pages =
		mmap(NULL, HOARD_STEP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	for (size_t at = 0; at < HOARD_STEP; at += getpagesize())
		pages[at] = 1;
}

static void lap_and_hoard(void)
{
	lap();
	hoard();
}

static void hoards(void)
{
	run_until_released(lap_and_hoard);
}

/* For each line of input, which gives the passes: some laps, and their number so far. */
static void paced(void)
{
	char line[32];

	signal(SIGUSR2, on_signal);
	while (fgets(line, sizeof(line), stdin)) {
		passes = strtoul(line, NULL, 10);
		for (int i = 0; i < LAPS_PER_EXEC; i++)
			lap();
		printf("%lu\n", laps);
	}
}

/* After a byte of input: children that each fill a few blocks, and are all alive at once. */
static void crowd(void)
{
	pid_t children[CROWD];
	int status;

	passes = CROWD_PASSES;
	CHECK(getchar() != EOF);
	for (int i = 0; i < CROWD; i++) {
		CHECK((children[i] = fork()) >= 0);
		if (!children[i]) {
			crunch();
			raise(SIGSTOP);
			leave();
		}
		CHECK(waitpid(children[i], &status, WUNTRACED) > 0 && WIFSTOPPED(status));
	}
	for (int i = 0; i < CROWD; i++)
		CHECK(!kill(children[i], SIGCONT) && waitpid(children[i], &status, 0) > 0);
	CHECK(getchar() == EOF);
}

SCENARIOS(SCENARIO(runs), SCENARIO(hoards), SCENARIO(paced), SCENARIO(crowd), SCENARIO(leave))
