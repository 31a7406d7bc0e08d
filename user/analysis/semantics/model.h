/* SPDX-License-Identifier: MIT */
/* The flows of one instruction, of any architecture. */
#ifndef TIPTOE_MODEL_H
#define TIPTOE_MODEL_H

#include <sys/param.h>

#include "analysis/semantics/arm64_flows.h"
#include "arch/arch.h"

/*
 * Replaces @flows with those of @record, an instruction. @sve is its thread's, zeroed at first.
 *
 * They are checked against the record: if they leave out a byte that changed, or the instruction is not
 * understood, this returns false, and what the record shows to have changed is FLOW_UNMODELLED.
 * What a system call reads and writes is left to the caller.
 */
bool model_flows(const struct arch *arch, const struct qbdt_record *record, struct sve_state *sve,
		 struct flows *flows);

/* Adds a flow of @kind for each register and flag that differs between two states. */
void model_differences(const struct arch *arch, const struct qbdt_state *old,
		       const struct qbdt_state *new, enum flow_kind kind, struct flows *flows);

/* The state after @record. */
void model_state_after(const struct qbdt_record *record, struct qbdt_state *state);

#define COVERED_FLAGS (TAINT_FLAGS / 8)

/* A bit for each location that a trace has a value for. */
struct coverage {
	uint8_t regs[COVERED_FLAGS + 1];
	uint16_t vectors[QBDT_VECTORS];
};

/* Sets the bits of the locations that @flows write. */
static inline void model_cover(const struct flows *flows, struct coverage *coverage)
{
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++) {
		unsigned int mask = (1U << MIN(f->size, 16)) - 1, at = f->to % MAX_VECTOR_BYTES;

		if (f->to < TAINT_BRANCH)
			coverage->regs[f->to / 8] |= mask << f->to % 8;
		else if (f->to >= TAINT_VECTORS && f->to < TAINT_PREDICATES && at < 16)
			coverage->vectors[(f->to - TAINT_VECTORS) / MAX_VECTOR_BYTES] |= mask << at;
	}
}

#endif
