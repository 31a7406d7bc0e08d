// SPDX-License-Identifier: MIT
#include "trace/index/index_file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL if they are not all there. */
static void *read_list(int fd, uint64_t *offset, uint64_t end, uint64_t count, size_t size)
{
	void *list =
		*offset <= end && count <= (end - *offset) / size ? xcalloc(count, size) : NULL;

	if (list && pread(fd, list, count * size, (off_t)*offset) != (ssize_t)(count * size)) {
		free(list);
		return NULL;
	}
	*offset += count * size;
	return list;
}

struct index_file *index_file_open(int fd)
{
	struct index_file *file = xcalloc(1, sizeof(*file));
	const struct index_summary *summary = &file->summary;
	struct stat status = {};
	uint64_t offset, end;

	file->fd = fd;
	fstat(fd, &status);
	end = status.st_size - sizeof(*summary);
	if (pread(fd, &file->summary, sizeof(*summary), (off_t)end) == sizeof(*summary) &&
	    summary->stamp == (uint64_t)status.st_mtime && summary->epoch_count) {
		offset = summary->data_size;
		file->runs = read_list(fd, &offset, end, summary->run_count, sizeof(*file->runs));
		file->blocks =
			read_list(fd, &offset, end, summary->block_count, sizeof(*file->blocks));
		file->epochs =
			read_list(fd, &offset, end, summary->epoch_count, sizeof(*file->epochs));
		if (file->runs && file->blocks && file->epochs && offset == end)
			return file;
	}
	index_file_close(file);
	return NULL;
}

void index_file_close(struct index_file *file)
{
	if (!file)
		return;
	close(file->fd);
	free(file->path);
	free(file->runs);
	free(file->blocks);
	free(file->epochs);
	free(file);
}

uint32_t index_epoch_of(const struct index_file *file, uint64_t n)
{
	uint32_t low = 0, high = index_epoch_count(file);

	while (high - low > 1) {
		const uint32_t middle = low + (high - low) / 2;

		if (file->epochs[middle].n <= n)
			low = middle;
		else
			high = middle;
	}
	return low;
}

bool index_epochs_have(const struct index_file *file, uint32_t first, uint32_t end,
		       unsigned int flags)
{
	while (first < end && !(file->epochs[first].flags & flags))
		first++;
	return first < end;
}
