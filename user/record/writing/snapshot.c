// SPDX-License-Identifier: MIT
/* --snapshot: a process's memory, read while its first recorded thread waits. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/writing/trace_writer.h"
#include "util/alloc.h"

#define BATCH_PAGES 256
#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

struct snapshot {
	const struct trace_output *output;
	int memory, pagemap;
	size_t page_size;
	char *buffer;
};

struct mapped_range {
	uint64_t start, end;
	bool is_readable, has_file;
};

static int open_of(uint32_t pid, const char *name)
{
	char *path = xasprintf("/proc/%u/%s", pid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	free(path);
	return fd;
}

static int save(struct snapshot *snapshot, uint64_t addr, size_t size)
{
	for (uint64_t end = addr + size; addr < end;) {
		ssize_t got = pread(snapshot->memory, snapshot->buffer, end - addr, (off_t)addr);
		struct qbdt_record record = { .kind = QBDT_IMAGE,
					      .image = { addr, { snapshot->buffer, got } } };

		if (got > 0 && TRACE_OUTPUT(snapshot->output, append_record, &record))
			return -1;
		addr += got > 0 ? (size_t)got : snapshot->page_size;
	}
	return 0;
}

/* Reading anonymous pages that were never touched would make the target's page tables grow. */
static int save_touched(struct snapshot *snapshot, uint64_t addr, size_t size)
{
	size_t page_size = snapshot->page_size, count = size / page_size;
	uint64_t pages[BATCH_PAGES] = {};

	if (pread(snapshot->pagemap, pages, count * sizeof(*pages),
		  (off_t)(addr / page_size * sizeof(*pages))) < 0)
		return save(snapshot, addr, size);
	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && pages[end] & PRESENT_OR_SWAPPED; end++)
			;
		if (save(snapshot, addr + first * page_size, (end - first) * page_size))
			return -1;
	}
	return 0;
}

static int save_mapping(struct snapshot *snapshot, const struct mapped_range *mapping)
{
	size_t batch = BATCH_PAGES * snapshot->page_size;

	for (uint64_t addr = mapping->start; addr < mapping->end; addr += batch)
		if ((mapping->has_file ? save : save_touched)(snapshot, addr,
							      MIN(batch, mapping->end - addr)))
			return -1;
	return 0;
}

/* Each mapping's lines begin with its range and end with its flags. Devices are left alone. */
static int save_mappings(struct snapshot *snapshot, FILE *smaps)
{
	struct mapped_range mapping = {};
	char *line = NULL, *end;
	size_t capacity = 0;
	int result = 0;

	while (!result && getline(&line, &capacity, smaps) > 0) {
		uint64_t start = strtoull(line, &end, 16);

		if (*end == '-') {
			mapping.start = start;
			mapping.end = strtoull(end + 1, &end, 16);
			mapping.is_readable = end[1] == 'r';
			mapping.has_file = strchr(end, '/') || strstr(end, "[vdso]");
		} else if (!strncmp(line, "VmFlags:", strlen("VmFlags:")) && mapping.is_readable &&
			   !strstr(line, " io ") && !strstr(line, " pf ")) {
			result = save_mapping(snapshot, &mapping);
		}
	}
	free(line);
	return result;
}

int trace_writer_add_snapshot(struct trace_writer *writer)
{
	const uint32_t pid = writer->pid;
	struct snapshot snapshot = { &writer->output, open_of(pid, "mem"), open_of(pid, "pagemap"),
				     getpagesize(), xcalloc(BATCH_PAGES, getpagesize()) };
	FILE *smaps = snapshot.memory < 0 ? NULL : fdopen(open_of(pid, "smaps"), "r");
	int result = 0;

	if (smaps) {
		result = save_mappings(&snapshot, smaps);
		fclose(smaps);
	} else {
		report_warning("pid %u has no snapshot: cannot read its memory: %m", pid);
	}
	close(snapshot.memory);
	close(snapshot.pagemap);
	free(snapshot.buffer);
	return result;
}
