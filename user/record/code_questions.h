/* SPDX-License-Identifier: MIT */
/* For an architecture whose module does not decode instructions. Elsewhere the function is NULL. */
#ifndef TIPTOE_CODE_QUESTIONS_H
#define TIPTOE_CODE_QUESTIONS_H

#include "record/source.h"

/* Answers the TIPTOE_ASK_ACCESSES in @chunk, if there is one. Reports a failure and returns -1. */
__attribute__((weak)) int code_questions_answer(struct source *source,
						const struct tiptoe_chunk *chunk);

#endif
