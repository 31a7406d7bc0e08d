// SPDX-License-Identifier: MIT
#include "record/writing/output_files.h"

#include <dirent.h>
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

#include "trace/paths.h"
#include "util/alloc.h"
#include "util/clock.h"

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

/*
 * Returns an O_PATH descriptor of the directory that has the last name in @path, or -1 with errno.
 * For root, EPERM means a link on the way that belongs neither to root nor to the user of sudo.
 */
static int open_trusted_parent(const char *path)
{
	int links = 0;

	return walk(AT_FDCWD, path, basename(path) - path, &links);
}

static int cannot_write(const char *path, const char *cause)
{
	report_error("cannot write %s: %s", path, cause);
	return report_hint("name a file in a writable directory with -o");
}

static int write_failed(const char *path, int error)
{
	if (error != ENOSPC && error != EDQUOT)
		return cannot_write(path, strerror(error));
	report_error("cannot write %s: %s", path, strerror(error));
	return report_hint("make room, or name a file on another disk with -o");
}

/* Every change to the file system starts from this descriptor. */
static int open_parent(const char *path)
{
	int parent = open_trusted_parent(path);

	if (parent >= 0)
		return parent;
	if (errno != EPERM)
		return write_failed(path, errno);
	report_error("cannot write %s: its path has another user's symbolic link", path);
	return report_hint("if root should write where that leads, give -o the real path");
}

/* O_EXCL also refuses to write through a link that someone has planted. */
static int create_in(int parent, const char *path)
{
	return openat(parent, basename(path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int output_check(const char *path)
{
	char *probe;
	struct stat status;
	int parent, fd, error;

	if (!*path)
		return cannot_write("''", "the name is empty");
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return cannot_write(path, S_ISDIR(status.st_mode) ? "it is a directory" :
								    "it is not a regular file");
	parent = open_parent(path);
	if (parent < 0)
		return -1;
	/* As long as the longest name that we derive from it. */
	probe = xasprintf("%s.checking.%06x", path, (unsigned int)clock_ns() & 0xffffff);
	fd = create_in(parent, probe);
	error = fd < 0 || write(fd, "", 1) < 0 ? errno : 0;
	if (fd >= 0) {
		unlinkat(parent, basename(probe), 0);
		close(fd);
	}
	free(probe);
	close(parent);
	return error ? write_failed(path, error) : 0;
}

static int keep_old_in(int parent, const char *path)
{
	const char *name = basename(path);
	char *meta = xasprintf("%s.meta", name);
	char *old = xasprintf("%s.old", name), *old_meta = xasprintf("%s.old.meta", name);
	char *pending = xasprintf("%s" PENDING_SUFFIX, name);
	char *old_pending = xasprintf("%s" PENDING_SUFFIX, old);
	const bool is_moved = !renameat(parent, name, parent, old);
	bool failed;

	/* Neither trace may be left with the other's .meta file. */
	if (is_moved)
		failed = renameat(parent, meta, parent, old_meta) &&
			 (errno != ENOENT || (unlinkat(parent, old_meta, 0) && errno != ENOENT));
	else
		failed = errno != ENOENT || (unlinkat(parent, meta, 0) && errno != ENOENT);
	/* Nor with its log. */
	if (!failed && is_moved && renameat(parent, pending, parent, old_pending))
		unlinkat(parent, old_pending, 0);
	free(old_pending);
	free(pending);
	if (failed)
		report_error("cannot keep the earlier %s as %s.old: %m", path, path);
	free(old_meta);
	free(old);
	free(meta);
	return failed ? report_hint("move it away, or name another file with -o") : 0;
}

static int create_or_report(int parent, const char *path)
{
	int fd = create_in(parent, path);

	return fd < 0 ? write_failed(path, errno) : fd;
}

static int replace_in(int parent, const char *path)
{
	unlinkat(parent, basename(path), 0);
	return create_or_report(parent, path);
}

static int make_directory_in(int parent, const char *path)
{
	if (mkdirat(parent, basename(path), 0700) && errno != EEXIST)
		return write_failed(path, errno);
	return 0;
}

static int in_parent(const char *path, int (*action)(int parent, const char *path))
{
	int parent = open_parent(path), result;

	if (parent < 0)
		return -1;
	result = action(parent, path);
	close(parent);
	return result;
}

int output_keep_old(const char *path)
{
	return in_parent(path, keep_old_in);
}

int output_replace_file(const char *path)
{
	return in_parent(path, replace_in);
}

void output_remove(const char *path)
{
	const int parent = open_trusted_parent(path);

	if (parent < 0)
		return;
	unlinkat(parent, basename(path), 0);
	close(parent);
}

int output_move(const char *from, const char *path)
{
	int parent = open_parent(path), result = 0;

	if (parent < 0)
		return -1;
	if (chmod(from, 0600) || renameat(AT_FDCWD, from, parent, basename(path)))
		result = write_failed(path, errno);
	close(parent);
	return result;
}

void output_sync_directory(const char *path)
{
	int parent = open_trusted_parent(path);
	int fd = parent < 0 ? -1 : openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
	if (parent >= 0)
		close(parent);
}

int output_create(const char *path, FILE **meta)
{
	int fd = output_keep_old(path) ?: in_parent(path, create_or_report), meta_fd;
	char *meta_path;

	if (fd < 0)
		return -1;
	meta_path = xasprintf("%s.meta", path);
	meta_fd = in_parent(meta_path, create_or_report);
	free(meta_path);
	if (meta_fd < 0) {
		close(fd);
		return -1;
	}
	*meta = fdopen(meta_fd, "w");
	if (!*meta)
		out_of_memory();
	return fd;
}

static int is_member(const struct dirent *entry)
{
	size_t length = strspn(entry->d_name, "0123456789-");

	return length && !strcmp(entry->d_name + length, ".bin");
}

static int keep_old_members(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_member, NULL), result = 0;

	if (count < 0)
		return write_failed(path, errno);
	for (int i = 0; i < count; i++) {
		char *member = xasprintf("%s/%s", path, entries[i]->d_name);

		result = result ?: output_keep_old(member);
		free(member);
		free(entries[i]);
	}
	free(entries);
	return result;
}

int output_prepare_directory(const char *path)
{
	char *example = paths_of_member(path, 0, 1), *bare = xstrdup(path);
	struct stat status;
	int result = !stat(path, &status) && S_ISREG(status.st_mode) ? output_keep_old(path) : 0;

	for (size_t end = strlen(bare); end && bare[end - 1] == '/';)
		bare[--end] = '\0';
	if (!result && strcmp(path, "/") != 0)
		result = in_parent(bare, make_directory_in);
	result = result ?: output_check(example) ?: keep_old_members(path);
	free(bare);
	free(example);
	return result;
}
