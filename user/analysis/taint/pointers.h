/* SPDX-License-Identifier: MIT */
/*
 * Keeps the history of an address out of what does not depend on it. The difference of two
 * pointers with one base comes from what was added to them since, nothing spreads through the
 * stack pointer, and what an allocator returns is new.
 */
#ifndef TIPTOE_POINTERS_H
#define TIPTOE_POINTERS_H

#include "analysis/taint/memory_values.h"
#include "analysis/taint/offsets.h"
#include "trace/cursor.h"

#define POINTERS_IN_VECTOR 8

/* A thread's. Starts zeroed. */
struct pointer_registers {
	uint64_t general[QBDT_MAX_SLOTS], vectors[QBDT_VECTORS][POINTERS_IN_VECTOR];
	uint64_t last_read;
	uint64_t allocator_sp; /* at the entry of the one that is running, or 0 */
};

/* Which writes of the stack pointer keep their other inputs. */
enum sp_inputs {
	SP_TAKES_NOTHING,
	SP_TAKES_NEW_STACKS,
	SP_TAKES_ALL,
};

struct pointers;

struct pointers *pointers_create(const struct cursor *cursor, struct memory_values *values,
				 bool follows_addresses, enum sp_inputs sp_inputs);
void pointers_destroy(struct pointers *pointers);

/* Rewrites the flows of an instruction. pointers_store() must follow, after its writes. */
void pointers_rewrite(struct pointers *pointers, struct pointer_registers *registers,
		      const struct qbdt_record *record, struct flows *flows);
void pointers_store(struct pointers *pointers);

/* For flows that are no instruction's. */
void pointers_overwrite(struct pointer_registers *registers, const struct flows *flows);

#endif
