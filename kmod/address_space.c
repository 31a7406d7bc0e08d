// SPDX-License-Identifier: GPL-2.0-only
#include "address_space.h"

#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "filter/filter_table.h"
#include "recording.h"

static atomic_long_t cache_bytes;

struct counted_cache {
	size_t size;
	u8 contents[] __aligned(16);
};

void *tiptoe_space_allocate_cache(size_t size, bool is_for_recording)
{
	const unsigned long most = totalram_pages() / (is_for_recording ? 8 : 16) * PAGE_SIZE;
	struct counted_cache *cache = NULL;

	/* As for chunks, the total has its own limit, and no cgroup is charged. */
	if (atomic_long_add_return(size, &cache_bytes) <= most)
		cache = kvzalloc(sizeof(*cache) + size, GFP_KERNEL | __GFP_NOWARN);
	if (!cache) {
		atomic_long_sub(size, &cache_bytes);
		return NULL;
	}
	cache->size = size;
	return cache->contents;
}

void tiptoe_space_free_cache(void *contents)
{
	struct counted_cache *cache;

	if (!contents)
		return;
	cache = contents - offsetof(struct counted_cache, contents);
	atomic_long_sub(cache->size, &cache_bytes);
	kvfree(cache);
}

struct tiptoe_address_space *tiptoe_space_create(struct tiptoe_recording *recording,
						 const struct task_struct *task,
						 const struct tiptoe_address_space *parent)
{
	struct tiptoe_address_space *space = kzalloc(sizeof(*space), GFP_ATOMIC | __GFP_NOWARN);

	if (!space)
		return NULL;
	refcount_set(&space->refs, 1);
	space->id = atomic64_inc_return(&recording->last_id);
	space->parent_id = parent ? parent->id : 0;
	space->exec_id = READ_ONCE(task->self_exec_id);
	space->borrows_memory = parent && task != current && task->mm == current->mm;
	tiptoe_turn_init(&space->turn);
	/* The last reference goes in a softirq. */
	xa_init_flags(&space->callees, XA_FLAGS_LOCK_BH);
	xa_init_flags(&space->io_urings, XA_FLAGS_LOCK_BH);
	init_waitqueue_head(&space->announce_wait);
	tiptoe_named_memory_init(&space->named_memory);
	tiptoe_foreign_init(&space->foreign);
	raw_spin_lock_init(&space->switched_out.lock);
	INIT_LIST_HEAD(&space->switched_out.list);
	return space;
}

void tiptoe_space_put(struct tiptoe_address_space *space)
{
	if (!space || !refcount_dec_and_test(&space->refs))
		return;
	tiptoe_turn_destroy(&space->turn);
	tiptoe_table_put(space->table);
	if (space->cache)
		tiptoe_space_free_cache(space->cache);
	xa_destroy(&space->callees);
	xa_destroy(&space->io_urings);
	tiptoe_named_memory_destroy(&space->named_memory);
	tiptoe_foreign_destroy(&space->foreign);
	tiptoe_waiting_calls_free(&space->switched_out.list);
	kfree_rcu(space, rcu);
}

void tiptoe_space_forget_callees(struct tiptoe_address_space *space)
{
	xa_destroy(&space->callees);
	atomic_set(&space->callee_count, 0);
}
