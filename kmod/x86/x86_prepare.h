/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIPTOE_X86_PREPARE_H
#define TIPTOE_X86_PREPARE_H

#include "architecture.h"

/* Context: The debug exception. */

/* For code that the hardware found where we could not, such as in a page that userfaultfd supplies. */
void tiptoe_fetch_late(struct tiptoe_arch_thread *arch);

/* QEMU 10 traps after the last iteration of a rep with pc still at it. A processor has moved on. */
void tiptoe_finish_rep(const struct tiptoe_arch_thread *arch, struct pt_regs *regs);

/* Its emulator, and not KVM. Set before any thread is armed. */
extern bool tiptoe_is_under_qemu;

#endif
