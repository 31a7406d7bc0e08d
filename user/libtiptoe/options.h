/* SPDX-License-Identifier: MIT */
/* From the caller's options to the recorder's: defaults, limits, and what does not go together. */
#ifndef TIPTOE_OPTIONS_H
#define TIPTOE_OPTIONS_H

#include "libtiptoe/tiptoe.h"
#include "record/record.h"

/* Copies all that @given points to. Reports what is wrong and returns -1. Destroy it either way. */
int options_init(struct record_options *options, const struct tiptoe_options *given);
void options_destroy(struct record_options *options);

/* How many kinds of target they name. None means the caller's own code. */
int options_count_targets(const struct record_options *options);

#endif
