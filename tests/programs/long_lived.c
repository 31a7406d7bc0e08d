// SPDX-License-Identifier: MIT
// build: -static
/* Targets to attach to. Each says its pid when it is ready. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static atomic_int released, alarms;

static void on_signal(int signal)
{
	released |= signal == SIGUSR1;
	alarms += signal == SIGALRM;
}

NAMED static unsigned long sum_up_to(unsigned long n)
{
	volatile unsigned long sum = 0;

	while (n)
		sum += n--;
	return sum;
}

static void *compute(void *unused)
{
	while (!released)
		CHECK(sum_up_to(1000) == 500500);
	return unused;
}

static void *compute_once(void *unused)
{
	CHECK(sum_up_to(10) == 55);
	return unused;
}

static void busy(void)
{
	pthread_t worker, brief;
	int status;

	signal(SIGUSR1, on_signal);
	signal(SIGALRM, on_signal);
	CHECK(!pthread_create(&worker, NULL, compute, NULL));
	printf("%d\n", getpid());
	while (!released) {
		int before = alarms;

		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
		if (!fork())
			_exit((int)sum_up_to(10));
		CHECK(!pthread_create(&brief, NULL, compute_once, NULL) &&
		      !pthread_join(brief, NULL));
		CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 55);
		while (alarms == before)
			usleep(1000);
	}
	CHECK(!pthread_join(worker, NULL));
	puts("correct");
}

static void spins(void)
{
	signal(SIGUSR1, on_signal);
	signal(SIGALRM, on_signal);
	printf("%d\n", getpid());
	compute(NULL);
	puts("correct");
}

static void reads(void)
{
	char line[16] = "";

	printf("%d\n", getpid());
	CHECK(read(STDIN_FILENO, line, sizeof(line) - 1) > 0);
	printf("%s", line);
}

static void *read_a_line(void *unused)
{
	reads();
	return unused;
}

/* It sleeps on after its other thread has gone. */
static void outlives_thread(void)
{
	pthread_t thread;
	sigset_t usr1;

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	CHECK(!pthread_create(&thread, NULL, read_a_line, NULL));
	CHECK(sigwaitinfo(&usr1, NULL) == SIGUSR1);
	exit(5);
}

static void *sleep_for_good(void *unused)
{
	pause();
	return unused;
}

/* Its end wakes its other threads, which have made no call since an attach. */
static void leaves_sleepers(void)
{
	pthread_t thread;

	for (int i = 0; i < 16; i++)
		CHECK(!pthread_create(&thread, NULL, sleep_for_good, NULL));
	reads();
	exit(5);
}

/* A stop or a signal would make this call fail with EINTR. */
static void sleeps(void)
{
	sigset_t usr1;

	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	printf("%d\n", getpid());
	CHECK(sigwaitinfo(&usr1, NULL) == SIGUSR1);
	puts("survived");
}

NAMED static void before_the_uid(void)
{
	__asm__ volatile("");
}

static void zygote(void)
{
	for (uid_t uid = 10001; uid <= 10002; uid++) {
		pid_t app = fork();

		if (!app) {
			before_the_uid();
			CHECK(!setresuid(uid, uid, uid));
			_exit((int)sum_up_to(0));
		}
		CHECK(waitpid(app, NULL, 0) == app);
		printf("%d\n", app);
	}
}

NAMED static void crashes(void)
{
	static int *volatile nowhere = (int *)8;

	sum_up_to(5000);
	if (!fork())
		_exit(0);
	wait(NULL);
	*nowhere = (int)sum_up_to(1000);
}

SCENARIOS(SCENARIO(busy), SCENARIO(spins), SCENARIO(reads), SCENARIO(sleeps),
	  SCENARIO(outlives_thread), SCENARIO(leaves_sleepers), SCENARIO(zygote), SCENARIO(crashes))
