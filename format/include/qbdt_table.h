/* SPDX-License-Identifier: MIT */
/*
 * A hash table from 64-bit keys to values of one size. It is our own because the writer looks up
 * every instruction in it, so the look-up has to be a few inlined instructions.
 */
#ifndef QBDT_TABLE_H
#define QBDT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of whatever a table holds. */
struct table_key {
	uint64_t key;
	bool used;
};

struct table {
	char *items;
	size_t item_size;
	size_t count;
	size_t mask; /* the capacity less one */
	unsigned int shift;
};

/* Returns -1 if memory runs out. */
int qbdt_table_init(struct table *table, size_t item_size);
void qbdt_table_free(struct table *table);
void qbdt_table_clear(struct table *table);

/* The item for @key, zeroed if it is new; NULL if memory runs out. Moves the other items. */
void *qbdt_table_insert(struct table *table, uint64_t key);
void qbdt_table_remove(struct table *table, void *item);

/* The item after @item, or the first one for NULL; NULL after the last. */
void *qbdt_table_next(const struct table *table, void *item);

static inline struct table_key *table_at(const struct table *table, size_t index)
{
	return (struct table_key *)(table->items + index * table->item_size);
}

static inline size_t table_home(const struct table *table, uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> table->shift;
}

/* The item for @key, or the unused place where it belongs. */
static inline struct table_key *table_probe(const struct table *table, uint64_t key)
{
	for (size_t index = table_home(table, key);; index = (index + 1) & table->mask) {
		struct table_key *item = table_at(table, index);

		if (item->key == key || !item->used)
			return item;
	}
}

static inline void *table_find(const struct table *table, uint64_t key)
{
	struct table_key *item = table_probe(table, key);

	return item->used ? item : NULL;
}

#endif
