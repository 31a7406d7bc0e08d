// SPDX-License-Identifier: MIT
#include "selftest/test_run.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftest/fixtures.h"
#include "selftest/ktap.h"
#include "util/alloc.h"
#include "util/exit_status.h"

#define SELF "/proc/self/exe"
#define NAG_US 100000 /* a signal that comes just before a wait does not end it; the next does */

/* The standard streams of the recorder and the program. */
struct streams {
	int input[2], output[2], errors;
};

volatile sig_atomic_t test_run_ending;

static void on_signal(int number)
{
	test_run_ending = test_run_ending ?: number;
}

void test_run_take_signals(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM };
	struct sigaction action = { .sa_handler = on_signal }, before;
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (endings[i] == SIGALRM ||
		    (!sigaction(endings[i], NULL, &before) && before.sa_handler != SIG_IGN))
			sigaction(endings[i], &action, NULL);
	/* What we inherit must not change what the fixtures do. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void set_deadline(uint64_t ms)
{
	const struct itimerval timer = {
		.it_interval.tv_usec = NAG_US,
		.it_value = { (time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000) },
	};

	setitimer(ITIMER_REAL, &timer, NULL);
}

/* Runs this program, in a process group of its own. */
static pid_t start(const char *const arguments[], const struct streams *streams)
{
	pid_t pid = fork();

	if (pid < 0)
		ktap_note("cannot start a process: %m");
	if (pid >= 0)
		setpgid(pid, pid);
	if (pid)
		return pid;
	dup2(streams->input[0], STDIN_FILENO);
	dup2(streams->output[1], STDOUT_FILENO);
	dup2(streams->errors, STDERR_FILENO);
	/* The programs that it records are this one, which may be root's alone. */
	unsetenv("SUDO_UID");
	unsetenv("PKEXEC_UID");
	unsetenv("DOAS_USER");
	execv(SELF, (char *const *)arguments);
	report_error("cannot run %s: %m", SELF);
	_exit(EXIT_CANNOT_RUN);
}

/* One that is killed is not waited for, as it may be stuck in the kernel. */
static int finish(pid_t pid)
{
	int status;

	if (pid < 0)
		return EXIT_OUR_FAILURE;
	while (!test_run_ending)
		if (waitpid(pid, &status, 0) == pid)
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	killpg(pid, SIGKILL);
	return EXIT_TIMED_OUT;
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Gives 0 if the program did not get that far. */
static uintptr_t read_address(struct streams *streams)
{
	uintptr_t address;

	close_end(&streams->output[1]);
	if (test_run_ending ||
	    read(streams->output[0], &address, sizeof(address)) != sizeof(address))
		return 0;
	return address;
}

static pid_t start_recorder(const struct test_run *run, const struct streams *streams,
			    const char *const target[])
{
	const char *arguments[RUN_OPTIONS + 12] = { "tiptoe", "record", "-o", run->path };
	const char **next = arguments + 4;

	if (!strcmp(run->engine, "syscalls")) {
		*next++ = "--syscalls-only";
	} else {
		*next++ = "--engine";
		*next++ = run->engine;
	}
	for (int i = 0; i < RUN_OPTIONS && run->options[i]; i++)
		*next++ = run->options[i];
	while (*target)
		*next++ = *target++;
	return start(arguments, streams);
}

/* Returns where the program has its fixture_data, or 0 if there is no recording of it. */
static uintptr_t record(struct test_run *run, struct streams *streams)
{
	const char *command[] = {
		"--", SELF, "selftest", ("--" FIXTURE_OPTION), run->program, NULL
	};
	char pid_text[16];
	uintptr_t address;
	pid_t pid;

	pid = run->attaches ? start(command + 1, streams) : start_recorder(run, streams, command);
	address = read_address(streams);
	snprintf(pid_text, sizeof(pid_text), "%d", pid);
	if (run->attaches && address &&
	    finish(start_recorder(run, streams, (const char *[]){ "--pid", pid_text, NULL })))
		address = 0;
	close_end(&streams->input[1]);
	run->program_status = finish(pid);
	return run->program_status == EXIT_OUR_FAILURE || test_run_ending ? 0 : address;
}

static void pass_on_messages(FILE *messages)
{
	size_t capacity = 0;
	char *line = NULL;

	rewind(messages);
	while (getline(&line, &capacity, messages) > 0)
		ktap_note("%.*s", (int)strcspn(line, "\n"), line);
	free(line);
}

void test_run_run(struct test_run *run)
{
	struct streams streams = { { -1, -1 }, { -1, -1 }, memfd_create("messages", MFD_CLOEXEC) };
	FILE *messages = fdopen(streams.errors, "r");
	uintptr_t address = 0;

	if (!messages || pipe2(streams.input, O_CLOEXEC) || pipe2(streams.output, O_CLOEXEC)) {
		ktap_note("cannot make a program's streams: %m");
	} else {
		set_deadline(run->timeout_ms);
		address = record(run, &streams);
		set_deadline(0);
		if (!address || run->program_status != FIXTURE_STATUS)
			pass_on_messages(messages);
	}
	if (test_run_ending == SIGALRM)
		ktap_note("the recording did not end in %g s; --timeout allows longer",
			  (double)run->timeout_ms / 1000);
	run->has_parsed = address && !parsed_trace_read(&run->parsed, run->path,
							address - (uintptr_t)&fixture_data);
	for (int end = 0; end < 2; end++) {
		close_end(&streams.input[end]);
		close_end(&streams.output[end]);
	}
	if (messages)
		fclose(messages);
}

/* The program itself is the first. */
static int note_slide(struct dl_phdr_info *module, size_t size, void *slide)
{
	(void)size;
	*(uintptr_t *)slide = module->dlpi_addr;
	return 1;
}

char *test_run_location(const void *address)
{
	char *path = realpath(SELF, NULL), *location;
	uintptr_t slide = 0;

	dl_iterate_phdr(note_slide, &slide);
	location =
		xasprintf("%s+%#tx", path ? basename(path) : "tiptoe", (uintptr_t)address - slide);
	free(path);
	return location;
}
