/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between kernels, as Kbuild finds it. The other files are written for the newest.
 * A shim names the release and the commit that brought the change. Stable updates take some earlier.
 */
#ifndef TIPTOE_COMPAT_H
#define TIPTOE_COMPAT_H

#include <linux/cgroup.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched/coredump.h>
#include <linux/uaccess.h>
#include <linux/unistd.h>
#include <linux/version.h>

#define LINUX_BEFORE(major, minor) (LINUX_VERSION_CODE < KERNEL_VERSION(major, minor, 0))

#if LINUX_BEFORE(5, 10)
#error "tiptoe needs Linux 5.10 or later"
#endif

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_KALLSYMS)
#error "tiptoe needs CONFIG_KPROBES, CONFIG_KALLSYMS and tracepoints (CONFIG_FTRACE)"
#endif

#ifdef CONFIG_PREEMPT_RT
#error "tiptoe cannot run on PREEMPT_RT: its tracepoint probes allocate and wake"
#endif

/* 5.14 "mm: add vma_lookup(), update find_vma_intersection() comments" */
#ifndef TIPTOE_HAS_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma = find_vma(mm, addr);

	return vma && vma->vm_start <= addr ? vma : NULL;
}
#endif

/* 5.14 "sched: Change task_struct::state" */
#ifndef TIPTOE_HAS_TASK_STATE
#define tiptoe_task_state(task) READ_ONCE((task)->state)
#else
#define tiptoe_task_state(task) READ_ONCE((task)->__state)
#endif

/* 5.17 "thread_info: Add helpers to snapshot thread flags" */
#ifndef TIPTOE_HAS_READ_THREAD_FLAGS
#define read_thread_flags() READ_ONCE(current_thread_info()->flags)
#endif

/* 5.18 "sched/tracing: Append prev_state to tp args instead" */
#ifndef TIPTOE_HAS_PREVIOUS_STATE
#define TIPTOE_SWITCH_PROBE_ARGS struct task_struct *next
#else
#define TIPTOE_SWITCH_PROBE_ARGS struct task_struct *next, unsigned int previous_state
#endif

/* 6.13 "hrtimers: Introduce hrtimer_setup() to replace hrtimer_init()" */
#ifndef TIPTOE_HAS_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) \
	(hrtimer_init(timer, clock, mode), (timer)->function = (callback))
#endif

#ifdef CONFIG_SMP
#define tiptoe_task_on_cpu(task) READ_ONCE((task)->on_cpu)
#else
#define tiptoe_task_on_cpu(task) ((task) == current)
#endif

/* Numbers of the user ABI, spelt as the kernel spells them, so that defining them again is allowed. */
#define MADV_DONTNEED_LOCKED 24 /* 5.18 "mm: madvise: MADV_DONTNEED_LOCKED" */
#define MADV_GUARD_INSTALL 102 /* 6.13 "mm: madvise: implement lightweight guard page mechanism" */
#define __NR_map_shadow_stack 453 /* 6.6 "x86/shstk: Introduce map_shadow_stack syscall" */
#define PR_SET_SHADOW_STACK_STATUS 75 /* 6.13 "prctl: arch-agnostic prctl for shadow stack" */
#define PR_SET_VMA \
	0x53564d41 /* 5.17 "mm: add a field to store names for private anonymous memory" */

/* 6.11 "mm: add MAP_DROPPABLE for designating always lazily freeable mappings" */
#ifndef VM_DROPPABLE
#define VM_DROPPABLE VM_NONE
#endif

/* 6.6 "mm: Introduce VM_SHADOW_STACK for shadow stack memory" */
#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK VM_NONE
#endif

#ifdef CONFIG_ANON_VMA_NAME
#define tiptoe_anonymous_name(vma) ((vma)->anon_name ? (vma)->anon_name->name : NULL)
#else
#define tiptoe_anonymous_name(vma) NULL
#endif

/* By 7.3, the list has moved into struct futex_sched_data. */
#ifdef TIPTOE_HAS_ROBUST_LIST
#define tiptoe_robust_list() (current->robust_list)
#else
#define tiptoe_robust_list() (current->futex.robust_list)
#endif

/* 5.11 "arm64: uaccess: remove set_fs()" */
#ifndef TASK_SIZE_MAX
#define TASK_SIZE_MAX TASK_SIZE_64
#endif

