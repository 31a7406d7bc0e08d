/* SPDX-License-Identifier: MIT */
/* Every table of the interpreter's vector forms, for tests that go through their rows. */
#ifndef VECTOR_TABLES_H
#define VECTOR_TABLES_H

#include "isa/a64/a64_vec.h"

static const struct a64_form *const vector_tables[] = {
	a64_copy_forms,	  a64_move_forms,	  a64_integer_forms,	  a64_shift_forms,
	a64_crypto_forms, a64_scalar_float_forms, a64_vector_float_forms, a64_sve_forms,
};

#endif
