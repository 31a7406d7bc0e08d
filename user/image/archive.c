// SPDX-License-Identifier: MIT
#include "image/archive.h"

#include <limits.h>
#include <minizip/unzip.h>
#include <stdio.h>

#include "common/alloc.h"

static bool current_member_holds(unzFile zip, size_t size, uint64_t offset,
				 struct archive_member *member)
{
	unz_file_info64 info;
	char name[PATH_MAX] = "";

	if (unzGetCurrentFileInfo64(zip, &info, name, sizeof(name) - 1, NULL, 0, NULL, 0) ||
	    info.compression_method || unzOpenCurrentFile(zip))
		return false;
	member->offset = unzGetCurrentFileZStreamPos64(zip);
	member->size = info.uncompressed_size;
	unzCloseCurrentFile(zip);
	if (offset - member->offset >= member->size || member->offset > size ||
	    member->size > size - member->offset)
		return false;
	member->name = xstrdup(name);
	return true;
}

static void *open_memory(void *size, const void *bytes, int mode)
{
	(void)mode;
	return fmemopen((void *)bytes, *(size_t *)size, "r");
}

bool archive_find(void *bytes, size_t size, uint64_t offset, struct archive_member *member)
{
	zlib_filefunc64_def functions;
	unzFile zip;
	int status;

	fill_fopen64_filefunc(&functions);
	functions.zopen64_file = open_memory;
	functions.opaque = &size;
	zip = unzOpen2_64(bytes, &functions);
	if (!zip)
		return false;
	status = unzGoToFirstFile(zip);
	while (status == UNZ_OK && !current_member_holds(zip, size, offset, member))
		status = unzGoToNextFile(zip);
	unzClose(zip);
	return status == UNZ_OK;
}
