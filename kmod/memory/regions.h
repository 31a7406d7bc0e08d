/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the daemon which memory changes with no instruction or call output to show for it. */
#ifndef TIPTOE_REGIONS_H
#define TIPTOE_REGIONS_H

#include "thread.h"

/* Context: Any. */
void tiptoe_region_add(struct tiptoe_stream *stream, enum tiptoe_region_kind kind, u64 addr,
		       u64 size);

/* The thread has written where we could not see. */
static inline void tiptoe_regions_lose_track(struct tiptoe_thread *thread)
{
	if (tiptoe_thread_keeps_memory(thread))
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, 0, TIPTOE_ALL_MEMORY);
}

/* Waits for room, and gives up only if the thread is ending. Context: Task work. */
void tiptoe_region_add_waiting(struct tiptoe_stream *stream, enum tiptoe_region_kind kind, u64 addr,
			       u64 size);

/* Adds the mappings from @start to @end that pass @test, which has the mmap lock and sets @kind. */
typedef bool tiptoe_mapping_test(struct tiptoe_address_space *space,
				 const struct vm_area_struct *vma, enum tiptoe_region_kind *kind,
				 void *context);
void tiptoe_regions_add_mappings(struct tiptoe_stream *stream, unsigned long start,
				 unsigned long end, tiptoe_mapping_test *test, void *context);

#endif
