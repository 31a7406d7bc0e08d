// SPDX-License-Identifier: MIT
#include "util/map.h"

#include <stdlib.h>

#include "util/alloc.h"

void **map_slot(struct map *map, uint64_t key)
{
	struct map_item *item;

	if (!map->table.items && qbdt_table_init(&map->table, sizeof(*item)))
		out_of_memory();
	item = qbdt_table_insert(&map->table, key);
	if (!item)
		out_of_memory();
	return &item->value;
}

void *map_get_or_add(struct map *map, uint64_t key, size_t size)
{
	void **slot = map_slot(map, key);

	if (!*slot)
		*(uint64_t *)(*slot = xcalloc(1, size)) = key;
	return *slot;
}

static int compare_items(const void *left, const void *right)
{
	const struct map_item *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->key.key, b->key.key);
}

void **map_sorted(const struct map *map)
{
	void **list = xcalloc(map_count(map) + 1, sizeof(*list));

	for (size_t i = 0; i < map_count(map); i++)
		list[i] = qbdt_table_next(&map->table, i ? list[i - 1] : NULL);
	qsort(list, map_count(map), sizeof(*list), compare_items);
	for (size_t i = 0; i < map_count(map); i++)
		list[i] = ((struct map_item *)list[i])->value;
	return list;
}

void *map_take(struct map *map, uint64_t key)
{
	struct map_item *item = map->table.count ? table_find(&map->table, key) : NULL;
	void *value = item ? item->value : NULL;

	if (item)
		qbdt_table_remove(&map->table, item);
	return value;
}

void map_free(struct map *map, void (*free_value)(void *))
{
	struct map_item *item = NULL;

	while (free_value && map->table.items && (item = qbdt_table_next(&map->table, item)))
		free_value(item->value);
	qbdt_table_free(&map->table);
	*map = (struct map){};
}
