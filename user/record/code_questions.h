/* SPDX-License-Identifier: MIT */
/* For an architecture whose module does not decode instructions. */
#ifndef TIPTOE_CODE_QUESTIONS_H
#define TIPTOE_CODE_QUESTIONS_H

#include "record/source.h"

/* Answers the TIPTOE_ASK_ACCESSES in @chunk, if there is one. Reports a failure and returns -1. */
#ifdef __x86_64__
int code_questions_answer(struct source *source, const struct tiptoe_chunk *chunk);
#else
#define code_questions_answer(source, chunk) 0
#endif

#endif
