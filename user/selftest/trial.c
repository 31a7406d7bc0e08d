// SPDX-License-Identifier: MIT
#include "selftest/trial.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "selftest/known.h"
#include "selftest/ktap.h"

#define SELF "/proc/self/exe"
#define NAG_US 100000 /* a signal that comes just before a wait does not end it; the next does */

/* The standard streams of the recorder and the program. */
struct streams {
	int input[2], output[2], errors;
};

volatile sig_atomic_t trial_ending;

static void on_signal(int number)
{
	trial_ending = trial_ending ?: number;
}

void trial_take_signals(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM };
	struct sigaction action = { .sa_handler = on_signal }, before;
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (endings[i] == SIGALRM ||
		    (!sigaction(endings[i], NULL, &before) && before.sa_handler != SIG_IGN))
			sigaction(endings[i], &action, NULL);
	/* What we inherit must not change what the known programs do. */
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
	while (!trial_ending)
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
	if (trial_ending || read(streams->output[0], &address, sizeof(address)) != sizeof(address))
		return 0;
	return address;
}

static pid_t start_recorder(const struct trial *trial, const struct streams *streams,
			    const char *const target[])
{
	const char *arguments[TRIAL_OPTIONS + 12] = { "tiptoe", "record", "-o", trial->path };
	const char **next = arguments + 4;

	if (!strcmp(trial->engine, "syscalls")) {
		*next++ = "--syscalls-only";
	} else {
		*next++ = "--engine";
		*next++ = trial->engine;
	}
	for (int i = 0; i < TRIAL_OPTIONS && trial->options[i]; i++)
		*next++ = trial->options[i];
	while (*target)
		*next++ = *target++;
	return start(arguments, streams);
}

/* Returns where the program has its known_data, or 0 if there is no recording of it. */
static uintptr_t record(struct trial *trial, struct streams *streams)
{
	const char *command[] = {
		"--", SELF, "selftest", ("--" KNOWN_OPTION), trial->program, NULL
	};
	char pid_text[16];
	uintptr_t address;
	pid_t pid;

	pid = trial->attaches ? start(command + 1, streams) :
				start_recorder(trial, streams, command);
	address = read_address(streams);
	snprintf(pid_text, sizeof(pid_text), "%d", pid);
	if (trial->attaches && address &&
	    finish(start_recorder(trial, streams, (const char *[]){ "--pid", pid_text, NULL })))
		address = 0;
	close_end(&streams->input[1]);
	trial->program_status = finish(pid);
	return trial->program_status == EXIT_OUR_FAILURE || trial_ending ? 0 : address;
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

void trial_run(struct trial *trial)
{
	struct streams streams = { { -1, -1 }, { -1, -1 }, memfd_create("messages", MFD_CLOEXEC) };
	FILE *messages = fdopen(streams.errors, "r");
	uintptr_t address = 0;

	if (!messages || pipe2(streams.input, O_CLOEXEC) || pipe2(streams.output, O_CLOEXEC)) {
		ktap_note("cannot make a program's streams: %m");
	} else {
		set_deadline(trial->timeout_ms);
		address = record(trial, &streams);
		set_deadline(0);
		if (!address || trial->program_status != KNOWN_STATUS)
			pass_on_messages(messages);
	}
	if (trial_ending == SIGALRM)
		ktap_note("the recording did not end in %g s; --timeout allows longer",
			  (double)trial->timeout_ms / 1000);
	trial->has_evidence = address && !evidence_gather(&trial->evidence, trial->path,
							  address - (uintptr_t)&known_data);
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

char *trial_location(const void *address)
{
	char *path = realpath(SELF, NULL), *location;
	uintptr_t slide = 0;

	dl_iterate_phdr(note_slide, &slide);
	location =
		xasprintf("%s+%#tx", path ? basename(path) : "tiptoe", (uintptr_t)address - slide);
	free(path);
	return location;
}
