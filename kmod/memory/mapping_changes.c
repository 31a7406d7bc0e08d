// SPDX-License-Identifier: GPL-2.0-only
#include "memory/mapping_changes.h"

#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <linux/unistd.h>

#include "memory/process_layout.h"
#include "memory/regions.h"
#include "syscalls/async.h"

#define RSEQ_KERNEL_FIELDS 32
#define TAG_GRANULE 16

void tiptoe_mappings_after_fault(struct tiptoe_thread *thread, unsigned long addr,
				 bool is_tag_fault)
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

/* Returns whether it is volatile, and then @kind says why. */
static bool examine(struct tiptoe_address_space *space, const struct vm_area_struct *vma,
		    enum tiptoe_region_kind *kind, void *unused)
{
	const unsigned long kernels =
		VM_IO | VM_PFNMAP | VM_MIXEDMAP | VM_DROPPABLE | VM_SHADOW_STACK;

	if (vma->vm_flags & VM_SHADOW_STACK)
		set_bit(TIPTOE_SPACE_HAS_SHADOW_STACKS, &space->flags);
	/* Not VM_SHARED, which a mapping of a file that was opened read-only lacks. */
	if (vma->vm_flags & (VM_MAYSHARE | kernels)) {
		*kind = vma->vm_flags & VM_MAYSHARE ? TIPTOE_REGION_SHARED : TIPTOE_REGION_KERNEL;
		return true;
	}
	*kind = TIPTOE_REGION_FILE;
	return vma->vm_file && !tiptoe_foreign_watch_file(&space->foreign, vma->vm_file);
}

static void add_volatile(struct tiptoe_stream *stream, unsigned long start, unsigned long end)
{
	tiptoe_regions_add_mappings(stream, start, end, examine, NULL);
}

static void report_files(struct tiptoe_stream *stream, struct tiptoe_foreign_notes *notes)
{
	/* Those that are still mapped are stored again. */
	tiptoe_foreign_forget_files(&stream->space->foreign, notes);
	tiptoe_regions_add_mappings(stream, 0, TASK_SIZE, tiptoe_foreign_has_changed, notes);
}

void tiptoe_mappings_report_foreign(struct tiptoe_thread *thread)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_foreign_notes notes;

	if (likely(!tiptoe_foreign_take_notes(thread, &notes)))
		return;
	for (u32 i = 0; i < notes.span_count; i++)
		tiptoe_region_add_waiting(stream, TIPTOE_REGION_SHARED, notes.spans[i].start,
					  notes.spans[i].end - notes.spans[i].start);
	if (notes.file_count || notes.must_sweep)
		report_files(stream, &notes);
	if (!stream->is_reporting)
		return;
	/* A sibling may have taken the turn meanwhile, and would not publish these for us. */
	tiptoe_stream_publish_killable(stream);
	WRITE_ONCE(stream->is_reporting, false);
	atomic_dec(&stream->space->foreign.reporters);
}

void tiptoe_mappings_at_start(struct tiptoe_thread *thread)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_address_space *space = stream->space;
	const bool is_first = !test_and_set_bit(TIPTOE_SPACE_DESCRIBED, &space->flags);

	add_thread_words(stream);
	tiptoe_stream_note_siblings(stream);
	if (is_first)
		tiptoe_foreign_watch(&space->foreign);
	if (is_first || !tiptoe_thread_is_recording(thread) ||
	    test_bit(TIPTOE_SPACE_HAS_SHADOW_STACKS, &space->flags))
		add_volatile(stream, 0, TASK_SIZE);
	if (is_first || !tiptoe_thread_is_recording(thread))
		tiptoe_async_at_start(thread);
	tiptoe_layout_at_start(thread, is_first);
	tiptoe_mappings_report_foreign(thread);
}

