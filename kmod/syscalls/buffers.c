// SPDX-License-Identifier: GPL-2.0-only
/* Records the buffers that a system call has filled. The daemon's table says where they are. */
#include <linux/android/binder.h>
#include <linux/fdtable.h>
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/socket.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "memory/regions.h"
#include "syscalls/inputs.h"
#include "syscalls/syscall.h"

#define MAX_BINDER_BUFFER SZ_4M

#define for_each_output(output, recording, nr)                              \
	for (output = (recording)->outputs + (recording)->first_output[nr]; \
	     output < (recording)->outputs + (recording)->first_output[(nr) + 1]; output++)

struct buffer_walk {
	struct tiptoe_written written;
	const struct tiptoe_syscall *call; /* for its number and arguments */
	s64 result;
	bool has_faulted; /* so it wrote any part of what it had room for */
	bool is_uncertain; /* the output at hand */
};

static bool is_valid_operand(struct tiptoe_operand operand)
{
	return operand.arg <= TIPTOE_OPERAND_RESULT &&
	       (!operand.width || operand.width == 4 || operand.width == 8);
}

static bool is_valid(const struct tiptoe_output *output)
{
	for (int i = 0; i < TIPTOE_SELECTORS; i++)
		if (!is_valid_operand(output->selectors[i].operand) ||
		    output->selectors[i].reserved)
			return false;
	return output->nr < TIPTOE_SYSCALL_NUMBERS && output->kind < TIPTOE_OUTPUT_KINDS &&
	       !(output->flags & ~TIPTOE_OUTPUT_FLAGS) && output->size <= TIPTOE_MAX_ELEMENT &&
	       output->stride <= TIPTOE_MAX_ELEMENT && is_valid_operand(output->pointer) &&
	       is_valid_operand(output->count);
}

int tiptoe_buffers_load(struct tiptoe_recording *recording)
{
	u32 count = recording->config.output_count, nr = 0;
	struct tiptoe_output *outputs;

	if (count > TIPTOE_MAX_OUTPUTS)
		return -EINVAL;
	outputs =
		vmemdup_user(u64_to_user_ptr(recording->config.outputs), count * sizeof(*outputs));
	if (IS_ERR(outputs))
		return PTR_ERR(outputs);
	recording->outputs = outputs;
	for (u32 i = 0; i < count; i++) {
		if (!is_valid(&outputs[i]) || outputs[i].nr < nr)
			return -EINVAL;
		while (nr < outputs[i].nr)
			recording->first_output[++nr] = i;
	}
	while (nr < TIPTOE_SYSCALL_NUMBERS)
		recording->first_output[++nr] = count;
	return 0;
}

static u32 user_u32(u64 addr)
{
	u32 value;

	return get_user(value, (u32 __user *)u64_to_user_ptr(addr)) ? 0 : value;
}

static u64 evaluate(const struct buffer_walk *walk, struct tiptoe_operand operand)
{
	u64 base = operand.arg < TIPTOE_SYSCALL_ARGS ? walk->call->args[operand.arg] : walk->result;
	u64 value = base + operand.offset;

	if (!base || !operand.width)
		return base ? value : 0;
	if (operand.width == sizeof(u32))
		return user_u32(value);
	return get_user(value, (u64 __user *)u64_to_user_ptr(value)) ? 0 : value;
}

static bool is_selected(const struct buffer_walk *walk, const struct tiptoe_output *output)
{
	for (int i = 0; i < TIPTOE_SELECTORS; i++)
		if (!tiptoe_selects(&output->selectors[i],
				    evaluate(walk, output->selectors[i].operand)))
			return false;
	return true;
}

/* Its address, or 0 if it is not about this call. */
static u64 address_of(const struct buffer_walk *walk, const struct tiptoe_output *output)
{
	return is_selected(walk, output) ? evaluate(walk, output->pointer) : 0;
}

static void note_name_lengths(struct tiptoe_thread_syscall *call, u64 addr, u32 count)
{
	call->least_length = U32_MAX;
	call->most_length = 0;
	for (u32 i = 0; i < min_t(u32, count, UIO_MAXIOV); i++, addr += sizeof(struct mmsghdr)) {
		u32 length = user_u32(addr + offsetof(struct user_msghdr, msg_namelen));

		call->least_length = min(call->least_length, length);
		call->most_length = max(call->most_length, length);
	}
}

