// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/taint/findings.h"

struct taint {
	struct query *query;
	struct findings *sinks;
	const struct taint_step *step;
	enum finding_kind kind; /* of the sink that is being looked at */
	bool has_begun;
	struct map
		calls; /* by thread: one more than the last instruction that is the named source */
	struct taint_runs added;
};

/* No instruction checks what the kernel reads, or what is left at the end. */
static bool may_have_changed(struct taint *taint, const struct taint_run *run)
{
	return run->loc < TAINT_OFFSETS &&
	       !values_are_fresh(taint->query->steps->values, run->loc - TAINT_MEMORY, run->size);
}

static void found_sink(void *context, const struct taint_run *run)
{
	struct taint *taint = context;
	struct finding finding = { .kind = taint->kind,
				   .run = *run,
				   .n = taint->step ? taint->step->n : NO_INSTRUCTION,
				   .pc = taint->step ? taint->step->pc : 0 };

	if (may_have_changed(taint, run))
		finding.run.label |= LABEL_UNCERTAIN;
	findings_add(taint->sinks, &finding);
}

static void found_loss(void *context, const struct flow *flow, const struct taint_run *run)
{
	struct taint *taint = context;

	findings_add(taint->sinks, &(struct finding){ .kind = TO_UNRECORDED,
						      .run = *run,
						      .source.detail = flow->detail,
						      .n = taint->step->n,
						      .pc = taint->step->pc });
}

static void note_sinks(struct taint *taint, const struct taint_step *step)
{
	struct taint_set *tainted = &taint->query->tainted;
	uint64_t branch = absolute_loc(step->thread, TAINT_BRANCH);

	if (step->is_selected) {
		taint->kind = TO_BRANCH;
		taint_set_visit(tainted, branch, 1, found_sink, taint);
		taint->kind = TO_STACK;
		taint_set_visit(tainted, absolute_loc(step->thread, TAINT_STACK), 1, found_sink,
				taint);
	}
	taint->kind = TO_SYSCALL;
	/* mremap moves taint, and is not given them. */
	if (step->is_selected && step->is_syscall && tainted->made.count &&
	    tainted->made.list[0].loc == absolute_loc(step->thread, TAINT_KERNEL))
		for (size_t i = 0; i < tainted->used.count; i++)
			found_sink(taint, &tainted->used.list[i]);
	taint_set_remove(tainted, branch, TAINT_STACK + 1 - TAINT_BRANCH);
}

static void add_source(struct taint *taint, const struct taint_step *step, const struct flow *flow)
{
	struct query *query = taint->query;
	const uint64_t most = UINT64_C(1) << LABEL_BYTE_BITS;
	const bool has_offset =
		query->options->source.kind != SOURCE_SYSCALL && flow->detail >= DETAIL_OFFSET;
	const uint64_t first = has_offset ? flow->from : query->source_bytes;
	struct taint_run run = { absolute_loc(step->thread, flow->to), MIN(flow->size, most),
				 label_from(LABEL_COPIED | LABEL_ASCENDS, first) };

	if (first >= most || run.size > most - first)
		run.label = label_of_all(LABEL_COPIED | LABEL_ASCENDS | LABEL_INEXACT, most);
	query->source_bytes += flow->size;
	taint_set_add(&query->tainted, &run);
	ARRAY_ADD(taint->added.list, taint->added.count, taint->added.capacity) = run;
}

/* What a named source's call gives. Its result counts only if it gives nothing else. */
static bool take_source(struct taint *taint, const struct taint_step *step)
{
	struct query *query = taint->query;
	const struct named_source *source = &query->options->source;
	const struct flow *first = step->flows->list, *end = first + step->flows->count, *f;
	const uint64_t result = reg_loc(query->steps->cursor->arch->result_slot);

	taint->added.count = 0;
	if (step->is_syscall && named_source_has(source, query->steps, step)) {
		*map_slot(&taint->calls, step->thread) = (void *)(step->n + 1);
		query->source_calls++;
	}
	if ((!step->is_syscall && step->is_instruction) ||
	    (uintptr_t)map_get(&taint->calls, step->thread) != step->n + 1)
		return false;
	for (f = first; f < end; f++)
		if ((f->kind == FLOW_SYSCALL || f->kind == FLOW_MAPPING) && f->to >= TAINT_MEMORY &&
		    (f->from_size || source->kind == SOURCE_SYSCALL))
			add_source(taint, step, f);
	for (f = first; f < end && !taint->added.count && !query->steps->last_data.file; f++)
		if (f->kind == FLOW_SYSCALL && f->to == result)
			add_source(taint, step, f);
	return step->is_syscall;
}

