/* SPDX-License-Identifier: MIT */
/* From the caller's options to the recorder's: defaults, limits, and what does not go together. */
#ifndef TIPTOE_OPTIONS_H
#define TIPTOE_OPTIONS_H

#include "libtiptoe/tiptoe.h"
#include "record/record.h"

/* Copies all that @given points to. Reports what is wrong and returns -1. Destroy it either way. */
int options_init(struct record_options *options, const struct tiptoe_options *given);
void options_destroy(struct record_options *options);

bool options_have_target(const struct record_options *options);

#endif
