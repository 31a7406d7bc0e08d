/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the rest of the module needs from an architecture. Each function is about `current`. */
#ifndef TIPTOE_ARCH_H
#define TIPTOE_ARCH_H

#include <linux/compat.h>
#include <linux/ptrace.h>
#include <linux/sizes.h>
#include <linux/thread_info.h>
#include <asm/debug-monitors.h>
#include <asm/insn.h>
#include <asm/pointer_auth.h>

#include "a64.h"
#include "frames.h"
#include "uapi.h"

#define TIPTOE_BREAKPOINT_SIZE AARCH64_INSN_SIZE

struct tiptoe_interpreter;
struct tiptoe_thread;
struct tiptoe_workspace;

/* Counts the emulated store-exclusives to each granule of a page, twice: odd while one is made. */
struct tiptoe_arch_recording {
	atomic_t stores[256];
};

struct tiptoe_arch_thread {
	/* As the records so far leave them; so, before the prepared instruction. */
	struct a64_regs regs;
	struct a64_vectors *vectors;

	u32 code;
	unsigned int class; /* enum a64_class */
	bool has_code;
	u64 pac_mask;

	struct a64_atomic monitor; /* the open load-exclusive; none if its size is 0 */
	unsigned int stores_seen; /* to its granule, before it ran */
	u64 fault_addr; /* that an emulated store could not write */
	bool fault_is_final; /* task work could not mend it */

	struct tiptoe_workspace *workspace;
	struct tiptoe_interpreter *interpreter; /* NULL on the step engine */
};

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

/* With page faults off and TIPTOE_INSTRUCTION_ROOM free. Sets @wants to 0 if it can run. */
enum tiptoe_prepared tiptoe_arch_prepare(struct tiptoe_thread *thread, struct pt_regs *regs,
					 unsigned int *wants);

/* The rest work in any context. */

/* Records the prepared instruction, which has run. */
void tiptoe_arch_record(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Adds a state record if there is a cause, one is due, or the registers changed by themselves. */
void tiptoe_arch_sync(struct tiptoe_thread *thread, struct pt_regs *regs, unsigned long pc);

/* Makes the call that the thread is in its prepared instruction, and returns its address. */
unsigned long tiptoe_arch_enter_call(struct tiptoe_thread *thread, struct pt_regs *regs);

/* Records that instruction; @regs is NULL if it never returns. */
struct tiptoe_instruction *tiptoe_arch_record_call(struct tiptoe_thread *thread,
						   struct pt_regs *regs);

/* The arguments and the stack, at the first instruction of a callee. */
void tiptoe_arch_describe_call(const struct tiptoe_arch_thread *arch, struct tiptoe_leave *leave);

static inline struct tiptoe_frame tiptoe_arch_frame(const struct tiptoe_arch_thread *arch)
{
	return (struct tiptoe_frame){ arch->regs.x[31],
				      arch->regs.x[30] & ~arch->pac_mask & GENMASK_ULL(55, 0) };
}

static inline bool tiptoe_arch_is_32_bit(struct task_struct *task)
{
	return is_compat_thread(task_thread_info(task));
}

static inline unsigned long tiptoe_arch_call_pc(const struct pt_regs *regs)
{
	return regs->pc - AARCH64_INSN_SIZE;
}

static inline unsigned long tiptoe_arch_pc(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.pc;
}

static inline void tiptoe_arch_next_call(const struct tiptoe_arch_thread *arch,
					 struct tiptoe_call *call)
{
	call->nr = arch->regs.x[8];
	memcpy(call->args, arch->regs.x, sizeof(call->args));
}

/* With the step bit clear, the trap comes before any instruction runs. */
static inline void tiptoe_arch_arm(struct pt_regs *regs)
{
	regs->pstate &= ~DBG_SPSR_SS;
	set_thread_flag(TIF_SINGLESTEP);
}

static inline void tiptoe_arch_disarm(struct pt_regs *regs)
{
	clear_thread_flag(TIF_SINGLESTEP);
	regs->pstate &= ~DBG_SPSR_SS;
}

/* Ask only while we are disarmed. */
static inline bool tiptoe_arch_debugger_is_stepping(void)
{
	return test_thread_flag(TIF_SINGLESTEP);
}

static inline bool tiptoe_arch_retired(const struct pt_regs *regs)
{
	return test_thread_flag(TIF_SINGLESTEP) && !(regs->pstate & DBG_SPSR_SS);
}

/* A uprobe is a brk that the kernel gets past by itself, and it may turn stepping off afterwards. */
static inline bool tiptoe_arch_step_was_taken(const struct tiptoe_arch_thread *arch,
					      const struct pt_regs *regs)
{
	return arch->code == BRK64_OPCODE_UPROBES && arch->has_code && regs->pc != arch->regs.pc;
}

/* Call number -1 looks like no call at all to in_syscall(). */
static inline bool tiptoe_arch_entered_call(const struct tiptoe_arch_thread *arch,
					    const struct pt_regs *regs)
{
	return in_syscall(regs) || (arch->class & A64_SYSCALL && regs->pc == arch->regs.pc + 4);
}

/* On entry to a handler, the frame reaches from sp to the end of the frame record at x29. */
static inline void tiptoe_arch_signal_frame(const struct pt_regs *regs, u64 *addr, u64 *size)
{
	*addr = regs->sp;
	*size = regs->regs[29] + 16 - regs->sp;
	if (*size > SZ_512K)
		*size = 0; /* building it failed */
}

#endif
