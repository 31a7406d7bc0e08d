// SPDX-License-Identifier: MIT
#include "gdb/host_io.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gdb/packet.h"
#include "gdb/proc_files.h"

/* The protocol's own numbers. */
enum {
	NO_SUCH_FILE = 2,
	BAD_DESCRIPTOR = 9,
	BAD_REQUEST = 22,
	TOO_MANY_FILES = 24,
	READ_ONLY = 30,
};

struct protocol_stat {
	uint32_t device, inode, mode, links, uid, gid, special;
	uint64_t size, block_size, blocks;
	uint32_t times[3];
} __attribute__((packed));

static const char *name_in(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* A program names its loader by a symbolic link, which the trace does not have. */
static const struct module_file *find_file(struct module_files *files, const char *path)
{
	const struct module *module, *by_name = NULL;

	STAILQ_FOREACH(module, &files->trace->modules.list, link) {
		if (!strcmp(module->path, path))
			return module_files_get(files, module);
		if (!module->is_main && *name_in(path) &&
		    (!strcmp(module->name, name_in(path)) ||
		     !strcmp(module->soname, name_in(path))))
			by_name = by_name ?: module;
	}
	return module_files_get(files, by_name);
}

/* Of any process or thread: there is only the one. */
static bool is_in_proc(const char *path, const char *name)
{
	return !strncmp(path, "/proc/", strlen("/proc/")) && !strcmp(name_in(path), name);
}

static int open_file(struct host_io *io, struct debuggee *debuggee, const char *path,
		     const char *rest, struct bytes *reply)
{
	struct served_file served = { .is_open = true };
	uint64_t flags, mode;
	size_t fd = 0;

	if (!packet_take(&rest, ",") || !packet_take_range(&rest, &flags, &mode))
		return BAD_REQUEST;
	if (flags)
		return READ_ONLY;
	while (fd < io->count && io->files[fd].is_open)
		fd++;
	if (fd == MAX_SERVED_FILES)
		return TOO_MANY_FILES;
	if (is_in_proc(path, "maps"))
		proc_put_maps(&served.text, debuggee);
	else if (!(served.file = find_file(&debuggee->files, path)))
		return NO_SUCH_FILE;
	if (fd == io->count)
		ARRAY_ADD(io->files, io->count, io->capacity) = served;
	io->files[fd] = served;
	packet_put(reply, "F%zx", fd + 1);
	return 0;
}

static int put_data(struct bytes *reply, const void *data, size_t size)
{
	packet_put(reply, "F%zx;", size);
	bytes_append(reply, data, size);
	return 0;
}

static int take_path(struct host_io *io, struct debuggee *debuggee, const char *rest, bool opens,
		     struct bytes *reply)
{
	const struct module *program = module_files_program(&debuggee->files);
	char *path = packet_take_hex(&rest);
	int error = NO_SUCH_FILE;

	if (opens)
		error = open_file(io, debuggee, path, rest, reply);
	else if (program && is_in_proc(path, "exe"))
		error = put_data(reply, program->path, strlen(program->path));
	free(path);
	return error;
}

static uint64_t size_of(const struct served_file *served)
{
	return served->file ? served->file->size : served->text.size;
}

static int read_file(const struct served_file *served, const char *rest, struct bytes *reply)
{
	uint64_t size, offset;
	char *data;

	if (!packet_take(&rest, ",") || !packet_take_range(&rest, &size, &offset))
		return BAD_REQUEST;
	offset = MIN(offset, size_of(served));
	size = MIN(MIN(size, MAX_PACKET / 2), size_of(served) - offset);
	if (!served->file)
		return put_data(reply, size ? served->text.data + offset : "", size);
	data = xcalloc(size, 1);
	put_data(reply, data,
		 MAX(pread(served->file->fd, data, size, (off_t)(served->file->offset + offset)),
		     0));
	free(data);
	return 0;
}

static int take_descriptor(struct host_io *io, char operation, const char *rest,
			   struct bytes *reply)
{
	struct protocol_stat status = { .mode = htobe32(S_IFREG | 0444), .links = htobe32(1) };
	struct served_file *served;
	uint64_t fd;

	if (!packet_take_number(&rest, &fd) || fd - 1 >= io->count || !io->files[fd - 1].is_open)
		return BAD_DESCRIPTOR;
	served = &io->files[fd - 1];
	if (operation == 'p')
		return read_file(served, rest, reply);
	if (operation == 'f') {
		status.size = htobe64(size_of(served));
		return put_data(reply, &status, sizeof(status));
	}
	free(served->text.data);
	*served = (struct served_file){};
	packet_put(reply, "F0");
	return 0;
}

void host_io_answer(struct host_io *io, struct debuggee *debuggee, const char *request,
		    struct bytes *reply)
{
	const char operation = *request;
	int error = 0;

	if (packet_take(&request, "setfs:"))
		packet_put(reply, "F0");
	else if (packet_take(&request, "open:") || packet_take(&request, "readlink:"))
		error = take_path(io, debuggee, request, operation == 'o', reply);
	else if (packet_take(&request, "pread:") || packet_take(&request, "fstat:") ||
		 packet_take(&request, "close:"))
		error = take_descriptor(io, operation, request, reply);
	else if (packet_take(&request, "pwrite:") || packet_take(&request, "unlink:"))
		error = READ_ONLY;
	if (error)
		packet_put(reply, "F-1,%x", error);
}

void host_io_free(struct host_io *io)
{
	for (size_t i = 0; i < io->count; i++)
		free(io->files[i].text.data);
	free(io->files);
}
