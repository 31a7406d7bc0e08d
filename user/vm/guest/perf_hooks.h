/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_GUEST_PERF_HOOKS_H
#define TIPTOE_GUEST_PERF_HOOKS_H

/* Patches perf's hooks into the scheduler for good. Does nothing if the kernel has no perf. */
void perf_hooks_hold(void);

#endif
