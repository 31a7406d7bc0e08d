/* SPDX-License-Identifier: GPL-2.0-only */
/* One process between two execs, as one recording sees it. */
#ifndef TIPTOE_ADDRESS_SPACE_H
#define TIPTOE_ADDRESS_SPACE_H

#include <linux/refcount.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "filter/stacks.h"
#include "memory/foreign.h"
#include "memory/named_memory.h"
#include "turn.h"

struct task_struct;
struct tiptoe_filter_table;
struct tiptoe_recording;
struct tiptoe_value_cache;

enum tiptoe_space_flag {
	TIPTOE_SPACE_DESCRIBED, /* its shared mappings have been reported */
	TIPTOE_SPACE_CHANGED_UNSEEN, /* its code is to be announced again */
	TIPTOE_SPACE_ANNOUNCING, /* a lock, from looking at its mappings until the daemon replies */
	TIPTOE_SPACE_LENT_MEMORY, /* to a child process */
	TIPTOE_SPACE_TOLD_ARGUMENTS,
	TIPTOE_SPACE_HAS_SHADOW_STACKS, /* the kernel maps one for each new thread */
	TIPTOE_SPACE_ALL_VOLATILE,
	TIPTOE_SPACE_LAYOUT_IS_STALE, /* a mapping has changed, and no report of that is on its way */
};

/* Each stream holds a reference. */
struct tiptoe_address_space {
	refcount_t refs;
	u64 id;
	u64 parent_id;
	u64 exec_id; /* the kernel's own count of the process's execs */
	unsigned long flags;
	atomic_t layout_changes; /* the mapping calls that have ended */
	u64 layout_hash; /* of that count and its mappings, when they were last reported in full */
	atomic_t escapes; /* times that a task began to run unrecorded beside its threads */
	bool borrows_memory; /* its parent's */
	struct tiptoe_turn turn;
	struct tiptoe_value_cache *cache; /* set once; the turn's holder uses it */
	struct tiptoe_foreign foreign;
	struct xarray io_urings; /* their layouts, by the address of the file */
	atomic_t io_uring_count;
	struct tiptoe_named_memory named_memory;
	wait_queue_head_t announce_wait;
	struct rcu_head rcu;

	/* Under the recording's lock. */
	u64 instructions;
	u64 bytes; /* of its chunks; also read without it */
	u32 streams;
	bool ended; /* its last stream has closed */

	struct tiptoe_filter_table *table; /* under upcalls_lock; compared without it */
	struct xarray callees; /* by address: which arguments are strings */
	atomic_t callee_count;
	struct tiptoe_switched_out switched_out;
};

/* When a callee's address may have come to mean another function. Context: Task work. */
void tiptoe_space_forget_callees(struct tiptoe_address_space *space);

/* Either may be given NULL. Context: Atomic; but a softirq or process puts one that has a table or a cache. */
struct tiptoe_address_space *tiptoe_space_create(struct tiptoe_recording *recording,
						 const struct task_struct *task,
						 const struct tiptoe_address_space *parent);
void tiptoe_space_put(struct tiptoe_address_space *space);

/* For the interpreter. It is zeroed, or NULL if there is no memory to spare. Context: Process. */
void *tiptoe_space_allocate_cache(size_t size, bool is_for_recording);
/* Takes NULL too. Context: Process or softirq. */
void tiptoe_space_free_cache(void *contents);

/* xa_store_bh() without sleeping. Android does not export what that calls. */
static inline void *tiptoe_xa_store(struct xarray *array, unsigned long index, void *entry)
{
	local_bh_disable();
	entry = xa_store(array, index, entry, GFP_NOWAIT | __GFP_NOWARN);
	local_bh_enable();
	return entry;
}

#endif
