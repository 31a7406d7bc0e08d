// SPDX-License-Identifier: MIT
#include "libtiptoe/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libtiptoe/events.h"
#include "libtiptoe/sized.h"
#include "util/exit_status.h"

static int cannot_start(void)
{
	return report_error("cannot start the recorder process: %m");
}

struct tiptoe_recorder *tiptoe_open(const struct tiptoe_options *options)
{
	struct tiptoe_recorder *recorder;
	struct tiptoe_options given;

	if (sized_take(&given, sizeof(given), options, "tiptoe_options"))
		return NULL;
	recorder = xcalloc(1, sizeof(*recorder));
	recorder->observer = given.observer;
	recorder->socket = -1;
	if (!options_init(&recorder->options, &given) && (recorder->shared = shared_status_map()))
		return recorder;
	tiptoe_close(recorder);
	return NULL;
}

void tiptoe_close(struct tiptoe_recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->pid) {
		recorder->mutes_hooks = true;
		tiptoe_stop(recorder);
		tiptoe_wait(recorder, NULL);
	}
	if (recorder->socket >= 0)
		close(recorder->socket);
	shared_status_unmap(recorder->shared);
	options_destroy(&recorder->options);
	free(recorder->body.data);
	free(recorder);
}

/* Keeps clear of closed standard streams, which the caller may yet write to or replace. */
static int copy_descriptor(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static FILE *open_stream(int socket)
{
	int fd = copy_descriptor(socket);
	FILE *stream;

	if (fd < 0)
		return NULL;
	stream = fdopen(fd, "r");
	if (!stream)
		out_of_memory();
	/* A read would hold the lock while it waits, and the caller's fflush(NULL) takes them all. */
	__fsetlocking(stream, FSETLOCKING_BYCALLER);
	return stream;
}

/* Returns the other end. */
static int connect_anew(struct tiptoe_recorder *recorder)
{
	int ends[2], kept;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return cannot_start();
	kept = recorder->socket < 0 ? copy_descriptor(ends[0]) :
				      dup3(ends[0], recorder->socket, O_CLOEXEC);
	if (kept >= 0) {
		recorder->socket = kept;
		recorder->stream = open_stream(kept);
	}
	if (!recorder->stream) {
		cannot_start();
		close(ends[1]);
	}
	close(ends[0]);
	return recorder->stream ? ends[1] : -1;
}

static void disconnect(struct tiptoe_recorder *recorder)
{
	fclose(recorder->stream);
	recorder->stream = NULL;
	recorder->pid = 0;
}

int recorder_check_idle(const struct tiptoe_recorder *recorder)
{
	return recorder->pid ? report_error("this recorder is in use: call tiptoe_wait() first") :
			       0;
}

int recorder_fork(struct tiptoe_recorder *recorder, const struct record_options *options)
{
	sigset_t all, mask;
	int far_end;

	if (options->in_background || options->json)
		return report_error("only tiptoe_run() takes the daemon and JSON flags");
	far_end = connect_anew(recorder);
	if (far_end < 0)
		return -1;
	shared_status_clear(recorder->shared);
	recorder->mutes_hooks = false;
	recorder->message = (struct protocol_message){};

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	recorder->pid = fork();
	if (!recorder->pid)
		recorder_process_run(options, recorder->observer, recorder->shared, far_end, &mask);
	if (recorder->pid < 0) {
		cannot_start();
		disconnect(recorder);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	close(far_end);
	return recorder->pid ? 0 : -1;
}

bool recorder_release(struct tiptoe_recorder *recorder)
{
	char has_begun = false;

	/* Without the byte it arms nothing, and waits for the stream's end. */
	if (syscall(SYS_sendto, recorder->socket, "", 1, MSG_NOSIGNAL, NULL, 0) != 1)
		tiptoe_stop(recorder);
	TEMP_FAILURE_RETRY(syscall(SYS_read, recorder->socket, &has_begun, 1));
	return has_begun;
}

static void call_hook(struct tiptoe_recorder *recorder, uint32_t index)
{
	const struct tiptoe_hook *hook = &recorder->observer->hooks[index];

	if (hook->callback(protocol_event(&recorder->body), hook->data) == TIPTOE_CONTINUE)
		return;
	recorder->mutes_hooks = true;
	tiptoe_stop(recorder);
}

void recorder_listen(struct tiptoe_recorder *recorder)
{
	struct protocol_message message;

	while (protocol_receive(recorder->stream, &message, &recorder->body)) {
		recorder->message = message;
		if (message.type != PROTOCOL_EVENT)
			return;
		if (!recorder->mutes_hooks)
			call_hook(recorder, message.value);
	}
}

int recorder_reap(struct tiptoe_recorder *recorder, int *status)
{
	const struct bytes *reports = &recorder->body;

	/* It fails if the caller has reaped the process, which is why the socket has the status. */
	TEMP_FAILURE_RETRY(waitpid(recorder->pid, NULL, 0));
	disconnect(recorder);
	shared_status_mark_end(recorder->shared);
	if (recorder->message.type == PROTOCOL_EVENT) {
		report_error("the recorder process ended before its work was done");
		return report_hint("if it was killed, 'tiptoe recover' saves what it wrote");
	}
	for (size_t at = 0; at < reports->size; at += strlen(reports->data + at + 1) + 2)
		report_again(reports->data[at], reports->data + at + 1);
	if (status)
		*status = (int)recorder->message.value;
	return recorder->message.type == PROTOCOL_ENDED ? 0 : -1;
}

static int check_target(const struct tiptoe_recorder *recorder)
{
	if (options_count_targets(&recorder->options))
		return 0;
	report_error("the options name no target");
	return report_hint("name one, or record your own code with tiptoe_run_call()");
}

int tiptoe_start(struct tiptoe_recorder *recorder)
{
	if (check_target(recorder) || recorder_check_idle(recorder) ||
	    recorder_fork(recorder, &recorder->options))
		return -1;
	if (recorder_release(recorder))
		return 0;
	tiptoe_wait(recorder, NULL);
	return -1;
}

int tiptoe_wait(struct tiptoe_recorder *recorder, int *status)
{
	if (!recorder->pid)
		return report_error("there is nothing to wait for: call tiptoe_start() first");
	recorder_listen(recorder);
	return recorder_reap(recorder, status);
}

int tiptoe_run(struct tiptoe_recorder *recorder)
{
	int status = 0;

	if (recorder->observer) {
		report_error("tiptoe_run() makes no callbacks: use tiptoe_start()");
		return EXIT_OUR_FAILURE;
	}
	if (check_target(recorder) || recorder_check_idle(recorder))
		return EXIT_OUR_FAILURE;
	return record_run(&recorder->options, NULL, &status) ?: status;
}

void tiptoe_stop(struct tiptoe_recorder *recorder)
{
	int error = errno;

	shutdown(recorder->socket, SHUT_WR);
	errno = error;
}

const char *tiptoe_output_path(const struct tiptoe_recorder *recorder)
{
	return recorder->options.output;
}

void tiptoe_force_anchor(struct tiptoe_recorder *recorder)
{
	shared_status_ask_for_anchor(recorder->shared);
	/* Any system call ends the thread's chunk, and the next begins with the anchor. */
	getppid();
}

void tiptoe_get_stats(const struct tiptoe_recorder *recorder, struct tiptoe_stats *stats)
{
	struct tiptoe_stats ours = shared_status_stats(recorder->shared);

	sized_give(stats, &ours, sizeof(ours));
}

size_t tiptoe_latest_pcs(const struct tiptoe_recorder *recorder, struct tiptoe_pc *pcs,
			 size_t capacity)
{
	return shared_status_pcs(recorder->shared, pcs, capacity);
}
