// SPDX-License-Identifier: GPL-2.0-only
#include "memory/regions.h"

#include <linux/mm.h>

void tiptoe_region_add(struct tiptoe_stream *stream, enum tiptoe_region_kind kind, u64 addr,
		       u64 size)
{
	struct tiptoe_region *region;

	/* A call may have been given a kernel address. */
	if (!size || (s64)untagged_addr(addr) < 0)
		return;
	region = tiptoe_stream_add(stream, TIPTOE_RECORD_REGION, sizeof(*region));
	if (!region)
		return;
	region->kind = kind;
	region->addr = untagged_addr(addr);
	region->size = size;
}

void tiptoe_region_add_waiting(struct tiptoe_stream *stream, enum tiptoe_region_kind kind, u64 addr,
			       u64 size)
{
	if (tiptoe_stream_room(stream) >= TIPTOE_FULL_ROOM ||
	    tiptoe_stream_publish_killable(stream))
		tiptoe_region_add(stream, kind, addr, size);
}

void tiptoe_regions_add_mappings(struct tiptoe_stream *stream, unsigned long start,
				 unsigned long end, tiptoe_mapping_test *test, void *context)
{
	struct mm_struct *mm = current->mm;
	enum tiptoe_region_kind kind;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(mm))
		return;
	while (start < end && (vma = find_vma(mm, start)) && vma->vm_start < end) {
		const unsigned long from = max(start, vma->vm_start);

		start = min(end, vma->vm_end);
		if (!test(stream->space, vma, &kind, context))
			continue;
		mmap_read_unlock(mm);
		tiptoe_region_add_waiting(stream, kind, from, start - from);
		if (mmap_read_lock_killable(mm))
			return;
	}
	mmap_read_unlock(mm);
}
