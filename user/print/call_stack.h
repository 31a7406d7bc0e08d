/* SPDX-License-Identifier: MIT */
/* The calls that are open at an instruction. */
#ifndef TIPTOE_CALL_STACK_H
#define TIPTOE_CALL_STACK_H

#include "state/timeline.h"

/* An object for each, innermost first. @pc is that of instruction @n. */
json_t *call_stack_json(struct timeline *timeline, uint64_t n, uint64_t pc);

/* For a trace that a signal ended: the signal, its place and the stack. NULL if it is not known. */
json_t *call_stack_of_crash(const struct cursor *cursor);

/* Takes that array, or NULL. */
void call_stack_print(const json_t *stack);

#endif
