// SPDX-License-Identifier: MIT
#include "util/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"

#define IS_INPUT "it is the trace that is being read, or its .meta"

static struct staged_file *volatile files;

static void remove_temporaries(void)
{
	for (const struct staged_file *file = files; file; file = file->next)
		if (file->temporary)
			unlink(file->temporary);
}

static void remove_and_die(int number)
{
	remove_temporaries();
	raise(number);
}

static void watch_for_the_end(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	static bool watching;
	const struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	if (watching)
		return;
	watching = true;
	atexit(remove_temporaries);
	/* A limit on the size of files then fails a write, as a full disk does. */
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &before) && before.sa_handler == SIG_DFL)
			sigaction(endings[i], &action, NULL);
}

static int refuse_output(const char *path, const char *cause)
{
	report_error("cannot write %s: %s", path, cause);
	return report_hint("give -o another name, in a writable directory with room");
}

static bool is_file(const struct stat *file, const char *path)
{
	struct stat other;

	return !stat(path, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_input(const struct stat *file, const char *input)
{
	char *meta = xasprintf("%s.meta", input);
	bool found = is_file(file, input) || is_file(file, meta);

	free(meta);
	return found;
}

/* Beside the target, so that renaming works; and short, so that any name of the target's does. */
static int create_temporary(struct staged_file *file)
{
	char *name = xasprintf("%.*s.tiptoe-XXXXXX", (int)(basename(file->target) - file->target),
			       file->target);
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0)
		free(name);
	else
		file->temporary = name;
	return fd;
}

static struct staged_file *add_file(const char *path)
{
	struct staged_file *file = xcalloc(1, sizeof(*file));

	*file = (struct staged_file){ .path = xstrdup(path), .next = files };
	files = file;
	return file;
}

int staged_file_remove(const char *path, const char *input)
{
	struct stat status;

	if (stat(path, &status))
		return 0;
	if (is_input(&status, input))
		return refuse_output(path, IS_INPUT);
	add_file(path)->is_removal = true;
	return 0;
}

struct staged_file *staged_file_open(const char *path, const char *input)
{
	const bool is_stdout = !strcmp(path, "-");
	struct stat status;
	const bool exists = !(is_stdout ? fstat(STDOUT_FILENO, &status) : stat(path, &status));
	const char *cause = exists || (errno == ENOENT && *path) ? NULL : strerror(errno);
	struct staged_file *file;
	int fd;

	if (exists && is_input(&status, input))
		cause = IS_INPUT;
	if (cause) {
		refuse_output(path, cause);
		return NULL;
	}
	watch_for_the_end();
	file = add_file(path);
	if (is_stdout) {
		fd = dup(STDOUT_FILENO);
	} else if (exists && !S_ISREG(status.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		/* A symbolic link stays one. */
		file->target = exists ? realpath(path, NULL) : xstrdup(path);
		fd = file->target ? create_temporary(file) : -1;
	}
	if (fd < 0) {
		refuse_output(path, strerror(errno));
		return NULL;
	}
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		out_of_memory();
	return file;
}

int staged_file_park(struct staged_file *file)
{
	FILE *stream = file->stream;
	bool failed;

	if (!stream)
		return 0;
	failed = fflush(stream) || ferror(stream);
	if (file->temporary) {
		file->stream = NULL;
		failed |= fclose(stream) != 0;
	}
	/* Whoever read the pipe has seen enough. */
	return failed && errno != EPIPE ? refuse_output(file->path, strerror(errno)) : 0;
}

int staged_file_resume(struct staged_file *file)
{
	if (!file->stream)
		file->stream = fopen(file->temporary, "ae");
	return file->stream ? 0 : refuse_output(file->path, strerror(errno));
}

/* Or a crash could leave an empty file in place of the earlier one. */
static int sync_temporary(const struct staged_file *file)
{
	int fd = open(file->temporary, O_WRONLY | O_CLOEXEC);
	int error = fd < 0 || (fsync(fd) && errno != EINVAL) ? errno : 0;

	if (fd >= 0)
		close(fd);
	return error ? refuse_output(file->path, strerror(error)) : 0;
}

int staged_files_commit(void)
{
	int result = 0;

	for (struct staged_file *file = files; file && !result; file = file->next)
		result = staged_file_park(file);
	for (struct staged_file *file = files; file && !result; file = file->next)
		if (file->temporary)
			result = sync_temporary(file);
	/* The first one opened comes last, so that its companions are there when it is. */
	for (struct staged_file *file = files; file && !result; file = file->next)
		if (file->is_removal ? unlink(file->path) :
				       file->temporary && rename(file->temporary, file->target))
			result = refuse_output(file->path, strerror(errno));
	staged_files_discard();
	return result;
}

void staged_files_discard(void)
{
	struct staged_file *file;

	remove_temporaries();
	while ((file = files)) {
		files = file->next;
		if (file->stream)
			fclose(file->stream);
		free(file->temporary);
		free(file->target);
		free(file->path);
		free(file);
	}
}
