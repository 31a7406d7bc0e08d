// SPDX-License-Identifier: MIT
#include "record/image_cache.h"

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
	uint32_t id; /* from 1, if it is kept */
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
		if (entry->users)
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

const struct image *image_cache_get(struct image_cache *cache, struct source *source,
				    const struct tiptoe_map *map)
{
	struct cached_image *entry;

	if (map->record.flags & MAP_HAS_IMAGE) {
		entry = cache->kept[map->file - 1];
	} else {
		int fd = source->operations->open_file(source, map->file);

		entry = find_or_read(cache, map->record.flags & TIPTOE_MAP_VDSO ? IMAGE_VDSO : fd,
				     map);
		if (map->record.flags & TIPTOE_MAP_COPY && !is_copy_of(map, &entry->image, fd))
			entry = find_or_read(cache, -1, map);
		if (fd >= 0)
			close(fd);
	}
	entry->users++;
	return &entry->image;
}

const struct image *image_cache_keep(struct image_cache *cache, struct source *source,
				     struct tiptoe_map *map)
{
	struct cached_image *entry = (struct cached_image *)image_cache_get(cache, source, map);

	if (entry->id) {
		entry->users--;
	} else {
		cache->kept = xgrow(cache->kept, &cache->kept_capacity, cache->kept_count + 1,
				    sizeof(void *));
		cache->kept[cache->kept_count++] = entry;
		entry->id = cache->kept_count;
	}
	map->record.flags |= MAP_HAS_IMAGE;
	map->file = entry->id;
	return &entry->image;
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
	for (size_t i = 0; i < cache->kept_count; i++)
		cache->kept[i]->users--;
	free(cache->kept);
	drop_unused(cache, 0);
	parser_stop(&cache->parser);
}
