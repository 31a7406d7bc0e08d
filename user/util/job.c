// SPDX-License-Identifier: MIT
#include "util/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/exit_status.h"

#define READ_SIZE 65536

static _Noreturn void become(char **argv, const int *outputs, pid_t parent)
{
	/* Out of the terminal's reach. */
	setpgid(0, 0);
	if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent &&
	    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
	    dup2(outputs[0], STDOUT_FILENO) >= 0 && dup2(outputs[1], STDERR_FILENO) >= 0)
		execv("/proc/self/exe", argv);
	_exit(EXIT_TROUBLE);
}

int job_start(struct job *job, char *const *words, bool is_for_viewer)
{
	int out[2] = { -1, -1 }, err[2] = { -1, -1 };
	const pid_t parent = getpid();
	size_t count = 0;
	char **argv;
	pid_t pid;

	while (words[count])
		count++;
	argv = xcalloc(count + 2, sizeof(*argv));
	argv[0] = "tiptoe";
	memcpy(argv + 1, words, count * sizeof(*argv));
	if (is_for_viewer)
		setenv(JOB_FOR_VIEWER, "1", 0);
	pid = pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC) ? -1 : fork();
	if (!pid)
		become(argv, (int[]){ out[1], err[1] }, parent);
	if (pid < 0) {
		report_error("cannot start 'tiptoe %s': %m", words[0]);
		close(out[0]);
		close(err[0]);
	} else {
		*job = (struct job){ pid, .streams = { { .fd = out[0] }, { .fd = err[0] } } };
	}
	close(out[1]);
	close(err[1]);
	free(argv);
	return pid < 0 ? -1 : 0;
}

/* Returns the character that ended it, or 0 if no line is whole. */
static char take_line(struct job_stream *stream, char **line)
{
	char *text = stream->text.data;

	while (stream->searched < stream->text.size) {
		const char end = text[stream->searched++];

		if (end != '\n' && end != '\r')
			continue;
		text[stream->searched - 1] = '\0';
		*line = text + stream->taken;
		stream->taken = stream->searched;
		return end;
	}
	return 0;
}

static void fill(struct job_stream *stream)
{
	char buffer[READ_SIZE];
	const ssize_t size = read(stream->fd, buffer, sizeof(buffer));

	if (stream->taken)
		memmove(stream->text.data, (char *)stream->text.data + stream->taken,
			stream->text.size -= stream->taken);
	stream->searched -= stream->taken;
	stream->taken = 0;
	if (size > 0) {
		bytes_append(&stream->text, buffer, size);
		return;
	}
	close(stream->fd);
	stream->fd = -1;
}

static void reap(struct job *job)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(job->pid, &status, 0));
	for (size_t i = 0; i < ARRAY_SIZE(job->streams); i++) {
		close(job->streams[i].fd);
		free(job->streams[i].text.data);
	}
	*job = (struct job){ .status = WIFEXITED(status) ? WEXITSTATUS(status) :
							   128 + WTERMSIG(status) };
}

enum job_event job_read(struct job *job, int ms, int other_fd, char **line)
{
	while (job->pid) {
		struct pollfd fds[] = { { job->streams[0].fd, POLLIN, 0 },
					{ job->streams[1].fd, POLLIN, 0 },
					{ other_fd, POLLIN, 0 } };
		char end;

		if (take_line(&job->streams[0], line))
			return JOB_LINE;
		if ((end = take_line(&job->streams[1], line)))
			return end == '\n' ? JOB_MESSAGE : JOB_PROGRESS;
		if (fds[0].fd < 0 && fds[1].fd < 0)
			reap(job);
		else if (poll(fds, ARRAY_SIZE(fds), ms) <= 0 || fds[2].revents)
			return JOB_IDLE;
		else
			fill(&job->streams[!fds[0].revents]);
	}
	return JOB_ENDED;
}

void job_stop(struct job *job)
{
	if (job->pid && !kill(job->pid, SIGKILL))
		reap(job);
}
