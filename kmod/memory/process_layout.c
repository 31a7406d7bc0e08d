// SPDX-License-Identifier: GPL-2.0-only
#include "memory/process_layout.h"

#include <linux/file.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/unistd.h>

#include "compat.h"
#include "thread.h"
#include "unexported.h"

#define MAX_TRIES 3
#define RIGHTS (VM_READ | VM_WRITE | VM_EXEC | VM_MAYSHARE)

/* False if the thread is ending. */
static bool make_room(struct tiptoe_stream *stream)
{
	return tiptoe_stream_room(stream) >= TIPTOE_FULL_ROOM ||
	       tiptoe_stream_publish_killable(stream);
}

/* As /proc/PID/maps does, for memory without a file. */
static void name_memory(struct vm_area_struct *vma, char *path)
{
	const struct mm_struct *mm = vma->vm_mm;
	const char *name = vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;

	if (!name && vma->vm_start < mm->brk && vma->vm_end > mm->start_brk)
		name = "[heap]";
	if (!name && vma->vm_start <= mm->start_stack && vma->vm_end >= mm->start_stack)
		name = "[stack]";
	if (name)
		strscpy(path, name, PATH_MAX);
	else
		tiptoe_named_memory_name(vma, path);
}

/* Fits @mapping to the mapping or the hole that it begins with. Returns any file, to be put. */
static struct file *describe(struct tiptoe_mapping *mapping)
{
	struct vm_area_struct *vma = find_vma(current->mm, mapping->start);

	if (!vma || vma->vm_start > mapping->start) {
		mapping->end = min_t(u64, mapping->end, vma ? vma->vm_start : U64_MAX);
		return NULL;
	}
	mapping->end = vma->vm_end;
	mapping->rights = TIPTOE_MAPPING_EXISTS |
			  (vma->vm_flags & VM_READ ? TIPTOE_MAPPING_READ : 0) |
			  (vma->vm_flags & VM_WRITE ? TIPTOE_MAPPING_WRITE : 0) |
			  (vma->vm_flags & VM_EXEC ? TIPTOE_MAPPING_EXECUTE : 0) |
			  (vma->vm_flags & VM_MAYSHARE ? TIPTOE_MAPPING_SHARED : 0);
	if (!vma->vm_file) {
		name_memory(vma, mapping->path);
		return NULL;
	}
	mapping->offset = ((u64)vma->vm_pgoff << PAGE_SHIFT) + mapping->start - vma->vm_start;
	return get_file(vma->vm_file);
}

static void name_file(struct file *file, char *path)
{
	const char *found = d_path(tiptoe_file_user_path(file), path, PATH_MAX);

	if (IS_ERR(found))
		*path = '\0';
	else
		memmove(path, found, strlen(found) + 1);
	fput(file);
}

/* Returns whether it got to @end. It leaves the chunk not full. */
static bool add_span(struct tiptoe_stream *stream, u64 start, u64 end)
{
	while (make_room(stream) && start < end && !mmap_read_lock_killable(current->mm)) {
		struct tiptoe_mapping *mapping = tiptoe_stream_add(stream, TIPTOE_RECORD_MAPPING,
								   sizeof(*mapping) + PATH_MAX);
		struct file *file = NULL;

		if (mapping) {
			mapping->start = start;
			mapping->end = end;
			file = describe(mapping);
		}
		mmap_read_unlock(current->mm);
		if (!mapping)
			break;
		if (file)
			name_file(file, mapping->path);
		start = mapping->end;
		tiptoe_stream_trim(stream, &mapping->record,
				   sizeof(*mapping) + strlen(mapping->path) + 1);
		cond_resched();
	}
	return start >= end;
}

/*
 * In the daemon the last record wins. Without the turn, ours may be published after a sibling's
 * newer one, so they are made again if any mapping call has ended by then.
 */
static bool report_span(struct tiptoe_thread *thread, u64 start, u64 end)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_address_space *space = stream->space;

	for (unsigned int tries = 0; tries < MAX_TRIES; tries++) {
		const int changes = atomic_read_acquire(&space->layout_changes);

		if (!add_span(stream, start, end))
			break;
		tiptoe_stream_commit(stream);
		smp_mb(); /* whoever takes the turn from here on publishes them first */
		if (tiptoe_thread_has_turn(thread))
			return true;
		if (!tiptoe_stream_publish_killable(stream))
			break;
		smp_mb(); /* pairs with the one in tiptoe_layout_note_syscall() */
		if (changes == atomic_read(&space->layout_changes))
			return true;
	}
	set_bit(TIPTOE_SPACE_LAYOUT_IS_STALE, &space->flags);
	return false;
}

static void report_change(struct tiptoe_thread *thread, u64 addr, u64 size)
{
	addr = untagged_addr(addr);
	if (addr < TASK_SIZE)
		report_span(thread, addr & PAGE_MASK,
			    PAGE_ALIGN(addr + min_t(u64, size, TASK_SIZE - addr)));
}

static u64 mix(u64 hash, u64 value)
{
	return (rol64(hash, 29) ^ value) * GOLDEN_RATIO_64;
}

