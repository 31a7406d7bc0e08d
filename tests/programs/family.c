// SPDX-License-Identifier: MIT
// build: -static
/* Threads and processes. */
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define MANY_THREADS 200
#define MANY_FORKS 500

static void show_status(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	printf("%#x\n", status);
}

static void *run_exit_7(void *unused)
{
	execl("/proc/self/exe", "family", "exit_7", NULL);
	_exit(1);
	return unused;
}

static void exit_7(void)
{
	_exit(7);
}

NAMED static void *migrate(void *unused)
{
	volatile int sum = 0;
	cpu_set_t cpus;

	for (int i = 0; i < 20; i++) {
		CPU_ZERO(&cpus);
		CPU_SET(i % 2, &cpus);
		CHECK(!sched_setaffinity(0, sizeof(cpus), &cpus) && sched_getcpu() == i % 2);
		sum += i;
	}
	CHECK(sum == 190);
	return unused;
}

static void every_kind(void)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD };
	pthread_t thread;
	pid_t child;

	CHECK(!pthread_create(&thread, NULL, migrate, NULL) && !pthread_join(thread, NULL));
	child = fork();
	if (!child)
		_exit(3);
	show_status(child);
	child = vfork(); /* NOLINT: it is what is tested */
	if (!child)
		run_exit_7(NULL); /* NOLINT */
	show_status(child);
	child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
	if (!child)
		_exit(4);
	show_status(child);
}

static void exec_from_a_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run_exit_7, NULL));
	pause();
}

static void *outlive(void *leader)
{
	CHECK(!pthread_join(*(pthread_t *)leader, NULL));
	exit(6);
}

static void leader_leaves_first(void)
{
	static pthread_t leader;
	pthread_t thread;

	leader = pthread_self();
	CHECK(!pthread_create(&thread, NULL, outlive, &leader));
	syscall(SYS_exit, 0);
}

static void orphan(void)
{
	int parent_alive[2];
	char byte;

	CHECK(!pipe(parent_alive));
	if (!fork()) {
		close(parent_alive[1]);
		_exit(read(parent_alive[0], &byte, 1) ? 1 : 8);
	}
}

static void shared_memory(void)
{
	volatile int *word =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	*word = 1;
	child = fork();
	if (!child) {
		*word = 2;
		while (*word == 2)
			sched_yield();
		*word = 4;
		_exit(0);
	}
	while (*word == 1)
		sched_yield();
	*word = 3;
	show_status(child);
	CHECK(*word == 4);
}

static void show_identity(void)
{
	printf("uid %d, euid %d\n", getuid(), geteuid());
}

static void run_setuid(void)
{
	CHECK(!setuid(65534));
	execl("/tmp/family-setuid", "family", "show_identity", NULL);
	CHECK(0);
}

static pthread_barrier_t all_started;

NAMED static void *meet(void *unused)
{
	pthread_barrier_wait(&all_started);
	return unused;
}

static void many_threads(void)
{
	static pthread_t threads[MANY_THREADS];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_barrier_init(&all_started, NULL, MANY_THREADS);
	for (int i = 0; i < MANY_THREADS; i++)
		CHECK(!pthread_create(&threads[i], &small, meet, NULL));
	for (int i = 0; i < MANY_THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void many_forks(void)
{
	for (int i = 0; i < MANY_FORKS; i++) {
		pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
		int status;

		if (!child)
			_exit(i % 100);
		CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == i % 100);
	}
}

static void *leave(void *unused)
{
	return unused;
}

/* Prints the recorder's heap, in kB, once ten rounds have filled its buffers, and five later. */
static void threads_in_turn(void)
{
	char path[64], line[128];

	snprintf(path, sizeof(path), "/proc/%d/status", getppid());
	for (int rounds = 10; rounds > 0; rounds -= 5) {
		FILE *status;

		for (int i = 0; i < rounds * MANY_THREADS; i++) {
			pthread_t thread;

			CHECK(!pthread_create(&thread, NULL, leave, NULL) &&
			      !pthread_join(thread, NULL));
		}
		CHECK((status = fopen(path, "r")));
		while (fgets(line, sizeof(line), status))
			if (!strncmp(line, "RssAnon:", 8))
				fputs(line, stdout);
		fclose(status);
	}
}

SCENARIOS(SCENARIO(exit_7), SCENARIO(every_kind), SCENARIO(exec_from_a_thread),
	  SCENARIO(leader_leaves_first), SCENARIO(orphan), SCENARIO(shared_memory),
	  SCENARIO(show_identity), SCENARIO(run_setuid), SCENARIO(many_threads),
	  SCENARIO(many_forks), SCENARIO(threads_in_turn))
