/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's access plans: checked once, and kept by the bytes that they describe. */
#ifndef TIPTOE_ACCESS_PLANS_H
#define TIPTOE_ACCESS_PLANS_H

#include "arch.h"

struct tiptoe_thread;

/* Copies the plan of the instruction that @code begins with. Any context. */
bool tiptoe_access_plan_find(struct tiptoe_arch_recording *arch, const u8 *code,
			     struct tiptoe_x86_descriptor *plan);

/* From task work: has the daemon plan the code from @pc on. */
void tiptoe_access_plans_ask(struct tiptoe_thread *thread, u64 pc);

#endif
