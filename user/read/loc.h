/* SPDX-License-Identifier: MIT */
/*
 * A place as a user types it: 0xADDRESS, symbol, symbol+0xOFFSET, MODULE:symbol or
 * MODULE+0xOFFSET. A C++ symbol may be mangled or not, with or without its parameters.
 */
#ifndef TIPTOE_LOC_H
#define TIPTOE_LOC_H

#include "read/replay.h"

struct loc {
	uint64_t addr; /* at run time, without a tag */
	uint64_t size; /* BYTES if given; else the symbol's, if it is named exactly; else 0 */
	struct module *module; /* NULL for a bare address */
};

/* Both work at any position in the trace, and return -1 after reporting why not. */
int loc_parse(const struct replay *trace, const char *text, struct loc *loc);

/* LOC[/BYTES], with BYTES from 1 to @max_size. */
int loc_parse_sized(const struct replay *trace, const char *text, uint64_t max_size,
		    struct loc *loc);

/* After reporting that no code ran at @loc: adds a hint, if it looks like an address of Ghidra's. */
void loc_hint_at_miss(const struct loc *loc);

#endif
