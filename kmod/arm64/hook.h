/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIPTOE_HOOK_H
#define TIPTOE_HOOK_H

/* Sends the signal of a fault, as the kernel's own fault handlers do. May sleep. */
void tiptoe_force_fault(int signal, int code, unsigned long addr);

#endif
