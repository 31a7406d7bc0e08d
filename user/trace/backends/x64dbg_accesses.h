/* SPDX-License-Identifier: MIT */
/* x64dbg records whole words, changed or not. An instruction's bytes give width and direction. */
#ifndef TIPTOE_X64DBG_ACCESSES_H
#define TIPTOE_X64DBG_ACCESSES_H

#include "trace/backends/x64dbg_blocks.h"

enum x64dbg_misfit {
	X64DBG_LACKS_WRITES = 1 << 0, /* the instruction writes memory that the entries leave out */
	X64DBG_HAS_STRAYS = 1 << 1, /* an entry is for none of its operands */
};

struct operand_decoder;

struct operand_decoder *operand_decoder_create(const struct arch *arch);
void operand_decoder_destroy(struct operand_decoder *decoder);

/*
 * Fills an access for each of the @entries, of which @inst has the count; their values point into
 * @entries. Returns enum x64dbg_misfit.
 */
unsigned int x64dbg_find_accesses(struct operand_decoder *decoder, const struct qbdt_inst *inst,
				  const struct qbdt_state *before,
				  const struct memory_word *entries, struct qbdt_access *accesses);

#endif
