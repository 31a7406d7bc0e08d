/* SPDX-License-Identifier: MIT */
/* For an architecture whose module does not decode instructions. */
#ifndef TIPTOE_DECODE_UPCALL_H
#define TIPTOE_DECODE_UPCALL_H

#include "record/sources/source.h"

/* Answers the TIPTOE_UPCALL_DECODE in @chunk, if there is one. Reports a failure and returns -1. */
#ifdef __x86_64__
int decode_upcall_reply(struct source *source, const struct tiptoe_chunk *chunk);
#else
#define decode_upcall_reply(source, chunk) 0
#endif

#endif