/* It shows the work of threads that are not traced, whose calls we do not see. */
static u64 hash_layout(u64 hash)
{
	struct vm_area_struct *vma;
	unsigned long at = 0;

	do {
		if (mmap_read_lock_killable(current->mm))
			break;
		while ((vma = find_vma(current->mm, at))) {
			at = vma->vm_end;
			hash = mix(mix(hash, vma->vm_start | (vma->vm_flags & RIGHTS)), at);
			hash = mix(mix(hash, vma->vm_pgoff),
				   vma->vm_file ? file_inode(vma->vm_file)->i_ino : 0);
			if (need_resched())
				break;
		}
		mmap_read_unlock(current->mm);
		cond_resched();
	} while (vma);
	return hash | 1;
}

/* A trigger may fire very often, and a phone's app has thousands of mappings. */
static void report_all(struct tiptoe_thread *thread)
{
	struct tiptoe_address_space *space = thread->stream->space;
	const bool is_stale = test_and_clear_bit(TIPTOE_SPACE_LAYOUT_IS_STALE, &space->flags);
	const u64 hash = hash_layout(atomic_read(&space->layout_changes));

	if (is_stale || hash != READ_ONCE(space->layout_hash))
		WRITE_ONCE(space->layout_hash, report_span(thread, 0, TASK_SIZE) ? hash : 0);
}

static void report_process(struct tiptoe_stream *stream)
{
	const size_t size = sizeof(current->mm->saved_auxv);
	struct tiptoe_process *process =
		make_room(stream) ?
			tiptoe_stream_add(stream, TIPTOE_RECORD_PROCESS, sizeof(*process) + size) :
			NULL;

	if (!process)
		return;
	process->pac_mask = tiptoe_arch_pac_mask();
	/* The target can rewrite it with prctl(), which only spoils its own trace. */
	data_race(memcpy(process->auxv, current->mm->saved_auxv, size));
}

static void report_thread_pointer(struct tiptoe_thread *thread)
{
	const u64 value = tiptoe_arch_thread_pointer();
	struct tiptoe_thread_pointer *record;

	if ((thread->has_pointer && value == thread->pointer) ||
	    !tiptoe_stream_spare(thread->stream))
		return;
	record = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_THREAD_POINTER, sizeof(*record));
	if (!record)
		return;
	record->value = thread->pointer = value;
	thread->has_pointer = true;
}

void tiptoe_layout_at_start(struct tiptoe_thread *thread, bool is_first)
{
	if (is_first)
		report_process(thread->stream);
	if (is_first || !tiptoe_thread_is_recording(thread))
		report_all(thread);
	if (make_room(thread->stream))
		report_thread_pointer(thread);
}

void tiptoe_layout_catch_up(struct tiptoe_thread *thread)
{
	if (!thread->has_pointer || !tiptoe_thread_keeps_memory(thread))
		return;
	if (test_bit(TIPTOE_SPACE_LAYOUT_IS_STALE, &thread->stream->space->flags))
		report_all(thread);
	report_thread_pointer(thread);
}

void tiptoe_layout_note_syscall(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->syscall.record;
	struct tiptoe_address_space *space = thread->stream->space;
	bool is_reported = tiptoe_thread_keeps_memory(thread);

	switch (call->nr) {
	case __NR_prctl:
		if ((u32)call->args[0] != PR_SET_VMA)
			return;
		break;
	case __NR_shmat:
	case __NR_shmdt:
	case __NR_io_setup:
	case __NR_io_destroy:
		if (IS_ERR_VALUE(call->result))
			return;
		is_reported = false; /* their arguments have no size */
		break;
	case __NR_mmap:
	case __NR_map_shadow_stack:
	case __NR_mremap:
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_pkey_mprotect:
	case __NR_remap_file_pages:
	case __NR_brk:
		break;
	default:
		if (call->nr < TIPTOE_SYSCALL_FOREIGN)
			return;
		is_reported = false; /* a 32-bit call may do anything */
	}
	atomic_inc(&space->layout_changes);
	smp_mb__after_atomic(); /* before this call's own records are published */
	if (!is_reported)
		set_bit(TIPTOE_SPACE_LAYOUT_IS_STALE, &space->flags);
}

/* A call that fails may have done a part. */
void tiptoe_layout_after_syscall(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->syscall.record;
	const u64 old_break = thread->syscall.old_break;
	const bool has_failed = IS_ERR_VALUE(call->result);
	const __u64 *args = call->args;

	switch (call->nr) {
	case __NR_mmap:
	case __NR_map_shadow_stack:
		if (!has_failed || args[3] & MAP_FIXED)
			report_change(thread, has_failed ? args[0] : call->result, args[1]);
		break;
	case __NR_mremap:
		if (!has_failed || args[3] & MREMAP_FIXED)
			report_change(thread, has_failed ? args[4] : call->result, args[2]);
		fallthrough;
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_pkey_mprotect:
	case __NR_remap_file_pages:
		report_change(thread, args[0], args[1]);
		break;
	case __NR_brk:
		if (!has_failed && PAGE_ALIGN(old_break) != PAGE_ALIGN(call->result))
			report_change(thread, min(old_break, call->result),
				      max(old_break, call->result) - min(old_break, call->result));
		break;
	case __NR_prctl:
		if (!has_failed && (u32)args[0] == PR_SET_VMA)
			report_change(thread, args[2], args[3]);
		break;
	}
}
