// SPDX-License-Identifier: MIT
#include "record/images/image_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/alloc.h"

#define MAX_UNUSED 32
#define IMAGE_VDSO (-2)

struct identity {
	dev_t device;
	ino_t inode;
	off_t size;
	struct timespec changed;
};

struct cached_image {
	struct image image;
	struct identity identity;
	unsigned int users;
	bool is_kept; /* for as long as the cache lasts */
	TAILQ_ENTRY(cached_image) link;
};

static struct identity identify(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return (struct identity){ .size = fd == IMAGE_VDSO ? IMAGE_VDSO : -1 };
	return (struct identity){ status.st_dev, status.st_ino, status.st_size, status.st_mtim };
}

static void drop_unused(struct image_cache *cache, unsigned int keep)
{
	struct cached_image *entry, *next;

	for (entry = TAILQ_FIRST(&cache->entries); entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->users || entry->is_kept)
			continue;
		if (keep) {
			keep--;
			continue;
		}
		TAILQ_REMOVE(&cache->entries, entry, link);
		image_destroy(&entry->image);
		free(entry);
	}
}

void image_cache_init(struct image_cache *cache, bool wants_all_slots)
{
	*cache = (struct image_cache){ .wants_all_slots = wants_all_slots };
	TAILQ_INIT(&cache->entries);
}

static struct cached_image *find_or_read(struct image_cache *cache, int fd,
					 const struct tiptoe_map *map)
{
	struct identity identity = identify(fd);
	struct archive_key key = { .offset = map->offset };
	const char *member = strstr(map->path, "!/");
	struct cached_image *entry;

	if (map->record.flags & TIPTOE_MAP_COPY && member)
		snprintf(key.name, sizeof(key.name), "%s", member + 2);
	TAILQ_FOREACH(entry, &cache->entries, link)
		if (!memcmp(&entry->identity, &identity, sizeof(identity)) &&
		    (!entry->image.member ||
		     archive_key_fits(&key, &(struct archive_member){ entry->image.member,
								      entry->image.member_offset,
								      entry->image.member_size })))
			break;
	if (entry) {
		TAILQ_REMOVE(&cache->entries, entry, link);
	} else {
		drop_unused(cache, MAX_UNUSED);
		entry = xcalloc(1, sizeof(*entry));
		entry->identity = identity;
		entry->image.wants_all_slots = cache->wants_all_slots;
		if (fd == IMAGE_VDSO)
			image_read_vdso(&entry->image);
		else if (fd >= 0)
			parser_read(&cache->parser, &entry->image, fd, &key, map->path);
	}
	TAILQ_INSERT_HEAD(&cache->entries, entry, link);
	return entry;
}

/* The target named the file, so it counts only if it begins as the memory does. */
static bool is_copy_of(const struct tiptoe_map *map, const struct image *image, int fd)
{
	const char *in_memory = (const char *)map + map->record.size - TIPTOE_MAP_HEAD;
	char in_file[TIPTOE_MAP_HEAD];
	ssize_t size;

	if (!image->segment_count || image->segments->offset ||
	    (int64_t)map->offset >= (int64_t)(image->end - image->start))
		return false;
	size = MIN(image->segments->file_size, sizeof(in_file));
	return pread(fd, in_file, size, image->member_offset) == size &&
	       !memcmp(in_file, in_memory, size);
}

static struct stage_map *read_map(struct image_cache *cache, struct source *source,
				  const struct tiptoe_map *from)
{
	const size_t size = roundup(sizeof(struct stage_map) + strlen(from->path) + 1, 8);
	const int fd = source->operations->open_file(source, from->file);
	const unsigned int flags = from->record.flags;
	struct cached_image *entry =
		find_or_read(cache, flags & TIPTOE_MAP_VDSO ? IMAGE_VDSO : fd, from);
	struct stage_map *map = xcalloc(size, 1);

	if (flags & TIPTOE_MAP_COPY && !is_copy_of(from, &entry->image, fd))
		entry = find_or_read(cache, -1, from);
	if (fd >= 0)
		close(fd);
	*map = (struct stage_map){ { STAGE_RECORD_MAP, 0, size },
				   flags & TIPTOE_MAP_PROGRAM,
				   flags & TIPTOE_MAP_VDSO,
				   flags & TIPTOE_MAP_ON_DISK,
				   flags & TIPTOE_MAP_COPY,
				   false,
				   from->start,
				   from->end,
				   from->offset,
				   &entry->image };
	memcpy(map->path, from->path, strlen(from->path));
	return map;
}

struct stage_map *image_cache_read_map(struct image_cache *cache, struct source *source,
				       const struct tiptoe_record *record, bool keep)
{
	struct stage_map *map = record->type == STAGE_RECORD_MAP ?
					xmemdup(record, record->size) :
					read_map(cache, source, (const void *)record);

	if (keep)
		((struct cached_image *)map->image)->is_kept = true;
	else
		image_cache_hold(map->image);
	return map;
}

/* The path is the target's to choose, so nothing is opened until it is known to be that file. */
int image_cache_reopen(const struct image *image, const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	const struct identity identity = identify(handle);

	if (handle < 0)
		return -1;
	if (!memcmp(&((const struct cached_image *)image)->identity, &identity, sizeof(identity))) {
		char *link = xasprintf("/proc/self/fd/%d", handle);

		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		free(link);
	}
	close(handle);
	return fd;
}

const struct image *image_cache_hold(const struct image *image)
{
	((struct cached_image *)image)->users++;
	return image;
}

void image_cache_put(const struct image *image)
{
	((struct cached_image *)image)->users--;
}

void image_cache_destroy(struct image_cache *cache)
{
	struct cached_image *entry;

	TAILQ_FOREACH(entry, &cache->entries, link)
		entry->is_kept = false;
	drop_unused(cache, 0);
	parser_stop(&cache->parser);
}