static u64 size_on_entry(const struct buffer_walk *walk, const struct tiptoe_output *output)
{
	u64 count = output->kind == TIPTOE_OUTPUT_ARRAY ? evaluate(walk, output->count) : 1;

	return min_t(u64, count, BIT_ULL(35)) * output->size;
}

void tiptoe_buffers_prepare(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_syscall *call = &thread->syscall;
	const struct buffer_walk walk = { .call = &call->record };
	const struct tiptoe_output *output;
	u32 nr = call->record.nr;

	if (nr >= TIPTOE_SYSCALL_NUMBERS)
		return;
	nr = array_index_nospec(nr, TIPTOE_SYSCALL_NUMBERS);
	for_each_output(output, thread->recording, nr) {
		u64 addr = address_of(&walk, output);

		if (output->kind == TIPTOE_OUTPUT_DESCRIPTOR && is_selected(&walk, output))
			tiptoe_inputs_add_descriptor(thread->stream, output->pointer.arg, addr);
		if (addr && output->kind == TIPTOE_OUTPUT_STRINGS)
			tiptoe_inputs_add_strings(thread->stream, addr);
		if (!addr || output->flags & TIPTOE_OUTPUT_IS_INPUT)
			continue;
		if (output->when & TIPTOE_ON_ENTRY)
			tiptoe_region_add_waiting(thread->stream, TIPTOE_REGION_KERNEL, addr,
						  size_on_entry(&walk, output));
		if (output->kind == TIPTOE_OUTPUT_SOCKLEN || output->kind == TIPTOE_OUTPUT_BINDER)
			call->least_length = call->most_length = evaluate(&walk, output->count);
		else if (output->kind == TIPTOE_OUTPUT_MSGHDR)
			note_name_lengths(call, addr, 1);
		else if (output->kind == TIPTOE_OUTPUT_MMSGHDR)
			note_name_lengths(call, addr, evaluate(&walk, output->count));
	}
}

void tiptoe_buffers_enter(struct tiptoe_thread *thread)
{
	rcu_read_lock();
	thread->syscall.descriptors = current->files ? files_fdtable(current->files)->max_fds : 0;
	rcu_read_unlock();
}

/* Returns false if there is no use in going on. */
static bool wrote(struct buffer_walk *walk, u64 addr, u64 size)
{
	if (!walk->is_uncertain)
		return tiptoe_wrote(&walk->written, addr, size);
	tiptoe_may_have_written(&walk->written, addr, size);
	return !walk->written.interrupted;
}

static void wrote_elements(struct buffer_walk *walk, const struct tiptoe_output *output, u64 addr,
			   u64 count)
{
	count = min_t(u64, count, U32_MAX);
	if (!count || !output->size)
		return;
	if (!output->stride || walk->is_uncertain)
		wrote(walk, addr, (count - 1) * (output->stride ?: output->size) + output->size);
	else
		while (count-- && wrote(walk, addr, output->size))
			addr += output->stride;
}

/* @size bytes of data came into a buffer of @room. */
static void wrote_data(struct buffer_walk *walk, u64 addr, u64 size, u64 room)
{
	const struct tiptoe_syscall_file *file = &walk->written.thread->syscall.file;
	const u64 piece = min_t(u64, room - size, file->piece);
	const enum tiptoe_data data = file->data;

	if (data == TIPTOE_DATA_NOT_COPIED)
		return;
	if (walk->has_faulted || data == TIPTOE_DATA_UNCERTAIN) {
		tiptoe_may_have_written(&walk->written, addr, walk->has_faulted ? room : size);
		return;
	}
	wrote(walk, addr, size);
	if (data == TIPTOE_DATA_IN_BLOCKS || tiptoe_writable_size(addr + size, piece) < piece)
		tiptoe_may_have_written(&walk->written, addr + size, room - size);
}

static void wrote_iovec(struct buffer_walk *walk, u64 vector, u64 count, u64 size)
{
	const struct iovec __user *user_iovec = u64_to_user_ptr(vector);
	struct iovec iovec;

	for (u64 i = 0; i < min_t(u64, count, UIO_MAXIOV) && !walk->written.interrupted; i++) {
		u64 part;

		if (copy_from_user(&iovec, user_iovec + i, sizeof(iovec)))
			return;
		part = min_t(u64, iovec.iov_len, size);
		wrote_data(walk, (unsigned long)iovec.iov_base, part, iovec.iov_len);
		size -= part;
	}
}

