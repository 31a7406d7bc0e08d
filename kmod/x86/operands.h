/* SPDX-License-Identifier: GPL-2.0-only */
/* From an operand descriptor and the registers to an instruction's accesses. Context: Any, with page faults off. */
#ifndef TIPTOE_OPERANDS_H
#define TIPTOE_OPERANDS_H

#include "prepared.h"

/* Where access records go. */
struct x86_sink {
	void *cursor, *end;
	u32 pieces;
	bool is_incomplete;
};

/*
 * Before the instruction: adds its spans, and what they hold if no register will say. Returns one
 * whose value would be lost unless it is faulted in first, or NULL.
 */
const struct x86_span *tiptoe_operands_prepare(struct tiptoe_arch_thread *arch,
					       struct x86_prepared *prepared);

/* With preemption off, once the spans are there. */
bool tiptoe_operands_hit_watchpoint(const struct x86_prepared *prepared);

/* After it, while arch->regs are still those before. */
void tiptoe_operands_record(struct tiptoe_arch_thread *arch, const struct x86_prepared *prepared,
			    const struct x86_registers *after, struct x86_sink *sink);

#endif
