/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that Android's kernels have but do not export. On arm64 they are found by name, on every
 * kernel, so that there is one way and the tests take it.
 * Context: That of the kernel's function.
 */
#ifndef TIPTOE_UNEXPORTED_H
#define TIPTOE_UNEXPORTED_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/namei.h>
#include <linux/path.h>

#ifdef CONFIG_ARM64
int tiptoe_unexported_init(void);

/* The address of a function, or NULL. Only a __nocfi function may call it. */
void *tiptoe_look_up(const char *name);

extern typeof(path_get) tiptoe_path_get;
extern typeof(path_put) tiptoe_path_put;
extern typeof(kern_path) tiptoe_kern_path;
extern typeof(dentry_open) tiptoe_dentry_open;
extern typeof(filp_open) tiptoe_filp_open;
extern typeof(fixup_user_fault) tiptoe_fixup_user_fault;
extern typeof(kick_process) tiptoe_kick_process;
extern typeof(cpu_have_feature) tiptoe_cpu_have_feature;
const struct path *tiptoe_file_user_path(struct file *file);
void tiptoe_call_rcu_hurry(struct rcu_head *head, rcu_callback_t callback);
void tiptoe_synchronize_rcu_tasks(void);

/* Sends the signal of a fault, as the kernel's own fault handlers do. May sleep. */
void tiptoe_force_fault(int signal, int code, unsigned long addr);
#else
#define tiptoe_unexported_init() 0
#define tiptoe_path_get path_get
#define tiptoe_path_put path_put
#define tiptoe_kern_path kern_path
#define tiptoe_dentry_open dentry_open
#define tiptoe_filp_open filp_open
#define tiptoe_kick_process kick_process
#define tiptoe_synchronize_rcu_tasks synchronize_rcu_tasks
#ifdef CONFIG_RCU_LAZY
#define tiptoe_call_rcu_hurry call_rcu_hurry
#else
#define tiptoe_call_rcu_hurry call_rcu
#endif
#ifdef TIPTOE_HAS_BACKING_FILES
#define tiptoe_file_user_path file_user_path
#else
#define tiptoe_file_user_path(file) (&(file)->f_path)
#endif
#endif /* CONFIG_ARM64 */

#endif
