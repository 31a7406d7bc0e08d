/* SPDX-License-Identifier: MIT */
/* The distinct instructions of a trace, known by address and bytes, and the steps between them. */
#ifndef TIPTOE_SITES_H
#define TIPTOE_SITES_H

#include "common/map.h"
#include "read/replay.h"

/* Sites and links together. */
#define SITES_MAX 2000000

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

struct site {
	uint64_t pc;
	uint8_t code[QBDT_MAX_CODE], code_size;
	uint8_t control; /* enum control_kind */
	bool is_changed; /* other code ran here first */
	uint8_t marks; /* the caller's own, like @data */
	uint32_t index; /* in the order of first running */
	uint32_t variant; /* among the sites at its pc */
	uint32_t variant_count; /* only in variant 0 */
	uint64_t count, first_n;
	struct module *module;
	struct site *next; /* the first that it fell through to */
	uint64_t next_count; /* for the caller to count */
	struct site
		*after; /* the changed site earlier in its straight run, which it is a copy for */
	void *data;
};

struct link {
	struct site *from, *to;
	uint64_t count;
	enum edge_kind kind;
};

/* Starts zeroed. */
struct sites {
	struct site **list;
	size_t count, capacity;
	struct link *links;
	size_t link_count, link_capacity;
	struct map by_pc; /* variant 0 */
	struct map variants, last_copies, links_by_ends;
};

/* Counts an instruction. @before is the site that led to it, or NULL. */
struct site *sites_visit(struct sites *sites, const struct replay *trace, struct site *before,
			 const struct qbdt_record *record);

/* Counts a step. */
void sites_link(struct sites *sites, struct site *from, struct site *to, enum edge_kind kind);

static inline bool site_is_branch(const struct site *site)
{
	return site->control >= CONTROL_CALL && site->control <= CONTROL_CONDITIONAL;
}

static inline bool site_precedes(const struct site *site, uint64_t pc)
{
	return site->pc + site->code_size == pc;
}

static inline bool sites_are_too_many(const struct sites *sites)
{
	return sites->count + sites->link_count > SITES_MAX;
}

/* Returns -1. */
int sites_report_too_many(const struct replay *trace);

/* Whether other code ran at its address too. */
bool site_has_variants(const struct sites *sites, const struct site *site);

void sites_free(struct sites *sites);

#endif
