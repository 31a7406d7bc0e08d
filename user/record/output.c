// SPDX-License-Identifier: MIT
#include "record/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"

static int cannot_write(const char *path, const char *cause)
{
	report_error("cannot write %s: %s", path, cause);
	return report_hint("name a file in a writable directory with -o");
}

int output_check(const char *path)
{
	char *probe;
	struct stat status;
	int fd, error;

	if (!*path)
		return cannot_write("''", "the name is empty");
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return cannot_write(path, S_ISDIR(status.st_mode) ? "it is a directory" :
								    "it is not a regular file");
	/* As long as the longest name that we derive from it. */
	probe = xasprintf("%s.checking.XXXXXX", path);
	fd = mkostemp(probe, O_CLOEXEC);
	error = fd < 0 || write(fd, "", 1) < 0 ? errno : 0;
	if (fd >= 0) {
		unlink(probe);
		close(fd);
	}
	free(probe);
	return error ? cannot_write(path, strerror(error)) : 0;
}

int output_keep_old(const char *path)
{
	char *meta = xasprintf("%s.meta", path);
	char *old = xasprintf("%s.old", path), *old_meta = xasprintf("%s.old.meta", path);
	bool failed;

	/* Neither trace may be left with the other's .meta file. */
	if (!rename(path, old))
		failed = rename(meta, old_meta) &&
			 (errno != ENOENT || (unlink(old_meta) && errno != ENOENT));
	else
		failed = errno != ENOENT || (unlink(meta) && errno != ENOENT);
	if (failed)
		report_error("cannot keep the earlier %s as %s: %m", path, old);
	free(old_meta);
	free(old);
	free(meta);
	return failed ? report_hint("move it away, or name another file with -o") : 0;
}

/* O_EXCL also refuses to write through a link that someone has planted. */
int output_create_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? cannot_write(path, strerror(errno)) : fd;
}

int output_create(const char *path, FILE **meta)
{
	int fd = output_keep_old(path) ? -1 : output_create_file(path), meta_fd;
	char *meta_path;

	if (fd < 0)
		return -1;
	meta_path = xasprintf("%s.meta", path);
	meta_fd = output_create_file(meta_path);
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
		return cannot_write(path, strerror(errno));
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
	char *example = output_member_path(path, 0, 1);
	struct stat status;
	int result = !stat(path, &status) && S_ISREG(status.st_mode) ? output_keep_old(path) : 0;

	if (!result && mkdir(path, 0700) && errno != EEXIST)
		result = cannot_write(path, strerror(errno));
	result = result ?: output_check(example) ?: keep_old_members(path);
	free(example);
	return result;
}

/* Takes over @infix. */
static char *before_extension(const char *path, char *infix)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	const char *extension = dot && dot != name ? dot : strchr(name, '\0');
	char *result = xasprintf("%.*s.%s%s", (int)(extension - path), path, infix, extension);

	free(infix);
	return result;
}

char *output_child_path(const char *first_path, uint32_t pid, unsigned int ordinal)
{
	return before_extension(first_path, ordinal == 1 ? xasprintf("%u", pid) :
							   xasprintf("%u-%u", pid, ordinal));
}

char *output_member_path(const char *directory, uint32_t pid, unsigned int ordinal)
{
	return ordinal == 1 ? xasprintf("%s/%u.bin", directory, pid) :
			      xasprintf("%s/%u-%u.bin", directory, pid, ordinal);
}

char *output_saved_path(const char *path, bool is_directory, unsigned int number)
{
	return is_directory ? xasprintf("%s/saved-%u", path, number) :
			      before_extension(path, xasprintf("saved-%u", number));
}
