// SPDX-License-Identifier: MIT
#include "record/writing/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/alloc.h"

#define MAX_LINKS 40
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

static int walk(int start, const char *path, size_t length, int *links);

static int fail(int error)
{
	errno = error;
	return -1;
}

static bool is_trusted(uid_t owner)
{
	const char *sudo_uid = getenv("SUDO_UID");

	return geteuid() || !owner || (sudo_uid && owner == strtoul(sudo_uid, NULL, 10));
}

/* Judges and reads the link through one descriptor, so that it cannot be swapped in between. */
static int follow(int directory, const char *name, int link, int *links)
{
	struct statfs file_system;
	char target[PATH_MAX];
	struct stat status;
	ssize_t length;

	if (fstat(link, &status) || !S_ISLNK(status.st_mode))
		return fail(ENOTDIR);
	/* Nobody can plant these, and their text need not say where they lead. */
	if (!fstatfs(link, &file_system) && file_system.f_type == PROC_SUPER_MAGIC)
		return openat(directory, name, DIRECTORY_FLAGS);
	if (!is_trusted(status.st_uid))
		return fail(EPERM);
	if (++*links > MAX_LINKS)
		return fail(ELOOP);
	length = readlinkat(link, "", target, sizeof(target));
	return length < 0 ? -1 : walk(directory, target, length, links);
}

static int enter(int directory, const char *name, int *links)
{
	int fd = openat(directory, name, DIRECTORY_FLAGS | O_NOFOLLOW), link;

	if (fd >= 0 || errno != ENOTDIR)
		return fd;
	link = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (link < 0)
		return -1;
	fd = follow(directory, name, link, links);
	close(link);
	return fd;
}

static int walk(int start, const char *path, size_t length, int *links)
{
	char *names = xasprintf("%.*s", (int)length, path), *rest = names, *name;
	int directory = openat(start, *names == '/' ? "/" : ".", DIRECTORY_FLAGS);

	while (directory >= 0 && (name = strtok_r(rest, "/", &rest))) {
		int next = enter(directory, name, links);

		close(directory);
		directory = next;
	}
	free(names);
	return directory;
}

int trusted_path_open_parent(const char *path)
{
	int links = 0;

	return walk(AT_FDCWD, path, basename(path) - path, &links);
}
