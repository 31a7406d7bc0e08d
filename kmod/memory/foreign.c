// SPDX-License-Identifier: GPL-2.0-only
#include "memory/foreign.h"

#include <asm/syscall.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/hash.h>
#include <linux/pid_namespace.h>
#include <linux/ptrace.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <linux/user_namespace.h>

#include "thread.h"
#include "unexported.h"

#define FILTER_BITS 16
#define MAX_WATCHED_FILES 65536
#define SWEEP_INTERVAL (HZ / 10)
#define REPORTED 1UL /* in a value of @files, beneath the stamp */

static LIST_HEAD(watched);
static DEFINE_RAW_SPINLOCK(watched_lock);
/* Every write on the machine comes here. This Bloom filter keeps nearly all of them off the list. */
static DECLARE_BITMAP(filter, 1 << FILTER_BITS);
/* Calls that may change a file without naming a descriptor. Each process then checks its stamps. */
static atomic_t blind_changes;

void tiptoe_foreign_init(struct tiptoe_foreign *foreign)
{
	xa_init_flags(&foreign->files, XA_FLAGS_LOCK_BH);
	raw_spin_lock_init(&foreign->lock);
}

void tiptoe_foreign_watch(struct tiptoe_foreign *foreign)
{
	foreign->mm = current->mm;
	foreign->blind_changes = atomic_read(&blind_changes);
	foreign->swept = jiffies;
	raw_spin_lock_irq(&watched_lock);
	list_add_rcu(&foreign->link, &watched);
	raw_spin_unlock_irq(&watched_lock);
}

void tiptoe_foreign_destroy(struct tiptoe_foreign *foreign)
{
	unsigned long flags;

	if (foreign->mm) {
		raw_spin_lock_irqsave(&watched_lock, flags);
		list_del_rcu(&foreign->link);
		if (list_empty(&watched))
			bitmap_zero(filter, 1 << FILTER_BITS);
		raw_spin_unlock_irqrestore(&watched_lock, flags);
	}
	xa_destroy(&foreign->files);
}

/* On overlayfs, the one that a writer's file has. */
static struct inode *mapped_inode(struct file *file)
{
	return d_inode(tiptoe_file_user_path(file)->dentry);
}

static unsigned long key_of(const struct inode *inode)
{
	return (unsigned long)inode / sizeof(*inode);
}

static unsigned long stamp_of(struct file *file)
{
	const struct inode *inode = file_inode(file);

	return hash_64(hash_64(i_size_read(inode), 32) ^ tiptoe_mtime_ns(inode), 32) * 2UL;
}

static bool store(struct tiptoe_foreign *foreign, struct file *file, unsigned long reported)
{
	const unsigned long key = key_of(mapped_inode(file));

	if (!xa_load(&foreign->files, key) &&
	    !atomic_add_unless(&foreign->file_count, 1, MAX_WATCHED_FILES))
		return false;
	return !xa_is_err(
		tiptoe_xa_store(&foreign->files, key, xa_mk_value(stamp_of(file) | reported)));
}

bool tiptoe_foreign_watch_file(struct tiptoe_foreign *foreign, struct file *file)
{
	struct inode *inode = mapped_inode(file);

	if (!S_ISREG(inode->i_mode))
		return true;
	set_bit(hash_ptr(inode, FILTER_BITS), filter);
	/* A writer that is in its call already has left no note, but holds the lock. */
	return store(foreign, file, 0) &&
	       !(inode_is_open_for_write(inode) && inode_is_locked(inode)) &&
	       !mapping_writably_mapped(file->f_mapping);
}

