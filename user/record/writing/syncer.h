/* SPDX-License-Identifier: MIT */
/* Syncs finished files in a thread of its own, so that the targets do not wait for the disk. */
#ifndef TIPTOE_SYNCER_H
#define TIPTOE_SYNCER_H

#include <pthread.h>
#include <stdbool.h>

/* Starts zeroed. */
struct syncer {
	bool is_running;
	pthread_t thread;
	int queue[2]; /* a socket pair, whose small buffer bounds the files that wait */
	int error;
};

/* Syncs a copy of @fd. */
void syncer_add(struct syncer *syncer, int fd);
/* Waits for them all. Returns the first errno, or 0. */
int syncer_finish(struct syncer *syncer);

#endif
