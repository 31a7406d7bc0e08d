/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's operand descriptors: checked once, and kept by the bytes that they describe. */
#ifndef TIPTOE_DESCRIPTOR_CACHE_H
#define TIPTOE_DESCRIPTOR_CACHE_H

#include "architecture.h"

struct tiptoe_thread;

/* Copies the descriptor of the instruction that @code begins with. Context: Any. */
bool tiptoe_descriptor_find(struct tiptoe_arch_recording *arch, const u8 *code,
			    struct tiptoe_x86_descriptor *descriptor);

/* Has the daemon describe the code from @pc on. Context: Task work. */
void tiptoe_descriptors_request(struct tiptoe_thread *thread, u64 pc);

#endif
