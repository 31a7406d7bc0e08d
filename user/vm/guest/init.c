// SPDX-License-Identifier: MIT
/* The guest's first process: runs the command that the host sends, and carries its streams. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"
#include "vm/channel.h"
#include "vm/guest/system.h"

#define STREAMS 3

static int channel;
static struct message message;
static pid_t command;
static int streams[STREAMS]; /* our ends of the command's; -1 once closed */

/* What the command has yet to take of the last input. */
static char input[STREAM_CHUNK];
static size_t input_taken, input_size;

static void send_message(enum message_type type, uint32_t value, const void *data, size_t size)
{
	system_must(channel_send(channel, type, value, data, size) ? 0 : -1, "write to",
		    "the host");
}

static enum message_type receive_message(void)
{
	system_must(channel_receive(channel, &message) ? 0 : -1, "read from", "the host");
	return message.header.type;
}

static char **receive_command(void)
{
	size_t count = 0, capacity = 0;
	char **argv = xgrow(NULL, &capacity, 1, sizeof(*argv));

	char *tag = NULL;

	clearenv();
	setenv("PATH", "/usr/local/bin:/usr/bin:/usr/sbin", true);
	setenv("HOME", "/root", true);
	while (receive_message() != MESSAGE_START) {
		if (message.header.type == MESSAGE_SHARE) {
			free(tag);
			system_mount_share(tag = xstrdup(message.data), message.header.value);
		} else if (message.header.type == MESSAGE_BIND) {
			system_bind_share(tag, message.data);
		} else if (message.header.type == MESSAGE_VARIABLE) {
			putenv(xstrdup(message.data));
		} else {
			argv = xgrow(argv, &capacity, count + 2, sizeof(*argv));
			argv[count++] = xstrdup(message.data);
		}
	}
	free(tag);
	assert(count);
	argv[count] = NULL;
	system_enter_directory(message.data);
	return argv;
}

static _Noreturn void become_command(char **argv)
{
	sigset_t none;
	int error;

	setsid();
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* The guest's own tiptoe is found whatever --env has made of PATH. */
	execvp(strcmp(argv[0], "tiptoe") ? argv[0] : "/usr/bin/tiptoe", argv);
	error = errno;
	report_error("cannot run '%s' in the guest: %m", argv[0]);
	if (error == ENOENT && !access(argv[0], F_OK))
		report_hint(strchr(argv[0], '/') ?
				    "the guest lacks its interpreter or loader: give --sysroot" :
				    "for a program in this directory, put ./ before it");
	else if (error == ENOENT)
		report_hint("the guest has its own programs and the current directory, no more");
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void start_command(char **argv)
{
	int theirs[STREAMS];

	for (int fd = 0; fd < STREAMS; fd++) {
		int ends[2];

		system_must(pipe2(ends, O_CLOEXEC), "make", "a pipe");
		/* /dev/stdout has to open for a command that has given up root. */
		fchmod(ends[0], 0666);
		streams[fd] = ends[fd == STDIN_FILENO];
		theirs[fd] = ends[fd != STDIN_FILENO];
		fcntl(streams[fd], F_SETFL, O_NONBLOCK);
	}
	command = system_must(fork(), "start", argv[0]);
	for (int fd = 0; fd < STREAMS; fd++) {
		if (command)
			close(theirs[fd]);
		else
			dup2(theirs[fd], fd);
	}
	if (!command)
		become_command(argv);
}

static void close_stream(unsigned int fd)
{
	close(streams[fd]);
	streams[fd] = -1;
}

static void pass_input(void)
{
	ssize_t count = write(streams[STDIN_FILENO], input + input_taken, input_size - input_taken);

	if (count < 0 && errno != EAGAIN)
		close_stream(STDIN_FILENO);
	if (count <= 0)
		return;
	input_taken += count;
	if (input_taken == input_size)
		send_message(MESSAGE_WANT_INPUT, 0, NULL, 0);
}

/* Returns whether there may be more right now. */
static bool pass_output(int fd)
{
	ssize_t count = read(streams[fd], message.data, STREAM_CHUNK);

	if (count == 0)
		close_stream(fd);
	if (count > 0)
		send_message(MESSAGE_OUTPUT, fd, message.data, count);
	return count > 0;
}

static void take_message(void)
{
	enum message_type type = receive_message();
	int value = (int)message.header.value;

	if (type == MESSAGE_INPUT) {
		input_taken = 0;
		input_size = message.header.size;
		memcpy(input, message.data, input_size);
		if (!input_size)
			close_stream(STDIN_FILENO);
	} else if (type == MESSAGE_CLOSE) {
		close_stream(value);
	} else if (type == MESSAGE_SIGNAL) {
		/* A terminal's signals go to the whole job. */
		if (value == SIGTERM || killpg(command, value))
			kill(command, value);
	}
}

/* Reaps orphans too. Returns the command's exit status, or -1 while it runs. */
static int reap(int child_signals)
{
	struct signalfd_siginfo ignored;
	int status;
	pid_t pid;

	system_must((int)read(child_signals, &ignored, sizeof(ignored)), "read", "SIGCHLD");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == command)
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return -1;
}

static int serve(int child_signals)
{
	int status = -1;

	send_message(MESSAGE_WANT_INPUT, 0, NULL, 0);
	while (status < 0) {
		struct pollfd fds[] = {
			{ .fd = input_taken < input_size ? streams[0] : -1, .events = POLLOUT },
			{ .fd = streams[STDOUT_FILENO], .events = POLLIN },
			{ .fd = streams[STDERR_FILENO], .events = POLLIN },
			{ .fd = channel, .events = POLLIN },
			{ .fd = child_signals, .events = POLLIN },
		};

		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[STDIN_FILENO].revents)
			pass_input();
		for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
			if (fds[fd].revents)
				pass_output(fd);
		if (fds[STREAMS].revents)
			take_message();
		if (fds[STREAMS + 1].revents)
			status = reap(child_signals);
	}
	return status;
}

int main(void)
{
	int child_signals, status;
	sigset_t child;

	channel = system_boot();
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	child_signals = system_must(signalfd(-1, &child, SFD_CLOEXEC), "watch", "its children");

	send_message(MESSAGE_READY, 0, NULL, 0);
	start_command(receive_command());
	status = serve(child_signals);

	/* What the command left running could keep its streams full for ever. */
	kill(-1, SIGKILL);
	for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
		while (pass_output(fd))
			continue;
	send_message(MESSAGE_EXIT, status, NULL, 0);
	/* The host ends QEMU. If init ended, the kernel would panic. */
	for (;;)
		pause();
}
