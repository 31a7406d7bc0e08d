/* SPDX-License-Identifier: MIT */
/* libqbdt's hash table, as a map from numbers to pointers that cannot fail. */
#ifndef TIPTOE_MAP_H
#define TIPTOE_MAP_H

#include "qbdt_table.h"

/* Starts zeroed. */
struct map {
	struct table table;
};

struct map_item {
	struct table_key key;
	void *value;
};

static inline void *map_get(const struct map *map, uint64_t key)
{
	const struct map_item *item = map->table.items ? table_find(&map->table, key) : NULL;

	return item ? item->value : NULL;
}

/* Where @key's value is kept, until the next call. A new one is NULL. */
void **map_slot(struct map *map, uint64_t key);

/* @key's value, or a new one: @size zeroed bytes that begin with the key, as a uint64_t. */
void *map_get_or_add(struct map *map, uint64_t key, size_t size);

/* The values in the order of their keys, and then NULL. The caller frees the array. */
void **map_sorted(const struct map *map);

static inline size_t map_count(const struct map *map)
{
	return map->table.count;
}

/* Removes @key, and returns its value or NULL. */
void *map_take(struct map *map, uint64_t key);

/* Leaves it empty. @free_value may be NULL. */
void map_free(struct map *map, void (*free_value)(void *));

/* One key from two. Different pairs can share it, so compare what is found, and try key + 1. */
static inline uint64_t map_mix(uint64_t a, uint64_t b)
{
	a *= UINT64_C(0xff51afd7ed558ccd);
	return (a ^ a >> 32) + b;
}

/* The same from bytes, by FNV-1a. */
static inline uint64_t map_hash(const void *bytes, size_t size)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (const uint8_t *at = bytes; size--; at++)
		hash = (hash ^ *at) * UINT64_C(0x100000001b3);
	return hash;
}

#endif
