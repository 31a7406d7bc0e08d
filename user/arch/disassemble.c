// SPDX-License-Identifier: MIT
#include "arch/disassemble.h"

#include <capstone/capstone.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define CACHE_BITS 16

struct cached {
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], size;
	char *strings; /* the mnemonic, and then the text */
	struct disassembly result;
};

struct disassembler {
	const struct arch *arch;
	int mode;
	csh capstone;
	cs_insn *decoded;
	struct cached **cache; /* filled as needed, so a short command touches few pages */
};

struct disassembler *disassembler_create(const struct arch *arch)
{
	return xmemdup(&(struct disassembler){ .arch = arch }, sizeof(struct disassembler));
}

static void close_capstone(struct disassembler *disassembler)
{
	if (!disassembler->decoded)
		return;
	cs_free(disassembler->decoded, 1);
	cs_close(&disassembler->capstone);
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	for (size_t i = 0; disassembler->cache && i < 1 << CACHE_BITS; i++) {
		if (!disassembler->cache[i])
			continue;
		free(disassembler->cache[i]->strings);
		free(disassembler->cache[i]);
	}
	close_capstone(disassembler);
	free(disassembler->cache);
	free(disassembler);
}

static void set_mode(struct disassembler *disassembler, int mode)
{
	close_capstone(disassembler);
	/* Every architecture is linked in, so only memory can be lacking. */
	if (cs_open(disassembler->arch->capstone_arch, mode, &disassembler->capstone) ||
	    !(disassembler->decoded = cs_malloc(disassembler->capstone)))
		out_of_memory();
	disassembler->mode = mode;
}

static void decode(struct disassembler *disassembler, struct cached *entry)
{
	char bytes[QBDT_MAX_CODE * sizeof("0x00, ")] = "";
	const char *mnemonic = entry->size ? ".byte" : "(no code)", *operands = bytes;
	const struct arch_spelling spelling =
		arch_spell(disassembler->arch, entry->code, entry->size);
	const struct arch_control control =
		disassembler->arch->control(entry->pc, entry->code, entry->size);
	const uint8_t *code = spelling.code;
	size_t size = spelling.size, length;
	uint64_t pc = entry->pc + entry->size - size;

	if (!disassembler->decoded || disassembler->mode != spelling.capstone_mode)
		set_mode(disassembler, spelling.capstone_mode);
	if (size &&
	    cs_disasm_iter(disassembler->capstone, &code, &size, &pc, disassembler->decoded)) {
		mnemonic = disassembler->decoded->mnemonic;
		operands = disassembler->decoded->op_str;
		/* Capstone does not cut the target of a short jump. */
		if (control.is_direct &&
		    spelling.capstone_mode != disassembler->arch->capstone_mode) {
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

const struct disassembly *disassemble(struct disassembler *disassembler, uint64_t pc,
				      const void *code, size_t size)
{
	struct cached **slot, *entry;

	if (!disassembler->cache)
		disassembler->cache = xcalloc(1 << CACHE_BITS, sizeof(struct cached *));
	slot = &disassembler->cache[pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
	entry = *slot = *slot ?: xcalloc(1, sizeof(*entry));
	if (!entry->strings || entry->pc != pc || entry->size != size ||
	    (size && memcmp(entry->code, code, size) != 0)) {
		entry->pc = pc;
		entry->size = size;
		if (size)
			memcpy(entry->code, code, size);
		decode(disassembler, entry);
	}
	return &entry->result;
}
