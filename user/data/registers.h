/* SPDX-License-Identifier: MIT */
/* The names of registers, and their cells. */
#ifndef TIPTOE_REGISTERS_H
#define TIPTOE_REGISTERS_H

#include "arch/arch.h"
#include "data/flows.h"

#define MAX_REGISTER_NAME 16

struct named_register {
	char name[MAX_REGISTER_NAME];
	uint64_t cell, size;
};

/* Takes any of a register's usual names, such as w0, lr, q3, al or nzcv, in either case. */
bool register_called(const struct arch *arch, const char *name, struct named_register *reg);

/* Whether it is a whole general register. */
bool register_is_address(const struct arch *arch, const struct named_register *reg);

/* The whole register that holds @cell. Returns false if there is none. */
bool register_holding(const struct arch *arch, uint64_t cell, struct named_register *reg);

#endif
