/* SPDX-License-Identifier: GPL-2.0-only */
/* AArch64's side of ../architecture.h, which says what each of these is for and its context. */
#ifndef TIPTOE_ARCH_ARM64_H
#define TIPTOE_ARCH_ARM64_H

#include <linux/compat.h>
#include <linux/ptrace.h>
#include <linux/sizes.h>
#include <linux/thread_info.h>
#include <linux/uaccess.h>
#include <asm/debug-monitors.h>
#include <asm/insn.h>
#include <asm/pointer_auth.h>
#include <asm/syscall.h>

#include "compat.h"
#include "filter/frames.h"
#include "isa/a64/a64_decode.h"
#include "uapi/control.h"

#define TIPTOE_CODE_SIZE AARCH64_INSN_SIZE
#define TIPTOE_CODE_ALIGNMENT AARCH64_INSN_SIZE
#define TIPTOE_ARCH_GPRS 32
#define TIPTOE_PUSHED_BY_CALL 0
#define TIPTOE_CAN_TRAP_FIRST true
#define TIPTOE_BREAKPOINT_SIZE AARCH64_INSN_SIZE
#define TIPTOE_WATCHES_FIRE_AFTERWARDS false
#define TIPTOE_WATCHES_TELL_READS true

struct tiptoe_interpreter;
struct tiptoe_thread;
struct tiptoe_workspace;

/* Counts the emulated store-exclusives to each granule of a page, twice: odd while one is made. */
struct tiptoe_arch_recording {
	atomic_t stores[256];
};

/* What a long stage of cpy or set wrote, as far as the records still lack its values. */
struct tiptoe_unread {
	u64 addr;
	u32 size;
	u32 handovers; /* of the turn, when it ran */
};

struct tiptoe_arch_thread {
	/* As the records so far leave them; so, before the prepared instruction. */
	struct a64_regs regs;
	struct a64_vectors *vectors;

	u32 code;
	unsigned int class; /* enum a64_class */
	bool has_code;
	bool steps_an_access; /* if that faults, it may have loaded some of its registers */
	u64 pac_mask;

	struct a64_atomic monitor; /* the open load-exclusive; none if its size is 0 */
	unsigned int stores_seen; /* to its granule, before it ran */
	u64 fault_addr; /* that an emulated store could not write */
	bool fault_is_final; /* task work could not fix it up */
	bool fault_is_of_tag;
	u32 hopeless_stores; /* store-exclusives in a row that were left to fail in the hardware */
	struct tiptoe_unread unread;

	struct tiptoe_workspace *workspace;
	struct tiptoe_interpreter *interpreter; /* NULL on the step engine */
};

#define tiptoe_arch_recording_init(arch) 0
#define tiptoe_arch_recording_destroy(arch) ((void)0)
#define tiptoe_arch_fix_up(arch) ((void)0)
#define tiptoe_arch_needs_fix_up(arch) false
#define tiptoe_arch_watch_size(addr, size) (size)

bool tiptoe_arch_hook_is_proven(void);
bool tiptoe_arch_is_in_exclusive_pair(u64 pc);

#define tiptoe_arch_survey() 0

static __always_inline enum tiptoe_flow tiptoe_branch_flow(u32 code)
{
	static const u8 flows[A64_BRANCH_CLASSES] = {
		[A64_B_ALWAYS] = TIPTOE_FLOW_JUMP,    [A64_BL] = TIPTOE_FLOW_CALL,
		[A64_BR] = TIPTOE_FLOW_INDIRECT_JUMP, [A64_BLR] = TIPTOE_FLOW_CALL,
		[A64_RET] = TIPTOE_FLOW_RETURN,
	};

	return flows[a64_branch_class(code)];
}

static inline u64 tiptoe_arch_result(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x[0];
}

static inline u64 tiptoe_arch_goroutine(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x[28];
}

#define tiptoe_arch_thread_pointer() read_sysreg(tpidr_el0)
#define tiptoe_arch_pac_mask() (system_supports_address_auth() ? ptrauth_user_pac_mask() : 0)
#define tiptoe_arch_rearm_breakpoint(regs) ((void)0)

