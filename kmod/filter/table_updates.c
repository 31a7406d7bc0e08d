// SPDX-License-Identifier: GPL-2.0-only
#include "filter/table_updates.h"

#include <asm/syscall.h>
#include <linux/mman.h>
#include <linux/personality.h>
#include <linux/sched/signal.h>
#include <linux/unistd.h>

#include "filter/filter_table.h"
#include "filter/upcall.h"
#include "kick.h"
#include "memory/regions.h"

static const struct tiptoe_span everything = { 0, U64_MAX };

static struct tiptoe_span span_of(u64 addr, u64 size)
{
	return (struct tiptoe_span){ untagged_addr(addr), untagged_addr(addr) + PAGE_ALIGN(size) };
}

static bool allows_running(u64 protection)
{
	return protection & PROT_EXEC || current->personality & READ_IMPLIES_EXEC;
}

bool tiptoe_syscall_may_map_code(struct pt_regs *regs)
{
	int nr = tiptoe_arch_syscall_number(regs);
	unsigned long args[TIPTOE_SYSCALL_ARGS];

	if (nr != __NR_mmap && nr != __NR_mprotect && nr != __NR_pkey_mprotect)
		return nr >= TIPTOE_SYSCALL_FOREIGN;
	syscall_get_arguments(current, regs, args);
	return allows_running(args[2]);
}

void tiptoe_table_note_syscall(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->syscall.record;
	struct tiptoe_filter *filter = &thread->filter;
	struct tiptoe_span unmapped = {};
	const __u64 *args = call->args;

	/* A 32-bit call may do anything. */
	if (call->nr >= TIPTOE_SYSCALL_FOREIGN)
		filter->mapped = filter->unmapped = everything;
	/* An mprotect() that fails at one mapping has changed those before it. */
	if (IS_ERR_VALUE(call->result) && call->nr != __NR_mprotect &&
	    call->nr != __NR_pkey_mprotect)
		return;
	switch (call->nr) {
	case __NR_mmap:
		if (allows_running(args[2]))
			filter->mapped = span_of(call->result, args[1]);
		if (args[3] & MAP_FIXED)
			unmapped = span_of(call->result, args[1]);
		break;
	case __NR_mprotect:
	case __NR_pkey_mprotect:
		if (allows_running(args[2]))
			filter->mapped = span_of(args[0], args[1]);
		break;
	case __NR_mremap:
		filter->mapped = span_of(call->result, args[2]);
		fallthrough;
	case __NR_munmap:
		unmapped = span_of(args[0], args[1]);
		break;
	case __NR_shmat:
		filter->mapped = span_of(call->result, 1);
		break;
	}
	if (unmapped.end && (tiptoe_table_is_stale(thread) ||
			     tiptoe_table_watches(filter->table, unmapped.start, unmapped.end)))
		filter->unmapped = unmapped;
}

/* Returns 1 if the other threads would now run natively in another way, 0 if not, or an error. */
static int take_table(struct tiptoe_thread *thread)
{
	struct tiptoe_recording *recording = thread->recording;
	struct tiptoe_filter_table *old = thread->filter.table, *table;
	int result;

	mutex_lock(&recording->upcalls_lock);
	table = thread->stream->space->table;
	if (table)
		refcount_inc(&table->refs);
	mutex_unlock(&recording->upcalls_lock);
	if (!table)
		return 0;
	thread->filter.table = table;
	if (tiptoe_tables_have_same_points(old, table))
		result = !!((old->flags ^ table->flags) & TIPTOE_FILTER_IN_REACH);
	else
		result = tiptoe_breakpoints_claim(thread, table) ?: 1;
	tiptoe_table_put(old);
	return result;
}

/* Returns whether the daemon has anything to learn. */
static bool announce(struct tiptoe_thread *thread)
{
	struct tiptoe_filter *filter = &thread->filter;
	struct tiptoe_span unmapped = filter->unmapped;
	bool other_code = !filter->table || filter->table->flags & TIPTOE_FILTER_AWAITS_OTHER_CODE;
	bool has_news = !filter->table;

	if (filter->table && tiptoe_table_watches(filter->table, unmapped.start, unmapped.end)) {
		has_news = true;
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNMAPPED, unmapped.start,
				  unmapped.end - unmapped.start);
		/* Another thread may have put something there since. */
		tiptoe_maps_announce(thread, unmapped, other_code);
	}
	return tiptoe_maps_announce(thread, filter->table ? filter->mapped : everything,
				    other_code) ||
	       has_news;
}

static int request_table(struct tiptoe_thread *thread)
{
	int result = take_table(thread);

	if (result < 0)
		return result;
	if (!announce(thread) || !tiptoe_upcall_plain(thread, TIPTOE_UPCALL_FILTER))
		return 0;
	tiptoe_space_forget_callees(thread->stream->space);
	result = take_table(thread);
	if (result > 0)
		tiptoe_kick_siblings(thread->recording);
	/* A daemon that replies without a table would get upcalls for ever. */
	if (!thread->filter.table)
		tiptoe_recording_stop(thread->recording, TIPTOE_STOP_REQUESTED);
	return min(result, 0);
}

int tiptoe_table_update(struct tiptoe_thread *thread)
{
	struct tiptoe_address_space *space = thread->stream->space;
	struct tiptoe_filter *filter = &thread->filter;
	int err;

	if (!tiptoe_table_is_stale(thread))
		return 0;
	/* One at a time, so that the daemon hears of changes in order. A mutex could not be frozen. */
	if (___wait_event(space->announce_wait,
			  !test_and_set_bit_lock(TIPTOE_SPACE_ANNOUNCING, &space->flags),
			  (TASK_KILLABLE | TASK_FREEZABLE), true, 0, schedule()))
		return 0;
	if (test_and_clear_bit(TIPTOE_SPACE_CHANGED_UNSEEN, &space->flags))
		filter->unmapped = everything;
	err = request_table(thread);
	clear_bit_unlock(TIPTOE_SPACE_ANNOUNCING, &space->flags);
	wake_up(&space->announce_wait);
	filter->mapped = filter->unmapped = (struct tiptoe_span){};
	return err;
}
