/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that Android's kernels have but do not export. On arm64 they are found by name, on every
 * kernel, so that there is one way and the tests take it. docs/android.md has the method.
 */
#ifndef TIPTOE_UNLISTED_H
#define TIPTOE_UNLISTED_H

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/path.h>

#ifdef CONFIG_ARM64
int tiptoe_unlisted_init(void);

/* The address of a function, or NULL. Only a __nocfi function may call it. */
void *tiptoe_look_up(const char *name);

extern typeof(path_get) tiptoe_path_get;
extern typeof(dentry_open) tiptoe_dentry_open;
extern typeof(fixup_user_fault) tiptoe_fixup_user_fault;

/* Sends the signal of a fault, as the kernel's own fault handlers do. May sleep. */
void tiptoe_force_fault(int signal, int code, unsigned long addr);
#else
#define tiptoe_unlisted_init() 0
#define tiptoe_path_get path_get
#define tiptoe_dentry_open dentry_open
#endif

#endif
