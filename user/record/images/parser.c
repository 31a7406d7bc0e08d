// SPDX-License-Identifier: MIT
/*
 * The daemon forks a supervisor before it has seen any of the targets' data, and the supervisor
 * forks a worker whenever the last has failed. So no worker inherits a trace. Only the worker looks
 * at files. The module knows both by their descent, and records neither.
 */
#include "record/images/parser.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/images/confine.h"
#include "symbols/image_transfer.h"
#include "util/clock.h"
#include "util/report.h"

/* For each file. Well below the default of --max-stall, as the target may be waiting. */
#define TIME_LIMIT_NS (10 * NS_PER_SECOND)

struct request {
	struct archive_key key;
	uint64_t wants_all_slots;
};

union one_descriptor {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

/* @fd may be -1. It never waits: the other side takes each request before it gets the next. */
static bool send_request(int socket, struct request request, int fd)
{
	union one_descriptor control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
						     .cmsg_level = SOL_SOCKET,
						     .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof(request) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = fd < 0 ? 0 : sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(request);
}

/* Sets *@fd to the request's descriptor, or -1. Returns false once the daemon has gone. */
static bool receive_request(struct request *request, int *fd)
{
	union one_descriptor control;
	struct msghdr message = { .msg_iov = &(struct iovec){ request, sizeof(*request) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	*fd = -1;
	if (recvmsg(CONFINED_FD, &message, 0) != sizeof(*request))
		return false;
	if (message.msg_controllen)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return true;
}

/* The layout goes ahead, so that the daemon has it whatever happens to us. */
static int request_debug_file(const struct image *image, void *unused)
{
	struct request request;
	int fd;

	(void)unused;
	if (!image_send(CONFINED_FD, image) || !receive_request(&request, &fd))
		_exit(0);
	return fd;
}

static _Noreturn void work(int socket)
{
	struct request request;
	int fd;

	if (dup2(socket, CONFINED_FD) < 0 || close(socket) || !confine_rights())
		_exit(1);
	while (receive_request(&request, &fd)) {
		struct image image = { .wants_all_slots = request.wants_all_slots };

		image_read_file(&image, fd, &request.key, request_debug_file, NULL);
		close(fd);
		image_send(CONFINED_FD, &image);
		image_destroy(&image);
	}
	_exit(0);
}

/* Each request ends the worker that there is. One that brings a socket starts another. */
static _Noreturn void supervise(int control)
{
	struct request request;
	pid_t worker = 0;
	bool goes_on;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "tiptoe-parser");
	for (goes_on = confine_resources(control); goes_on;) {
		int socket;

		goes_on = receive_request(&request, &socket);
		if (worker > 0)
			kill(worker, SIGKILL);
		/* One that hangs in a file system cannot die yet. */
		while (waitpid(-1, NULL, goes_on ? WNOHANG : 0) > 0)
			;
		worker = socket < 0 ? 0 : fork();
		if (socket >= 0 && !worker)
			work(socket);
		close(socket);
	}
	_exit(0);
}

static int start_supervisor(struct parser *parser)
{
	int pair[2], error;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return errno;
	pid = fork();
	error = pid < 0 ? errno : 0;
	if (!pid)
		supervise(pair[1]);
	close(pair[1]);
	if (error)
		close(pair[0]);
	else
		*parser = (struct parser){ .supervisor = pid, .control = pair[0] };
	return error;
}

static int start_worker(struct parser *parser)
{
	int pair[2], error = parser->supervisor ? 0 : start_supervisor(parser);

	if (error || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return error ?: errno;
	error = send_request(parser->control, (struct request){}, pair[1]) ? 0 : EPIPE;
	close(pair[1]);
	parser->socket = pair[0];
	parser->has_worker = true;
	return error;
}

static void end_worker(struct parser *parser)
{
	if (!parser->has_worker)
		return;
	parser->has_worker = false;
	close(parser->socket);
	send_request(parser->control, (struct request){}, -1);
}

static int request_image(struct parser *parser, struct image *image, int fd,
			 const struct archive_key *key)
{
	const struct request request = { *key, image->wants_all_slots };
	uint64_t patience_ns = TIME_LIMIT_NS;
	int error = 0;

	/* One that died while it was idle is not this file's fault. */
	if (!parser->has_worker || !send_request(parser->socket, request, fd)) {
		end_worker(parser);
		error = start_worker(parser)				  ?:
				send_request(parser->socket, request, fd) ? 0 :
									    EPIPE;
	}
	error = error ?: image_receive(parser->socket, image, &patience_ns);
	if (error)
		return error;
	fd = image_open_debug_file(image, NULL);
	error = send_request(parser->socket, request, fd) ? 0 : EPIPE;
	if (fd >= 0)
		close(fd);
	return error ?: image_receive(parser->socket, image, &patience_ns);
}

void parser_read(struct parser *parser, struct image *image, int fd, const struct archive_key *key,
		 const char *path)
{
	int error = request_image(parser, image, fd, key);

	if (!error)
		return;
	end_worker(parser);
	report_warning("the code of %s will have no names: %s", path,
		       error == EPIPE	  ? "the process that reads them died" :
		       error == ETIMEDOUT ? "reading them took more than 10 s" :
		       error == EBADMSG	  ? "they are too many, or malformed" :
					    strerror(error));
}

void parser_stop(struct parser *parser)
{
	const uint64_t deadline_ns = clock_ns() + NS_PER_SECOND;

	if (!parser->supervisor)
		return;
	if (parser->has_worker)
		close(parser->socket);
	close(parser->control);
	while (!waitpid(parser->supervisor, NULL, WNOHANG) && clock_ns() < deadline_ns)
		usleep(1000);
	*parser = (struct parser){};
}
