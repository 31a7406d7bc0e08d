/* SPDX-License-Identifier: MIT */
/* Where a LOC is in a trace. That depends on the moment, as libraries come and go. */
#ifndef TIPTOE_LOC_H
#define TIPTOE_LOC_H

#include "read/selection.h"

struct loc {
	uint64_t addr; /* at run time, without a tag */
	uint64_t size; /* BYTES if given; else the symbol's, if it is named exactly; else 0 */
	struct module *module; /* NULL for a bare address */

	/* One for each time that a module is loaded which has it. They last as long as the trace. */
	const struct loc *instances;
	size_t instance_count;
	bool names_module;
};

/* These four return -1 after reporting why not. BYTES is from 1 to @max_size. */

/* LOC, for the whole trace. @loc is then the first of its instances. */
int loc_parse(struct replay *trace, const char *text, struct loc *loc);

/* The same for LOC[/BYTES]. */
int loc_parse_sized(struct replay *trace, const char *text, uint64_t max_size, struct loc *loc);

/* LOC[/BYTES], which may begin with a register, before the instruction @now that the trace is at. */
int loc_parse_at(struct replay *trace, const struct qbdt_record *now, const char *text,
		 uint64_t max_size, struct loc *loc);

/* The same before the first instruction of @selection. It leaves the trace at its start. */
int loc_parse_before(struct replay *trace, struct selection selection, const char *text,
		     uint64_t max_size, struct loc *loc);

bool loc_has_register(const struct arch *arch, const char *text);

/* Where @loc is for code that runs in @module now, which may be NULL. UINT64_MAX for nowhere. */
uint64_t loc_address_in(const struct loc *loc, const struct places *places,
			const struct module *module);

/* Whether any of the @size bytes at @addr is now one of @loc's. */
bool loc_overlaps(const struct loc *loc, const struct places *places, uint64_t addr, uint64_t size);

/* After reporting that no code ran at @loc: adds a hint, if it looks like an address of Ghidra's. */
void loc_hint_at_miss(const struct loc *loc);

#endif
