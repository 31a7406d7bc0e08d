// SPDX-License-Identifier: GPL-2.0-only
#include "syscalls/async.h"

#include <linux/aio_abi.h>
#include <linux/file.h>
#include <linux/futex.h>
#include <linux/socket.h>
#include <linux/stat.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <uapi/linux/eventpoll.h>
#include <uapi/linux/io_uring.h>

#include "memory/regions.h"

#define MAX_IO_URINGS 4096
#define MAX_MARKS 65536 /* for one call */

/* Older kernels' headers lack some of io_uring's numbers, so all that matter are here. */
enum {
	OP_READV = 1,
	OP_READ_FIXED = 4,
	OP_RECVMSG = 10,
	OP_ACCEPT = 13,
	OP_FILES_UPDATE = 20,
	OP_STATX,
	OP_READ,
	OP_MADVISE = 25,
	OP_RECV = 27,
	OP_FGETXATTR = 43,
	OP_GETXATTR,
	OP_URING_CMD = 46,
	OP_READ_MULTISHOT = 49,
	OP_WAITID,
	OP_RECV_ZC = 58,
	OP_EPOLL_WAIT,
	OP_READV_FIXED,
	OP_PIPE = 62,
	OP_FIRST_UNKNOWN = 64,
};

#define SETUP_SQE128 BIT(10)
#define SETUP_NO_MMAP BIT(14)
#define SETUP_NO_SQARRAY BIT(16)
#define SETUP_FIRST_UNKNOWN BIT(19)
#define ENTER_REGISTERED_RING BIT(4)
#define REGISTER_RESIZE_RINGS 33

/* It fits in an XArray's value. */
union ring_layout {
	struct {
		u64 array : 32; /* offsets into the ring; 0 if there is no array */
		u64 head : 10;
		u64 tail : 10;
		u64 entries_shift : 5;
		u64 entry_shift : 3;
	};
	unsigned long bits;
};

static bool is_all_marked(const struct tiptoe_thread *thread)
{
	return test_bit(TIPTOE_SPACE_ALL_VOLATILE, &thread->stream->space->flags);
}

static void mark_all(struct tiptoe_thread *thread)
{
	if (!test_and_set_bit(TIPTOE_SPACE_ALL_VOLATILE, &thread->stream->space->flags))
		tiptoe_region_add_waiting(thread->stream, TIPTOE_REGION_KERNEL, 0,
					  TIPTOE_ALL_MEMORY);
}

static void mark(struct tiptoe_thread *thread, u64 addr, u64 size)
{
	if (++thread->syscall.marks > MAX_MARKS)
		mark_all(thread);
	else if (addr)
		tiptoe_region_add_waiting(thread->stream, TIPTOE_REGION_KERNEL, addr,
					  min_t(u64, size, INT_MAX));
}

static bool fetch(void *to, u64 addr, size_t size)
{
	cond_resched();
	return !fatal_signal_pending(current) && !copy_from_user(to, u64_to_user_ptr(addr), size);
}

static void mark_iovec(struct tiptoe_thread *thread, u64 addr, u64 count)
{
	struct iovec iovec;

	for (count = min_t(u64, count, UIO_MAXIOV);
	     count-- && !is_all_marked(thread) && fetch(&iovec, addr, sizeof(iovec));
	     addr += sizeof(iovec))
		mark(thread, (unsigned long)iovec.iov_base, iovec.iov_len);
}

static void mark_message(struct tiptoe_thread *thread, u64 addr)
{
	struct user_msghdr header;

	if (!fetch(&header, addr, sizeof(header)))
		return;
	mark(thread, addr, sizeof(header));
	mark(thread, (unsigned long)header.msg_name, (u32)header.msg_namelen);
	mark(thread, (unsigned long)header.msg_control, header.msg_controllen);
	mark_iovec(thread, (unsigned long)header.msg_iov, header.msg_iovlen);
}

static void mark_aio(struct tiptoe_thread *thread, u64 list, s64 count)
{
	struct iocb request;
	u64 addr;

	if (count > MAX_MARKS) {
		mark_all(thread);
		return;
	}
	for (; count-- > 0 && fetch(&addr, list, sizeof(addr)) &&
	       fetch(&request, addr, sizeof(request));
	     list += sizeof(addr)) {
		/* io_submit() stores 0 there. */
		if (request.aio_key)
			mark(thread, addr + offsetof(struct iocb, aio_key),
			     sizeof(request.aio_key));
		if (request.aio_lio_opcode == IOCB_CMD_PREAD)
			mark(thread, request.aio_buf, request.aio_nbytes);
		else if (request.aio_lio_opcode == IOCB_CMD_PREADV)
			mark_iovec(thread, request.aio_buf, request.aio_nbytes);
	}
}

