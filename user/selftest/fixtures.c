// SPDX-License-Identifier: MIT
#include "selftest/fixtures.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/report.h"

struct fixture_data fixture_data;

static volatile sig_atomic_t signals_taken, saw_step_flag;
static bool went_wrong;
static size_t page_size;

/* It goes on, so that the trace shows how much else is right. */
static void expect(bool holds, const char *what)
{
	if (!holds && !went_wrong)
		report_error("the known program went wrong in %s", what);
	went_wrong |= !holds;
}

static void walk(uint64_t *words)
{
	words[0] = FIXTURE_WORD;
	routine_walk(words);
	expect(words[5] == 4 * FIXTURE_WORD && words[3] == (FIXTURE_WORD >> 8 & 0xff), "its sums");
}

static void make_calls(void)
{
	const uint64_t open_args[] = FIXTURE_OPEN_ARGS((uintptr_t)fixture_data.path),
		       word = FIXTURE_WORD;
	uint64_t read_args[QBDT_SVC_ARGS] = { 0, (uintptr_t)&fixture_data.from_kernel,
					      sizeof(word) };
	int ends[2] = { -1, -1 };

	memcpy(fixture_data.path, FIXTURE_PATH, sizeof(FIXTURE_PATH));
	expect(routine_call(SYS_openat, open_args) == -ENOENT, "openat()");
	expect(!pipe(ends) && write(ends[1], &word, sizeof(word)) > 0, "filling a pipe");
	read_args[0] = ends[0];
	expect(routine_call(SYS_read, read_args) == sizeof(word) &&
		       fixture_data.from_kernel == word,
	       "read()");
}

void fixture_handler(int number, siginfo_t *info, void *frame)
{
	signals_taken++;
	saw_step_flag |= routines_has_step_flag(frame);
	if (number == SIGSEGV)
		mprotect(info->si_addr, page_size, PROT_READ);
}

static void take_signals(void)
{
	const struct sigaction action = { .sa_sigaction = fixture_handler,
					  .sa_flags = SA_SIGINFO | SA_RESETHAND };
	const uint64_t kill_args[QBDT_SVC_ARGS] = { getpid(), SIGUSR1 };
	void *page;

	page_size = getpagesize();
	page = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	routine_call(SYS_kill, kill_args);
	expect(signals_taken == 1, "taking a signal");
	expect(page != MAP_FAILED && !routine_load(page) && signals_taken == 2, "taking a fault");
	expect(!saw_step_flag, "a signal frame, which had the step flag");
}

static void *count(void *barrier)
{
	pthread_barrier_wait(barrier);
	routine_count(&fixture_data.counter, FIXTURE_ADDITIONS);
	return NULL;
}

static void run_threads(void)
{
	pthread_t threads[FIXTURE_THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, FIXTURE_THREADS);
	for (int i = 0; i < FIXTURE_THREADS; i++) {
		if (pthread_create(&threads[i], NULL, count, &barrier)) {
			expect(false, "starting a thread");
			_exit(EXIT_FAILURE);
		}
	}
	for (int i = 0; i < FIXTURE_THREADS; i++)
		pthread_join(threads[i], NULL);
	expect(fixture_data.counter == FIXTURE_THREADS * FIXTURE_ADDITIONS, "its atomic additions");
}

static int status(void)
{
	return went_wrong ? EXIT_FAILURE : FIXTURE_STATUS;
}

static void run_child(void)
{
	pid_t child = fork();
	int result;

	if (!child) {
		walk(fixture_data.words);
		_exit(status());
	}
	expect(child > 0 && waitpid(child, &result, 0) == child &&
		       result == W_EXITCODE(FIXTURE_STATUS, 0),
	       "its child");
}

int fixture_program(const char *name)
{
	const void *address = &fixture_data;

	expect(write(STDOUT_FILENO, &address, sizeof(address)) > 0, "its output");
	if (!strcmp(name, "tour")) {
		walk(fixture_data.words);
		make_calls();
		take_signals();
		run_threads();
		run_child();
	} else if (!strcmp(name, "walks")) {
		for (int i = 0; i < FIXTURE_WALKS; i++)
			walk(fixture_data.words);
		walk(fixture_data.watched);
	} else if (!strcmp(name, "spin")) {
		while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0))
			walk(fixture_data.words);
	} else {
		expect(false, "its name");
	}
	return status();
}
