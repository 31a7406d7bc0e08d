/* SPDX-License-Identifier: MIT */
/* What `tiptoe origin` and `tiptoe taint` share: the value in question, and the steps on its way. */
#ifndef TIPTOE_QUERY_H
#define TIPTOE_QUERY_H

#include "analysis/taint/exec_stack.h"
#include "analysis/taint/named_source.h"
#include "analysis/taint/taint_set.h"

#define MAX_SHOWN_VALUE 64
#define DEFAULT_LIMIT 40

struct query_options {
	uint64_t n;
	const char *value; /* REG or LOC, with or without /BYTES */
	struct named_source source; /* in place of those two; see named_source_find() */
	char found_value[2 * sizeof("0x0123456789abcdef")];
	uint64_t branches; /* how many to follow, of those that chose a constant */
	bool after; /* instruction @n, instead of before it */
	bool follows_addresses;
	uint64_t limit; /* on the steps, and on the findings of each kind */
	bool has_limit; /* from the user */
	bool lists_all; /* of the findings */
	bool reads_all; /* even if the trace has an index; for tests */
	bool is_brief; /* findings may be summed up, and steps do not keep their runs */
	struct selection selection; /* of the steps to list */
};

struct kept_step {
	uint64_t n, thread;
	struct optional decides; /* the instruction that it led to, if it is such a branch */
	bool is_syscall;
	struct taint_run *runs; /* that the value came from, and then those that it went to */
	size_t from_count, to_count;
};

struct query {
	const struct query_options *options;
	struct steps *steps;
	struct taint_set tainted;

	uint64_t loc, size; /* of the value */
	uint64_t thread, since; /* of instruction n */
	bool is_overwritten; /* by it */
	uint8_t contents[MAX_SHOWN_VALUE];
	uint64_t seen, read; /* masks of @contents: seen before that instruction, or read by it */

	struct kept_step *kept; /* to be listed, in the order that they were met */
	bool is_backwards;
	size_t kept_count, kept_capacity;
	uint64_t step_count;
	uint64_t unmodelled, first_unmodelled;
	uint64_t gaps;
	uint64_t source_calls, source_bytes; /* of a named source */
	struct exec_stack exec_stack;
};

/* Returns -1 after reporting why not. Otherwise query_end() must follow. */
int query_begin(struct query *query, const struct trace *trace,
		const struct query_options *options);
void query_end(struct query *query);

/* Begins anew, with what its plan now wants. Returns -1 after reporting why not. */
int query_begin_again(struct query *query);

/*
 * Takes the steps before the value; without @visit, more quickly. Returns -1 after reporting that
 * the trace lacks the instruction, or if @visit has returned false.
 */
int query_reach(struct query *query, step_visitor *visit, void *context);

/* Feed it the steps after that, at least that of the first item. */
void query_pass(struct query *query, const struct taint_step *step);

/* Reads on for as long as that can change what the memory in question held, or to the end. */
void query_look_ahead(struct query *query, bool to_end);

/* After that: whether @contents is the whole value. */
bool query_has_contents(const struct query *query);

/* Those bytes of the value, as a run. */
struct taint_run query_run(const struct query *query, uint64_t offset, uint64_t size);

void query_follow_pointers(struct query *query, enum sp_inputs sp_inputs);

/* Counts a step on the way that may have moved data unseen. */
void query_count(struct query *query, const struct taint_step *step);

/* Counts a chosen instruction that has handled the value, and keeps it if it is to be listed. */
void query_keep_step(struct query *query, const struct taint_step *step,
		     const struct taint_runs *from, const struct taint_runs *to);

#endif
