// SPDX-License-Identifier: GPL-2.0-only
/* What a system call wrote: read back, with the target's own rights, where the daemon's table says. */
#include <linux/fdtable.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/socket.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "calls.h"
#include "thread.h"

#define PIECE 16
#define MAX_MEMORY_RECORD SZ_16K

/* One pass over a call's outputs. A later pass skips the bytes that earlier ones recorded. */
struct walk {
	struct tiptoe_thread *thread;
	u64 skip;
	u32 pieces_left;
	bool interrupted;
};

static bool is_valid(const struct tiptoe_output *output)
{
	return output->kind < TIPTOE_OUTPUT_KINDS && output->pointer < TIPTOE_CALL_ARGS &&
	       output->count < TIPTOE_CALL_ARGS && output->selector < TIPTOE_CALL_ARGS &&
	       output->size <= SZ_64K && !output->reserved;
}

int tiptoe_outputs_load(struct tiptoe_recording *recording)
{
	u32 count = recording->config.output_count;
	struct tiptoe_output *outputs;

	if (count > TIPTOE_MAX_OUTPUTS)
		return -EINVAL;
	outputs =
		vmemdup_user(u64_to_user_ptr(recording->config.outputs), count * sizeof(*outputs));
	if (IS_ERR(outputs))
		return PTR_ERR(outputs);
	recording->outputs = outputs;
	for (u32 i = 0; i < count; i++)
		if (!is_valid(&outputs[i]))
			return -EINVAL;
	return 0;
}

/* The first output after @previous (NULL to begin) that is about the thread's call. */
static const struct tiptoe_output *next_output(const struct tiptoe_thread *thread,
					       const struct tiptoe_output *previous)
{
	const struct tiptoe_recording *recording = thread->recording;
	const struct tiptoe_output *end = recording->outputs + recording->config.output_count;
	const struct tiptoe_output *output = previous ? previous + 1 : recording->outputs;
	const struct tiptoe_call *call = &thread->call.record;

	for (; output < end; output++)
		if (output->nr == call->nr && call->args[output->pointer] &&
		    (call->args[output->selector] & output->mask) == output->value)
			return output;
	return NULL;
}

static u32 user_u32(u64 addr)
{
	u32 value;

	return get_user(value, (u32 __user *)u64_to_user_ptr(addr)) ? 0 : value;
}

void tiptoe_outputs_prepare(struct tiptoe_thread *thread)
{
	const struct tiptoe_output *output = NULL;
	const __u64 *args = thread->call.record.args;

	while ((output = next_output(thread, output))) {
		if (output->kind == TIPTOE_OUTPUT_SOCKLEN)
			thread->call.socklen = user_u32(args[output->count]);
		else if (output->kind == TIPTOE_OUTPUT_MSGHDR)
			thread->call.socklen = user_u32(args[output->pointer] +
							offsetof(struct user_msghdr, msg_namelen));
	}
}

void tiptoe_outputs_enter(struct tiptoe_thread *thread)
{
	rcu_read_lock();
	thread->call.descriptors = current->files ? files_fdtable(current->files)->max_fds : 0;
	rcu_read_unlock();
}

/* Returns how many bytes it added to the call's instruction, or -EFAULT. */
static long add_to_instruction(struct walk *walk, u64 addr, u64 size)
{
	struct tiptoe_instruction *instruction = walk->thread->call.instruction;
	struct tiptoe_stream *stream = walk->thread->stream;
	struct tiptoe_access *access = tiptoe_stream_cursor(stream);
	u32 spare = tiptoe_stream_spare(stream), record_size;

	if (!instruction || (void *)instruction + instruction->record.size != access ||
	    spare < sizeof(*access) + PIECE)
		return 0;
	size = min_t(u64, size, walk->pieces_left * PIECE);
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
	walk->pieces_left -= DIV_ROUND_UP(size, PIECE);
	return size;
}

/* Likewise, in a record of its own. Returns 0 if it could not wait for room. */
static long add_own_record(struct walk *walk, u64 addr, u64 size)
{
	struct tiptoe_stream *stream = walk->thread->stream;
	struct tiptoe_memory *memory;

	walk->thread->call.instruction = NULL;
	if (tiptoe_stream_room(stream) < TIPTOE_FULL_ROOM + SZ_1K && !tiptoe_stream_publish(stream))
		return 0;
	size = min_t(u64, size, MAX_MEMORY_RECORD);
	size = min_t(u64, size, tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM);
	memory = tiptoe_stream_add(stream, TIPTOE_RECORD_MEMORY, sizeof(*memory) + size);
	if (copy_from_user(memory->bytes, u64_to_user_ptr(addr), size)) {
		tiptoe_stream_trim(stream, &memory->record, 0);
		return -EFAULT;
	}
	memory->addr = addr;
	memory->size = size;
	return size;
}

