/* SPDX-License-Identifier: MIT */
/* Checks the handlers of vector instructions against what a CPU does with them. */
#ifndef VECTORS_H
#define VECTORS_H

#include "differential.h"
#include "isa/a64/a64_run.h"

struct controls {
	u32 fpcr;
	u32 fpsr;
};

/* vector_states.c */
void draw_everything(struct trial *trial, u32 vl);
/* Draws anew the registers that trial->code may name. */
struct controls draw_operands(struct trial *trial);

/* check_vectors.c: returns whether @handler took the trial. Exits if it was wrong, or left a mark. */
bool compare_with_cpu(a64_handler handler, struct trial *trial, struct controls controls);

static inline bool is_sve(u32 code)
{
	return a64_bits(code, 28, 25) == 2;
}

static inline bool is_sve_access(u32 code)
{
	return is_sve(code) && a64_bit(code, 31);
}

static inline u8 *z_of(struct a64_sve *sve, u32 reg)
{
	return sve->bytes + (size_t)reg * sve->vl;
}

static inline u8 *p_of(struct a64_sve *sve, u32 reg)
{
	return z_of(sve, 32) + (size_t)reg * (sve->vl / 8);
}

#endif
