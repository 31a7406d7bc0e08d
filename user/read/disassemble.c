// SPDX-License-Identifier: MIT
#include "read/disassemble.h"

#include <capstone/capstone.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

#define CACHE_BITS 16

struct cached {
	const struct arch *arch;
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], size;
	char *strings; /* the mnemonic, and then the text */
	struct disassembly result;
};

static struct {
	const struct arch *arch;
	int mode;
	csh capstone;
	cs_insn *decoded;
	struct cached cache[1 << CACHE_BITS];
} disassembler;

static void turn_to(const struct arch *arch, int mode)
{
	if (disassembler.decoded) {
		cs_free(disassembler.decoded, 1);
		cs_close(&disassembler.capstone);
	}
	/* Every architecture is linked in, so only memory can be lacking. */
	if (cs_open(arch->capstone_arch, mode, &disassembler.capstone) ||
	    !(disassembler.decoded = cs_malloc(disassembler.capstone)))
		out_of_memory();
	disassembler.arch = arch;
	disassembler.mode = mode;
}

static void decode(struct cached *entry)
{
	char bytes[QBDT_MAX_CODE * sizeof("0x00, ")] = "";
	const char *mnemonic = entry->size ? ".byte" : "(no code)", *operands = bytes;
	const struct arch_spelling spelling = arch_spell(entry->arch, entry->code, entry->size);
	const struct arch_control control =
		entry->arch->control(entry->pc, entry->code, entry->size);
	const uint8_t *code = spelling.code;
	size_t size = spelling.size, length;
	uint64_t pc = entry->pc + entry->size - size;

	if (disassembler.arch != entry->arch || disassembler.mode != spelling.capstone_mode)
		turn_to(entry->arch, spelling.capstone_mode);
	if (size &&
	    cs_disasm_iter(disassembler.capstone, &code, &size, &pc, disassembler.decoded)) {
		mnemonic = disassembler.decoded->mnemonic;
		operands = disassembler.decoded->op_str;
		/* Capstone does not cut the target of a short jump. */
		if (control.is_direct && spelling.capstone_mode != entry->arch->capstone_mode) {
			snprintf(bytes, sizeof(bytes), "0x%" PRIx64, control.target);
			operands = bytes;
		}
	} else {
		size = entry->size;
		for (size_t i = 0, at = 0; i < size; i++)
			at += snprintf(bytes + at, sizeof(bytes) - at, "%s0x%02x", i ? ", " : "",
				       entry->code[i]);
	}
	length = strlen(mnemonic);
	free(entry->strings);
	entry->strings =
		xasprintf("%s%c%s%s%s", mnemonic, 0, mnemonic, *operands ? " " : "", operands);
	entry->result.size = entry->size - size;
	entry->result.mnemonic = entry->strings;
	entry->result.text = entry->strings + length + 1;
	entry->result.operands = entry->result.text + length + !!*operands;
}

const struct disassembly *disassemble(const struct arch *arch, uint64_t pc, const void *code,
				      size_t size)
{
	struct cached *entry =
		&disassembler.cache[pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];

	if (entry->arch != arch || entry->pc != pc || entry->size != size ||
	    (size && memcmp(entry->code, code, size) != 0)) {
		entry->arch = arch;
		entry->pc = pc;
		entry->size = size;
		if (size)
			memcpy(entry->code, code, size);
		decode(entry);
	}
	return &entry->result;
}
