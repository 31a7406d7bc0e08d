/* SPDX-License-Identifier: MIT */
/*
 * The flows of x86 instructions, in both widths. Capstone names the operands; what is done with
 * each is our own table, because its read and write sets have holes.
 */
#ifndef TIPTOE_X86_FLOWS_H
#define TIPTOE_X86_FLOWS_H

#include "analysis/semantics/flows.h"
#include "arch/arch.h"
#include "arch/x86.h"

/* Adds the flows of @inst to @flows. Returns false if it is not modelled. */
bool x86_flows(const struct arch *arch, const struct qbdt_inst *inst,
	       const struct qbdt_state *before, struct flows *flows);

/* For an instruction that is not modelled: adds what it wrote that no trace shows. */
void x86_unseen_writes(const struct arch *arch, const struct qbdt_inst *inst, struct flows *flows);

/* From the flags register to a bit for each enum flag. */
unsigned int x86_flags(uint64_t eflags);

/* The rest is for the x86*.c files. */

#define X86_MAX_OPERANDS 4
#define XMM 16
#define ZMM 64
#define STATUS_FLAGS FLAG_DIRECTION /* the number of those before it */

/* Registers, by their numbers in an instruction. */
enum {
	AX,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI
};

struct x86_operand {
	uint64_t loc; /* TAINT_ZERO for an immediate */
	uint64_t value; /* of an immediate */
	uint64_t base, index; /* the locations of an address's registers, or TAINT_ZERO */
	unsigned int scale;
	unsigned int size;
};

struct x86_step {
	const struct qbdt_inst *inst;
	const struct qbdt_state *before;
	struct flows *out;
	unsigned int word; /* 4 or 8 */
	unsigned int address_size, stack_size; /* of an address, and of what a push moves */
	unsigned int condition; /* the opcode's low bits */
	unsigned int detail; /* from its row of the table */
	bool repeats, has_vex; /* or EVEX */
	bool zeroes; /* the lanes that @mask leaves out */
	uint64_t mask; /* the location of its AVX-512 mask register, or TAINT_ZERO */
	unsigned int count;
	struct x86_operand operands[X86_MAX_OPERANDS]; /* the destination first */
};

struct x86_row {
	const char *names; /* with spaces between; a vector instruction's without its "v" */
	bool (*model)(const struct x86_step *s);
	unsigned int detail;
};

/* Each ends with an empty row. */
extern const struct x86_row x86_move_rows[], x86_arithmetic_rows[], x86_state_rows[];
extern const struct x86_row x86_vector_rows[], x86_permute_rows[], x86_mask_rows[];
extern const struct x86_row x86_masked_rows[]; /* for the instructions that have a @mask */

/* What @operand holds before the instruction. Returns false if the trace does not say. */
bool x86_value(const struct x86_step *s, const struct x86_operand *operand, void *bytes);

/* Completes the write of @operand, with the zeros that the processor puts above it. */
bool x86_end(const struct x86_step *s, const struct x86_operand *operand);

/* The flags that the instruction's condition tests flow into @to. */
void x86_condition_flows(const struct x86_step *s, uint64_t to, unsigned int size);

static inline struct x86_operand x86_register(unsigned int number, unsigned int size)
{
	return (struct x86_operand){ .loc = reg_loc(x64_slot(number)), .size = size };
}

static inline uint64_t x86_loc(unsigned int number)
{
	return reg_loc(x64_slot(number));
}

static inline bool x86_is_vector(const struct x86_operand *operand)
{
	return operand->loc >= TAINT_VECTORS && operand->loc < TAINT_PREDICATES;
}

static inline bool x86_is_mask(const struct x86_operand *operand)
{
	return operand->loc >= TAINT_PREDICATES && operand->loc < TAINT_MEMORY;
}

#endif
