// SPDX-License-Identifier: MIT
/* The daemon's life: start or attach, drain until the recording ends, wait for the program. */
#include "record/record.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/daemon/record_observer.h"
#include "record/daemon/registry.h"
#include "record/daemon/summary.h"
#include "record/targets/program.h"
#include "record/writing/output_files.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/exit_status.h"
#include "util/json.h"

#define POLL_MS 100
#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)
#define FIRST_TABLE_NS NS_PER_SECOND /* that --daemon waits for, to report a bad location */
#define GRACE_MS 100 /* for a program that got the same Ctrl-C */
/* One recorder works for any number of targets, which would otherwise crowd it off the CPUs. */
#define RECORDER_NICENESS (-20)
#define EXPANSION_NICENESS 5 /* more than we were given */
#define LARGE_BUFFER (128 << 10) /* more than a chunk */

struct recorder {
	const struct record_options *options;
	struct record_observer *observer; /* or NULL */
	struct source *source;
	struct pipeline pipeline;
	int signal_fd, registry_fd;
	int niceness; /* that it started with */
	int background_fd; /* -1 unless a parent waits for us to detach */
	pid_t pid; /* of the program, or 0 */
	bool interrupted, wants_saving;
	bool was_stopped; /* by a limit or a trigger; it outlasts the source */
	bool shows_progress;
	uint64_t progress_ns, flushed_ns;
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

static int take_signals(const struct record_options *options, struct program_setting *original)
{
	static const int endings[] = { SIGINT, SIGHUP };
	struct sigaction action = { .sa_handler = SIG_DFL };
	sigset_t taken, blocked;

	sigaction(SIGCHLD, &action, &original->child_action);
	sigemptyset(&taken);
	sigaddset(&taken, SIGCHLD);
	sigaddset(&taken, SIGTERM);
	if (options->last)
		sigaddset(&taken, SIGUSR2);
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
	/* Our large tables are sparse, so huge pages would mostly be cleared in vain. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/*
 * --daemon: the command that was typed waits for the recorder, so that it can report its errors. It
 * exits when the child has detached or given up. The child gets the descriptor for
 * background_detach(), or -1 after a message.
 */
static int background_begin(void)
{
	int pipe_fds[2];
	pid_t pid = -1;
	char byte;

	if (pipe2(pipe_fds, O_CLOEXEC) || (pid = fork()) < 0)
		return report_error("cannot go to the background: %m");
	close(pipe_fds[pid ? 1 : 0]);
	if (!pid) {
		setsid();
		return pipe_fds[1];
	}
	_exit(read(pipe_fds[0], &byte, 1) == 1 ? byte : EXIT_OUR_FAILURE);
}

/* Has the parent exit with @status. */
static void background_release(int fd, int status)
{
	char byte = (char)status;

	if (write(fd, &byte, 1) < 0)
		report_warning("the command that started this recording has gone");
	close(fd);
}

/* Sends later messages to a log beside the output, and lets the parent go. */
static int background_detach(int fd, const struct record_options *options)
{
	char *path = record_log_path(options);
	int log = output_replace_file(path);

	if (log >= 0 && options->json)
		json_write_line(stderr, json_pack("{ss si so}", "type", "started", "id", getpid(),
						  "log", json_from_string(path)));
	else if (log >= 0)
		report_note(
			"recording %d runs in the background, with its messages in %s; 'tiptoe stop %d' ends it",
			getpid(), path, getpid());
	free(path);
	if (log < 0)
		return -1;
	dup2(log, STDERR_FILENO);
	close(log);
	background_release(fd, 0);
	return 0;
}

/* Sleeps until a signal, @fd or the timeout. */
static void wait_for_events(struct recorder *recorder, int fd, int timeout_ms)
{
	int stop_fd =
		recorder->observer && !recorder->interrupted ? recorder->observer->stop_fd : -1;
	struct pollfd fds[] = { { recorder->signal_fd, POLLIN, 0 },
				{ stop_fd, POLLIN, 0 },
				{ fd, POLLIN, 0 } };
	struct signalfd_siginfo signal;

	if (poll(fds, ARRAY_SIZE(fds), timeout_ms) <= 0)
		return;
	recorder->interrupted |= fds[1].revents != 0;
	while (fds[0].revents && read(recorder->signal_fd, &signal, sizeof(signal)) > 0) {
		recorder->wants_saving |= signal.ssi_signo == SIGUSR2;
		recorder->interrupted |= signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGUSR2;
	}
}

/* Returns how long to sleep before looking at the limits again. */
static int stop_if_due(struct recorder *recorder, uint64_t now)
{
	uint64_t duration_ms = recorder->options->duration_ms;
	uint64_t elapsed_ms = (now - recorder->pipeline.writers.context.start_ns) / NS_PER_MS;
	uint64_t left_ms = elapsed_ms < duration_ms ? duration_ms - elapsed_ms : 0;

	if (recorder->pipeline.writers.stop_reason)
		return POLL_MS;
	if (recorder->interrupted || (duration_ms && !left_ms)) {
		recorder->pipeline.writers.stop_reason =
			recorder->interrupted ? REASON_INTERRUPTED : REASON_DURATION;
		recorder->source->operations->stop(recorder->source);
		return 0;
	}
	return duration_ms && left_ms < POLL_MS ? (int)left_ms : POLL_MS;
}

static void show_progress(struct recorder *recorder, uint64_t now)
{
	recorder->progress_ns = now;
	registry_update(recorder->registry_fd, summary_state(&recorder->pipeline));
	if (recorder->shows_progress)
		summary_show_progress(&recorder->pipeline);
}

/* A target that sleeps makes no upcall, so there is a limit to the wait. */
static int detach_if_due(struct recorder *recorder, uint64_t now)
{
	const struct pipeline *pipeline = &recorder->pipeline;

	if (recorder->background_fd < 0 ||
	    (record_has_filter(recorder->options) && !pipeline->filter.tables &&
	     now - pipeline->writers.context.start_ns < FIRST_TABLE_NS))
		return 0;
	show_progress(recorder, now);
	if (background_detach(recorder->background_fd, recorder->options))
		return -1;
	recorder->background_fd = -1;
	return 0;
}

static void tell_observer(struct recorder *recorder)
{
	if (recorder->observer)
		recorder->observer->see_progress(recorder->observer, &recorder->pipeline);
}

/* The targets come first. The threads that replay and compress start here, and stay as nice. */
static int catch_up(struct recorder *recorder)
{
	const struct writer_context *context = &recorder->pipeline.writers.context;
	const bool expands = context->has_runs && !context->options->keeps_log;
	int result;

	if (expands)
		setpriority(PRIO_PROCESS, 0, recorder->niceness + EXPANSION_NICENESS);
	result = pipeline_catch_up(&recorder->pipeline);
	if (expands)
		setpriority(PRIO_PROCESS, 0, MIN(recorder->niceness, RECORDER_NICENESS));
	return result;
}

static int drain_until_finished(struct recorder *recorder)
{
	struct source *source = recorder->source;

	recorder->progress_ns = recorder->flushed_ns = clock_ns();
	for (;;) {
		int chunks = source->operations->drain(source), timeout_ms;
		const int is_behind = chunks < 0 ? -1 : catch_up(recorder);
		uint64_t now = clock_ns();

		tell_observer(recorder);
		if (is_behind < 0 || (source->status.finished && !is_behind))
			return is_behind;
		if (!source->status.stop_reason && detach_if_due(recorder, now))
			return -1;
		if (now - recorder->progress_ns > PROGRESS_INTERVAL_NS)
			show_progress(recorder, now);
		/* A save that fails has said so, and is no reason to give up what is kept. */
		if (recorder->wants_saving)
			pipeline_save(&recorder->pipeline);
		recorder->wants_saving = false;
		if (now - recorder->flushed_ns >= WRITER_FLUSH_INTERVAL_NS) {
			recorder->flushed_ns = now;
			if (writer_set_flush_if_idle(&recorder->pipeline.writers))
				return -1;
		}
		timeout_ms = source->status.finished ? 0 : stop_if_due(recorder, now);
		wait_for_events(recorder, source->poll_fd, chunks || is_behind ? 0 : timeout_ms);
	}
}

static int wait_for_program(struct recorder *recorder)
{
	bool last_look = false;
	int status;

	while (!waitpid(recorder->pid, &status, WNOHANG)) {
		if (last_look) {
			if (!recorder->options->json && !recorder->options->leaves_program)
				report_note("the program runs on as pid %d", recorder->pid);
			return 0;
		}
		last_look = recorder->interrupted ||
			    (recorder->options->leaves_program && recorder->was_stopped);
		wait_for_events(recorder, -1, last_look ? GRACE_MS : -1);
	}
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void leave_registry(struct recorder *recorder, bool succeeded)
{
	json_t *state = summary_state(&recorder->pipeline);

	json_object_set_new(state, "succeeded", json_boolean(succeeded));
	registry_update(recorder->registry_fd, state);
	registry_leave(recorder->registry_fd);
}

static int record_until_the_end(struct recorder *recorder)
{
	const int niceness = recorder->niceness = getpriority(PRIO_PROCESS, 0);
	int failed;

	setpriority(PRIO_PROCESS, 0, MIN(niceness, RECORDER_NICENESS));
	failed = drain_until_finished(recorder);
	if (recorder->shows_progress)
		summary_clear_progress();
	/* It has yet to run an instruction, and nobody wants it to run unwatched. */
	if (failed && recorder->pid && record_has_filter(recorder->options) &&
	    !recorder->pipeline.filter.tables)
		kill(recorder->pid, SIGKILL);
	if (failed) {
		recorder->pipeline.writers.context.failure = xstrdup(report_last_error());
		recorder->source->operations->stop(recorder->source);
	}
	failed |= pipeline_finish(&recorder->pipeline);
	setpriority(PRIO_PROCESS, 0, niceness);
	tell_observer(recorder);
	return failed ?: summary_show(&recorder->pipeline, recorder->pid);
}

/* Returns 0, or the exit status. */
static int begin(struct recorder *recorder, const char *path, struct program_setting *setting)
{
	const struct record_options *options = recorder->options;
	bool is_directory = recorder->pipeline.writers.is_directory;
	struct user user;

	if ((!is_directory && output_check(options->output)) ||
	    (options->run_as && user_find("--run-as", options->run_as, &user)))
		return EXIT_OUR_FAILURE;
	if (path) {
		struct program_setting own = *setting;

		if (options->run_as ? user.uid != geteuid() : user_behind_root(&user))
			own.user = &user;
		if (own.user && !options->run_as && !options->json)
			report_note("running %s as uid %u; --run-as root runs it as root", path,
				    user.uid);
		return program_start(path, options->command, recorder->source, &own,
				     &recorder->pid);
	}
	attach_note_siblings(options, &recorder->pipeline.writers.omissions);
	/* An earlier recording is moved aside only for one that can begin. */
	if (attach_targets(options, recorder->source) ||
	    (is_directory && output_prepare_directory(options->output)))
		return EXIT_OUR_FAILURE;
	return 0;
}

/* Returns 0, or the exit status. */
static int record(struct recorder *recorder, const struct arch *arch, const char *path)
{
	const struct record_options *options = recorder->options;
	struct program_setting setting = {};
	int status;

	recorder->signal_fd = take_signals(options, &setting);
	if (recorder->signal_fd < 0) {
		report_error("cannot wait for signals: %m");
		return EXIT_OUR_FAILURE;
	}
	recorder->source =
		(options->syscalls_only ? source_open_bpf : source_open_module)(options, arch);
	if (!recorder->source)
		return EXIT_OUR_FAILURE;
	pipeline_init(&recorder->pipeline, options, arch, recorder->source, recorder->observer);
	status = begin(recorder, path, &setting);
	if (status) {
		recorder->pid = 0;
		pipeline_finish(&recorder->pipeline);
	} else {
		step_aside();
		recorder->registry_fd = registry_join();
		show_progress(recorder, 0);
		if (recorder->observer)
			recorder->observer->has_begun(recorder->observer);
		else if (!options->json && !options->in_background)
			recorder->shows_progress = isatty(STDERR_FILENO);
		status = record_until_the_end(recorder) ? EXIT_OUR_FAILURE : 0;
	}
	recorder->was_stopped = recorder->source->status.stop_reason;
	recorder->source->operations->release(recorder->source);
	leave_registry(recorder, !status);
	pipeline_destroy(&recorder->pipeline);
	free(recorder->source);
	return status;
}

static int check_machine(const struct arch *arch)
{
	if (!arch) {
		report_error(
			"cannot record on this machine: tiptoe records on arm64 and x86-64 only");
		return report_hint("add --vm to record in a guest");
	}
	return 0;
}

int record_run(const struct record_options *options, struct record_observer *observer,
	       int *program_status)
{
	struct recorder recorder = {
		.options = options, .observer = observer, .registry_fd = -1, .background_fd = -1
	};
	const struct arch *arch = arch_native();
	char *path = NULL;
	int status = 0;

	if (check_machine(arch))
		return EXIT_OUR_FAILURE;
	/* Left to adapt, malloc keeps the buffers of finished traces, megabytes for each. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER);
	fill_standard_descriptors();
	if (options->command)
		status = program_find(options->command[0], &path) ?: program_check(path, arch);
	if (!status && options->in_background && (recorder.background_fd = background_begin()) < 0)
		status = EXIT_OUR_FAILURE;
	status = status ?: record(&recorder, arch, path);
	free(path);
	if (recorder.background_fd >= 0)
		background_release(recorder.background_fd, status);
	if (recorder.pid && !options->in_background)
		*program_status = wait_for_program(&recorder);
	return status;
}
