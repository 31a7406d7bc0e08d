// SPDX-License-Identifier: MIT
#include "trace/index/index_cache.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/trace.h"
#include "util/version.h"

/* Raise it with any change in what an index holds, or in how calls are followed. */
#define INDEX_VERSION 2

#define MAX_INDEXES 32
#define MAX_BYTES (UINT64_C(2) << 30)
#define SUFFIX ".index"

static bool is_ours(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* Under sudo, HOME may be another user's: nothing is made there, or trusted. NULL if there is none. */
static char *find_directory(bool create)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	const char *names[] = { ".cache", "tiptoe", "indexes" };
	const bool has_cache = cache && *cache == '/';
	char *path = xstrdup(has_cache ? cache : home ?: "");

	if (create && has_cache)
		mkdir(path, 0700);
	for (size_t i = has_cache; i < ARRAY_SIZE(names) && is_ours(path); i++) {
		char *parent = path;

		path = xasprintf("%s/%s", parent, names[i]);
		free(parent);
		if (create)
			mkdir(path, 0700);
	}
	if (is_ours(path))
		return path;
	free(path);
	return NULL;
}

/* Nobody can change a file and keep its ctime. */
static uint64_t mix_file(uint64_t hash, int fd)
{
	struct stat file = {};

	fstat(fd, &file);
	hash = map_mix(map_mix(map_mix(hash, file.st_dev), file.st_ino), file.st_size);
	return map_mix(map_mix(hash, file.st_ctim.tv_sec), file.st_ctim.tv_nsec);
}

/* Symbols and the processor's dialect decide what counts as a call. */
char *index_cache_name(const struct trace *trace)
{
	uint64_t hash = map_hash(TIPTOE_VERSION, sizeof(TIPTOE_VERSION));
	const struct symbol *symbol;

	hash = map_mix(map_mix(map_mix(hash, INDEX_VERSION), trace->arch->quirks),
		       trace->epoch_size);
	SLIST_FOREACH(symbol, &trace->modules.symbols, link)
	hash = map_mix(map_mix(map_mix(hash, symbol->addr), symbol->size),
		       map_hash(symbol->name, strlen(symbol->name)) + symbol->module->id);
	return xasprintf("%016" PRIx64 "-%016" PRIx64 SUFFIX, mix_file(0, trace->fd),
			 mix_file(hash, trace->meta_fd));
}

struct index_file *index_cache_find(const char *name)
{
	char *directory = find_directory(false);
	char *path = directory ? xasprintf("%s/%s", directory, name) : NULL;
	const int fd = path ? open(path, TRACE_OPEN_FLAGS) : -1;
	struct index_file *file = fd < 0 ? NULL : index_file_open(fd);

	free(directory);
	if (!file) {
		free(path);
		return NULL;
	}
	file->path = path;
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } });
	return file;
}

struct index_file *index_cache_draft(const char *name)
{
	char *directory = find_directory(true);
	struct index_file draft = { .fd = -1 };

	if (directory) {
		draft.path = xasprintf("%s/%s.XXXXXX", directory, name);
		draft.fd = mkostemp(draft.path, O_CLOEXEC);
	}
	free(directory);
	if (draft.fd < 0) {
		free(draft.path);
		return NULL;
	}
	flock(draft.fd, LOCK_EX);
	return xmemdup(&draft, sizeof(draft));
}

struct cached_file {
	const char *name;
	uint64_t size;
	time_t used;
};

static int by_recency(const void *left, const void *right)
{
	const struct cached_file *a = left, *b = right;

	return COMPARE(b->used, a->used);
}

/* A draft that nobody holds was left by a command that was killed. */
static void remove_if_abandoned(int directory, const char *name)
{
	const int fd = openat(directory, name, TRACE_OPEN_FLAGS);

	if (!flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(directory, name, 0);
	close(fd);
}

/* For one more of @size bytes, at the cost of those that were used longest ago. */
static void make_room(int directory, uint64_t size)
{
	struct dirent **entries = NULL;
	int total = scandirat(directory, ".", &entries, NULL, NULL);
	struct cached_file *files = xcalloc(MAX(total, 0), sizeof(*files));
	size_t count = 0;

	for (int i = 0; i < total; i++) {
		const char *name = entries[i]->d_name, *suffix = strstr(name, SUFFIX);
		struct stat file;

		if (suffix && suffix[strlen(SUFFIX)])
			remove_if_abandoned(directory, name);
		else if (suffix && !fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW))
			files[count++] = (struct cached_file){ name, file.st_size,
							       MAX(file.st_atime, file.st_mtime) };
	}
	qsort(files, count, sizeof(*files), by_recency);
	for (size_t i = 0; i < count; i++)
		if ((size += files[i].size) > MAX_BYTES || i + 1 >= MAX_INDEXES)
			unlinkat(directory, files[i].name, 0);
	while (total > 0)
		free(entries[--total]);
	free(entries);
	free(files);
}

void index_cache_commit(struct index_file *draft, const char *name)
{
	char *directory = name && draft->path ? find_directory(false) : NULL;
	char *path = directory ? xasprintf("%s/%s", directory, name) : NULL;

	if (path) {
		const int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		make_room(fd, lseek(draft->fd, 0, SEEK_END));
		close(fd);
	}
	if (draft->path && (!path || fdatasync(draft->fd) || rename(draft->path, path))) {
		unlink(draft->path);
		free(path);
		path = NULL;
	}
	free(draft->path);
	draft->path = path;
	free(directory);
}