static void note_span(struct tiptoe_foreign *foreign, u64 addr, u64 size)
{
	struct tiptoe_foreign_notes *notes = &foreign->notes;
	const u64 start = untagged_addr(addr);
	typeof(*notes->spans) *span = notes->spans;

	if (!size || start >= TIPTOE_ALL_MEMORY)
		return;
	size = min(size, TIPTOE_ALL_MEMORY - start);
	raw_spin_lock(&foreign->lock);
	while (span < notes->spans + notes->span_count &&
	       (start > span->end || start + size < span->start))
		span++;
	if (span == notes->spans + TIPTOE_FOREIGN_NOTES)
		span--;
	else if (span == notes->spans + notes->span_count)
		notes->spans[notes->span_count++] = (typeof(*span)){ start, start };
	span->start = min(span->start, start);
	span->end = max(span->end, start + size);
	WRITE_ONCE(foreign->is_pending, true);
	raw_spin_unlock(&foreign->lock);
}

static bool is_noted(const struct tiptoe_foreign_notes *notes, const struct inode *inode)
{
	for (u32 i = 0; i < min_t(u32, notes->file_count, TIPTOE_FOREIGN_NOTES); i++)
		if (notes->files[i] == inode)
			return true;
	return notes->file_count > TIPTOE_FOREIGN_NOTES;
}

static void add_note(struct tiptoe_foreign_notes *notes, const struct inode *inode)
{
	if (!is_noted(notes, inode) && notes->file_count++ < TIPTOE_FOREIGN_NOTES)
		notes->files[notes->file_count - 1] = inode;
}

/* A truncation also takes away the pages that the process has written, so it counts again. */
static void note_file(const struct file *file, bool truncates)
{
	const struct inode *inode = file_inode(file);
	struct tiptoe_foreign *foreign;

	if (!test_bit(hash_ptr(inode, FILTER_BITS), filter))
		return;
	list_for_each_entry_rcu(foreign, &watched, link)
	{
		void *value = xa_load(&foreign->files, key_of(inode));

		if (!value || (xa_to_value(value) & REPORTED && !truncates))
			continue;
		raw_spin_lock(&foreign->lock);
		add_note(&foreign->notes, inode);
		WRITE_ONCE(foreign->is_pending, true);
		raw_spin_unlock(&foreign->lock);
	}
}

static bool fetch_iovec(struct iovec *iovec, u64 vector, u64 index)
{
	bool fetched;

	pagefault_disable();
	fetched = !copy_from_user(iovec, u64_to_user_ptr(vector + index * sizeof(*iovec)),
				  sizeof(*iovec));
	pagefault_enable();
	return fetched;
}

static u64 write_size(int nr, const __u64 *args)
{
	struct iovec iovec;
	u64 size = 0;

	if (nr == __NR_write || nr == __NR_pwrite64)
		return min_t(u64, args[2], MAX_RW_COUNT);
	for (u64 i = 0; i < min_t(u64, args[2], UIO_MAXIOV); i++)
		size += fetch_iovec(&iovec, args[1], i) ? min_t(u64, iovec.iov_len, MAX_RW_COUNT) :
							  MAX_RW_COUNT;
	return min_t(u64, size, MAX_RW_COUNT);
}

/* The descriptor of the file that the call may change, or -1. */
static int changed_descriptor(int nr, const __u64 *args)
{
	if (tiptoe_syscall_is_write(nr) || nr == __NR_sendfile || nr == __NR_ftruncate ||
	    nr == __NR_fallocate)
		return args[0];
	if (nr == __NR_splice || nr == __NR_copy_file_range)
		return args[2];
	return nr == __NR_mmap && args[3] & MAP_SHARED && !(args[3] & MAP_ANONYMOUS) ? args[4] : -1;
}

static void note_descriptor(int nr, const __u64 *args, bool is_recorded)
{
	const int fd = changed_descriptor(nr, args);
	struct file *file = fd < 0 ? NULL : fget(fd);
	struct tiptoe_foreign *foreign;

	if (!file)
		return;
	if (file->f_mode & FMODE_WRITE && S_ISREG(file_inode(file)->i_mode)) {
		note_file(file, nr == __NR_ftruncate);
		if (tiptoe_syscall_is_write(nr) &&
		    tiptoe_file_is_memory_of(file, file->private_data) &&
		    !(is_recorded && file->private_data == current->mm))
			list_for_each_entry_rcu(foreign, &watched,
						link) if (foreign->mm == file->private_data)
				note_span(foreign, tiptoe_file_position(file, nr, args),
					  write_size(nr, args));
	}
	fput(file);
}

