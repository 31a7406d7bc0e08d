/* SPDX-License-Identifier: MIT */
/* The caller's side of a recorder process. Failures are reported, and return -1. */
#ifndef TIPTOE_RECORDER_H
#define TIPTOE_RECORDER_H

#include <signal.h>

#include "libtiptoe/options.h"
#include "libtiptoe/protocol.h"
#include "libtiptoe/shared_status.h"

struct tiptoe_recorder {
	struct record_options options;
	const struct tiptoe_observer *observer;
	struct shared_status *shared;

	/* Keeps its number from open to close, so that tiptoe_stop() is safe at any moment. */
	int socket;

	pid_t pid; /* of the recorder process, or 0 */
	FILE *stream;
	struct protocol_message message; /* the latest */
	struct bytes body;
	bool mutes_hooks;
};

int recorder_check_idle(const struct tiptoe_recorder *recorder);

/* In this order. The first forks a process that will record with @options, but waits. */
int recorder_fork(struct tiptoe_recorder *recorder, const struct record_options *options);

/* Returns whether it has the targets. It calls nothing but syscall(), as a trigger may be armed. */
bool recorder_release(struct tiptoe_recorder *recorder);

/* Makes the callbacks until the process has nothing more to say. Any one thread may call it. */
void recorder_listen(struct tiptoe_recorder *recorder);

/* Reports what it had to report. */
int recorder_reap(struct tiptoe_recorder *recorder, int *status);

/* The far side, in a child just forked with all signals blocked. The caller's own were @mask. */
_Noreturn void recorder_process_run(const struct record_options *options,
				    const struct tiptoe_observer *observer,
				    struct shared_status *shared, int socket, const sigset_t *mask);

#endif
