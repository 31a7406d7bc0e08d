/* SPDX-License-Identifier: MIT */
/* A number for each recent instruction, so that its text need be looked at only once. */
#ifndef TIPTOE_MEMO_H
#define TIPTOE_MEMO_H

#include <string.h>

#include "qbdt.h"

#define MEMOS (1 << 15)

struct memo {
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], code_size;
	int value;
};

/* From a table of MEMOS. Sets *@is_new if the value is still to be filled in. */
static inline struct memo *memo_of(struct memo *table, const struct qbdt_inst *inst, bool *is_new)
{
	struct memo *memo = &table[(inst->pc ^ inst->pc >> 2) % MEMOS];

	*is_new = memo->pc != inst->pc || memo->code_size != inst->code_size ||
		  (inst->code_size && memcmp(memo->code, inst->code, inst->code_size) != 0);
	if (*is_new) {
		*memo = (struct memo){ .pc = inst->pc, .code_size = inst->code_size };
		if (inst->code_size)
			memcpy(memo->code, inst->code, inst->code_size);
	}
	return memo;
}

#endif