/* Under RCU. We have no table of 32-bit calls, so any that may name a writable file counts. */
static void note_32_bit_descriptor(u32 fd)
{
	struct file *file = fget(fd);

	if (!file)
		return;
	if (file->f_mode & FMODE_WRITE)
		note_file(file, false);
	fput(file);
}

/* Under RCU. */
static struct task_struct *task_of(pid_t pid)
{
	return pid_task(find_pid_ns(pid, task_active_pid_ns(current)), PIDTYPE_PID);
}

bool tiptoe_foreign_is_self(pid_t pid)
{
	struct task_struct *task;
	bool is_self;

	rcu_read_lock();
	task = task_of(pid);
	is_self = task && READ_ONCE(task->mm) == current->mm;
	rcu_read_unlock();
	return is_self;
}

/* Wider than the kernel's own check. It keeps other users from blurring a trace with calls that fail. */
static bool may_reach(struct task_struct *task)
{
	const struct cred *theirs = __task_cred(task), *own = current_cred();
	const struct user_namespace *namespace = theirs->user_ns;

	if (uid_eq(own->uid, theirs->uid) && uid_eq(own->uid, theirs->euid))
		return true;
	for (; namespace && namespace != own->user_ns; namespace = namespace->parent)
		if (namespace->parent == own->user_ns && uid_eq(namespace->owner, own->euid))
			return true;
	return namespace && cap_raised(own->cap_effective, CAP_SYS_PTRACE);
}

static void note_vector(struct tiptoe_foreign *foreign, u64 vector, u64 count)
{
	struct iovec iovec;

	for (u64 i = 0; i < min_t(u64, count, UIO_MAXIOV); i++) {
		if (!fetch_iovec(&iovec, vector, i)) {
			note_span(foreign, 0, TIPTOE_ALL_MEMORY);
			return;
		}
		note_span(foreign, (unsigned long)iovec.iov_base, iovec.iov_len);
	}
}

static void note_process(int nr, const __u64 *args, bool is_recorded)
{
	const bool is_poke = nr == __NR_ptrace;
	struct task_struct *task = task_of(args[is_poke]);
	struct mm_struct *mm = task ? READ_ONCE(task->mm) : NULL;
	struct tiptoe_foreign *foreign;

	if (!mm || (is_poke ? rcu_access_pointer(task->parent) != current :
			      !may_reach(task) || (is_recorded && mm == current->mm)))
		return;
	list_for_each_entry_rcu(foreign, &watched, link)
	{
		if (foreign->mm == mm && is_poke)
			note_span(foreign, args[2], sizeof(long));
		else if (foreign->mm == mm)
			note_vector(foreign, args[3], args[4]);
	}
}

static void get_arguments(struct pt_regs *regs, __u64 *args)
{
	unsigned long values[TIPTOE_SYSCALL_ARGS];

	syscall_get_arguments(current, regs, values);
	memcpy(args, values, sizeof(values));
}

void tiptoe_foreign_enter(struct pt_regs *regs, bool is_recorded)
{
	const int nr = tiptoe_arch_syscall_number(regs);
	__u64 args[TIPTOE_SYSCALL_ARGS];

	if (list_empty(&watched))
		return;
	get_arguments(regs, args);
	rcu_read_lock();
	if (tiptoe_arch_is_32_bit(current))
		for (int i = 0; i < TIPTOE_SYSCALL_ARGS; i += 2)
			note_32_bit_descriptor(args[i]);
	else if (nr == __NR_process_vm_writev ||
		 (nr == __NR_ptrace && (args[0] == PTRACE_POKETEXT || args[0] == PTRACE_POKEDATA)))
		note_process(nr, args, is_recorded);
	else
		note_descriptor(nr, args, is_recorded);
	rcu_read_unlock();
}

