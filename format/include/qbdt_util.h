/* SPDX-License-Identifier: MIT */
/* libqbdt: what another format needs, to give the same records and errors. It is not installed. */
#ifndef QBDT_UTIL_H
#define QBDT_UTIL_H

#include <string.h>

#include "qbdt.h"

/* Fills @error and returns -1. */
int qbdt_fail(struct qbdt_error *error, enum qbdt_error_code code, uint64_t offset,
	      const char *format, ...) __attribute__((format(printf, 4, 5)));

/* The same for errno, with the message "@action: what errno means". */
int qbdt_fail_errno(struct qbdt_error *error, uint64_t offset, const char *action);

static inline uint8_t *put64(uint8_t *at, uint64_t value)
{
	memcpy(at, &value, sizeof(value));
	return at + sizeof(value);
}

static inline uint64_t get64(const void *at)
{
	uint64_t value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static inline uint32_t get32(const void *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static inline uint16_t get16(const uint8_t *at)
{
	return at[0] | at[1] << 8;
}

/* LEB128. Returns the end. */
static inline void *put_leb128(void *at, uint64_t number)
{
	uint8_t *to = at;

	for (; number >= 0x80; number >>= 7)
		*to++ = number | 0x80;
	*to++ = number;
	return to;
}

/* Makes a difference small on either side of 0. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Under emulation a count of trailing zeros is a call, and one of leading zeros is not. */
static inline uint64_t lowest_bit(uint64_t mask)
{
	return 63 - __builtin_clzll(mask ^ (mask - 1));
}

/* On x86-64 the nibble is SF, ZF, CF and OF, and an anchor has them only in this register. */
#define RFLAGS_SLOT 17

static inline uint8_t nzcv_from_rflags(uint64_t rflags)
{
	return (rflags >> 4 & 0xc) | (rflags & 1) << 1 | (rflags >> 11 & 1);
}

static inline void qbdt_apply_inst(struct qbdt_state *state, const struct qbdt_inst *inst)
{
	size_t i = 0;

	for (uint64_t mask = inst->reg_mask; mask; mask &= mask - 1)
		state->regs[__builtin_ctzll(mask)] = inst->regs[i++];
	i = 0;
	for (uint32_t mask = inst->vector_mask; mask; mask &= mask - 1)
		state->vectors[__builtin_ctz(mask)] = inst->vectors[i++];
	state->nzcv = inst->nzcv;
}

#endif
