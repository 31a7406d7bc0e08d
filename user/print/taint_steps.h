/* SPDX-License-Identifier: MIT */
/* For taint_findings.c: the other parts of what origin and taint print. */
#ifndef TIPTOE_TAINT_STEPS_H
#define TIPTOE_TAINT_STEPS_H

#include "analysis/taint/findings.h"
#include "print/listing.h"

/* {"reg", "tid", "byte", "size"} or {"addr", "size"}, added to @object. */
void taint_put_locs(const struct query *query, json_t *object, uint64_t loc, uint64_t size);

/* Puts the query's steps in the order that they ran, without those that would overflow a screen. */
void taint_choose_steps(const struct findings *findings);

/* As --json gives them. */
json_t *taint_value_json(const struct query *query);
json_t *taint_step_json(const struct query *query, const struct cursor_item *item,
			const struct kept_step *step);

/* The first line, without its end. */
void print_query_title(const struct query *query);
void print_query_value(const struct listing *listing, const struct query *query);
/* @item is @step's. */
void print_query_step(const struct listing *listing, const struct query *query,
		      const struct cursor_item *item, const struct kept_step *step);
/* The totals, and what may make the answer incomplete. */
void print_query_summary(const struct listing *listing, const struct query *query, uint64_t listed,
			 uint64_t unlisted_findings);

#endif
