/* SPDX-License-Identifier: GPL-2.0-only */
/* The calling thread's vector registers. They can be read wherever they are. Context: Any. */
#ifndef TIPTOE_VECTORS_H
#define TIPTOE_VECTORS_H

#include "isa/a64/a64.h"

void tiptoe_read_vectors(struct a64_vectors *vectors);

/* @vectors are the same thread's, just read. Returns false in streaming mode. */
bool tiptoe_read_sve(struct a64_sve *sve, const struct a64_vectors *vectors);

/*
 * Each loads the registers in its masks, as the target's own loads would. Bit 16 of @predicates is FFR.
 * Context: Interrupts off, and the registers live.
 */
void tiptoe_write_vectors(const struct a64_vectors *vectors, u32 mask);
void tiptoe_write_sve(const struct a64_sve *sve, u32 mask, u32 predicates);

#endif
