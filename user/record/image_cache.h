/* SPDX-License-Identifier: MIT */
/* Shares images among a recording's processes, and keeps a few that are out of use. */
#ifndef TIPTOE_IMAGE_CACHE_H
#define TIPTOE_IMAGE_CACHE_H

#include <sys/queue.h>

#include "record/image.h"

#define IMAGE_VDSO (-2)

/* Most recently used first. Initialise with TAILQ_INIT(). */
TAILQ_HEAD(image_cache, cached_image);

/* The image of the open file @fd or of IMAGE_VDSO; for -1, an empty one. */
const struct image *image_cache_get(struct image_cache *cache, int fd);
void image_cache_put(const struct image *image);
void image_cache_destroy(struct image_cache *cache);

#endif
