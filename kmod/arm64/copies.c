// SPDX-License-Identifier: GPL-2.0-only
#include "copies.h"

#include <linux/slab.h>
#include <linux/uaccess.h>

#include "architecture.h"
#include "isa/a64/a64_run.h"
#include "unexported.h"

#define PIECE SZ_4K

static_assert(PIECE + SZ_64 <= TIPTOE_INSTRUCTION_ROOM);

#ifdef KERNEL_HWCAP_MOPS
/* Whether the prologue @code, on x0, x1 and x2, goes forwards to the end and chooses option A. */
/* clang-format off */
#define PROLOGUE_FINISHES(code, to, from, size) ({					\
	u64 left, flags, end;								\
											\
	asm volatile("mov x0, %3\n mov x1, %4\n mov x2, %5\n"				\
		     ".inst " #code "\n mov %0, x2\n mrs %1, nzcv\n mov %2, x0"		\
		     : "=r"(left), "=r"(flags), "=r"(end)				\
		     : "r"(to), "r"(from), "r"((u64)(size))				\
		     : "x0", "x1", "x2", "cc", "memory");				\
	!left && !flags && end == (u64)(to) + (size);					\
})
/* clang-format on */

static bool prologues_finish(void)
{
	u8 *page = tiptoe_cpu_have_feature(KERNEL_HWCAP_MOPS) ? kzalloc(SZ_4K, GFP_KERNEL) : NULL;
	bool finishes = page;

	/* cpyfp, cpyp and setp, from A64_SHORT_MOPS bytes down to one. */
	for (u32 size = A64_SHORT_MOPS; finishes && size; size /= 3)
		finishes = PROLOGUE_FINISHES(0x19010440, page + 3, page + SZ_2K, size) &&
			   PROLOGUE_FINISHES(0x1d010440, page + SZ_2K, page, size) &&
			   PROLOGUE_FINISHES(0x1d010440, page + 1, page + SZ_2K, size) &&
			   PROLOGUE_FINISHES(0x19c10440, page + 5, page, size);
	kfree(page);
	return finishes;
}

/*
 * The first answer stands, as all threads share decoded instructions. The architecture lets a
 * thread move to a CPU that would have chosen otherwise.
 */
bool tiptoe_has_short_mops(void)
{
	static atomic_t answer = ATOMIC_INIT(-1);

	if (atomic_read(&answer) < 0)
		atomic_cmpxchg(&answer, -1, prologues_finish());
	return atomic_read(&answer);
}
#else
bool tiptoe_has_short_mops(void)
{
	return false;
}
#endif

/* Bytes that are not the same at both ends have met another writer. */
static bool read_short_copy(struct tiptoe_thread *thread, u64 from, u64 to, u32 size, u8 *scratch)
{
	bool is_move = a64_bit(thread->arch.code, 26);

	if (!tiptoe_peek(to, scratch, size))
		return false;
	if (to - from < size || from - to < size)
		return (is_move || to <= from) && tiptoe_thread_runs_alone(thread);
	return tiptoe_peek(from, scratch + size, size) && !memcmp(scratch, scratch + size, size);
}

bool tiptoe_copy_read_back(struct tiptoe_thread *thread, const struct tiptoe_access *first,
			   const struct tiptoe_access *end, u8 scratch[A64_MAX_ACCESS_BYTES])
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	const struct tiptoe_access *write = end - 1;
	bool is_read = false;
	u64 to;

	if (first == end || !(first->flags & TIPTOE_ACCESS_NO_VALUE))
		return false;
	to = untagged_addr(write->addr);
	if (first != write && write->size <= A64_SHORT_MOPS) {
		pagefault_disable();
		is_read = read_short_copy(thread, untagged_addr(first->addr), to, write->size,
					  scratch);
		pagefault_enable();
	} else if (tiptoe_thread_runs_alone(thread)) {
		arch->unread = (struct tiptoe_unread){ to, write->size,
						       thread->stream->space->turn.handovers };
	}
	return is_read;
}

static bool add_followed_piece(struct tiptoe_stream *stream, u64 addr, u32 size)
{
	struct tiptoe_writes *writes;
	struct tiptoe_access *access;

	writes = tiptoe_stream_add(stream, TIPTOE_RECORD_WRITES,
				   sizeof(*writes) + sizeof(*access) + size);
	access = (struct tiptoe_access *)writes->accesses;
	*access = (struct tiptoe_access){ addr, size, TIPTOE_ACCESS_WRITE };
	if (tiptoe_peek(addr, access->value, size))
		return true;
	tiptoe_stream_trim(stream, &writes->record, 0);
	return false;
}

static bool add_recorded_piece(struct tiptoe_stream *stream, u64 addr, u32 size)
{
	struct tiptoe_memory *memory;

	memory = tiptoe_stream_add(stream, TIPTOE_RECORD_MEMORY, sizeof(*memory) + size);
	memory->addr = addr;
	memory->size = size;
	if (tiptoe_peek(addr, memory->bytes, size))
		return true;
	tiptoe_stream_trim(stream, &memory->record, 0);
	return false;
}

void tiptoe_copy_add_piece(struct tiptoe_thread *thread)
{
	struct tiptoe_unread *unread = &thread->arch.unread;
	struct tiptoe_stream *stream = thread->stream;
	u32 size = min_t(u64, unread->size, PIECE - unread->addr % PIECE);

	/* Once another thread has run, the bytes may be its own. */
	if (!tiptoe_thread_runs_alone(thread) ||
	    stream->space->turn.handovers != unread->handovers ||
	    !(!tiptoe_thread_is_recording(thread) ?
		      add_followed_piece(stream, unread->addr, size) :
		      add_recorded_piece(stream, unread->addr, size))) {
		unread->size = 0;
		return;
	}
	unread->addr += size;
	unread->size -= size;
	/* It is still the same step. */
	thread->turn.credit++;
}