static inline bool tiptoe_arch_fetch(unsigned long pc, void *code)
{
	return IS_ALIGNED(pc, AARCH64_INSN_SIZE) && !get_user(*(u32 *)code, (u32 __user *)pc);
}

static inline int tiptoe_arch_syscall_number(struct pt_regs *regs)
{
	return syscall_get_nr(current, regs);
}

static inline const u64 *tiptoe_arch_gprs(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x;
}

static inline u64 tiptoe_arch_sp(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.x[31];
}

static inline struct tiptoe_frame tiptoe_arch_frame(const struct tiptoe_arch_thread *arch)
{
	return (struct tiptoe_frame){ arch->regs.x[31],
				      arch->regs.x[30] & ~arch->pac_mask & GENMASK_ULL(55, 0) };
}

static inline bool tiptoe_arch_is_32_bit(struct task_struct *task)
{
	return is_compat_thread(task_thread_info(task));
}

static inline unsigned long tiptoe_arch_syscall_pc(const struct pt_regs *regs)
{
	return regs->pc - AARCH64_INSN_SIZE;
}

static inline unsigned long tiptoe_arch_pc(const struct tiptoe_arch_thread *arch)
{
	return arch->regs.pc;
}

static inline void tiptoe_arch_next_syscall(const struct tiptoe_arch_thread *arch,
					    struct tiptoe_syscall *call)
{
	call->nr = arch->regs.x[8];
	memcpy(call->args, arch->regs.x, sizeof(call->args));
}

/* With the step bit clear, the trap comes before any instruction runs. */
static inline void tiptoe_arch_arm(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	regs->pstate &= ~DBG_SPSR_SS;
	set_thread_flag(TIF_SINGLESTEP);
}

/* The kernel does this too, but we may be preempted first, and would take it to have run. */
static inline void tiptoe_arch_step(struct pt_regs *regs)
{
	if (likely(test_thread_flag(TIF_SINGLESTEP)))
		regs->pstate |= DBG_SPSR_SS;
}

static inline void tiptoe_arch_disarm(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	/* One that was set after we fetched its instruction. The kernel ends that step itself. */
	if (tiptoe_uprobe_is_stepping())
		return;
	clear_thread_flag(TIF_SINGLESTEP);
	regs->pstate &= ~DBG_SPSR_SS;
}

static inline u32 tiptoe_arch_cannot_step(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	return test_thread_flag(TIF_SINGLESTEP) ? TIPTOE_CAUSE_DEBUGGER_STEPS : 0;
}

/* A stage of cpy or set that is interrupted has moved its registers on, but not pc. */
static inline bool tiptoe_arch_is_partly_done(const struct tiptoe_arch_thread *arch,
					      const struct pt_regs *regs)
{
	u32 size = a64_rn(arch->code);

	return arch->has_code && a64_is_copy_or_set(arch->code) && regs->pc == arch->regs.pc &&
	       size != A64_ZR && regs->regs[size] != arch->regs.x[size];
}

static inline bool tiptoe_arch_retired(const struct tiptoe_arch_thread *arch,
				       const struct pt_regs *regs)
{
	return test_thread_flag(TIF_SINGLESTEP) &&
	       (!(regs->pstate & DBG_SPSR_SS) || tiptoe_arch_is_partly_done(arch, regs));
}

/* Once a thread has hit one, uprobe_single_step_handler() warns at each of its steps. */
static inline bool tiptoe_arch_met_uprobe(const struct tiptoe_arch_thread *arch)
{
	return tiptoe_has_hit_uprobe() ||
	       (arch->code == BRK64_OPCODE_UPROBES && arch->has_code && tiptoe_may_have_uprobes());
}

/* The kernel gets past a uprobe by itself, and may turn stepping off afterwards. */
static inline u32 tiptoe_arch_lost_step(const struct tiptoe_arch_thread *arch,
					const struct pt_regs *regs)
{
	return tiptoe_has_hit_uprobe() ? TIPTOE_CAUSE_UNSTEPPED : 0;
}

/* Call number -1 looks like no call at all to in_syscall(). */
static inline bool tiptoe_arch_entered_syscall(const struct tiptoe_arch_thread *arch,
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
