/* SPDX-License-Identifier: MIT */
/* `tiptoe find`: one pass over a trace, with one of several finders. */
#ifndef TIPTOE_FIND_H
#define TIPTOE_FIND_H

#include "trace/selection.h"

struct find_match {
	enum {
		MATCH_ITEM, /* an instruction or an event, as a whole */
		MATCH_SWITCH,
		MATCH_BYTES,
		MATCH_CRYPTO,
		MATCH_MORE_CRYPTO, /* no match: @crypto.count locations of the algorithm are left out */
	} kind;
	const struct cursor_item *item; /* NULL for cryptography, which is told at the end */
	struct cursor_inst inst; /* not for MATCH_ITEM; has n and tid even if it does not exist */
	union {
		uint64_t from_tid;
		struct {
			uint64_t addr;
			size_t size;
			const char *operation, *encoding; /* the second may be NULL */
			bool is_stale;
		} bytes;
		struct {
			const char *algorithm, *const *evidence;
			size_t count;
			uint64_t first, last;
		} crypto;
	};
};

/* Returns false to stop. */
typedef bool find_visitor(void *context, const struct find_match *match);

struct search {
	const struct finder *finder;
	const char *what; /* the option's argument, or NULL */
	bool is_reversed; /* it goes back from @selection.from */
	bool is_brief; /* only a few locations of each algorithm */
	uint64_t limit;
	struct selection selection;

	/* The rest is set by find_all(). */
	struct cursor *cursor;
	find_visitor *visit;
	void *context;
	bool is_selected; /* the item at hand; always, unless the finder needs everything */
	bool is_stopped, has_failed;
	uint64_t found;
	void *state; /* the finder's, zeroed at first */
};

struct finder {
	size_t state_size;
	bool needs_everything; /* it is also given the items that are not selected */

	/* All but take() may be NULL. This returns -1 after reporting what is wrong with @what. */
	int (*begin)(struct search *search);
	void (*take)(struct search *search, const struct cursor_item *item);
	void (*end)(struct search *search);
	/* Sets the epochs that may have a match. The cursor uses an index. */
	void (*mark)(struct search *search, bool *marks);
};

extern const struct finder find_by_insn, find_by_value, find_by_addr, find_by_switch, find_by_bytes,
	find_by_string, find_by_crypto;

/* Returns how many matches there were, or -1 after reporting a problem. */
int64_t find_all(struct cursor *cursor, struct search *search, find_visitor *visit, void *context);

/* For find.c and find_reverse.c. The epochs to search, for the caller to free; NULL for all. */
bool *find_mark_epochs(struct search *search);
void find_in_reverse(struct search *search, const struct index_file *index);

/* For a finder: each counts a match, and passes it on unless it is one too many. */
void find_give(struct search *search, const struct find_match *match);
void find_give_item(struct search *search, const struct cursor_item *item);

#endif
