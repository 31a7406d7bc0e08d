// SPDX-License-Identifier: MIT
#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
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
static int create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? cannot_write(path, strerror(errno)) : fd;
}

int output_create(const char *path, FILE **meta)
{
	int fd = output_keep_old(path) ? -1 : create(path), meta_fd;
	char *meta_path;

	if (fd < 0)
		return -1;
	meta_path = xasprintf("%s.meta", path);
	meta_fd = create(meta_path);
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

char *output_child_path(const char *first_path, uint32_t pid, unsigned int ordinal)
{
	const char *name = basename(first_path), *dot = strrchr(name, '.');
	const char *extension = dot && dot != name ? dot : strchr(name, '\0');
	int stem = (int)(extension - first_path);

	if (ordinal == 1)
		return xasprintf("%.*s.%u%s", stem, first_path, pid, extension);
	return xasprintf("%.*s.%u-%u%s", stem, first_path, pid, ordinal, extension);
}