static void add_mapped(struct tiptoe_stream *stream, unsigned long addr, unsigned long size)
{
	struct tiptoe_foreign_notes notes = {};

	/* Older mappings of its file may have changed. Watching the new one would hide that. */
	tiptoe_regions_add_mappings(stream, addr, addr + size, tiptoe_foreign_has_changed, &notes);
	if (notes.file_count)
		report_files(stream, &notes);
	tiptoe_region_add(stream, TIPTOE_REGION_REMAPPED, addr, size);
	add_volatile(stream, addr, addr + size);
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

static void add_discarded(struct tiptoe_stream *stream, u64 addr, u64 size)
{
	tiptoe_region_add_waiting(stream, TIPTOE_REGION_DISCARDED, addr, PAGE_ALIGN(size));
}

/* Even a call that fails has advised what came before the cause, and all around a hole. */
static void add_advised(struct tiptoe_stream *stream, u64 addr, u64 size, int advice)
{
	if (!PAGE_ALIGNED(addr) || size > TASK_SIZE)
		return;
	if (advice == MADV_FREE)
		tiptoe_region_add_waiting(stream, TIPTOE_REGION_FREED, addr, PAGE_ALIGN(size));
	else if (advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED ||
		 advice == MADV_REMOVE || advice == MADV_GUARD_INSTALL)
		add_discarded(stream, addr, size);
}

/* The kernel takes such advice only for the caller's own memory. */
static void add_advised_vector(struct tiptoe_stream *stream, const __u64 *args)
{
	const struct iovec __user *vector = u64_to_user_ptr(args[1]);
	struct iovec iovec;

	for (u64 i = 0; i < min_t(u64, args[2], UIO_MAXIOV); i++)
		if (!copy_from_user(&iovec, vector + i, sizeof(iovec)))
			add_advised(stream, (unsigned long)iovec.iov_base, iovec.iov_len, args[3]);
}

static void add_remapped(struct tiptoe_stream *stream, u64 new_addr, const __u64 *args)
{
	const u64 old_size = PAGE_ALIGN(args[1]), new_size = PAGE_ALIGN(args[2]);

	if (new_addr != untagged_addr(args[0])) {
		add_discarded(stream, args[0], old_size);
		add_mapped(stream, new_addr, new_size);
	} else if (new_size > old_size) {
		add_mapped(stream, new_addr + old_size, new_size - old_size);
	} else {
		add_discarded(stream, new_addr + new_size, old_size - new_size);
	}
}

static void add_break(struct tiptoe_stream *stream, u64 old_end, u64 new_end)
{
	if (new_end > old_end)
		add_mapped(stream, old_end, new_end - old_end);
	else
		add_discarded(stream, new_end, old_end - new_end);
}

static bool enables_shadow_stack(const struct tiptoe_syscall *call)
{
#ifdef __NR_arch_prctl
	return call->nr == __NR_arch_prctl && (u32)call->args[0] == ARCH_SHSTK_ENABLE;
#else
	return call->nr == __NR_prctl && (u32)call->args[0] == PR_SET_SHADOW_STACK_STATUS;
#endif
}

void tiptoe_mappings_after_syscall(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->syscall.record;
	struct tiptoe_stream *stream = thread->stream;
	const __u64 *args = call->args;
	u64 addr;

	if (call->nr == __NR_madvise)
		add_advised(stream, args[0], args[1], args[2]);
	else if (call->nr == __NR_process_madvise)
		add_advised_vector(stream, args);
	if (IS_ERR_VALUE(call->result))
		return;
	if (enables_shadow_stack(call))
		add_volatile(stream, 0, TASK_SIZE);
	switch (call->nr) {
	case __NR_mmap:
	case __NR_map_shadow_stack:
		add_mapped(stream, call->result, PAGE_ALIGN(args[1]));
		break;
	case __NR_shmat:
		add_mapped(stream, call->result, mapping_size(call->result));
		break;
	case __NR_io_setup:
		if (!get_user(addr, (u64 __user *)u64_to_user_ptr(args[1])))
			add_mapped(stream, addr, mapping_size(addr));
		break;
	case __NR_mremap:
		add_remapped(stream, call->result, args);
		break;
	case __NR_munmap:
		add_discarded(stream, args[0], args[1]);
		break;
	case __NR_brk:
		add_break(stream, PAGE_ALIGN(thread->syscall.old_break), PAGE_ALIGN(call->result));
		break;
	case __NR_rseq:
	case __NR_set_tid_address:
		add_thread_words(stream);
		break;
	}
}
