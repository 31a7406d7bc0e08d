/* SPDX-License-Identifier: MIT */
/* `tiptoe find`: one pass over a trace, with one of several finders. */
#ifndef TIPTOE_FIND_H
#define TIPTOE_FIND_H

#include "data/show.h"
#include "read/selection.h"

struct search {
	const struct finder *finder;
	const char *what; /* the option's argument, or NULL */
	bool json;
	uint64_t limit;
	struct selection selection;

	/* The rest is set by find_all(). */
	struct replay *trace;
	struct listing listing;
	uint64_t found;
	void *state; /* the finder's, zeroed at first */
};

struct finder {
	size_t state_size;
	bool needs_everything; /* it is also given the items that are not selected */

	/* All but take() may be NULL. This returns -1 after reporting what is wrong with @what. */
	int (*begin)(struct search *search);
	void (*take)(struct search *search, const struct replay_item *item, bool is_selected);
	void (*end)(struct search *search);
};

extern const struct finder insn_finder, value_finder, addr_finder, switch_finder, bytes_finder,
	string_finder, crypto_finder;

/* Prints the matches. Returns how many there were, or -1 after reporting a problem. */
int64_t find_all(const char *path, struct search *search);

/* Counts a match. Returns false if it is one too many to print. */
bool find_count(struct search *search);

/* Counts @item as a match, and prints it as a dump would. */
void find_show_item(struct search *search, const struct replay_item *item);

/* The instruction of @item, or NULL. */
static inline const struct qbdt_inst *inst_of(const struct replay_item *item)
{
	return item->record && item->record->kind == QBDT_INST ? &item->record->inst : NULL;
}

#endif
