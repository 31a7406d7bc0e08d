/* SPDX-License-Identifier: MIT */
/* The grammar of a LOC, for recording and reading alike. docs/reference/names.md describes it. */
#ifndef TIPTOE_LOC_PARSER_H
#define TIPTOE_LOC_PARSER_H

#include <stdbool.h>
#include <stdint.h>

/* What Ghidra adds to the addresses of a file that can be loaded anywhere. */
#define GHIDRA_BASE 0x100000

/* How an address is spelled that a disassembler has shown. */
enum shown_as {
	SHOWN_NOT,
	SHOWN_AS_NUMBER, /* 38F0h */
	SHOWN_AS_LABEL, /* sub_38F0 */
	SHOWN_BY_GHIDRA, /* FUN_001038f0 */
};

/*
 * @offset from @symbol, from @module's ELF address 0, or with neither from run-time address 0.
 * NAME+OFFSET could mean either, so it has NAME as both, and @is_either.
 */
struct loc_syntax {
	char *module, *symbol;
	bool is_either;
	uint64_t offset;

	/* What @symbol stands for, unless there is such a symbol. */
	enum shown_as shown_as;
	uint64_t shown;
};

/* Returns NULL, or what is wrong with @text. Free *@syntax either way. */
const char *loc_parse(const char *text, struct loc_syntax *syntax);
void loc_syntax_free(struct loc_syntax *syntax);

/* Cuts /BYTES off @text, and returns BYTES. NULL if there is none. */
char *loc_cut_size(char *text);

/* Cuts any +OFFSET or -OFFSET off @text, and sets *@offset to their sum. False if there is none. */
bool loc_cut_offset(char *text, uint64_t *offset);

/* The ELF address that @syntax shows, in a module with ELF addresses from @start to @end. */
bool loc_shown_in(const struct loc_syntax *syntax, uint64_t start, uint64_t end, uint64_t *addr);

#endif
