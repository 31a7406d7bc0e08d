/* SPDX-License-Identifier: MIT */
/* The distinct instructions of a trace, known by address and bytes, and the steps between them. */
#ifndef TIPTOE_INSN_TABLE_H
#define TIPTOE_INSN_TABLE_H

#include "trace/cursor.h"
#include "util/map.h"

/* Instructions and links together. */
#define INSN_TABLE_MAX 2000000

enum edge_kind {
	EDGE_NEXT, /* no branch */
	EDGE_TAKEN,
	EDGE_NOT_TAKEN,
	EDGE_JUMP,
	EDGE_CALL,
	EDGE_TAIL_CALL,
	EDGE_RETURN,
	EDGE_AFTER_CALL, /* from a call to where it returned, around code that is not drawn */
	EDGE_UNTRACED, /* through code that was not recorded, so no branch at all */
};

struct insn {
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], code_size;
	uint8_t control; /* enum control_kind */
	bool is_changed; /* other code ran here first */
	uint8_t marks; /* the caller's own, like @data */
	uint32_t index; /* in the order of first running */
	uint32_t variant; /* among the instructions at its pc */
	uint32_t variant_count; /* only in variant 0 */
	uint64_t count, first_n;
	const struct module *module;
	struct insn *next; /* the first that it fell through to */
	uint64_t next_count; /* for the caller to count */
	struct insn *after; /* the changed one earlier in its straight run, that it is a copy for */
	void *data;
};

struct insn_link {
	struct insn *from, *to;
	uint64_t count;
	enum edge_kind kind;
};

/* Starts zeroed. */
struct insn_table {
	struct insn **list;
	size_t count, capacity;
	struct insn_link *links;
	size_t link_count, link_capacity;
	struct map by_pc; /* variant 0 */
	struct map variants, last_copies, links_by_ends;
};

/* Counts an instruction. @before is the instruction that led to it, or NULL. */
struct insn *insn_table_visit(struct insn_table *insns, const struct cursor *cursor,
			      struct insn *before, const struct qbdt_record *record);

/* Counts a step. */
void insn_table_link(struct insn_table *insns, struct insn *from, struct insn *to,
		     enum edge_kind kind);

static inline bool insn_is_branch(const struct insn *insn)
{
	return insn->control >= CONTROL_CALL && insn->control <= CONTROL_CONDITIONAL;
}

static inline bool insn_precedes(const struct insn *insn, uint64_t pc)
{
	return insn->pc + insn->code_size == pc;
}

static inline bool insn_table_is_full(const struct insn_table *insns)
{
	return insns->count + insns->link_count > INSN_TABLE_MAX;
}

/* Returns -1. */
int insn_table_report_full(const struct cursor *cursor);

/* Whether other code ran at its address too. */
bool insn_has_variants(const struct insn_table *insns, const struct insn *insn);

void insn_table_free(struct insn_table *insns);

#endif
