// SPDX-License-Identifier: MIT
#include "record/image_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"

#define MAX_UNUSED 32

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

	for (entry = TAILQ_FIRST(cache); entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->users)
			continue;
		if (keep) {
			keep--;
			continue;
		}
		TAILQ_REMOVE(cache, entry, link);
		image_destroy(&entry->image);
		free(entry);
	}
}

const struct image *image_cache_get(struct image_cache *cache, int fd)
{
	struct identity identity = identify(fd);
	struct cached_image *entry;

	TAILQ_FOREACH(entry, cache, link)
		if (!memcmp(&entry->identity, &identity, sizeof(identity)))
			break;
	if (entry) {
		TAILQ_REMOVE(cache, entry, link);
	} else {
		drop_unused(cache, MAX_UNUSED);
		entry = xcalloc(1, sizeof(*entry));
		entry->identity = identity;
		if (fd == IMAGE_VDSO)
			image_read_vdso(&entry->image);
		else if (fd >= 0)
			image_read_file(&entry->image, fd);
	}
	TAILQ_INSERT_HEAD(cache, entry, link);
	entry->users++;
	return &entry->image;
}

void image_cache_put(const struct image *image)
{
	((struct cached_image *)image)->users--;
}

void image_cache_destroy(struct image_cache *cache)
{
	drop_unused(cache, 0);
}
