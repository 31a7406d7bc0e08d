// SPDX-License-Identifier: MIT
/*
 * libqbdt's reader, with indexes of large traces kept in the user's cache directory. They only save
 * time, so every failure of the cache is silent.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "qbdt_index.h"
#include "trace/backends/backend.h"
#include "util/alloc.h"

/* Fewer instructions than this are read about as quickly as an index. */
#define INDEX_WORTH 500000
#define MAX_INDEXES 32
#define MAX_INDEX_SIZE (256 << 20)
#define SUFFIX ".index"

struct indexed_reader {
	struct qbdt_reader *reader;
	int fd;
	bool has_tried_index;
};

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

/* @fd is the reader's. This may rewind the reader. */
static void index_load(struct qbdt_reader *reader, int fd)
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

static void index_save(const struct qbdt_reader *reader, int fd)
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

static struct qbdt_reader *reader_of(const void *state)
{
	return ((const struct indexed_reader *)state)->reader;
}

static void *open_reader(int fd, const char *path, struct qbdt_error *error)
{
	const struct indexed_reader state = { qbdt_reader_open(fd, error), fd, false };

	(void)path;
	return state.reader ? xmemdup(&state, sizeof(state)) : NULL;
}

static void close_reader(void *state)
{
	index_save(reader_of(state), ((struct indexed_reader *)state)->fd);
	qbdt_reader_close(reader_of(state));
	free(state);
}

static const struct qbdt_header *get_header(const void *state, const struct arch **arch)
{
	const struct qbdt_header *header = qbdt_reader_header(reader_of(state));

	*arch = arch_by_qbdt_id(header->arch);
	return header;
}

static const struct qbdt_record *next(void *state)
{
	return qbdt_reader_next(reader_of(state));
}

static uint64_t reach(void *context, uint64_t n)
{
	struct indexed_reader *state = context;

	if (n > qbdt_reader_reach(state->reader) + INDEX_WORTH && !state->has_tried_index) {
		state->has_tried_index = true;
		index_load(state->reader, state->fd);
	}
	return qbdt_reader_reach(state->reader);
}

static bool seek(void *state, uint64_t n)
{
	return qbdt_reader_seek(reader_of(state), n);
}

static void rewind_reader(void *state)
{
	qbdt_reader_rewind(reader_of(state));
}

static uint64_t tell(const void *state)
{
	return qbdt_reader_tell(reader_of(state));
}

static struct qbdt_progress get_progress(const void *state)
{
	return qbdt_reader_progress(reader_of(state));
}

static const struct qbdt_error *get_error(const void *state)
{
	return qbdt_reader_error(reader_of(state));
}

const struct trace_backend qbdt_backend = {
	.name = "qbdt",
	.capabilities = TRACE_IS_QBDT | TRACE_TAKES_META | TRACE_HAS_KERNEL | TRACE_HAS_ANCHORS |
			TRACE_HAS_LOAD_ADDRESS | TRACE_MARKS_GAPS | TRACE_HAS_EXACT_ACCESSES,
	.open = open_reader,
	.close = close_reader,
	.header = get_header,
	.next = next,
	.reach = reach,
	.seek = seek,
	.rewind = rewind_reader,
	.tell = tell,
	.progress = get_progress,
	.error = get_error,
};
