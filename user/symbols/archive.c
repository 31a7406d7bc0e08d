// SPDX-License-Identifier: MIT
#include "symbols/archive.h"

#include <limits.h>
#include <minizip/unzip.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

bool archive_key_fits(const struct archive_key *key, const struct archive_member *member)
{
	return *key->name ? !strcmp(key->name, member->name) :
			    key->offset - member->offset < member->size;
}

static bool current_member_fits(unzFile zip, size_t size, const struct archive_key *key,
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
	if (!archive_key_fits(key,
			      &(struct archive_member){ name, member->offset, member->size }) ||
	    member->offset > size || member->size > size - member->offset)
		return false;
	member->name = xstrdup(name);
	return true;
}

/* Not fmemopen(): after the padding that aligns a member, minizip may seek past the end. */
struct memory_file {
	const char *bytes;
	uint64_t size, at;
};

static void *open_memory(void *file, const void *path, int mode)
{
	(void)path, (void)mode;
	return file;
}

static uLong read_memory(void *opaque, void *stream, void *to, uLong size)
{
	struct memory_file *file = stream;

	(void)opaque;
	if (file->at >= file->size)
		return 0;
	size = MIN(size, file->size - file->at);
	memcpy(to, file->bytes + file->at, size);
	file->at += size;
	return size;
}

static ZPOS64_T tell_memory(void *opaque, void *stream)
{
	(void)opaque;
	return ((struct memory_file *)stream)->at;
}

static long seek_memory(void *opaque, void *stream, ZPOS64_T offset, int origin)
{
	struct memory_file *file = stream;

	(void)opaque;
	if (origin != ZLIB_FILEFUNC_SEEK_SET)
		offset += origin == ZLIB_FILEFUNC_SEEK_END ? file->size : file->at;
	file->at = offset;
	return 0;
}

static int do_nothing(void *opaque, void *stream)
{
	(void)opaque, (void)stream;
	return 0;
}

bool archive_find(void *bytes, size_t size, const struct archive_key *key,
		  struct archive_member *member)
{
	struct memory_file file = { bytes, size, 0 };
	zlib_filefunc64_def functions = { .zopen64_file = open_memory,
					  .zread_file = read_memory,
					  .ztell64_file = tell_memory,
					  .zseek64_file = seek_memory,
					  .zclose_file = do_nothing,
					  .zerror_file = do_nothing,
					  .opaque = &file };
	unzFile zip = unzOpen2_64("", &functions);
	int status;

	if (!zip)
		return false;
	status = unzGoToFirstFile(zip);
	while (status == UNZ_OK && !current_member_fits(zip, size, key, member))
		status = unzGoToNextFile(zip);
	unzClose(zip);
	return status == UNZ_OK;
}