static void mark_submission(struct tiptoe_thread *thread, const struct io_uring_sqe *sqe)
{
	switch (sqe->flags & IOSQE_BUFFER_SELECT ? OP_FIRST_UNKNOWN : sqe->opcode) {
	case OP_READ:
	case OP_READ_FIXED:
	case OP_RECV:
		mark(thread, sqe->addr, sqe->len);
		break;
	case OP_READV:
	case OP_READV_FIXED:
		mark_iovec(thread, sqe->addr, sqe->len);
		break;
	case OP_RECVMSG:
		mark_message(thread, sqe->addr);
		break;
	case OP_ACCEPT:
		mark(thread, sqe->addr, sizeof(struct sockaddr_storage));
		mark(thread, sqe->addr2, sizeof(int));
		break;
	case OP_FILES_UPDATE:
		mark(thread, sqe->addr, (u64)sqe->len * sizeof(int));
		break;
	case OP_STATX:
		mark(thread, sqe->addr2, sizeof(struct statx));
		break;
	case OP_MADVISE:
		mark(thread, sqe->addr, PAGE_ALIGN(sqe->off ?: sqe->len));
		break;
	case OP_FGETXATTR:
	case OP_GETXATTR:
		mark(thread, sqe->addr2, sqe->len);
		break;
	case OP_WAITID:
		mark(thread, sqe->addr2, sizeof(siginfo_t));
		break;
	case OP_EPOLL_WAIT:
		mark(thread, sqe->addr, (u64)sqe->len * sizeof(struct epoll_event));
		break;
	case OP_PIPE:
		mark(thread, sqe->addr, sizeof(int[2]));
		break;
	case OP_URING_CMD:
	case OP_READ_MULTISHOT:
	case OP_RECV_ZC:
	case OP_FIRST_UNKNOWN ... U8_MAX:
		mark_all(thread);
	}
}

/* Only for comparing: the file may be closed at any time. */
static const struct file *file_behind(unsigned int fd)
{
	struct file *file = fget(fd);

	if (file)
		fput(file);
	return file;
}

static unsigned long key_of(const struct file *file)
{
	return (unsigned long)file / sizeof(*file);
}

/* Returns false unless both are mapped. */
static bool find_queue(const struct file *file, u64 *ring, u64 *entries)
{
	struct vm_area_struct *vma;

	*ring = *entries = 0;
	if (mmap_read_lock_killable(current->mm))
		return false;
	for (vma = find_vma(current->mm, 0); vma && !(*ring && *entries);
	     vma = find_vma(current->mm, vma->vm_end)) {
		if (vma->vm_file == file && vma->vm_pgoff == IORING_OFF_SQ_RING >> PAGE_SHIFT)
			*ring = vma->vm_start;
		else if (vma->vm_file == file && vma->vm_pgoff == IORING_OFF_SQES >> PAGE_SHIFT)
			*entries = vma->vm_start;
	}
	mmap_read_unlock(current->mm);
	return *ring && *entries;
}

/* Returns how many of the first @limit entries in the queue it has seen. */
static u32 mark_submissions(struct tiptoe_thread *thread, const struct file *file, u32 limit)
{
	void *stored = xa_load(&thread->stream->space->io_urings, key_of(file));
	const union ring_layout layout = { .bits = xa_to_value(stored) };
	const u32 mask = (1U << layout.entries_shift) - 1;
	u32 head, tail, seen = 0;
	u64 ring, entries;

	if (!stored || !find_queue(file, &ring, &entries) ||
	    !fetch(&head, ring + layout.head, sizeof(head)) ||
	    !fetch(&tail, ring + layout.tail, sizeof(tail)))
		return 0;
	for (; seen < min3(limit, tail - head, mask + 1); seen++) {
		u32 index = (head + seen) & mask;
		struct io_uring_sqe sqe;

		if ((layout.array && !fetch(&index, ring + layout.array + index * 4ULL, 4)) ||
		    !fetch(&sqe, entries + ((u64)index << layout.entry_shift), sizeof(sqe)))
			break;
		mark_submission(thread, &sqe);
	}
	return seen;
}