static void wrote_name(struct buffer_walk *walk, u64 addr, u32 length)
{
	const struct tiptoe_thread_syscall *call = &walk->written.thread->syscall;
	u32 least = min(call->least_length, length), most = min(call->most_length, length);

	wrote(walk, addr, walk->has_faulted ? call->most_length : least);
	if (most > least)
		tiptoe_may_have_written(&walk->written, addr + least, most - least);
}

/* The padding between control messages is left alone. */
static void wrote_control(struct buffer_walk *walk, u64 addr, u64 size)
{
	if (walk->has_faulted) {
		wrote(walk, addr, size);
		return;
	}
	while (size >= sizeof(struct cmsghdr)) {
		u64 length = clamp_t(u64, user_u32(addr), sizeof(struct cmsghdr), size);

		if (!wrote(walk, addr, length))
			return;
		length = min_t(u64, CMSG_ALIGN(length), size);
		addr += length;
		size -= length;
	}
}

static void wrote_message(struct buffer_walk *walk, u64 addr, u64 size)
{
	struct user_msghdr header;

	if (copy_from_user(&header, u64_to_user_ptr(addr), sizeof(header)))
		return;
	wrote(walk, addr + offsetof(struct user_msghdr, msg_controllen),
	      sizeof(header.msg_controllen) + sizeof(header.msg_flags));
	if (header.msg_name) {
		wrote(walk, addr + offsetof(struct user_msghdr, msg_namelen),
		      sizeof(header.msg_namelen));
		wrote_name(walk, (unsigned long)header.msg_name, header.msg_namelen);
	}
	wrote_control(walk, (unsigned long)header.msg_control,
		      min_t(u64, header.msg_controllen, INT_MAX));
	wrote_iovec(walk, (unsigned long)header.msg_iov, header.msg_iovlen, size);
}

static void wrote_messages(struct buffer_walk *walk, u64 addr, u32 count)
{
	count = min_t(u32, count, UIO_MAXIOV);
	for (; count-- && !walk->written.interrupted; addr += sizeof(struct mmsghdr)) {
		u64 length = addr + offsetof(struct mmsghdr, msg_len);

		wrote(walk, length, sizeof(u32));
		wrote_message(walk, addr, user_u32(length));
	}
}

/* The driver puts a transaction's data in the receiver's mapping of the device. */
static void wrote_transactions(struct buffer_walk *walk, u64 addr, u64 end)
{
	struct binder_transaction_data data;
	u32 command;

	for (; addr < end && !walk->written.interrupted && (command = user_u32(addr));
	     addr += sizeof(command) + _IOC_SIZE(command)) {
		cond_resched();
		if ((command != BR_TRANSACTION && command != BR_TRANSACTION_SEC_CTX &&
		     command != BR_REPLY) ||
		    copy_from_user(&data, u64_to_user_ptr(addr + sizeof(command)), sizeof(data)))
			continue;
		wrote(walk, data.data.ptr.buffer, min_t(u64, data.data_size, MAX_BINDER_BUFFER));
		wrote(walk, data.data.ptr.offsets,
		      min_t(u64, data.offsets_size, MAX_BINDER_BUFFER));
	}
}

