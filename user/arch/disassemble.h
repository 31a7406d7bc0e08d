/* SPDX-License-Identifier: MIT */
/* Instructions as text. Recent ones are cached, so a loop costs little. */
#ifndef TIPTOE_DISASSEMBLE_H
#define TIPTOE_DISASSEMBLE_H

#include "arch/arch.h"

struct disassembly {
	const char *mnemonic; /* "ldr" or "rep movsb"; ".byte" if undefined; "(no code)" */
	const char *operands; /* "x0, [x1]", or ""; a direct branch has its run-time target */
	const char *text; /* both together */
	size_t size; /* of the bytes that were understood; 0 if undefined */
};

/* It costs nothing until it is used, and belongs to one thread at a time. */
struct disassembler *disassembler_create(const struct arch *arch);
void disassembler_destroy(struct disassembler *disassembler);

/* The result lasts until the next call. @size is at most QBDT_MAX_CODE, and may be 0. */
const struct disassembly *disassemble(struct disassembler *disassembler, uint64_t pc,
				      const void *code, size_t size);

#endif
