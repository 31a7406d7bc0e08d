/* SPDX-License-Identifier: MIT */
/* Shares images among a recording's processes, and keeps a few that are out of use. */
#ifndef TIPTOE_IMAGE_CACHE_H
#define TIPTOE_IMAGE_CACHE_H

#include <sys/queue.h>

#include "record/parser.h"
#include "record/source.h"

struct image_cache {
	TAILQ_HEAD(, cached_image) entries; /* most recently used first */
	struct cached_image **kept; /* by id */
	size_t kept_count, kept_capacity;
	bool wants_all_slots;
	struct parser parser;
};

void image_cache_init(struct image_cache *cache, bool wants_all_slots);

/* The image of @map's file, which it takes from @source; an empty one if there is none. */
const struct image *image_cache_get(struct image_cache *cache, struct source *source,
				    const struct tiptoe_map *map);
const struct image *image_cache_hold(const struct image *image);
void image_cache_put(const struct image *image);

/* The file that @image was read from, if it is still at @path and unchanged; else -1. */
int image_cache_reopen(const struct image *image, const char *path);

/* As image_cache_get(), for as long as the cache lasts. It changes @map, to be used again later. */
const struct image *image_cache_keep(struct image_cache *cache, struct source *source,
				     struct tiptoe_map *map);
void image_cache_destroy(struct image_cache *cache);

#endif