/* 6.1 "freezer,sched: Rewrite core freezer logic". Before it, a suspend waits for our upcalls. */
#ifdef TASK_FROZEN
#define tiptoe_is_frozen(task) (tiptoe_task_state(task) & TASK_FROZEN)
#else
#define TASK_FREEZABLE 0
#define tiptoe_is_frozen(task) ((task)->flags & PF_FROZEN)
#endif

/* 6.19 "rseq: Introduce struct rseq_data". An abort may then come after the last task work. */
#ifndef TIPTOE_HAS_RSEQ_DATA
#define tiptoe_rseq_area() (current->rseq)
#define TIPTOE_RSEQ_ABORTS_LAST false
#else
#define tiptoe_rseq_area() (current->rseq.usrptr)
#define TIPTOE_RSEQ_ABORTS_LAST IS_ENABLED(CONFIG_GENERIC_ENTRY)
#endif

/* 6.3 "mm: introduce vma->vm_flags wrapper functions" */
#ifndef TIPTOE_HAS_VM_FLAGS_CLEAR
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

/* 6.7 "fs: new accessor methods for atime and mtime" */
#ifndef TIPTOE_HAS_MTIME_HELPERS
#define tiptoe_mtime_ns(inode) timespec64_to_ns(&(inode)->i_mtime)
#else
#define tiptoe_mtime_ns(inode) \
	(inode_get_mtime_sec(inode) * NSEC_PER_SEC + inode_get_mtime_nsec(inode))
#endif

/* 6.4 "fork/vm: Move common PF_IO_WORKER behavior to new flag" */
#ifdef PF_USER_WORKER
#define TIPTOE_NEVER_IN_USER_MODE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)
#else
#define TIPTOE_NEVER_IN_USER_MODE (PF_KTHREAD | PF_IO_WORKER)
#endif

/* Under RCU. */
static inline bool tiptoe_task_is_in_cgroup(struct task_struct *task, u64 id)
{
#ifdef CONFIG_CGROUPS
	for (struct cgroup *group = task_dfl_cgroup(task); group; group = cgroup_parent(group))
		if (cgroup_id(group) == id)
			return true;
#endif
	return false;
}

#ifdef CONFIG_UPROBES
#define tiptoe_has_hit_uprobe() unlikely(current->utask)
#define tiptoe_uprobe_is_stepping() (tiptoe_has_hit_uprobe() && current->utask->active_uprobe)
#else
#define tiptoe_has_hit_uprobe() false
#define tiptoe_uprobe_is_stepping() false
#endif

/* 6.18 "mm: add bitmap mm->flags field" */
#ifndef CONFIG_UPROBES
#define tiptoe_may_have_uprobes() false
#elif !defined(TIPTOE_HAS_MM_FLAGS_TEST)
#define tiptoe_may_have_uprobes() (current->utask || test_bit(MMF_HAS_UPROBES, &current->mm->flags))
#else
#define tiptoe_may_have_uprobes() (current->utask || mm_flags_test(MMF_HAS_UPROBES, current->mm))
#endif

/* 5.13 "add support for Clang CFI". Android's kernels had it earlier. */
#ifndef __nocfi
#define __nocfi
#endif

/* 6.16 "exit: move and extend sched_process_exit() tracepoint". CFI checks prototypes. */
#ifndef TIPTOE_HAS_GROUP_DEAD
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task
#else
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

#ifdef CONFIG_ARM64
#include <asm/debug-monitors.h>

/* 5.11 "arm64: uaccess: rename privileged uaccess routines" */
#ifndef TIPTOE_HAS_PRIVILEGED_UACCESS
#define uaccess_enable_privileged uaccess_enable
#define uaccess_disable_privileged uaccess_disable
#endif

/* 5.11 "arm64: expose FAR_EL1 tag bits in siginfo" */
#ifndef TIPTOE_HAS_NUMERIC_FAULT_ADDRESS
#define tiptoe_fault_address void __user *
#else
#define tiptoe_fault_address unsigned long
#endif

/* 5.13 "arm64: mte: make the per-task SCTLR_EL1 field usable elsewhere" */
#if !defined(TIPTOE_HAS_SCTLR_USER) && !defined(CONFIG_ARM64_MTE)
#define tiptoe_user_sctlr() (SCTLR_ELx_ENIA | SCTLR_ELx_ENIB)
#elif !defined(TIPTOE_HAS_SCTLR_USER)
#define tiptoe_user_sctlr() (current->thread.sctlr_tcf0 | SCTLR_ELx_ENIA | SCTLR_ELx_ENIB)
#else
#define tiptoe_user_sctlr() (current->thread.sctlr_user)
#endif

