// SPDX-License-Identifier: GPL-2.0-only
#include "syscalls/written.h"

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "memory/regions.h"

#define PIECE 16
#define MAX_MEMORY_RECORD SZ_16K

/* Once it is committed, a sibling may publish it. */
static bool can_extend(const struct tiptoe_stream *stream,
		       const struct tiptoe_instruction *instruction)
{
	return instruction && (u8 *)instruction >= stream->chunk + (u32)stream->committed &&
	       (void *)instruction + instruction->record.size == tiptoe_stream_cursor(stream);
}

/* Returns how many bytes it added to the call's instruction, or -EFAULT. */
static long add_to_instruction(struct tiptoe_written *written, u64 addr, u64 size)
{
	struct tiptoe_instruction *instruction = written->thread->syscall.instruction;
	struct tiptoe_stream *stream = written->thread->stream;
	struct tiptoe_access *access = tiptoe_stream_cursor(stream);
	u32 spare = tiptoe_stream_spare(stream), record_size;

	if (!can_extend(stream, instruction) || spare < sizeof(*access) + PIECE)
		return 0;
	size = min_t(u64, size, written->pieces_left * PIECE);
	size = min_t(u64, size, round_down(spare - sizeof(*access), PIECE));
	if (!size)
		return 0;
	record_size = sizeof(*access) + ALIGN(size, 8);
	memset(access, 0, record_size);
	if (copy_from_user(access->value, u64_to_user_ptr(addr), size))
		return -EFAULT;
	access->addr = addr;
	access->size = size;
	access->flags = TIPTOE_ACCESS_WRITE;
	instruction->record.size += record_size;
	stream->used += record_size;
	written->pieces_left -= DIV_ROUND_UP(size, PIECE);
	return size;
}

/* Likewise, in a record of its own. Returns 0 if it could not wait for room. */
static long add_own_record(struct tiptoe_written *written, u64 addr, u64 size, u8 flags)
{
	struct tiptoe_stream *stream = written->thread->stream;
	struct tiptoe_memory *memory;

	written->thread->syscall.instruction = NULL;
	if (tiptoe_stream_room(stream) < TIPTOE_FULL_ROOM + SZ_1K && !tiptoe_stream_publish(stream))
		return 0;
	size = min_t(u64, size, MAX_MEMORY_RECORD);
	size = min_t(u64, size, tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM);
	memory = tiptoe_stream_add(stream, TIPTOE_RECORD_MEMORY, sizeof(*memory) + size);
	if (copy_from_user(memory->bytes, u64_to_user_ptr(addr), size)) {
		tiptoe_stream_trim(stream, &memory->record, 0);
		return -EFAULT;
	}
	memory->record.flags = flags;
	memory->addr = addr;
	memory->size = size;
	return size;
}

static void mark(struct tiptoe_written *written, u64 addr, u64 size)
{
	if (!size)
		return;
	written->thread->syscall.instruction = NULL;
	tiptoe_region_add_waiting(written->thread->stream, TIPTOE_REGION_SYSCALL, addr, size);
}

static bool add(struct tiptoe_written *written, u64 addr, u64 size, bool is_read)
{
	u64 done = min(written->skip, size);
	long added = 0;

	written->skip -= done;
	while (done < size && !written->interrupted) {
		u64 step;

		added = is_read ? 0 : add_to_instruction(written, addr + done, size - done);
		added = added ?:
				add_own_record(written, addr + done, size - done,
					       is_read ? TIPTOE_MEMORY_IS_READ : 0);
		step = added < 0 ? size - done : added;
		/* Another thread has unmapped it, or it was written through /proc. */
		if (added < 0 && !is_read)
			mark(written, addr + done, step);
		done += step;
		written->thread->syscall.bytes_recorded += step;
		written->interrupted = !added || fatal_signal_pending(current);
		cond_resched();
	}
	return added >= 0 && !written->interrupted;
}

bool tiptoe_wrote(struct tiptoe_written *written, u64 addr, u64 size)
{
	return add(written, addr, size, false);
}

void tiptoe_was_read(struct tiptoe_written *written, u64 addr, u64 size)
{
	add(written, addr, size, true);
}

u64 tiptoe_writable_size(u64 addr, u64 size)
{
	const u64 start = untagged_addr(addr);
	struct vm_area_struct *vma;
	u64 end = start;

	if (!size || mmap_read_lock_killable(current->mm))
		return 0;
	while (end - start < size && (vma = vma_lookup(current->mm, end)) &&
	       vma->vm_flags & VM_WRITE)
		end = vma->vm_end;
	mmap_read_unlock(current->mm);
	return min(end - start, size);
}

/* It counts as one byte of the pass. */
void tiptoe_may_have_written(struct tiptoe_written *written, u64 addr, u64 size)
{
	if (written->skip) {
		written->skip--;
	} else if (!written->interrupted) {
		mark(written, addr, tiptoe_writable_size(addr, size));
		written->thread->syscall.bytes_recorded++;
		written->interrupted = fatal_signal_pending(current);
	}
}
