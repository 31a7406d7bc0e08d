/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the calling thread's vector registers, wherever they are. Any context; changes nothing. */
#ifndef TIPTOE_VECTORS_H
#define TIPTOE_VECTORS_H

#include "a64.h"

void tiptoe_read_vectors(struct a64_vectors *vectors);

/* @vectors are the same thread's, just read. Returns false in streaming mode. */
bool tiptoe_read_sve(struct a64_sve *sve, const struct a64_vectors *vectors);

#endif
