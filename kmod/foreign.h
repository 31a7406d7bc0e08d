/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writes that reach a traced process from outside: through ptrace(), process_vm_writev() or its
 * /proc/PID/mem, or to a file that it has mapped privately.
 *
 * The writer leaves a note as it enters its call, and one of the process's threads reports it.
 * Instructions that are published in between count as having run beside threads that are not recorded.
 */
#ifndef TIPTOE_FOREIGN_H
#define TIPTOE_FOREIGN_H

#include <linux/spinlock.h>
#include <linux/xarray.h>

#define TIPTOE_FOREIGN_NOTES 8

struct file;
struct inode;
struct mm_struct;
struct pt_regs;
struct tiptoe_stream;
struct tiptoe_thread;

/* Past the last place, a span grows, and @file_count means every file. */
struct tiptoe_foreign_notes {
	u32 span_count, file_count;
	struct {
		u64 start, end;
	} spans[TIPTOE_FOREIGN_NOTES];
	const struct inode *files[TIPTOE_FOREIGN_NOTES];
};

/* The pointers to an mm or an inode hold no reference, and are only compared. */
struct tiptoe_foreign {
	struct list_head link; /* under RCU, once it is watched */
	const struct mm_struct *mm;
	struct xarray files; /* by the inode's address: a stamp, and whether it is reported */
	atomic_t file_count;
	unsigned int blind_changes; /* by anyone, as of the last report */
	unsigned long swept; /* when the stamps were last checked, in jiffies */

	atomic_t reporters; /* threads that have taken notes, and have yet to publish them */

	raw_spinlock_t lock; /* innermost, for the rest */
	bool is_pending;
	struct tiptoe_foreign_notes notes;
};

/* Neither sleeps. It may be freed after a grace period. */
void tiptoe_foreign_init(struct tiptoe_foreign *foreign);
void tiptoe_foreign_destroy(struct tiptoe_foreign *foreign);

/* From task work. The second returns false if the file must count as changing already. */
void tiptoe_foreign_watch(struct tiptoe_foreign *foreign);
bool tiptoe_foreign_watch_file(struct tiptoe_foreign *foreign, struct file *file);
/* Before the second, for a new mapping: reports the older ones if its file has changed. */
void tiptoe_foreign_check_mapped(struct tiptoe_stream *stream, unsigned long start,
				 unsigned long end);
/* Likewise, while the chunk has no instruction that can have read what was written. */
void tiptoe_foreign_report(struct tiptoe_thread *thread);

/* On both sides of anyone's call. If it @is_recorded, its writes to its own memory need no note. */
void tiptoe_foreign_enter(struct pt_regs *regs, bool is_recorded);
void tiptoe_foreign_exit(struct pt_regs *regs, long result);

/* Whether process @pid has the caller's memory. */
bool tiptoe_foreign_is_self(pid_t pid);

/* Whether there are notes that the daemon lacks, other than those of a stream that @is_reporting. */
static inline bool tiptoe_foreign_pending(const struct tiptoe_foreign *foreign, bool is_reporting)
{
	/* Pairs with the release in tiptoe_foreign_report(), which has counted itself by then. */
	return smp_load_acquire(&foreign->is_pending) ||
	       atomic_read(&foreign->reporters) > is_reporting;
}

#endif
