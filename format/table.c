// SPDX-License-Identifier: MIT
#include "qbdt_table.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BITS 2
#define LARGE_BITS 20

static int allocate(struct table *table, size_t item_size, unsigned int bits)
{
	*table = (struct table){
		.items = calloc((size_t)1 << bits, item_size),
		.item_size = item_size,
		.mask = ((size_t)1 << bits) - 1,
		.shift = 64 - bits,
	};
	return table->items ? 0 : -1;
}

int qbdt_table_init(struct table *table, size_t item_size)
{
	return allocate(table, item_size, FIRST_BITS);
}

void qbdt_table_free(struct table *table)
{
	free(table->items);
	table->items = NULL;
}

void qbdt_table_clear(struct table *table)
{
	memset(table->items, 0, (table->mask + 1) * table->item_size);
	table->count = 0;
}

static int grow(struct table *table)
{
	struct table_key *item = NULL;
	struct table larger;

	if (allocate(&larger, table->item_size, 64 - table->shift + 1))
		return -1;
	while ((item = qbdt_table_next(table, item)))
		memcpy(table_probe(&larger, item->key), item, table->item_size);
	larger.count = table->count;
	free(table->items);
	*table = larger;
	return 0;
}

/* A small table is kept sparse for speed, and a large one fuller for room. */
static bool is_full(const struct table *table)
{
	return table->count > table->mask / 2 + (table->mask >> LARGE_BITS ? table->mask / 4 : 0);
}

void *qbdt_table_insert(struct table *table, uint64_t key)
{
	struct table_key *item = table_probe(table, key);

	if (item->used)
		return item;
	if (is_full(table)) {
		if (grow(table))
			return NULL;
		item = table_probe(table, key);
	}
	table->count++;
	item->key = key;
	item->used = true;
	return item;
}

static size_t index_of(const struct table *table, const void *item)
{
	return ((const char *)item - table->items) / table->item_size;
}

void qbdt_table_remove(struct table *table, void *item)
{
	size_t hole = index_of(table, item), mask = table->mask;

	/* Items that had to probe past the hole move into it, or they could not be found. */
	for (size_t at = (hole + 1) & mask; table_at(table, at)->used; at = (at + 1) & mask) {
		size_t home = table_home(table, table_at(table, at)->key);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			memcpy(table_at(table, hole), table_at(table, at), table->item_size);
			hole = at;
		}
	}
	memset(table_at(table, hole), 0, table->item_size);
	table->count--;
}

void *qbdt_table_next(const struct table *table, void *item)
{
	for (size_t index = item ? index_of(table, item) + 1 : 0; index <= table->mask; index++)
		if (table_at(table, index)->used)
			return table_at(table, index);
	return NULL;
}
