/* SPDX-License-Identifier: MIT */
/* The flows of AArch64 instructions, from their encodings. Field names are the Arm manual's. */
#ifndef TIPTOE_ARM64_FLOWS_H
#define TIPTOE_ARM64_FLOWS_H

#include "analysis/semantics/flows.h"
#include "isa/a64/a64_fields.h"

/* What a trace does not hold about a thread, as far as its instructions have shown it. */
struct sve_state {
	bool in_use; /* so vectors may hold more than 16 bytes */
	unsigned int length; /* of a vector in bytes, or 0 if unknown */
};

/* Adds the flows of @inst to @flows. Returns false if it is not modelled. */
bool arm64_flows(const struct qbdt_inst *inst, const struct qbdt_state *before,
		 struct sve_state *sve, struct flows *flows);

/* The rest is for the arm64*.c files. */

#define FFR 16

struct decoding {
	uint32_t code;
	const struct qbdt_inst *inst;
	const struct qbdt_state *before;
	struct sve_state *sve;
	struct flows *out;
};

bool arm64_immediate(const struct decoding *d);
bool arm64_register(const struct decoding *d);
bool arm64_memory(const struct decoding *d);
bool arm64_float(const struct decoding *d);
bool arm64_crypto(const struct decoding *d);
bool arm64_simd(const struct decoding *d);
bool arm64_simd_move(const struct decoding *d);
bool arm64_sve(const struct decoding *d);
bool arm64_sve_memory(const struct decoding *d);

/* After the flows of a vector instruction: where its inputs cancel, makes the result a constant. */
void arm64_drop_cancelled(const struct decoding *d);

/* The flags that @condition tests flow into @to. */
void arm64_condition_flows(const struct decoding *d, unsigned int condition, uint64_t to,
			   unsigned int size);

/* ccmp and fccmp. @m may be TAINT_ZERO. */
void arm64_conditional_compare(const struct decoding *d, uint64_t n, uint64_t m, unsigned int size);

/* Adds or removes the signature of the pointer in @loc. */
void arm64_sign(const struct decoding *d, uint64_t loc, uint64_t modifier);

/* Completes the write of a vector register, which clears the rest of it. */
void arm64_end_vector(const struct decoding *d, unsigned int number);

/* zip, uzp and trn, by bits 12 to 10 of the Advanced SIMD encoding. */
void arm64_permute(const struct decoding *d, unsigned int opcode, unsigned int lane,
		   unsigned int size);

/* The accesses of one direction. They are adjacent, but for SVE's. */
struct arm64_transfer {
	uint64_t loc, size;
};

struct arm64_transfer arm64_transfer(const struct decoding *d, enum qbdt_direction direction);

static inline unsigned int field(const struct decoding *d, unsigned int high, unsigned int low)
{
	return a64_bits(d->code, high, low);
}

static inline bool bit(const struct decoding *d, unsigned int at)
{
	return a64_bit(d->code, at);
}

static inline bool matches(const struct decoding *d, uint32_t mask, uint32_t pattern)
{
	return a64_matches(d->code, mask, pattern);
}

/* Where the numbers of registers are in an instruction. */
enum operand {
	RD = 0,
	RN = 5,
	RA = 10,
	RM = 16
};

static inline unsigned int number_at(const struct decoding *d, enum operand operand)
{
	return field(d, operand + 4, operand);
}

static inline uint64_t x_loc(unsigned int number)
{
	return number == A64_ZR ? TAINT_ZERO : reg_loc(number);
}

static inline uint64_t x_at(const struct decoding *d, enum operand operand)
{
	return x_loc(number_at(d, operand));
}

static inline uint64_t x_or_sp_at(const struct decoding *d, enum operand operand)
{
	return reg_loc(number_at(d, operand));
}

static inline uint64_t x_value(const struct decoding *d, enum operand operand)
{
	return number_at(d, operand) == A64_ZR ? 0 : d->before->regs[number_at(d, operand)];
}

static inline uint64_t v_at(const struct decoding *d, enum operand operand)
{
	return vector_loc(number_at(d, operand));
}

static inline const uint8_t *v_bytes(const struct decoding *d, enum operand operand)
{
	return (const uint8_t *)&d->before->vectors[number_at(d, operand)];
}

/* A predicate has a location for each byte of a vector. */
static inline uint64_t predicate_loc(unsigned int number)
{
	return TAINT_PREDICATES + number * (uint64_t)MAX_VECTOR_BYTES;
}

static inline unsigned int sve_bytes(const struct decoding *d)
{
	return d->sve->length ? d->sve->length : MAX_VECTOR_BYTES;
}

static inline void flags_from(const struct decoding *d, uint64_t from, unsigned int size)
{
	flow_mix(d->out, TAINT_FLAGS, 4, from, size);
}

#endif
