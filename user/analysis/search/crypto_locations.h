/* SPDX-License-Identifier: MIT */
/* For --crypto: from the signs of algorithms to the locations where they ran. */
#ifndef TIPTOE_CRYPTO_LOCATIONS_H
#define TIPTOE_CRYPTO_LOCATIONS_H

#include "analysis/search/find.h"

struct crypto_locations *crypto_locations_new(struct search *search);

/* @index is that of the word in the signature. For an instruction, which counts each time, it is -1. */
void crypto_locations_add(struct crypto_locations *locations, const struct qbdt_record *record,
			  size_t signature, int index);

/* Gives them as matches, and frees @locations. */
void crypto_locations_finish(struct crypto_locations *locations);

#endif
