// SPDX-License-Identifier: GPL-2.0-only
#include "regions.h"

#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/sched/task_stack.h>
#include <linux/unistd.h>

#define RSEQ_KERNEL_FIELDS 32
#define TAG_GRANULE 16

void tiptoe_region_add(struct tiptoe_stream *stream, enum tiptoe_region_kind kind, u64 addr,
		       u64 size)
{
	struct tiptoe_region *region;

	if (!size)
		return;
	region = tiptoe_stream_add(stream, TIPTOE_RECORD_REGION, sizeof(*region));
	if (!region)
		return;
	region->kind = kind;
	region->addr = untagged_addr(addr);
	region->size = size;
}

void tiptoe_regions_after_fault(struct tiptoe_thread *thread, unsigned long addr, bool is_tag_fault)
{
	const u64 unit = is_tag_fault ? TAG_GRANULE : PAGE_SIZE;
	const u64 start = round_down(untagged_addr(addr), unit), end = start + unit;
	struct tiptoe_span stores;

	if (!thread->stream->chunk || !tiptoe_thread_keeps_memory(thread) ||
	    instruction_pointer(current_pt_regs()) != tiptoe_arch_pc(&thread->arch))
		return;
	stores = tiptoe_arch_store_span(thread);
	if (stores.end <= start || stores.start >= end)
		return;
	if (stores.start < start)
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, stores.start,
				  start - stores.start);
	if (stores.end > end)
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, end, stores.end - end);
}

static void add_thread_words(struct tiptoe_stream *stream)
{
	if (current->clear_child_tid)
		tiptoe_region_add(stream, TIPTOE_REGION_KERNEL,
				  (unsigned long)current->clear_child_tid, sizeof(int));
#ifdef CONFIG_RSEQ
	if (tiptoe_rseq_area())
		tiptoe_region_add(stream, TIPTOE_REGION_KERNEL, (unsigned long)tiptoe_rseq_area(),
				  RSEQ_KERNEL_FIELDS);
#endif
}

/* Past what fits in the chunk, the last region covers all the rest. */
static void add_shared(struct tiptoe_stream *stream, unsigned long start, unsigned long end)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(mm))
		return;
	for (; start < end && (vma = find_vma(mm, start)) && vma->vm_start < end;
	     start = vma->vm_end) {
		if (!(vma->vm_flags & VM_SHARED))
			continue;
		if (!tiptoe_stream_spare(stream)) {
			tiptoe_region_add(stream, TIPTOE_REGION_SHARED, vma->vm_start,
					  end - vma->vm_start);
			break;
		}
		tiptoe_region_add(stream, TIPTOE_REGION_SHARED, vma->vm_start,
				  vma->vm_end - vma->vm_start);
	}
	mmap_read_unlock(mm);
}

void tiptoe_regions_at_start(struct tiptoe_thread *thread)
{
	struct tiptoe_stream *stream = thread->stream;

	add_thread_words(stream);
	tiptoe_stream_note_siblings(stream);
	if (thread->quiet || !test_and_set_bit(TIPTOE_SPACE_DESCRIBED, &stream->space->flags))
		add_shared(stream, 0, TASK_SIZE);
}

static void add_mapped(struct tiptoe_stream *stream, unsigned long addr, unsigned long size)
{
	tiptoe_region_add(stream, TIPTOE_REGION_REMAPPED, addr, size);
	add_shared(stream, addr, addr + size);
}

static unsigned long mapping_size(unsigned long addr)
{
	struct vm_area_struct *vma;
	unsigned long size;

	if (mmap_read_lock_killable(current->mm))
		return 0;
	vma = vma_lookup(current->mm, addr);
	size = vma ? vma->vm_end - addr : 0;
	mmap_read_unlock(current->mm);
	return size;
}

static void add_advised(struct tiptoe_stream *stream, u64 addr, u64 size, int advice)
{
	/* Freed pages turn to zeros whenever the kernel likes. */
	if (advice == MADV_FREE)
		tiptoe_region_add(stream, TIPTOE_REGION_KERNEL, addr, size);
	else if (advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_REMOVE)
		tiptoe_region_add(stream, TIPTOE_REGION_DISCARDED, addr, size);
}

void tiptoe_regions_after_call(struct tiptoe_thread *thread)
{
	const struct tiptoe_call *call = &thread->call.record;
	unsigned long old_break = thread->call.old_break;
	struct tiptoe_stream *stream = thread->stream;
	const __u64 *args = call->args;

	if (IS_ERR_VALUE(call->result))
		return;
	switch (call->nr) {
	case __NR_mmap:
		add_mapped(stream, call->result, PAGE_ALIGN(args[1]));
		break;
	case __NR_shmat:
		add_mapped(stream, call->result, mapping_size(call->result));
		break;
	case __NR_mremap:
		/* The old range is reported if it is mapped again. In place, the contents stay. */
		if (call->result != untagged_addr(args[0]))
			add_mapped(stream, call->result, PAGE_ALIGN(args[2]));
		else if (PAGE_ALIGN(args[2]) > PAGE_ALIGN(args[1]))
			add_mapped(stream, call->result + PAGE_ALIGN(args[1]),
				   PAGE_ALIGN(args[2]) - PAGE_ALIGN(args[1]));
		if (args[3] & MREMAP_DONTUNMAP)
			tiptoe_region_add(stream, TIPTOE_REGION_DISCARDED, args[0],
					  PAGE_ALIGN(args[1]));
		break;
	case __NR_brk:
		if (PAGE_ALIGN(call->result) > PAGE_ALIGN(old_break))
			add_mapped(stream, PAGE_ALIGN(old_break),
				   PAGE_ALIGN(call->result) - PAGE_ALIGN(old_break));
		break;
	case __NR_madvise:
		add_advised(stream, args[0], PAGE_ALIGN(args[1]), args[2]);
		break;
	case __NR_rseq:
	case __NR_set_tid_address:
		add_thread_words(stream);
		break;
	}
}