static bool take_step(void *context, const struct taint_step *step)
{
	struct taint *taint = context;
	struct query *query = taint->query;
	const bool has_calls = named_source_is_calls(&query->options->source);
	struct taint_set *tainted = &query->tainted;
	bool is_concerned;

	/* What the first instruction reads is the value, however it got there. */
	taint->has_begun |= step->is_instruction;
	if (!taint->has_begun)
		return true;
	taint->step = step;
	query_pass(query, step);
	query_count(query, step);
	is_concerned = taint_set_step(tainted, step, TAINT_FORWARDS, found_loss, taint) &&
		       step->is_instruction;
	if (has_calls && take_source(taint, step) && !is_concerned && step->is_selected)
		query_keep_step(query, step, &(struct taint_runs){}, &taint->added);
	if (is_concerned) {
		note_sinks(taint, step);
		if (step->is_selected)
			query_keep_step(query, step, &tainted->used, &tainted->made);
	}
	taint->step = NULL;
	return (tainted->count || has_calls) && !tainted->is_full &&
	       !(step->is_instruction && selection_is_full(&query->steps->selection));
}

/* Another thread may have read the value already, earlier in the file. */
static void note_earlier_reads(struct taint *taint)
{
	const struct query *query = taint->query;

	taint->step = &(struct taint_step){ .n = query->options->n };
	for (uint64_t at = 0; at < query->size; at++) {
		const uint64_t addr = query->loc - TAINT_MEMORY + at;
		const struct value_block *block = values_peek(query->steps->values, addr);
		const struct taint_run run = query_run(query, at, 1);

		if (block->raced >> addr % RADIX_PAGE_BYTES & 1 && query->since <= block->raced_n)
			found_loss(taint, &(struct flow){ .detail = DETAIL_RACE }, &run);
	}
	taint->step = NULL;
}

static int follow(struct taint *taint)
{
	struct query *query = taint->query;
	const struct query_options *options = query->options;
	struct steps *steps = query->steps;
	bool goes_on;
	struct taint_run value;

	steps->selection.from = MAX(steps->selection.from, options->n + options->after);
	if (steps->plan)
		steps->plan->reads_all_later = true;
	if (query_reach(query, NULL, NULL))
		return -1;
	value = query_run(query, 0, query->size);
	if (value.size)
		taint_set_add(&query->tainted, &value);
	if (query->loc >= TAINT_MEMORY && query->since != NOT_CONCURRENT)
		note_earlier_reads(taint);
	/* Only from here on, as the value is new even if it is a copy of another pointer. */
	query_follow_pointers(query, SP_TAKES_NOTHING);
	taint->has_begun = options->after;
	goes_on = steps_peek(steps);
	while (goes_on && steps_take(steps, take_step, taint))
		if (!(goes_on = steps_peek(steps)) && cursor_report_problem(steps->cursor))
			return -1;
	taint->kind = TO_END;
	findings_visit_tainted(taint->sinks, found_sink, taint);
	if (query->size <= MAX_SHOWN_VALUE)
		query_look_ahead(query, false);
	return findings_choose(taint->sinks);
}

int findings_of_taint(struct findings *findings)
{
	struct query *query = findings->query;
	struct taint taint = { query, .sinks = findings };
	struct ranges wanted = {};
	int result;

	/* Elsewhere, what the kernel writes is not the value, so its bytes need no unpacking. */
	if (query->loc >= TAINT_MEMORY)
		ranges_set(&wanted, query->loc - TAINT_MEMORY,
			   query->loc - TAINT_MEMORY + query->size, query);
	query->steps->cursor->wanted_values = &wanted;
	result = follow(&taint);
	query->steps->cursor->wanted_values = NULL;
	ranges_free(&wanted);
	map_free(&taint.calls, NULL);
	free(taint.added.list);
	return result;
}