static void note_io_uring(struct tiptoe_thread *thread, const struct file *file, u64 params_addr)
{
	struct tiptoe_address_space *space = thread->stream->space;
	union ring_layout layout = { .bits = 0 };
	struct io_uring_params params;

	/* A polling thread takes entries with no call, and a ring in the caller's memory is anywhere. */
	if (!file || !fetch(&params, params_addr, sizeof(params)) ||
	    params.flags & (IORING_SETUP_SQPOLL | SETUP_NO_MMAP | -SETUP_FIRST_UNKNOWN) ||
	    params.sq_entries - 1 > U16_MAX || (params.sq_off.head | params.sq_off.tail) >> 10 ||
	    (!xa_load(&space->io_urings, key_of(file)) &&
	     atomic_inc_return(&space->io_uring_count) > MAX_IO_URINGS)) {
		mark_all(thread);
		return;
	}
	layout.array = params.flags & SETUP_NO_SQARRAY ? 0 : params.sq_off.array;
	layout.head = params.sq_off.head;
	layout.tail = params.sq_off.tail;
	layout.entries_shift = ilog2(params.sq_entries);
	layout.entry_shift = params.flags & SETUP_SQE128 ? 7 : 6;
	if (xa_is_err(tiptoe_xa_store(&space->io_urings, key_of(file), xa_mk_value(layout.bits))))
		mark_all(thread);
}

/* As a thread exits, the kernel sets FUTEX_OWNER_DIED in each of these. Bit 0 of a link means PI. */
static void mark_robust_futexes(struct tiptoe_thread *thread)
{
#ifdef CONFIG_FUTEX
	const u64 list = (unsigned long)tiptoe_robust_list();
	struct robust_list_head head;
	u64 entry;

	if (!list || !fetch(&head, list, sizeof(head)))
		return;
	entry = (unsigned long)head.list_op_pending & ~1UL;
	if (entry)
		mark(thread, entry + head.futex_offset, sizeof(u32));
	entry = (unsigned long)head.list.next;
	for (int i = 0; (entry &= ~1UL) != list && i < ROBUST_LIST_LIMIT; i++) {
		mark(thread, entry + head.futex_offset, sizeof(u32));
		if (!fetch(&entry, entry, sizeof(entry)))
			break;
	}
#endif
}

void tiptoe_async_at_start(struct tiptoe_thread *thread)
{
	struct task_struct __maybe_unused *task;
	bool is_in_use = false;

#ifdef CONFIG_AIO
	is_in_use = rcu_access_pointer(current->mm->ioctx_table);
#endif
#ifdef CONFIG_IO_URING
	rcu_read_lock();
	for_each_thread(current, task)
		is_in_use |= !!READ_ONCE(task->io_uring);
	rcu_read_unlock();
#endif
	if (is_in_use)
		mark_all(thread);
}

void tiptoe_async_prepare(struct tiptoe_thread *thread)
{
	struct tiptoe_thread_syscall *call = &thread->syscall;
	const __u64 *args = call->record.args;
	const struct file *file;

	call->submissions = call->marks = 0;
	if (call->record.nr == __NR_exit)
		mark_robust_futexes(thread);
	else if (call->record.nr == __NR_io_submit)
		mark_aio(thread, args[2], args[1]);
	else if (call->record.nr == __NR_io_uring_enter && (u32)args[1] &&
		 !(args[3] & ENTER_REGISTERED_RING) && (file = file_behind(args[0])))
		call->submissions = mark_submissions(thread, file, args[1]);
}

void tiptoe_async_finish(struct tiptoe_thread *thread)
{
	const struct tiptoe_syscall *call = &thread->syscall.record;

	if (IS_ERR_VALUE(call->result))
		return;
	if (call->nr == __NR_io_uring_setup)
		note_io_uring(thread, file_behind(call->result), call->args[1]);
	else if ((call->nr == __NR_io_uring_enter && call->result > thread->syscall.submissions) ||
		 (call->nr == __NR_io_uring_register &&
		  (call->args[1] & INT_MAX) == REGISTER_RESIZE_RINGS))
		mark_all(thread);
}
