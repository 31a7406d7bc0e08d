/* SPDX-License-Identifier: MIT */
/* How Go's code is told from other code, with symbols or without. */
#ifndef TIPTOE_GOLANG_H
#define TIPTOE_GOLANG_H

#include "trace/cursor.h"

/* The register that Go keeps its goroutine in. */
uint64_t golang_goroutine(const struct arch *arch, const struct qbdt_state *state);

/* Whether a function that begins with @inst checks the size of a goroutine's stack. */
bool golang_is_prologue(const struct arch *arch, const struct qbdt_inst *inst);

/* A guess for code that nothing was seen to call. @symbol may be NULL. */
bool golang_seems_to_run(const struct arch *arch, uint64_t goroutine, uint64_t sp,
			 const struct symbol *symbol);

/* Whether its arguments and results are on the stack, as those of Go's assembly are. */
bool golang_uses_stack(const struct symbol *symbol);

/* Fills in FRAME_MAX_ARGS. */
void golang_read_args(const struct arch *arch, const struct qbdt_state *state, uint64_t *args);

#endif
