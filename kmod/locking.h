/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Contexts and locks. In a header, a "Context:" line holds for the functions up to the next one.
 *
 * trap hook	In the traced thread, with preemption and page faults off.
 * task work	In the traced thread, on its way to user mode. It may sleep.
 * process	In any task. It may sleep.
 * atomic	It never sleeps, but may wake others: not under the scheduler's or a signal's locks.
 * any		It never sleeps and wakes nobody: also under those locks, or with interrupts off.
 *
 * A function that takes a thread is called by that thread, unless it says otherwise. A "Locking:"
 * line names the locks that the caller must hold. Locks nest from top to bottom:
 *
 * users_lock, writer_lock, a space's TIPTOE_SPACE_ANNOUNCING	may sleep
 *   hook_lock
 *     recordings_lock, a recording's upcalls_lock and descriptors_lock, the mmap lock
 *       threads_lock						spin, with interrupts on
 *         a stream's lock
 *           a recording's lock
 *             a turn's lock					spin, with interrupts off
 *
 * kicks_lock encloses only a task's pi_lock. All other locks enclose nothing. For lockdep,
 * tiptoe_stream_open() takes the four spinlocks in this order.
 */
#ifndef TIPTOE_LOCKING_H
#define TIPTOE_LOCKING_H

#include <linux/kernel.h>
#include <linux/lockdep.h>
#include <linux/uaccess.h>

static __always_inline void tiptoe_assert_trap_hook(void)
{
	lockdep_assert_preemption_disabled();
	WARN_ON_ONCE(IS_ENABLED(CONFIG_PROVE_LOCKING) && !pagefault_disabled());
}

#endif
