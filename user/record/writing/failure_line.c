// SPDX-License-Identifier: MIT
/* The disk may be full, so the line takes the place of the file's last ones. */
#include "record/writing/failure_line.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "trace/meta_writer.h"

/* Where the last line starts that leaves room for @length bytes, or 0. */
static off_t find_room(int fd, size_t length)
{
	char bytes[4096];

	for (off_t end = lseek(fd, 0, SEEK_END) - (off_t)length; end > 0;) {
		size_t size = end < (off_t)sizeof(bytes) ? (size_t)end : sizeof(bytes);
		const char *newline;

		end -= (off_t)size;
		if (pread(fd, bytes, size, end) != (ssize_t)size)
			break;
		newline = memrchr(bytes, '\n', size);
		if (newline)
			return end + (newline - bytes) + 1;
	}
	return 0;
}

void failure_line_write(int fd, const char *message)
{
	char *text;
	size_t length;
	FILE *line = open_memstream(&text, &length);
	off_t at;

	if (!line)
		out_of_memory();
	meta_write(&(struct meta_writer){ .stream = line },
		   &(struct meta_event){ META_FAILURE, .failure = message });
	fclose(line);
	at = find_room(fd, length);
	if (at && pwrite(fd, text, length, at) == (ssize_t)length &&
	    ftruncate(fd, at + (off_t)length))
		report_warning("cannot shorten a .meta file: %m");
	free(text);
}
