/* SPDX-License-Identifier: MIT */
/* Where a LOC is in a trace. That depends on the moment, as libraries come and go. */
#ifndef TIPTOE_LOC_RESOLVER_H
#define TIPTOE_LOC_RESOLVER_H

#include "trace/selection.h"

struct locspec {
	uint64_t addr; /* at run time, without a tag */
	uint64_t size; /* BYTES if given; else the symbol's, if it is named exactly; else 0 */
	const struct module *module; /* NULL for a bare address */

	/* One for each time that a module is loaded which has it. They last as long as the trace. */
	const struct locspec *instances;
	size_t instance_count;
	bool names_module;
};

/* These four return -1 after reporting why not. BYTES is from 1 to @max_size. */

/* LOC, for the whole trace. @loc is then the first of its instances. */
int locspec_resolve(struct cursor *cursor, const char *text, struct locspec *loc);

/* The same for LOC[/BYTES]. */
int locspec_resolve_sized(struct cursor *cursor, const char *text, uint64_t max_size,
			  struct locspec *loc);

/* LOC[/BYTES], which may begin with a register, before the instruction @now that the trace is at. */
int locspec_resolve_at(struct cursor *cursor, const struct qbdt_record *now, const char *text,
		       uint64_t max_size, struct locspec *loc);

/* The same before the first instruction of @selection. It leaves the trace at its start. */
int locspec_resolve_before(struct cursor *cursor, struct selection selection, const char *text,
			   uint64_t max_size, struct locspec *loc);

/* For those four: a LOC that names no register. */
int locspec_search(struct cursor *cursor, char *text, struct locspec *loc);

bool locspec_has_register(const struct arch *arch, const char *text);

/* Where @loc is for code that runs in @module now, which may be NULL. UINT64_MAX for nowhere. */
uint64_t locspec_address_in(const struct locspec *loc, const struct address_map *map,
			    const struct module *module);

/* Whether any of the @size bytes at @addr is now one of @loc's. */
bool locspec_overlaps(const struct locspec *loc, const struct address_map *map, uint64_t addr,
		      uint64_t size);

/* After reporting that no code ran at @loc: adds a hint, if it looks like an address of Ghidra's. */
void locspec_hint_at_miss(const struct locspec *loc);

#endif
