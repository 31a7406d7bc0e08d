// SPDX-License-Identifier: MIT
#include "record/daemon/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/targets/android.h"
#include "util/alloc.h"

#define READ_ATTEMPTS 5

/* Android has no /run. Its /dev is likewise in memory, and root's alone. */
const char *registry_directory(void)
{
	return android_is_here() ? "/dev/tiptoe-recordings" : "/run/tiptoe";
}

static char *own_path(void)
{
	return xasprintf("%s/%d", registry_directory(), getpid());
}

int registry_join(void)
{
	struct flock lock = { .l_type = F_WRLCK };
	char *path = own_path();
	int fd;

	mkdir(registry_directory(), 0700);
	fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	free(path);
	if (fd < 0 || (!fcntl(fd, F_SETLK, &lock) && !ftruncate(fd, 0)))
		return fd;
	close(fd);
	return -1;
}

/* Written in place: readers stop at the object's end, so what a longer one left does no harm. */
void registry_update(int fd, json_t *state)
{
	char *text = json_dumps(state, JSON_COMPACT);

	if (fd >= 0 && text && pwrite(fd, text, strlen(text), 0) < 0 && ftruncate(fd, 0))
		report_warning("'tiptoe status' may be out of date: %m");
	free(text);
	json_decref(state);
}

void registry_leave(int fd)
{
	char *path = own_path();

	if (fd >= 0) {
		unlink(path);
		close(fd);
	}
	free(path);
}

int registry_open(const char *id, pid_t *pid)
{
	char *path = xasprintf("%s/%s", registry_directory(), id);
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	free(path);
	if (fd < 0)
		return -1;
	if (!fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK) {
		*pid = lock.l_pid;
		return fd;
	}
	close(fd);
	errno = ENOENT;
	return -1;
}

json_t *registry_read(int fd)
{
	json_t *state = NULL;

	/* A read can overlap a write. */
	for (int i = 0; i < READ_ATTEMPTS && !state && !lseek(fd, 0, SEEK_SET); i++)
		state = json_loadfd(fd, JSON_DISABLE_EOF_CHECK, NULL);
	return state;
}

void registry_wait(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	while (fcntl(fd, F_SETLKW, &lock) && errno == EINTR)
		;
}
