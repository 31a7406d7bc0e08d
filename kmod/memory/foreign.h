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

#include "uapi/records.h"

#define TIPTOE_FOREIGN_NOTES 8

struct file;
struct inode;
struct mm_struct;
struct pt_regs;
struct tiptoe_address_space;
struct tiptoe_thread;
struct vm_area_struct;

/* Past the last place, a span grows, and @file_count means every file. */
struct tiptoe_foreign_notes {
	u32 span_count, file_count;
	bool must_sweep; /* every file's stamp is to be checked */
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

	raw_spinlock_t lock; /* for the rest */
	bool is_pending;
	struct tiptoe_foreign_notes notes;
};

/* It may be freed after a grace period. Context: Atomic, in any task or a softirq. */
void tiptoe_foreign_init(struct tiptoe_foreign *foreign);
void tiptoe_foreign_destroy(struct tiptoe_foreign *foreign);

/* The second returns false if the file must count as changing already. Context: Task work. */
void tiptoe_foreign_watch(struct tiptoe_foreign *foreign);
bool tiptoe_foreign_watch_file(struct tiptoe_foreign *foreign, struct file *file);
/* A tiptoe_mapping_test, whose context is a struct tiptoe_foreign_notes. */
bool tiptoe_foreign_has_changed(struct tiptoe_address_space *space,
				const struct vm_area_struct *vma, enum tiptoe_region_kind *kind,
				void *notes);
void tiptoe_foreign_forget_files(struct tiptoe_foreign *foreign,
				 const struct tiptoe_foreign_notes *notes);
/* False if there is nothing to do. If it sets the stream's is_reporting, it counts a reporter. */
bool tiptoe_foreign_take_notes(struct tiptoe_thread *thread, struct tiptoe_foreign_notes *notes);

/*
 * On both sides of anyone's system call. If that @is_recorded, its writes to its own memory need
 * no note. Context: Atomic.
 */
void tiptoe_foreign_enter(struct pt_regs *regs, bool is_recorded);
void tiptoe_foreign_exit(struct pt_regs *regs, long result);

/* Whether process @pid has the caller's memory. */
bool tiptoe_foreign_is_self(pid_t pid);

/* Whether there are notes that the daemon lacks, other than those of a stream that @is_reporting. */
static inline bool tiptoe_foreign_pending(const struct tiptoe_foreign *foreign, bool is_reporting)
{
	/* Pairs with the release in tiptoe_foreign_take_notes(), which has counted itself by then. */
	return smp_load_acquire(&foreign->is_pending) ||
	       atomic_read(&foreign->reporters) > is_reporting;
}

#endif
