/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that the rest of the module needs from an architecture. Each function is about `current`.
 * Its own header has the structures, and these, which may be inline. Context: Any, unless it says.
 *
 * TIPTOE_CODE_SIZE, _ALIGNMENT	bytes that hold any instruction; what its address is a multiple of
 * TIPTOE_PUSHED_BY_CALL	bytes; tiptoe_arch_sp() and a frame's sp are as if just called, less these
 * TIPTOE_CAN_TRAP_FIRST	arming can trap before an instruction; if not, task work prepares it
 * TIPTOE_BREAKPOINT_SIZE	as perf wants it
 * TIPTOE_WATCHES_...		whether they fire after the access, and can fire on reads alone
 *
 * tiptoe_arch_survey()		learns what the interpreter must know of the CPUs. Context: Loading.
 * tiptoe_arch_fetch()		reads TIPTOE_CODE_SIZE bytes in known code, with page faults off
 * tiptoe_arch_arm(), _disarm()	turn stepping on and off
 * tiptoe_arch_step()		while armed: lets the prepared instruction run
 * tiptoe_arch_gprs()		TIPTOE_ARCH_GPRS registers, as the records so far leave them
 * tiptoe_arch_cannot_step()	while disarmed: why not, as an enum tiptoe_cause, or 0
 * tiptoe_arch_met_uprobe()	in task work: whether a uprobe has made stepping unsafe for good
 * tiptoe_arch_lost_step()	while stepping: why instructions have run unseen, likewise
 * tiptoe_arch_retired()	without a trap: whether the prepared instruction has run
 * tiptoe_arch_entered_syscall()	likewise, whether the thread is now in a system call
 * tiptoe_arch_fix_up()		begins all task work, even after the recording. Context: Task work.
 * tiptoe_arch_needs_fix_up()	whether that has anything to do
 * tiptoe_arch_hook_is_proven()	whether targets may be trusted to it
 * tiptoe_arch_rearm_breakpoint() makes ours fire again if the thread comes back to its instruction
 * tiptoe_arch_is_in_exclusive_pair() whether a store-exclusive follows, with no load-exclusive first
 * tiptoe_arch_watch_size()	how many of the bytes at an address one debug register can watch
 */
#ifndef TIPTOE_ARCHITECTURE_H
#define TIPTOE_ARCHITECTURE_H

#ifdef CONFIG_ARM64
#include "arm64/arch_arm64.h"
#else
#include "x86/arch_x86.h"
#endif

struct tiptoe_span;
struct tiptoe_thread;

enum tiptoe_prepared {
	TIPTOE_PREPARED,
	TIPTOE_EMULATED, /* recorded too; prepare the next */
};

/* Routes the step traps of armed threads to tiptoe_step_trap(). Context: Process. Locking: users_lock. */
int tiptoe_arch_hook(void);
void tiptoe_arch_unhook(void);

/* Context: Process. */
long tiptoe_arch_ioctl(struct tiptoe_arch_recording *arch, unsigned int command,
		       void __user *argument);
void tiptoe_arch_destroy(struct tiptoe_arch_thread *arch);

/* Context: Task work. */
int tiptoe_arch_init(struct tiptoe_arch_thread *arch);
int tiptoe_arch_work(struct tiptoe_thread *thread);

/* Sets @pending to 0 if it is armed to run. Context: Trap hook, with TIPTOE_INSTRUCTION_ROOM free. */
enum tiptoe_prepared tiptoe_arch_prepare(struct tiptoe_thread *thread, struct pt_regs *regs,
					 unsigned int *pending);

/* Context: Any. */

/* Reads at most a page with the target's rights, and never a device. With page faults off. */
bool tiptoe_peek(u64 addr, void *to, u32 size);

/* Records the prepared instruction, which has run. */
void tiptoe_arch_record(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Adds a state record if there is a cause, one is due, or the registers changed by themselves. */
void tiptoe_arch_sync(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Arms an armed thread for the instruction at its new pc, without any task work. */
void tiptoe_arch_follow_jump(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Makes the call that the thread is in its prepared instruction, and returns its address. */
unsigned long tiptoe_arch_enter_syscall(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Records that instruction; @regs is NULL if it never returns. */
struct tiptoe_instruction *tiptoe_arch_record_syscall(struct tiptoe_thread *thread,
						      struct pt_regs *regs);

/* From the lowest to the highest byte that the prepared instruction would write. */
struct tiptoe_span tiptoe_arch_store_span(struct tiptoe_thread *thread);

/* The arguments and the stack, at the first instruction of a callee. */
void tiptoe_arch_describe_call(const struct tiptoe_arch_thread *arch, struct tiptoe_leave *leave);

#endif
