/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that the rest of the module needs from an architecture. Each function is about `current`.
 * The architecture's own arch.h has the structures, and these, which may be inline:
 *
 * TIPTOE_CODE_SIZE, _ALIGNMENT	bytes that hold any instruction; what its address is a multiple of
 * TIPTOE_PUSHED_BY_CALL	bytes; tiptoe_arch_sp() and a frame's sp are as if just called, less these
 * TIPTOE_CAN_TRAP_FIRST	arming can trap before an instruction; if not, task work prepares it
 * TIPTOE_BREAKPOINT_SIZE	as perf wants it
 * TIPTOE_WATCHES_...		whether they fire after the access, and can fire on reads alone
 *
 * tiptoe_arch_fetch()		reads TIPTOE_CODE_SIZE bytes in known code, with page faults off
 * tiptoe_arch_arm(), _disarm()	turn stepping on and off
 * tiptoe_arch_step()		while armed: lets the prepared instruction run
 * tiptoe_arch_gprs()		TIPTOE_ARCH_GPRS registers, as the records so far leave them
 * tiptoe_arch_cannot_step()	while disarmed: why not, as an enum tiptoe_cause, or 0
 * tiptoe_arch_met_uprobe()	in task work: whether a uprobe has made stepping unsafe for good
 * tiptoe_arch_lost_step()	while stepping: why instructions have run unseen, likewise
 * tiptoe_arch_retired()	without a trap: whether the prepared instruction has run
 * tiptoe_arch_entered_call()	likewise, whether the thread is now in a system call
 * tiptoe_arch_mend()		begins all task work, even that of a recording that has ended
 * tiptoe_arch_must_mend()	whether that has anything to do
 * tiptoe_arch_hook_is_proven()	whether targets may be trusted to it
 * tiptoe_arch_watch_size()	how many of the bytes at an address one debug register can watch
 */
#ifndef TIPTOE_ARCHITECTURE_H
#define TIPTOE_ARCHITECTURE_H

#include "arch.h"

struct tiptoe_span;
struct tiptoe_thread;

enum tiptoe_prepared {
	TIPTOE_PREPARED,
	TIPTOE_EMULATED, /* recorded too; prepare the next */
};

/* Routes the step traps of armed threads to tiptoe_step_trap(). */
int tiptoe_arch_hook(void);
void tiptoe_arch_unhook(void);

/* These may sleep. */
int tiptoe_arch_init(struct tiptoe_arch_thread *arch);
void tiptoe_arch_destroy(struct tiptoe_arch_thread *arch);
int tiptoe_arch_work(struct tiptoe_thread *thread);

/* With page faults off and TIPTOE_INSTRUCTION_ROOM free. Sets @wants to 0 if it is armed to run. */
enum tiptoe_prepared tiptoe_arch_prepare(struct tiptoe_thread *thread, struct pt_regs *regs,
					 unsigned int *wants);

/* The rest work in any context. */

/* Records the prepared instruction, which has run. */
void tiptoe_arch_record(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Adds a state record if there is a cause, one is due, or the registers changed by themselves. */
void tiptoe_arch_sync(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Arms an armed thread for the instruction at its new pc, without any task work. */
void tiptoe_arch_follow_jump(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Makes the call that the thread is in its prepared instruction, and returns its address. */
unsigned long tiptoe_arch_enter_call(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Records that instruction; @regs is NULL if it never returns. */
struct tiptoe_instruction *tiptoe_arch_record_call(struct tiptoe_thread *thread,
						   struct pt_regs *regs);

/* From the lowest to the highest byte that the prepared instruction would write. */
struct tiptoe_span tiptoe_arch_store_span(struct tiptoe_thread *thread);

/* The arguments and the stack, at the first instruction of a callee. */
void tiptoe_arch_describe_call(const struct tiptoe_arch_thread *arch, struct tiptoe_leave *leave);

#endif
