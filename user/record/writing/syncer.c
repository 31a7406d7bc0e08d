// SPDX-License-Identifier: MIT
#include "record/writing/syncer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static void sync_file(struct syncer *syncer, int fd)
{
	int expected = 0;

	/* EINVAL is from a file system that has nothing to sync. */
	if (fsync(fd) && errno != EINVAL)
		__atomic_compare_exchange_n(&syncer->error, &expected, errno, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

static void *serve(void *context)
{
	struct syncer *syncer = context;
	int fd;

	while (TEMP_FAILURE_RETRY(read(syncer->queue[0], &fd, sizeof(fd))) == sizeof(fd)) {
		sync_file(syncer, fd);
		close(fd);
	}
	return NULL;
}

static bool start(struct syncer *syncer)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, syncer->queue))
		return false;
	syncer->is_running = !pthread_create(&syncer->thread, NULL, serve, syncer);
	if (!syncer->is_running) {
		close(syncer->queue[0]);
		close(syncer->queue[1]);
	}
	return syncer->is_running;
}

void syncer_add(struct syncer *syncer, int fd)
{
	int copy = syncer->is_running || start(syncer) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

	if (copy >= 0 && write(syncer->queue[1], &copy, sizeof(copy)) == sizeof(copy))
		return;
	sync_file(syncer, fd);
	if (copy >= 0)
		close(copy);
}

int syncer_finish(struct syncer *syncer)
{
	if (syncer->is_running) {
		close(syncer->queue[1]);
		pthread_join(syncer->thread, NULL);
		close(syncer->queue[0]);
	}
	syncer->is_running = false;
	return syncer->error;
}
