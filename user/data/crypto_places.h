/* SPDX-License-Identifier: MIT */
/* For --crypto: from the signs of algorithms to the places where they ran. */
#ifndef TIPTOE_CRYPTO_PLACES_H
#define TIPTOE_CRYPTO_PLACES_H

#include "data/find.h"

struct crypto_places *crypto_places_new(struct search *search);

/* @index is that of the word in the signature. For an instruction, which counts each time, it is -1. */
void crypto_places_add(struct crypto_places *places, const struct qbdt_record *record,
		       size_t signature, int index);

/* Prints them, and frees @places. */
void crypto_places_finish(struct crypto_places *places);

#endif
