// SPDX-License-Identifier: MIT
#include "image/archive.h"

#include <limits.h>
#include <minizip/unzip.h>
#include <stdlib.h>

#include "common/alloc.h"

static bool current_member_holds(unzFile zip, uint64_t offset, struct archive_member *member)
{
	unz_file_info64 info;
	char name[PATH_MAX] = "";

	if (unzGetCurrentFileInfo64(zip, &info, name, sizeof(name) - 1, NULL, 0, NULL, 0) ||
	    info.compression_method || unzOpenCurrentFile(zip))
		return false;
	member->offset = unzGetCurrentFileZStreamPos64(zip);
	member->size = info.uncompressed_size;
	unzCloseCurrentFile(zip);
	if (offset - member->offset >= member->size)
		return false;
	member->name = xstrdup(name);
	return true;
}

bool archive_find(int fd, uint64_t offset, struct archive_member *member)
{
	char *path = xasprintf("/proc/self/fd/%d", fd);
	unzFile zip = unzOpen64(path);
	int status;

	free(path);
	if (!zip)
		return false;
	status = unzGoToFirstFile(zip);
	while (status == UNZ_OK && !current_member_holds(zip, offset, member))
		status = unzGoToNextFile(zip);
	unzClose(zip);
	return status == UNZ_OK;
}
