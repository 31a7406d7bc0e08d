// SPDX-License-Identifier: MIT
#include "selftest/known.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"

struct known_data known_data;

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
	words[0] = KNOWN_WORD;
	routine_walk(words);
	expect(words[5] == 4 * KNOWN_WORD && words[3] == (KNOWN_WORD >> 8 & 0xff), "its sums");
}

static void make_calls(void)
{
	const uint64_t open_args[] = KNOWN_OPEN_ARGS((uintptr_t)known_data.path), word = KNOWN_WORD;
	uint64_t read_args[QBDT_SVC_ARGS] = { 0, (uintptr_t)&known_data.from_kernel, sizeof(word) };
	int ends[2] = { -1, -1 };

	memcpy(known_data.path, KNOWN_PATH, sizeof(KNOWN_PATH));
	expect(routine_call(SYS_openat, open_args) == -ENOENT, "openat()");
	expect(!pipe(ends) && write(ends[1], &word, sizeof(word)) > 0, "filling a pipe");
	read_args[0] = ends[0];
	expect(routine_call(SYS_read, read_args) == sizeof(word) && known_data.from_kernel == word,
	       "read()");
}

void known_handler(int number, siginfo_t *info, void *frame)
{
	signals_taken++;
	saw_step_flag |= frame_has_step_flag(frame);
	if (number == SIGSEGV)
		mprotect(info->si_addr, page_size, PROT_READ);
}

static void take_signals(void)
{
	const struct sigaction action = { .sa_sigaction = known_handler,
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
	routine_count(&known_data.counter, KNOWN_ADDITIONS);
	return NULL;
}

static void run_threads(void)
{
	pthread_t threads[KNOWN_THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, KNOWN_THREADS);
	for (int i = 0; i < KNOWN_THREADS; i++) {
		if (pthread_create(&threads[i], NULL, count, &barrier)) {
			expect(false, "starting a thread");
			_exit(EXIT_FAILURE);
		}
	}
	for (int i = 0; i < KNOWN_THREADS; i++)
		pthread_join(threads[i], NULL);
	expect(known_data.counter == KNOWN_THREADS * KNOWN_ADDITIONS, "its atomic additions");
}

static int status(void)
{
	return went_wrong ? EXIT_FAILURE : KNOWN_STATUS;
}

static void run_child(void)
{
	pid_t child = fork();
	int result;

	if (!child) {
		walk(known_data.words);
		_exit(status());
	}
	expect(child > 0 && waitpid(child, &result, 0) == child &&
		       result == W_EXITCODE(KNOWN_STATUS, 0),
	       "its child");
}

int known_program(const char *name)
{
	const void *address = &known_data;

	expect(write(STDOUT_FILENO, &address, sizeof(address)) > 0, "its output");
	if (!strcmp(name, "tour")) {
		walk(known_data.words);
		make_calls();
		take_signals();
		run_threads();
		run_child();
	} else if (!strcmp(name, "walks")) {
		for (int i = 0; i < KNOWN_WALKS; i++)
			walk(known_data.words);
		walk(known_data.watched);
	} else if (!strcmp(name, "spin")) {
		while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0))
			walk(known_data.words);
	} else {
		expect(false, "its name");
	}
	return status();
}
