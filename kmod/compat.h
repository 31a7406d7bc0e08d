/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernels. The other files are written for the newest. */
#ifndef TIPTOE_COMPAT_H
#define TIPTOE_COMPAT_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "tiptoe needs Linux 6.1 or later"
#endif

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_KALLSYMS)
#error "tiptoe needs CONFIG_KPROBES, CONFIG_KALLSYMS and tracepoints (CONFIG_FTRACE)"
#endif

#ifdef CONFIG_PREEMPT_RT
#error "tiptoe cannot run on PREEMPT_RT: its tracepoint probes allocate and wake"
#endif

/* 6.3 made vm_flags read-only. Android's 6.1 has the helper already, hence the macro. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_clear(vma, flags) (*(vm_flags_t *)&(vma)->vm_flags &= ~(flags))
#endif

/* From 6.7, a mapping of a file on overlayfs has the path of the file beneath, and this helper. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define file_user_path(file) (&(file)->f_path)
#endif

/* 6.16 gave the sched_process_exit tracepoint a second argument, and CFI checks prototypes. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task
#else
#define TIPTOE_EXIT_PROBE_ARGS struct task_struct *task, bool group_dead
#endif

#endif
