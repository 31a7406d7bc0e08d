/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_SLOTS_H
#define TIPTOE_SLOTS_H

#include "qbdt.h"

/* The register in @slot after @inst, or @unchanged if @inst leaves it alone. */
static inline uint64_t slot_after(const struct qbdt_inst *inst, unsigned int slot,
				  uint64_t unchanged)
{
	const uint64_t bit = UINT64_C(1) << slot;

	if (!(inst->reg_mask & bit))
		return unchanged;
	return inst->regs[__builtin_popcountll(inst->reg_mask & (bit - 1))];
}

#endif