static void wrote(struct walk *walk, u64 addr, u64 size)
{
	u64 done = min(walk->skip, size);

	walk->skip -= done;
	while (done < size && !walk->interrupted) {
		long added = add_to_instruction(walk, addr + done, size - done) ?:
				     add_own_record(walk, addr + done, size - done);

		/* Another thread has unmapped the buffer. */
		if (added < 0)
			added = size - done;
		done += added;
		walk->thread->call.bytes_recorded += added;
		walk->interrupted = !added || fatal_signal_pending(current);
		cond_resched();
	}
}

static void wrote_iovec(struct walk *walk, u64 vector, u64 count, u64 size)
{
	const struct iovec __user *user_iovec = u64_to_user_ptr(vector);
	struct iovec iovec;

	for (u64 i = 0; size && i < min_t(u64, count, UIO_MAXIOV); i++) {
		if (copy_from_user(&iovec, user_iovec + i, sizeof(iovec)))
			return;
		iovec.iov_len = min_t(u64, iovec.iov_len, size);
		wrote(walk, (unsigned long)iovec.iov_base, iovec.iov_len);
		size -= iovec.iov_len;
	}
}

static void wrote_sized(struct walk *walk, u64 addr, u64 socklen_addr)
{
	wrote(walk, socklen_addr, sizeof(u32));
	wrote(walk, addr, min(walk->thread->call.socklen, user_u32(socklen_addr)));
}

static void wrote_message(struct walk *walk, u64 addr, u64 size)
{
	struct user_msghdr header;

	if (copy_from_user(&header, u64_to_user_ptr(addr), sizeof(header)))
		return;
	wrote(walk, addr + offsetof(struct user_msghdr, msg_controllen),
	      sizeof(header.msg_controllen) + sizeof(header.msg_flags));
	if (header.msg_name)
		wrote_sized(walk, (unsigned long)header.msg_name,
			    addr + offsetof(struct user_msghdr, msg_namelen));
	wrote(walk, (unsigned long)header.msg_control, min_t(u64, header.msg_controllen, INT_MAX));
	wrote_iovec(walk, (unsigned long)header.msg_iov, header.msg_iovlen, size);
}

static void walk_output(struct walk *walk, const struct tiptoe_output *output)
{
	const struct tiptoe_call *call = &walk->thread->call.record;
	u64 addr = call->args[output->pointer], count = call->args[output->count];
	u64 result = max_t(s64, call->result, 0);

	switch (output->kind) {
	case TIPTOE_OUTPUT_FIXED:
		wrote(walk, addr, output->size);
		break;
	case TIPTOE_OUTPUT_RESULT:
		wrote(walk, addr, min3(result, count, (u64)U32_MAX) * output->size);
		break;
	case TIPTOE_OUTPUT_ARRAY:
		wrote(walk, addr, (u64)(u32)count * output->size);
		break;
	case TIPTOE_OUTPUT_BITS:
		count = min_t(u32, count, walk->thread->call.descriptors);
		wrote(walk, addr, BITS_TO_LONGS(count) * sizeof(long));
		break;
	case TIPTOE_OUTPUT_POLLFD:
		count = min_t(u64, (u32)count, rlimit(RLIMIT_NOFILE));
		for (; count-- && !walk->interrupted; addr += sizeof(struct pollfd))
			wrote(walk, addr + offsetof(struct pollfd, revents), sizeof(short));
		break;
	case TIPTOE_OUTPUT_SOCKLEN:
		wrote_sized(walk, addr, count);
		break;
	case TIPTOE_OUTPUT_IOVEC:
		wrote_iovec(walk, addr, count, result);
		break;
	case TIPTOE_OUTPUT_MSGHDR:
		wrote_message(walk, addr, result);
		break;
	}
}

static unsigned int outcome(long result)
{
	if (result == -EINTR || tiptoe_call_will_restart(result))
		return TIPTOE_ON_INTERRUPTED;
	if (result < 0)
		return 0;
	return result ? TIPTOE_ON_POSITIVE : TIPTOE_ON_ZERO;
}

bool tiptoe_outputs_record(struct tiptoe_thread *thread)
{
	struct walk walk = { thread, thread->call.bytes_recorded, TIPTOE_MAX_PIECES };
	unsigned int when = outcome(thread->call.record.result);
	const struct tiptoe_output *output = NULL;

	while (when && (output = next_output(thread, output)))
		if (output->when & when)
			walk_output(&walk, output);
	return !walk.interrupted;
}
