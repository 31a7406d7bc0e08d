/* SPDX-License-Identifier: GPL-2.0-only */
/* x86-64's side of ../architecture.h, which says what each of these is for and its context. */
#ifndef TIPTOE_ARCH_X86_H
#define TIPTOE_ARCH_X86_H

#include <linux/compat.h>
#include <linux/mutex.h>
#include <linux/ptrace.h>
#include <linux/sizes.h>
#include <linux/thread_info.h>
#include <asm/fsgsbase.h>
#include <asm/syscall.h>

#include "compat.h"
#include "filter/frames.h"
#include "uapi/x86_operands.h"

#ifndef CONFIG_X86_64
#error "tiptoe cannot record on 32-bit kernels"
#endif

#define TIPTOE_CODE_SIZE 16
#define TIPTOE_CODE_ALIGNMENT 1
#define TIPTOE_ARCH_GPRS 16
#define TIPTOE_PUSHED_BY_CALL 8
#define TIPTOE_CAN_TRAP_FIRST false
#define TIPTOE_BREAKPOINT_SIZE sizeof(long)
#define TIPTOE_WATCHES_FIRE_AFTERWARDS true
#define TIPTOE_WATCHES_TELL_READS false

struct tiptoe_interpreter;
struct tiptoe_workspace;

struct tiptoe_arch_recording {
	struct hlist_head *descriptors; /* by their bytes; read under RCU */
	struct mutex descriptors_lock;
};

struct x86_registers {
	u64 slots[TIPTOE_X86_SLOTS + 1]; /* the last is TIPTOE_X86_NONE */
	u64 vectors[TIPTOE_X86_VECTORS][2];
};

struct tiptoe_arch_thread {
	struct x86_registers regs; /* as the records so far leave them */
	bool owns_trap_flag; /* it is set, and the target has not set it */
	u64 pushed_flags; /* the address of a copy that still has our trap flag, or 0 */

	/* A state record that waits until it is certain where the thread goes on. */
	bool owes_state;
	u32 owed_causes;
	bool is_at_uprobe;
	bool may_restart; /* the call before the prepared instruction */

	u64 branch_slots[2]; /* whence the last two indirect branches took their targets */
	u64 copied_from; /* by the last instruction, if it was from memory to memory */
	bool is_binding; /* the last branch was a PLT's, to the loader */
	struct tiptoe_workspace *workspace;
	struct tiptoe_interpreter *interpreter; /* NULL on the step engine */
	bool may_run_ahead; /* it is in the trap of our own step, and nothing else is to come of that */
};

int tiptoe_arch_survey(void);

bool tiptoe_arch_fetch(unsigned long pc, void *code);
struct tiptoe_frame tiptoe_arch_frame(const struct tiptoe_arch_thread *arch);
void tiptoe_arch_next_syscall(const struct tiptoe_arch_thread *arch, struct tiptoe_syscall *call);
void tiptoe_arch_arm(struct tiptoe_arch_thread *arch, struct pt_regs *regs);
void tiptoe_arch_disarm(struct tiptoe_arch_thread *arch, struct pt_regs *regs);
void tiptoe_arch_fix_up(struct tiptoe_arch_thread *arch);
u32 tiptoe_arch_cannot_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs);
u32 tiptoe_arch_lost_step(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs);
bool tiptoe_arch_retired(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs);
bool tiptoe_arch_entered_syscall(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs);
void tiptoe_arch_signal_frame(const struct pt_regs *regs, u64 *addr, u64 *size);

int tiptoe_arch_recording_init(struct tiptoe_arch_recording *arch);
void tiptoe_arch_recording_destroy(struct tiptoe_arch_recording *arch);

#define tiptoe_arch_hook_is_proven() true
#define tiptoe_arch_is_in_exclusive_pair(pc) false
#define tiptoe_arch_met_uprobe(arch) false
#define tiptoe_arch_step(regs) ((void)0)
#define tiptoe_arch_thread_pointer() x86_fsbase_read_cpu()
#define tiptoe_arch_pac_mask() 0

static inline bool tiptoe_arch_needs_fix_up(const struct tiptoe_arch_thread *arch)
{
	return arch->pushed_flags;
}

static inline u64 tiptoe_arch_result(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_AX];
}

static inline u64 tiptoe_arch_goroutine(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_R8 + 6];
}

/* A signal's frame would keep the flag, and the instruction then run unseen after the handler. */
static inline void tiptoe_arch_rearm_breakpoint(struct pt_regs *regs)
{
	regs->flags &= ~X86_EFLAGS_RF;
}

static inline const u64 *tiptoe_arch_gprs(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots;
}

static inline u64 tiptoe_arch_sp(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_SP] + TIPTOE_PUSHED_BY_CALL;
}

static inline unsigned long tiptoe_arch_pc(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.slots[TIPTOE_X86_IP];
}

static inline bool tiptoe_arch_is_32_bit(struct task_struct *task)
{
	return test_tsk_thread_flag(task, TIF_ADDR32);
}

/* Both syscall and int 0x80 have two bytes, which the kernel's restart relies on too. */
static inline unsigned long tiptoe_arch_syscall_pc(const struct pt_regs *regs)
{
	return regs->ip - 2;
}

static inline int tiptoe_arch_syscall_number(struct pt_regs *regs)
{
	return syscall_get_nr(current, regs) | (in_ia32_syscall() ? TIPTOE_SYSCALL_FOREIGN : 0);
}

static inline unsigned int tiptoe_arch_watch_size(u64 addr, unsigned int size)
{
	return 1U << __ffs(addr | rounddown_pow_of_two(size));
}

#endif
