/* SPDX-License-Identifier: MIT */
/* The flows of one instruction, of any architecture. */
#ifndef TIPTOE_MODEL_H
#define TIPTOE_MODEL_H

#include "arch/arch.h"
#include "data/arm64.h"

/*
 * Replaces @flows with those of @record, an instruction. @sve is its thread's, zeroed at first.
 *
 * They are held to the record: if they leave out a byte that changed, or the instruction is not
 * understood, this returns false, and what the record shows to have changed is FLOW_UNMODELLED.
 * What a system call reads and writes is left to the caller.
 */
bool model_flows(const struct arch *arch, const struct qbdt_record *record, struct sve_state *sve,
		 struct flows *flows);

/* Adds a flow of @kind for each register and flag that differs between two states. */
void model_differences(const struct arch *arch, const struct qbdt_state *old,
		       const struct qbdt_state *new, enum flow_kind kind, struct flows *flows);

/* Bit N is enum flag N. */
unsigned int model_flags(const struct arch *arch, const struct qbdt_state *state);

/* The state after @record. */
void model_state_after(const struct qbdt_record *record, struct qbdt_state *state);

#endif