static void walk_output(struct buffer_walk *walk, const struct tiptoe_output *output, u64 addr)
{
	const struct tiptoe_thread_syscall *call = &walk->written.thread->syscall;
	u64 count = evaluate(walk, output->count);
	u64 result = walk->has_faulted ? U32_MAX : max_t(s64, walk->result, 0);

	walk->is_uncertain = walk->has_faulted || output->flags & TIPTOE_OUTPUT_MAYBE ||
			     (output->flags & TIPTOE_OUTPUT_IF_FITS && result > count);
	switch (output->kind) {
	case TIPTOE_OUTPUT_FIXED:
		wrote(walk, addr, output->size);
		break;
	case TIPTOE_OUTPUT_ARRAY:
		wrote_elements(walk, output, addr, (u32)count);
		break;
	case TIPTOE_OUTPUT_RESULT:
		if (output->flags & TIPTOE_OUTPUT_DATA)
			wrote_data(walk, addr, min(result, count), count);
		else
			wrote_elements(walk, output, addr, min(result, count));
		break;
	case TIPTOE_OUTPUT_PAGES:
		wrote_elements(walk, output, addr, PAGE_ALIGN(count) >> PAGE_SHIFT);
		break;
	case TIPTOE_OUTPUT_FD_SET:
		count = min_t(u32, count, call->descriptors);
		wrote(walk, addr, BITS_TO_LONGS(count) * sizeof(long));
		break;
	case TIPTOE_OUTPUT_NODES:
		count = min_t(u64, count - 1, PAGE_SIZE * BITS_PER_BYTE);
		wrote(walk, addr, BITS_TO_LONGS(count) * sizeof(long));
		break;
	case TIPTOE_OUTPUT_SOCKLEN:
		wrote_elements(walk, output, addr,
			       walk->is_uncertain ? call->most_length :
						    min_t(u32, count, call->most_length));
		break;
	case TIPTOE_OUTPUT_BINDER:
		if ((u32)count > call->most_length)
			wrote(walk, addr + call->most_length, (u32)count - call->most_length);
		if (!walk->is_uncertain)
			wrote_transactions(walk, addr + call->most_length, addr + (u32)count);
		break;
	case TIPTOE_OUTPUT_IOVEC:
		wrote_iovec(walk, addr, count, result);
		break;
	case TIPTOE_OUTPUT_MSGHDR:
		wrote_message(walk, addr, result);
		break;
	case TIPTOE_OUTPUT_MMSGHDR:
		wrote_messages(walk, addr, walk->has_faulted ? 1 : result);
		break;
	}
}

static unsigned int outcome(long result)
{
	if (result == -EFAULT)
		return TIPTOE_ON_ENTRY - 1;
	if (result == -EINTR || tiptoe_syscall_will_restart(result))
		return TIPTOE_ON_INTERRUPTED;
	if (result < 0)
		return TIPTOE_ON_FAILURE;
	return result ? TIPTOE_ON_POSITIVE : TIPTOE_ON_ZERO;
}

static void walk_table(struct buffer_walk *walk)
{
	const struct tiptoe_output *output;
	u32 nr = walk->call->nr;

	if (nr >= TIPTOE_SYSCALL_NUMBERS)
		return;
	nr = array_index_nospec(nr, TIPTOE_SYSCALL_NUMBERS);
	for_each_output(output, walk->written.thread->recording, nr) {
		u64 addr = output->when & outcome(walk->result) ? address_of(walk, output) : 0;

		if (addr && !(output->flags & TIPTOE_OUTPUT_IS_INPUT))
			walk_output(walk, output, addr);
		else if (addr && !walk->has_faulted)
			tiptoe_inputs_add(&walk->written, output, addr,
					  evaluate(walk, output->count),
					  max_t(s64, walk->result, 0));
	}
}

/* No table can tell that the process at the other end is the caller. */
static void walk_own_memory(struct buffer_walk *walk)
{
	const struct tiptoe_syscall_file *file = &walk->written.thread->syscall.file;
	const __u64 *args = walk->call->args;

	if (walk->result <= 0)
		return;
	if (file->is_own_memory)
		wrote(walk, file->position, walk->result);
	else if (walk->call->nr == __NR_process_vm_writev && tiptoe_foreign_is_self(args[0]))
		wrote_iovec(walk, args[3], args[4], walk->result);
}

bool tiptoe_buffers_record(struct tiptoe_thread *thread)
{
	const struct tiptoe_thread_syscall *call = &thread->syscall;
	struct buffer_walk walk = { .written = tiptoe_written_begin(thread),
				    .call = &call->record,
				    .result = call->record.result,
				    .has_faulted = call->record.result == -EFAULT };

	if (call->record.nr == __NR_restart_syscall) {
		walk.call = &call->interrupted;
		/* It was interrupted before the recording began. */
		if (!call->interrupted.record.size) {
			tiptoe_regions_lose_track(thread);
			return true;
		}
	}
	walk_own_memory(&walk);
	walk_table(&walk);
	return !walk.written.interrupted;
}
