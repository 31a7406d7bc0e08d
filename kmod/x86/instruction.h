/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIPTOE_INSTRUCTION_H
#define TIPTOE_INSTRUCTION_H

#include "arch.h"

/* For code that the hardware found where we could not, such as in a page that userfaultfd supplies. */
void tiptoe_fetch_late(struct tiptoe_arch_thread *arch);

/* Its emulator, and not KVM. Set before any thread is armed. */
extern bool tiptoe_is_under_qemu;

#endif
