// SPDX-License-Identifier: MIT
#include "analysis/taint/descriptors.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "trace/meta_reader.h"
#include "util/alloc.h"
#include "util/text.h"

/* Past these, data is still traced to its system call, but no longer to a file. */
#define MAX_DESCRIPTOR (1 << 20)
#define MAX_IDS (1 << 18)
#define MAX_PATH_KEPT 400

/* The target's values, whatever machine this is. */
#define LINUX_MAP_ANONYMOUS 0x20
#define LINUX_AT_FDCWD (-100)
#define LINUX_F_DUPFD 0
#define LINUX_F_SETFL 4
#define LINUX_F_DUPFD_CLOEXEC 1030
#define LINUX_O_APPEND 02000
#define LINUX_O_TMPFILE 020000000
#define LINUX_CLONE_FILES 0x400
#define LINUX_CLONE_THREAD 0x10000
#define LINUX_CLOSE_RANGE_UNSHARE 2
#define LINUX_CLOSE_RANGE_CLOEXEC 4
#define LINUX_IORING_SETUP_SQPOLL 2
#define LINUX_ESPIPE 29
#define MSGHDR_CONTROLLEN 40
#define URING_PARAMS_FLAGS 8

/* An id stands for one life of a descriptor. The first of a file's also holds the rest. */
struct descriptor {
	uint32_t fd, first;
	char *path; /* printable, from the first directory; NULL if the trace does not show it */
	uint64_t position, moved_ns;
	uint64_t sharings; /* at its opening; since a later one, others may move its position */
	bool has_position, appends, fell_short;
	bool is_stream; /* so that a count of its bytes is no offset */
	bool has_wrong_offsets; /* those that were inferred */
};

struct table_entry {
	uint32_t id;
	uint64_t used_ns, changed_ns; /* when the last such call returned */
};

struct descriptors {
	argument_reader *read;
	void *context;
	struct descriptor *list; /* by id, less 1 */
	size_t count, capacity;
	struct table_entry *table; /* by descriptor */
	size_t table_size;
	uint64_t sharings;
	char *directory; /* the working one, as a path is; "" at first */
	bool has_unrecorded_threads;
	bool table_is_unknown; /* for good */
	bool cannot_infer; /* likewise */
	uint64_t start_ns, end_ns; /* of the call at hand */
};

struct descriptors *descriptors_create(argument_reader *read, void *context)
{
	struct descriptors *all = xcalloc(1, sizeof(*all));

	all->read = read;
	all->context = context;
	all->directory = xstrdup("");
	return all;
}

void descriptors_destroy(struct descriptors *all)
{
	for (size_t i = 0; i < all->count; i++)
		free(all->list[i].path);
	free(all->directory);
	free(all->list);
	free(all->table);
	free(all);
}

static struct descriptor *file_by_id(const struct descriptors *all, uint32_t id)
{
	return id ? &all->list[all->list[id - 1].first - 1] : NULL;
}

/* The file's order is not the kernel's for calls that overlap, so what was noted may be wrong. */
static void retract(struct descriptors *all, uint32_t id)
{
	struct descriptor *file = file_by_id(all, id);

	if (!file)
		return;
	free(file->path);
	file->path = NULL;
	file->has_wrong_offsets = true;
}

static struct table_entry *entry_of(struct descriptors *all, uint32_t fd)
{
	size_t old = all->table_size;

	if (fd >= MAX_DESCRIPTOR)
		return NULL;
	all->table = xgrow(all->table, &all->table_size, fd + 1, sizeof(*all->table));
	memset(all->table + old, 0, (all->table_size - old) * sizeof(*all->table));
	return &all->table[fd];
}

/* @first is the id that it duplicates, or 0. */
static uint32_t new_id(struct descriptors *all, uint32_t fd, uint32_t first)
{
	if (all->count == MAX_IDS)
		return 0;
	all->list = xgrow(all->list, &all->capacity, all->count + 1, sizeof(*all->list));
	all->list[all->count] =
		(struct descriptor){ .fd = fd,
				     .first = first ? all->list[first - 1].first : all->count + 1 };
	return ++all->count;
}

