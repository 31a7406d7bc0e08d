// SPDX-License-Identifier: MIT
#include "trace/backends/index_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"
#include "qbdt_index.h"

#define MAX_INDEXES 32
#define MAX_INDEX_SIZE (256 << 20)
#define SUFFIX ".index"

static int enter(int parent, const char *name, bool create)
{
	int fd;

	if (create)
		mkdirat(parent, name, 0700);
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (parent >= 0)
		close(parent);
	return fd;
}

static bool is_ours(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_uid == geteuid();
}

/* Under sudo, HOME may be another user's: nothing is made there, or trusted. */
static int open_directory(bool create)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	const char *names[] = { ".cache", "tiptoe", "indexes" };
	bool has_cache = cache && *cache == '/';
	int fd = has_cache || home ?
			 enter(AT_FDCWD, has_cache ? cache : home, create && has_cache) :
			 -1;

	for (size_t i = has_cache; i < ARRAY_SIZE(names) && is_ours(fd); i++)
		fd = enter(fd, names[i], create);
	if (fd < 0 || is_ours(fd))
		return fd;
	close(fd);
	return -1;
}

/* Nobody can change a file and keep its ctime. */
static char *name_for(int fd)
{
	struct stat file = {};

	fstat(fd, &file);
	return xasprintf("%jx-%jx-%jx-%jx.%lx" SUFFIX, (uintmax_t)file.st_dev,
			 (uintmax_t)file.st_ino, (uintmax_t)file.st_size,
			 (uintmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

static int open_index(int directory, const char *name)
{
	return openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void index_load(struct qbdt_reader *reader, int fd)
{
	char *name = name_for(fd);
	int directory = open_directory(false), index = open_index(directory, name);
	struct stat file;

	if (!fstat(index, &file) && file.st_size >= QBDT_INDEX_HEAD &&
	    file.st_size <= MAX_INDEX_SIZE) {
		void *bytes = xcalloc(file.st_size, 1);

		if (read(index, bytes, file.st_size) == file.st_size &&
		    qbdt_reader_use_index(reader, bytes, file.st_size))
			futimens(index, NULL);
		else
			unlinkat(directory, name, 0);
		free(bytes);
	}
	close(index);
	close(directory);
	free(name);
}

static uint64_t saved_reach(int directory, const char *name)
{
	int index = open_index(directory, name);
	uint8_t head[QBDT_INDEX_HEAD];
	bool found = read(index, head, sizeof(head)) == sizeof(head);

	close(index);
	return found ? qbdt_index_reach(head) : 0;
}

/* If there are too many, removes the one that was used longest ago. */
static void make_room(int directory)
{
	struct dirent **entries = NULL;
	int total = scandirat(directory, ".", &entries, NULL, NULL), count = 0;
	const char *oldest = NULL;
	time_t oldest_time = 0;

	for (int i = 0; i < total; i++) {
		struct stat file;

		if (!strstr(entries[i]->d_name, SUFFIX) ||
		    fstatat(directory, entries[i]->d_name, &file, AT_SYMLINK_NOFOLLOW))
			continue;
		if (!count++ || file.st_mtime < oldest_time) {
			oldest = entries[i]->d_name;
			oldest_time = file.st_mtime;
		}
	}
	if (count >= MAX_INDEXES)
		unlinkat(directory, oldest, 0);
	while (total > 0)
		free(entries[--total]);
	free(entries);
}

static void store(const struct qbdt_reader *reader, int directory, const char *name)
{
	char *draft = xasprintf("%s.%d", name, gettid());
	size_t size;
	void *bytes = qbdt_reader_make_index(reader, &size);
	int index;

	make_room(directory);
	index = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (!bytes || write(index, bytes, size) != (ssize_t)size ||
	    renameat(directory, draft, directory, name))
		unlinkat(directory, draft, 0);
	close(index);
	free(bytes);
	free(draft);
}

void index_save(const struct qbdt_reader *reader, int fd)
{
	uint64_t reach = qbdt_reader_reach(reader);
	struct stat file;
	int directory;
	char *name;

	/* A file that is still being recorded will never have this name again. */
	if (reach < INDEX_WORTH || fstat(fd, &file) ||
	    (uint64_t)file.st_size != qbdt_reader_progress(reader).file_size)
		return;
	directory = open_directory(true);
	if (directory < 0)
		return;
	name = name_for(fd);
	if (reach >= saved_reach(directory, name) + INDEX_WORTH)
		store(reader, directory, name);
	free(name);
	close(directory);
}
