// SPDX-License-Identifier: MIT
#include "util/map.h"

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
}