static void assign(struct descriptors *all, uint32_t fd, uint32_t id)
{
	struct table_entry *entry = entry_of(all, fd);

	if (!entry)
		return;
	if (all->start_ns < MAX(entry->used_ns, entry->changed_ns)) {
		retract(all, entry->id);
		retract(all, id);
	}
	entry->id = id;
	entry->changed_ns = MAX(entry->changed_ns, all->end_ns);
}

static uint32_t id_of(struct descriptors *all, uint32_t fd)
{
	struct table_entry *entry = entry_of(all, fd);

	if (!entry)
		return 0;
	if (all->start_ns < entry->changed_ns)
		retract(all, entry->id);
	if (!entry->id)
		entry->id = new_id(all, fd, 0);
	entry->used_ns = MAX(entry->used_ns, all->end_ns);
	return entry->id;
}

static bool begins(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* NULL if it is not known. */
static const char *directory_of(struct descriptors *all, int fd)
{
	const struct descriptor *file =
		fd == LINUX_AT_FDCWD ? NULL : file_by_id(all, id_of(all, fd));

	return fd == LINUX_AT_FDCWD ? all->directory : file ? file->path : NULL;
}

/* The call's first string, from directory @fd. NULL if it is not known; the caller frees it. */
static char *path_of(struct descriptors *all, const struct taint_syscall *call, int fd)
{
	const struct meta_string *string = call->meta->strings.list;
	const char *name = string->text ?: "";
	const char *directory = *name == '/' ? "" : directory_of(all, fd);

	if (!*name || !directory || string->is_truncated ||
	    strlen(directory) + strlen(name) > MAX_PATH_KEPT)
		return NULL;
	return xasprintf("%s%s%s", directory,
			 *directory && directory[strlen(directory) - 1] != '/' ? "/" : "", name);
}

static void change_directory(struct descriptors *all, const struct taint_syscall *call)
{
	const char *opened = *call->name == 'f' ? directory_of(all, (int)call->args[0]) : NULL;
	char *path = opened ? xstrdup(opened) : path_of(all, call, LINUX_AT_FDCWD);

	free(all->directory);
	all->directory = path;
}

static void open_file(struct descriptors *all, const struct taint_syscall *call)
{
	char *found = path_of(all, call,
			      begins(call->name, "openat") ? (int)call->args[0] : LINUX_AT_FDCWD);
	const char *path = found ?: "";
	const uint32_t id = new_id(all, call->result, 0);
	struct descriptor *file = file_by_id(all, id);
	uint64_t flags = strcmp(call->name, "creat") ? call->args[call->name[4] ? 2 : 1] : 0;

	if (!strcmp(call->name, "openat2") &&
	    !all->read(all->context, flags, sizeof(flags), &flags))
		flags = LINUX_O_APPEND | LINUX_O_TMPFILE;
	if (file && !all->table_is_unknown && !all->has_unrecorded_threads) {
		if (found && !(flags & LINUX_O_TMPFILE))
			file->path = xstrdup(path);
		file->has_position = true;
		file->sharings = all->sharings;
		file->appends = flags & LINUX_O_APPEND;
		file->has_wrong_offsets = (begins(path, "/dev/") && !begins(path, "/dev/shm/")) ||
					  (begins(path, "/proc/") && strstr(path, "/fd/"));
		/* These let one seek, to no effect. */
		file->is_stream = text_is_one_of(path, "/dev/random /dev/urandom /dev/zero");
	}
	assign(all, call->result, id);
	free(found);
}

static struct file_position advance(struct descriptors *all, uint32_t fd, uint64_t distance)
{
	struct file_position start = { id_of(all, fd), DETAIL_INDEX, 0 };
	struct descriptor *file = file_by_id(all, start.file);

	if (!file)
		return start;
	file->has_wrong_offsets |= all->start_ns < file->moved_ns;
	file->moved_ns = MAX(file->moved_ns, all->end_ns);
	if (file->has_position && file->sharings == all->sharings && !all->cannot_infer &&
	    !file->has_wrong_offsets && !file->is_stream)
		start = (struct file_position){ start.file, DETAIL_INFERRED_OFFSET,
						file->position };
	file->position += distance;
	return start;
}

static struct file_position read_at(struct descriptors *all, uint32_t fd, uint64_t offset)
{
	struct file_position start = { id_of(all, fd), DETAIL_OFFSET, offset };

	if (!start.file || file_by_id(all, start.file)->is_stream)
		return (struct file_position){ start.file, DETAIL_INDEX, 0 };
	return start;
}

static struct file_position read_on(struct descriptors *all, const struct taint_syscall *call)
{
	struct descriptor *file = file_by_id(all, id_of(all, call->args[0]));

	/* This recorder gives each offset that there is. */
	if (call->meta->offset.has) {
		all->cannot_infer = true;
		return read_at(all, call->args[0], call->meta->offset.value);
	}
	/* A FIFO has a name too. A file has nothing more after a short read. */
	if (file) {
		file->has_wrong_offsets |= file->fell_short && call->result;
		file->fell_short = !strcmp(call->name, "read") && call->result < call->args[2];
	}
	return advance(all, call->args[0], call->result);
}

static void write_on(struct descriptors *all, uint32_t fd, uint64_t size, bool may_append)
{
	struct descriptor *file = file_by_id(all, advance(all, fd, size).file);

	if (file && (file->appends || may_append))
		file->has_position = false;
}

static void seek(struct descriptors *all, const struct taint_syscall *call)
{
	struct descriptor *file = file_by_id(all, advance(all, call->args[0], 0).file);

	if (!file)
		return;
	file->has_wrong_offsets |= call->result == (uint64_t)-LINUX_ESPIPE;
	file->fell_short = false;
	if ((int64_t)call->result >= 0) {
		file->position = call->result;
		file->has_position = file->path;
	}
}

static void lose_table(struct descriptors *all)
{
	all->table_is_unknown = true;
	descriptors_forget(all);
}

static void close_descriptors(struct descriptors *all, const uint64_t *args)
{
	if (all->table_is_unknown || args[2] & LINUX_CLOSE_RANGE_UNSHARE)
		lose_table(all);
	for (uint32_t fd = args[0]; fd < all->table_size && fd <= (uint32_t)args[1]; fd++)
		if (!(args[2] & LINUX_CLOSE_RANGE_CLOEXEC))
			assign(all, fd, 0);
}

static void clone_task(struct descriptors *all, const struct taint_syscall *call)
{
	uint64_t flags = begins(call->name, "clone") ? call->args[0] : 0;

	/* A process with our table can change it unseen, and a thread without it has its own. */
	if ((!strcmp(call->name, "clone3") &&
	     !all->read(all->context, flags, sizeof(flags), &flags)) ||
	    !(flags & LINUX_CLONE_THREAD) != !(flags & LINUX_CLONE_FILES))
		lose_table(all);
	all->sharings += !(flags & LINUX_CLONE_THREAD);
}

/* Takes in the calls that let something else use our descriptors. */
static void note_sharing(struct descriptors *all, const struct taint_syscall *call)
{
	const uint64_t *args = call->args;
	const char *name = call->name;
	uint64_t word = 0;

	if (text_is_one_of(name, "fork vfork clone clone3")) {
		clone_task(all, call);
	} else if (!strcmp(name, "unshare") && args[0] & LINUX_CLONE_FILES) {
		lose_table(all);
	} else if (!strcmp(name, "sendmsg")) {
		all->sharings += !all->read(all->context, args[1] + MSGHDR_CONTROLLEN, sizeof(word),
					    &word) ||
				 word;
	} else if (!strcmp(name, "sendmmsg")) {
		all->sharings++;
	} else if (begins(name, "io_uring")) {
		all->cannot_infer = true;
		descriptors_forget(all);
		if (!strcmp(name, "io_uring_setup") &&
		    (!all->read(all->context, args[1] + URING_PARAMS_FLAGS, sizeof(int), &word) ||
		     word & LINUX_IORING_SETUP_SQPOLL))
			lose_table(all);
	}
}

/* Takes in the calls that change the table or move a position, and give no data. */
static void note_change(struct descriptors *all, const struct taint_syscall *call)
{
	const uint64_t *args = call->args;
	const uint32_t command = strcmp(call->name, "fcntl") ? UINT32_MAX : args[1];
	const char *name = call->name;
	struct descriptor *file;

	if (text_is_one_of(name, "open creat openat openat2")) {
		open_file(all, call);
	} else if (text_is_one_of(name, "chdir fchdir")) {
		change_directory(all, call);
	} else if (!strcmp(name, "close_range")) {
		close_descriptors(all, args);
	} else if (text_is_one_of(name, "dup dup2 dup3") || command == LINUX_F_DUPFD ||
		   command == LINUX_F_DUPFD_CLOEXEC) {
		assign(all, call->result, new_id(all, call->result, id_of(all, args[0])));
	} else if (command == LINUX_F_SETFL && (file = file_by_id(all, id_of(all, args[0])))) {
		file->appends = args[2] & LINUX_O_APPEND;
	} else if (text_is_one_of(name, "write writev")) {
		write_on(all, args[0], call->result, false);
	} else if (!strcmp(name, "pwritev2") && args[3] == UINT64_MAX) {
		write_on(all, args[0], call->result, args[5]);
	} else if (!strcmp(name, "sendfile")) {
		write_on(all, args[0], call->result, (uint32_t)args[0] == (uint32_t)args[1]);
		advance(all, args[1], args[2] ? 0 : call->result);
	} else if (text_is_one_of(name, "splice copy_file_range")) {
		advance(all, args[0], args[1] ? 0 : call->result);
		write_on(all, args[2], args[3] ? 0 : call->result, false);
	} else if (text_is_one_of(name, "socket accept accept4")) {
		assign(all, call->result, 0);
	} else {
		note_sharing(all, call);
	}
}

struct file_position descriptors_follow(struct descriptors *all, const struct taint_syscall *call)
{
	const uint64_t *args = call->args;
	const char *name = call->name;

	all->start_ns = call->meta->time_ns.value;
	all->end_ns = all->start_ns + call->meta->duration_ns.value;
	/* Whoever answered for the kernel may have done anything, unless it was to refuse. */
	if (!*name || (call->meta->is_refused && (int64_t)call->result >= 0)) {
		descriptors_forget(all);
		return (struct file_position){};
	}
	if (!strcmp(name, "close")) /* even if it fails */
		assign(all, args[0], 0);
	else if (!strcmp(name, "lseek"))
		seek(all, call);
	if ((int64_t)call->result < 0)
		return (struct file_position){};
	if (text_is_one_of(name, "read readv") ||
	    (!strcmp(name, "preadv2") && args[3] == UINT64_MAX))
		return read_on(all, call);
	if (text_is_one_of(name, "recvfrom recvmsg recvmmsg"))
		return (struct file_position){ id_of(all, args[0]), DETAIL_INDEX, 0 };
	if (text_is_one_of(name, "pread64 preadv preadv2"))
		return read_at(all, args[0], args[3]);
	if (!strcmp(name, "mmap") && !(args[3] & LINUX_MAP_ANONYMOUS))
		return (struct file_position){ id_of(all, args[4]), DETAIL_OFFSET, args[5] };
	note_change(all, call);
	return (struct file_position){};
}

void descriptors_forget(struct descriptors *all)
{
	free(all->table);
	all->table = NULL;
	all->table_size = 0;
}

void descriptors_set_unrecorded_threads(struct descriptors *all, bool are_running)
{
	all->has_unrecorded_threads = are_running;
	descriptors_forget(all);
}

uint32_t descriptors_number(const struct descriptors *all, uint32_t id)
{
	return all->list[id - 1].fd;
}

const char *descriptors_path(const struct descriptors *all, uint32_t id)
{
	return file_by_id(all, id)->path;
}

bool descriptors_has_offset(const struct descriptors *all, struct file_position position)
{
	return position.file && (position.detail == DETAIL_OFFSET ||
				 (position.detail == DETAIL_INFERRED_OFFSET &&
				  !file_by_id(all, position.file)->has_wrong_offsets));
}
