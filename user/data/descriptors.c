// SPDX-License-Identifier: MIT
#include "data/descriptors.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "data/words.h"
#include "read/meta.h"

/* Past these, data is still traced to its system call, but no longer to a file. */
#define MAX_DESCRIPTOR (1 << 20)
#define MAX_FILES (1 << 18)
#define MAX_PATH_KEPT 400

/* The target's values, whatever machine this is. */
#define LINUX_MAP_ANONYMOUS 0x20
#define LINUX_MSG_PEEK 2
#define LINUX_F_DUPFD 0
#define LINUX_F_DUPFD_CLOEXEC 1030

static void assign(struct descriptors *all, uint32_t fd, uint32_t id)
{
	size_t old = all->id_capacity;

	if (fd >= MAX_DESCRIPTOR)
		return;
	all->ids = xgrow(all->ids, &all->id_capacity, fd + 1, sizeof(*all->ids));
	memset(all->ids + old, 0, (all->id_capacity - old) * sizeof(*all->ids));
	all->ids[fd] = id;
}

static uint32_t add_file(struct descriptors *all, uint32_t fd, const char *path)
{
	if (all->file_count == MAX_FILES || fd >= MAX_DESCRIPTOR) {
		assign(all, fd, 0);
		return 0;
	}
	if (path && (!*path || strlen(path) > MAX_PATH_KEPT))
		path = NULL;
	all->files =
		xgrow(all->files, &all->file_capacity, all->file_count + 1, sizeof(*all->files));
	all->files[all->file_count++] =
		(struct opened_file){ .path = path ? xstrdup(path) : NULL, .fd = fd };
	assign(all, fd, all->file_count);
	return all->file_count;
}

/* A descriptor that was inherited, or is no file's, is counted from when it is first used. */
static uint32_t file_of(struct descriptors *all, uint32_t fd)
{
	return fd < all->id_capacity && all->ids[fd] ? all->ids[fd] : add_file(all, fd, NULL);
}

static struct file_position advance(struct descriptors *all, uint32_t fd, uint64_t distance)
{
	struct file_position start = { .file = file_of(all, fd) };

	if (start.file) {
		start.offset = all->files[start.file - 1].position;
		all->files[start.file - 1].position += distance;
	}
	return start;
}

static bool duplicates(const struct call *call)
{
	return is_one_of(call->name, "dup dup2 dup3") ||
	       (!strcmp(call->name, "fcntl") &&
		(call->args[1] == LINUX_F_DUPFD || call->args[1] == LINUX_F_DUPFD_CLOEXEC));
}

struct file_position descriptors_follow(struct descriptors *all, const struct call *call)
{
	const json_t *string = json_array_get(json_object_get(call->meta, "strings"), 0);
	const uint64_t *args = call->args;
	const char *name = call->name;

	if ((int64_t)call->result < 0)
		return (struct file_position){};
	if (is_one_of(name, "read readv") || (!strcmp(name, "preadv2") && args[3] == UINT64_MAX))
		return advance(all, args[0], call->result);
	if (!strcmp(name, "recvfrom"))
		return advance(all, args[0], args[3] & LINUX_MSG_PEEK ? 0 : call->result);
	if (is_one_of(name, "pread64 preadv preadv2"))
		return (struct file_position){ file_of(all, args[0]), args[3] };
	if (!strcmp(name, "mmap") && !(args[3] & LINUX_MAP_ANONYMOUS))
		return (struct file_position){ file_of(all, args[4]), args[5] };

	if (is_one_of(name, "open creat openat openat2")) {
		add_file(all, call->result, meta_get_text(string, "text"));
	} else if (!strcmp(name, "close")) {
		assign(all, args[0], 0);
	} else if (duplicates(call)) {
		assign(all, call->result, file_of(all, args[0]));
	} else if (!strcmp(name, "lseek")) {
		advance(all, args[0], call->result - advance(all, args[0], 0).offset);
	} else if (is_one_of(name, "write writev")) {
		uint32_t id = file_of(all, args[0]);

		/* A socket or a terminal does not share a position between its directions. */
		if (id && all->files[id - 1].path)
			advance(all, args[0], call->result);
	}
	return (struct file_position){};
}

void descriptors_forget(struct descriptors *all)
{
	free(all->ids);
	all->ids = NULL;
	all->id_capacity = 0;
}

void descriptors_free(struct descriptors *all)
{
	for (size_t i = 0; i < all->file_count; i++)
		free(all->files[i].path);
	free(all->files);
	free(all->ids);
}
