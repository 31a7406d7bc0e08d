// SPDX-License-Identifier: MIT
#include "util/scratch_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/directory.h"

int scratch_fail(struct scratch_file *scratch)
{
	if (scratch->has_failed)
		return -1;
	scratch->has_failed = true;
	report_error("cannot keep a temporary file in %s: %s", directory_for_temporaries(),
		     strerror(errno));
	return report_hint("set TMPDIR to a directory with room for a few bytes an instruction, "
			   "and for up to ten times the memory that the target used");
}

int scratch_open(struct scratch_file *scratch)
{
	char *path = xasprintf("%s/tiptoe-XXXXXX", directory_for_temporaries());

	scratch->fd = mkostemp(path, O_CLOEXEC);
	scratch->is_open = scratch->fd >= 0;
	if (scratch->is_open)
		unlink(path);
	else
		scratch_fail(scratch);
	free(path);
	return scratch->is_open ? 0 : -1;
}

int scratch_write(struct scratch_file *scratch, const void *data, size_t size, uint64_t offset)
{
	if (scratch->has_failed || (!scratch->is_open && scratch_open(scratch)))
		return -1;
	errno = ENOSPC;
	return pwrite(scratch->fd, data, size, offset) == (ssize_t)size ? 0 : scratch_fail(scratch);
}

int scratch_read(struct scratch_file *scratch, void *data, size_t size, uint64_t offset)
{
	errno = EIO;
	if (scratch->has_failed || pread(scratch->fd, data, size, offset) != (ssize_t)size)
		return scratch_fail(scratch);
	return 0;
}

void scratch_close(struct scratch_file *scratch)
{
	if (scratch->is_open)
		close(scratch->fd);
}
