/* SPDX-License-Identifier: MIT */
/* Shares images among a recording's processes, and keeps a few that are out of use. */
#ifndef TIPTOE_IMAGE_CACHE_H
#define TIPTOE_IMAGE_CACHE_H

#include <sys/queue.h>

#include "record/images/parser.h"
#include "record/sources/source.h"

struct image_cache {
	TAILQ_HEAD(, cached_image) entries; /* most recently used first */
	bool wants_all_slots;
	struct parser parser;
};

void image_cache_init(struct image_cache *cache, bool wants_all_slots);

/*
 * From either kind of map record; the kernel's gives up its file to @source. The caller frees the
 * result, and has a reference to its image. If it is to @keep that, it needs no image_cache_put().
 */
struct stage_map *image_cache_read_map(struct image_cache *cache, struct source *source,
				       const struct tiptoe_record *record, bool keep);
const struct image *image_cache_hold(const struct image *image);
void image_cache_put(const struct image *image);

/* The file that @image was read from, if it is still at @path and unchanged; else -1. */
int image_cache_reopen(const struct image *image, const char *path);

void image_cache_destroy(struct image_cache *cache);

#endif
