/* SPDX-License-Identifier: MIT */
/* Runs code of this process with given registers, as tiptoe_run_at() describes. */
#ifndef TIPTOE_ENTER_H
#define TIPTOE_ENTER_H

#include "qbdt.h"

/* Returns the result register, once the code has come to the address below. Spoils @state. */
uint64_t enter_code(uint64_t pc, struct qbdt_state *state);
uint64_t enter_return_address(void);

#endif