static bool may_have_truncated(int nr, const __u64 *args)
{
#ifdef __NR_open
	if (nr == __NR_creat || (nr == __NR_open && args[1] & O_TRUNC))
		return true;
#endif
	return nr == __NR_openat2 ||
	       ((nr == __NR_openat || nr == __NR_open_by_handle_at) && args[2] & O_TRUNC);
}

void tiptoe_foreign_exit(struct pt_regs *regs, long result)
{
	const int nr = tiptoe_arch_syscall_number(regs);
	__u64 args[TIPTOE_SYSCALL_ARGS];
	struct file *file;

	if (result < 0 || list_empty(&watched))
		return;
	/* The other ways in which such a process can change a file are left to the sweep. */
	if (tiptoe_arch_is_32_bit(current))
		return;
	if (nr == __NR_truncate || nr == __NR_io_submit || nr == __NR_io_getevents ||
	    nr == __NR_io_uring_enter)
		atomic_inc(&blind_changes);
	get_arguments(regs, args);
	file = may_have_truncated(nr, args) ? fget(result) : NULL;
	if (!file)
		return;
	rcu_read_lock();
	if (!i_size_read(file_inode(file)))
		note_file(file, true);
	rcu_read_unlock();
	fput(file);
}

static bool has_new_stamp(struct tiptoe_foreign *foreign, struct file *file)
{
	void *value = xa_load(&foreign->files, key_of(mapped_inode(file)));

	return value && (xa_to_value(value) & ~REPORTED) != stamp_of(file);
}

bool tiptoe_foreign_has_changed(struct tiptoe_address_space *space,
				const struct vm_area_struct *vma, enum tiptoe_region_kind *kind,
				void *notes)
{
	struct file *file = vma->vm_file;

	*kind = TIPTOE_REGION_FILE;
	if (!file || vma->vm_flags & VM_MAYSHARE)
		return false;
	/* For its other mappings, which will find the new stamp stored. */
	if (has_new_stamp(&space->foreign, file))
		add_note(notes, mapped_inode(file));
	if (!is_noted(notes, mapped_inode(file)))
		return false;
	store(&space->foreign, file, REPORTED);
	return true;
}

void tiptoe_foreign_forget_files(struct tiptoe_foreign *foreign,
				 const struct tiptoe_foreign_notes *notes)
{
	for (u32 i = 0; i < min_t(u32, notes->file_count, TIPTOE_FOREIGN_NOTES); i++)
		if (tiptoe_xa_store(&foreign->files, key_of(notes->files[i]), NULL))
			atomic_dec(&foreign->file_count);
}

bool tiptoe_foreign_take_notes(struct tiptoe_thread *thread, struct tiptoe_foreign_notes *notes)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_foreign *foreign = &stream->space->foreign;
	const unsigned int seen = atomic_read(&blind_changes);
	/* Another machine, or a thread of the kernel, makes no call at all. */
	const bool must_sweep = READ_ONCE(foreign->blind_changes) != seen ||
				jiffies - READ_ONCE(foreign->swept) > SWEEP_INTERVAL;

	if (likely(!READ_ONCE(foreign->is_pending) && !must_sweep))
		return false;
	WRITE_ONCE(foreign->blind_changes, seen);
	if (must_sweep)
		WRITE_ONCE(foreign->swept, jiffies);
	/* Without turns, a sibling may be in the middle of a chunk. */
	if (!tiptoe_thread_takes_turns(thread) && get_nr_threads(current) > 1 &&
	    READ_ONCE(foreign->is_pending))
		atomic_inc(&stream->space->escapes);
	raw_spin_lock(&foreign->lock);
	*notes = foreign->notes;
	notes->must_sweep = must_sweep;
	atomic_add(foreign->is_pending, &foreign->reporters);
	WRITE_ONCE(stream->is_reporting, foreign->is_pending);
	foreign->notes.span_count = foreign->notes.file_count = 0;
	/* Pairs with the acquire in tiptoe_foreign_pending(). */
	smp_store_release(&foreign->is_pending, false);
	raw_spin_unlock(&foreign->lock);
	return true;
}