/* 5.16 "arm64/sve: Use accessor functions for vector lengths in thread_struct" */
#ifndef TIPTOE_HAS_GET_SVE_VL
#define thread_get_sve_vl(thread) ((thread)->sve_vl)
#endif

/* 5.16 "arm64: extable: add a dedicated uaccess handler" */
#ifndef _ASM_EXTABLE_UACCESS_ERR
#define _ASM_EXTABLE_UACCESS _ASM_EXTABLE
#define _ASM_EXTABLE_UACCESS_ERR(from, to, error)                                 \
	".pushsection .fixup, \"ax\"\n.align 2\n99: mov " #error ", #-14\nb " #to \
	"\n.popsection\n" _ASM_EXTABLE(from, 99b)
#endif

/* 5.11 "arm64: mte: add in-kernel MTE helpers" */
#ifndef __MTE_PREAMBLE
#define __MTE_PREAMBLE ".arch armv8.5-a+memtag\n"
#endif

/* 5.19 "arm64/sme: Implement streaming SVE context switching" */
#ifndef TIPTOE_HAS_SME
#define thread_get_cur_vl thread_get_sve_vl
#define tiptoe_is_streaming(live) false
#else
#define tiptoe_is_streaming(live) \
	(system_supports_sme() && \
	 ((live) ? read_sysreg_s(SYS_SVCR) : current->thread.svcr) & SVCR_SM_MASK)
#endif

/* 6.2 "arm64/fpsimd: Track the saved FPSIMD state type separately to TIF_SVE" */
#ifndef TIPTOE_HAS_FP_TYPE
#define tiptoe_is_saved_as_sve() test_thread_flag(TIF_SVE)
#else
#define tiptoe_is_saved_as_sve() (current->thread.fp_type == FP_STATE_SVE)
#endif

/* 6.17 "arm64/debug: Drop redundant DBG_MDSCR_* macros" */
#ifndef MDSCR_EL1_MDE
#define MDSCR_EL1_MDE DBG_MDSCR_MDE
#endif

/* 5.19 "arm64: Treat ESR_ELx as a 64-bit register". CFI checks prototypes. */
#ifdef TIPTOE_HAS_STEP_HOOKS
typedef typeof(__builtin_choose_expr(
	__same_type(((struct step_hook *)NULL)->fn, int (*)(struct pt_regs *, unsigned int)), 0U,
	0UL)) tiptoe_syndrome;
#endif

/* 6.18 "arm64: entry: Switch to generic IRQ entry". By 7.3, its own mask is gone. */
#ifdef _TIF_WORK_MASK
#define EXIT_TO_USER_MODE_WORK _TIF_WORK_MASK
#else
#include <linux/irq-entry-common.h>
#endif
#endif /* CONFIG_ARM64 */

#ifdef CONFIG_X86
#if LINUX_BEFORE(6, 1)
#error "on x86-64, tiptoe needs Linux 6.1 or later"
#endif

#include <asm/prctl.h>
#include <linux/entry-common.h>
/* 6.6 "x86: Introduce userspace API for shadow stack" */
#ifndef ARCH_SHSTK_ENABLE
#define ARCH_SHSTK_ENABLE 0x5001
#endif

/* 6.16 "x86/msr: Rename 'rdmsrl()' to 'rdmsrq()'" */
#ifndef TIPTOE_HAS_RDMSRQ
#define rdmsrq rdmsrl
#endif

/* 6.16 "x86/fpu: Introduce the x86_task_fpu() helper method" */
#ifndef TIPTOE_HAS_X86_TASK_FPU
#define tiptoe_fpu() (&current->thread.fpu)
#else
#include <asm/cpuid/api.h>
/* x86_task_fpu(), which is not exported where it is a function. */
#define tiptoe_fpu() ((struct fpu *)(current + 1))
#endif

/* 6.9 added FRED, with which the return from a system call would trap before any instruction. */
#ifdef CONFIG_X86_FRED
#define tiptoe_no_trap_on_return(regs) ((regs)->fred_ss.swevent = 0)
#else
#define tiptoe_no_trap_on_return(regs) ((void)0)
#endif
#endif /* CONFIG_X86 */

#endif
