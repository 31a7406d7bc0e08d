// SPDX-License-Identifier: MIT
/* The daemon's life: start the program, drain until the recording ends, wait for the program. */
#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/verbs.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "record/output.h"
#include "record/program.h"
#include "record/summary.h"

#define POLL_MS 100
#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)
#define FLUSH_INTERVAL_NS NS_PER_SECOND
#define GRACE_MS 100 /* for a program that got the same Ctrl-C */

struct recorder {
	const struct record_options *options;
	struct source *source;
	struct spaces spaces;
	int signal_fd;
	pid_t pid;
	bool interrupted;
	bool shows_progress;
	uint64_t progress_ns, flush_ns;
};

/* Keeps our own files off descriptors 0 to 2, which the program still finds closed. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int take_signals(struct program_signals *original)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = SIG_DFL };
	sigset_t taken, blocked;

	sigaction(SIGCHLD, &action, &original->child_action);
	sigemptyset(&taken);
	sigaddset(&taken, SIGCHLD);
	/* One that we were told to ignore, as by nohup, stays ignored. */
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&taken, endings[i]);
	blocked = taken;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &original->mask);
	return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Once the program has its own: whoever is at the other end of a pipe should see only it. */
static void step_aside(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit files;

	if (null >= 0) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
		close(null);
	}
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/* Sleeps until a signal, @fd or the timeout. */
static void wait_for_events(struct recorder *recorder, int fd, int timeout_ms)
{
	struct pollfd fds[] = { { recorder->signal_fd, POLLIN, 0 }, { fd, POLLIN, 0 } };
	struct signalfd_siginfo signal;

	if (poll(fds, ARRAY_SIZE(fds), timeout_ms) <= 0 || !fds[0].revents)
		return;
	while (read(recorder->signal_fd, &signal, sizeof(signal)) > 0)
		recorder->interrupted |= signal.ssi_signo != SIGCHLD;
}

/* Returns how long to sleep before looking at the limits again. */
static int stop_if_due(struct recorder *recorder, uint64_t now)
{
	uint64_t duration_ms = recorder->options->duration_ms;
	uint64_t elapsed_ms = (now - recorder->spaces.context.start_ns) / NS_PER_MS;
	uint64_t left_ms = elapsed_ms < duration_ms ? duration_ms - elapsed_ms : 0;

	if (recorder->spaces.stop_reason)
		return POLL_MS;
	if (recorder->interrupted || (duration_ms && !left_ms)) {
		recorder->spaces.stop_reason = recorder->interrupted ? "interrupted" : "duration";
		recorder->source->operations->stop(recorder->source);
		return 0;
	}
	return duration_ms && left_ms < POLL_MS ? (int)left_ms : POLL_MS;
}

static int drain_until_finished(struct recorder *recorder)
{
	struct source *source = recorder->source;

	recorder->progress_ns = recorder->flush_ns = clock_ns();
	for (;;) {
		int chunks = source->operations->drain(source), timeout_ms;
		uint64_t now = clock_ns();

		if (chunks < 0 || source->status.finished)
			return chunks < 0 ? -1 : 0;
		if (recorder->shows_progress &&
		    now - recorder->progress_ns > PROGRESS_INTERVAL_NS) {
			summary_show_progress(&recorder->spaces);
			recorder->progress_ns = now;
		}
		/* A program that has gone quiet leaves a part of a block, which a crash would lose. */
		if (chunks)
			recorder->flush_ns = now;
		else if (now - recorder->flush_ns > FLUSH_INTERVAL_NS &&
			 spaces_flush(&recorder->spaces))
			return -1;
		timeout_ms = stop_if_due(recorder, now);
		wait_for_events(recorder, source->poll_fd, chunks ? 0 : timeout_ms);
	}
}

static int wait_for_program(struct recorder *recorder)
{
	bool last_look = false;
	int status;

	while (!waitpid(recorder->pid, &status, WNOHANG)) {
		if (last_look) {
			if (!recorder->options->json)
				report_note("the program runs on as pid %d", recorder->pid);
			return 0;
		}
		last_look = recorder->interrupted;
		wait_for_events(recorder, -1, last_look ? GRACE_MS : -1);
	}
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int record_program(struct recorder *recorder)
{
	const struct spaces_totals *totals = &recorder->spaces.totals;
	int failed = drain_until_finished(recorder), status;

	if (recorder->shows_progress)
		summary_clear_progress();
	if (failed)
		recorder->source->operations->stop(recorder->source);
	failed |= spaces_finish(&recorder->spaces);
	if (!failed && !totals->instructions && !totals->calls) {
		failed = report_error(
			"nothing was recorded: %s",
			spaces_stop_reason(&recorder->spaces) ?
				"the recording ended before the program began" :
				"the program died before it began, or is not a 64-bit program");
	}
	if (!failed)
		summary_show(&recorder->spaces, recorder->pid);
	json_decref(recorder->spaces.first_end);
	recorder->source->operations->close(recorder->source);
	status = wait_for_program(recorder);
	return failed ? EXIT_OUR_FAILURE : status;
}

static int record_path(const struct record_options *options, const struct arch *arch,
		       const char *path)
{
	struct recorder recorder = { .options = options };
	struct program_signals signals;
	int status;

	recorder.signal_fd = take_signals(&signals);
	if (recorder.signal_fd < 0) {
		report_error("cannot wait for signals: %m");
		return EXIT_OUR_FAILURE;
	}
	recorder.source =
		(options->syscalls_only ? bpf_source_open : module_source_open)(options, arch);
	if (!recorder.source)
		return EXIT_OUR_FAILURE;
	spaces_init(&recorder.spaces, options, arch, recorder.source);
	status = output_check(options->output) ?
			 EXIT_OUR_FAILURE :
			 program_start(path, options->command, recorder.source, &signals,
				       &recorder.pid);
	if (status) {
		recorder.source->operations->close(recorder.source);
		return status;
	}
	step_aside();
	recorder.shows_progress = !options->json && isatty(STDERR_FILENO);
	return record_program(&recorder);
}

int record_run(const struct record_options *options)
{
	const struct arch *arch = arch_native();
	char *path;
	int status;

	if (!arch || !arch->branch_hint) {
		report_error("cannot record on this machine: tiptoe records on arm64 only");
		report_hint("add --vm to record an arm64 program in a guest");
		return EXIT_OUR_FAILURE;
	}
	fill_standard_descriptors();
	status = program_find(options->command[0], &path);
	if (!status)
		status = program_check(path, arch);
	if (!status)
		status = record_path(options, arch, path);
	free(path);
	return status;
}
