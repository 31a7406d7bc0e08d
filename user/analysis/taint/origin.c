// SPDX-License-Identifier: MIT
/*
 * What an instruction does to data can be told only going forwards, so a round has two passes: one
 * that stacks up the steps before the value, and one that takes them off again. With an index it has
 * only the planned epochs' steps. If the way back leads into another, there is a further round.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/taint/findings.h"
#include "analysis/taint/spool.h"

#define PROGRESS_EVERY 16384
/* With more runs of tainted bytes than this, it is quicker to read everything than to plan. */
#define MAX_PLANNED_RUNS 4096

struct origin {
	struct query *query;
	struct findings *sources;
	struct spool *spool;
	struct taint_step step; /* the one being taken back */
	bool has_files; /* among the sources */
	struct epoch_plan *plan; /* or NULL */
	uint32_t epoch; /* of @step */
	struct taint_runs live;
	/* With --branches: the latest constant that waits for the branch before it. */
	struct {
		uint64_t n, thread, label;
	} constant;
	uint64_t branches;
};

static bool stack_step(void *context, const struct taint_step *step)
{
	return !spool_push(((struct origin *)context)->spool, step);
}

static bool pass_step(void *query, const struct taint_step *step)
{
	query_pass(query, step);
	return true;
}

static void taint_value(struct origin *origin)
{
	static const uint8_t causes[] = { [VERDICT_CHANGED] = DETAIL_CHANGED,
					  [VERDICT_STALE] = DETAIL_STALE,
					  [VERDICT_RACED] = DETAIL_RACE };
	struct query *query = origin->query;

	if (steps_peek(query->steps))
		steps_take(query->steps, pass_step, query);
	query_look_ahead(query, false);
	for (uint64_t at = 0, size = query->size; at < query->size; at += size) {
		const enum byte_verdict verdict =
			query->loc < TAINT_MEMORY ?
				VERDICT_SOUND :
				lookahead_verdict(&query->steps->ahead, at, &size);
		struct taint_run run = query_run(query, at, size);

		run.label |= verdict == VERDICT_UNCERTAIN ? LABEL_UNCERTAIN : 0;
		if (causes[verdict])
			findings_add(origin->sources,
				     &(struct finding){ .kind = FROM_UNRECORDED,
							.run = run,
							.source.detail = causes[verdict],
							.n = NO_INSTRUCTION });
		else
			taint_set_add(&query->tainted, &run);
	}
}

static void found_source(void *context, const struct flow *flow, const struct taint_run *run)
{
	static const enum finding_kind kinds[] = {
		[FLOW_CONSTANT] = FROM_CONSTANT,
		[FLOW_PADDING] = FROM_PADDING,
		[FLOW_CPU] = FROM_CPU,
		[FLOW_ALLOCATOR] = FROM_ALLOCATOR,
		[FLOW_SYSCALL] = FROM_SYSCALL,
		[FLOW_MAPPING] = FROM_MAPPING,
		[FLOW_SIGNAL] = FROM_SIGNAL,
		[FLOW_UNRECORDED] = FROM_UNRECORDED,
		[FLOW_UNMODELLED] = FROM_UNMODELLED,
	};
	struct origin *origin = context;
	const uint64_t within = run->loc - absolute_loc(origin->step.thread, flow->to);
	struct finding finding = {
		.kind = kinds[flow->kind],
		.run = *run,
		.source = { flow->from_size, flow->detail, flow->from + within },
		.n = flow->detail == DETAIL_GAP ? flow->from : origin->step.n,
		.pc = origin->step.pc,
	};

	origin->has_files |= finding.source.file;
	if (flow->kind == FLOW_CONSTANT && origin->branches < origin->query->options->branches) {
		const uint64_t label =
			(label_of_all(run->label, run->size) & ~(uint64_t)LABEL_COPIED) |
			LABEL_COMPUTED;

		origin->constant.label = labels_union(&origin->query->tainted.labels,
						      origin->constant.label ?: label, label);
		origin->constant.n = origin->step.n;
		origin->constant.thread = origin->step.thread;
	}
	/* An earlier read may have found the same, or more. */
	if (origin->plan && flow->kind == FLOW_UNRECORDED && flow->detail >= DETAIL_CHANGED &&
	    flow->detail <= DETAIL_STALE && run->loc < TAINT_OFFSETS)
		plan_want_memory(origin->plan, origin->epoch, run->loc - TAINT_MEMORY, run->size);
	if (flow->detail == DETAIL_STALE ||
	    (flow->kind == FLOW_MAPPING && run->label & LABEL_UNCERTAIN)) {
		finding.kind = FROM_UNRECORDED;
		finding.source.detail = DETAIL_STALE;
		finding.n = NO_INSTRUCTION;
	}
	/* Padding is worth a word only where it is still a part of the value. */
	if (flow->kind != FLOW_PADDING || run->label & LABEL_COPIED)
		findings_add(origin->sources, &finding);
}

static void found_initial(void *context, const struct taint_run *run)
{
	struct origin *origin = context;
	struct query *query = origin->query;
	struct finding finding = { .run.loc = run->loc, .n = NO_INSTRUCTION };
	struct taint_run *part = &finding.run;

	for (const uint64_t end = run->loc + run->size; part->loc < end; part->loc += part->size) {
		enum initial_memory kind = INITIAL_UNKNOWN;
		bool was_read;

		part->size = end - part->loc;
		part->label = label_from(run->label, part->loc - run->loc);
		if (part->loc < TAINT_THREADS && !(run->label & LABEL_UNCERTAIN))
			kind = program_image_at(&query->steps->image, part->loc - TAINT_MEMORY,
						&part->size);
		if (part->loc < TAINT_THREADS) {
			exec_stack_load(&query->exec_stack, query->steps->cursor->trace,
					query->steps->image.first_sp, part->loc - TAINT_MEMORY);
			finding.part = exec_stack_at(&query->exec_stack, part->loc - TAINT_MEMORY,
						     &part->size);
		}
		was_read = part->loc >= query->loc + query->size ||
			   query->loc >= part->loc + part->size || query_has_contents(query);
		finding.kind = kind == INITIAL_CONTENTS ? FROM_IMAGE : FROM_START;
		finding.is_zeros = kind == INITIAL_ZEROS && was_read;
		findings_add(origin->sources, &finding);
	}
}

static void note_live(void *context, const struct taint_run *run)
{
	struct taint_runs *live = context;

	if (live->count <= MAX_PLANNED_RUNS)
		ARRAY_ADD(live->list, live->count, live->capacity) = *run;
}

/* Returns whether the epochs from @first up to the one at hand may have written @run. */
static bool want_writers(struct origin *origin, const struct taint_run *run, uint32_t first)
{
	const uint64_t loc = run->loc - TAINT_THREADS;
	uint32_t found;

	if (run->loc < TAINT_OFFSETS)
		return plan_want_memory(origin->plan, origin->epoch, run->loc - TAINT_MEMORY,
					run->size);
	/* What a signal has saved changes only by what an outline has. */
	if (loc % TAINT_PER_THREAD >= TAINT_MEMORY)
		return false;
	found = plan_last_run(origin->plan, origin->query->steps->tids[loc / TAINT_PER_THREAD],
			      first, origin->epoch);
	if (found)
		plan_want(origin->plan, found - 1);
	return found;
}

/* What was written in a skipped epoch is left for the next round. The rest goes on. */
static void cross_skipped(struct origin *origin)
{
	const uint32_t first = plan_skipped_before(origin->plan, origin->epoch);
	struct taint_set *tainted = &origin->query->tainted;
	struct taint_runs *live = &origin->live;

	if (first == origin->epoch || !origin->plan->is_read[origin->epoch])
		return;
	live->count = 0;
	taint_set_visit(tainted, 0, TAINT_OFFSETS, note_live, live);
	taint_set_visit(tainted, TAINT_THREADS, UINT64_MAX / 2, note_live, live);
	if (live->count > MAX_PLANNED_RUNS) {
		plan_add_instructions(origin->plan, 0, origin->query->options->n);
		origin->plan->has_grown = tainted->is_full = true;
		return;
	}
	for (size_t i = 0; i < live->count; i++)
		if (want_writers(origin, &live->list[i], first))
			taint_set_remove(tainted, live->list[i].loc, live->list[i].size);
}

static void note_any(void *is_any, const struct taint_run *run)
{
	(void)run;
	*(bool *)is_any = true;
}

/* All that an instruction can change unseen is a register of its own thread. */
static bool may_hide_flow(struct origin *origin)
{
	const uint64_t registers = absolute_loc(origin->step.thread, 0);
	bool is_any = false;

	taint_set_visit(&origin->query->tainted, registers, TAINT_MEMORY, note_any, &is_any);
	return is_any;
}

/* Returns whether the step is the branch that a constant was waiting for. */
static bool taint_branch(struct origin *origin)
{
	const struct taint_step *step = &origin->step;
	const struct flows *flows = step->flows;

	for (size_t i = 0;
	     origin->constant.label && step->thread == origin->constant.thread && i < flows->count;
	     i++) {
		if (flows->list[i].to != TAINT_BRANCH)
			continue;
		taint_set_add(&origin->query->tainted,
			      &(struct taint_run){ absolute_loc(step->thread, TAINT_BRANCH), 1,
						   origin->constant.label });
		origin->constant.label = 0;
		origin->branches++;
		return true;
	}
	return false;
}

static int go_back(struct origin *origin)
{
	struct query *query = origin->query;
	struct taint_set *tainted = &query->tainted;
	struct taint_step *step = &origin->step;
	const struct trace *trace = query->steps->cursor->trace;
	uint64_t n = query->options->n;
	int result = 0;

	while ((tainted->count || origin->constant.label) && !tainted->is_full &&
	       (result = spool_pop(origin->spool, step)) > 0) {
		const struct optional decides =
			optional_if(taint_branch(origin), origin->constant.n);
		const size_t kept = query->kept_count;
		bool may_hide, is_concerned;

		if (step->n % PROGRESS_EVERY == 0 && trace->show_progress)
			trace->show_progress("going back", n - MIN(step->n, n), n);
		if (step_begins_epoch(step)) {
			cross_skipped(origin);
			origin->epoch = step->pc;
			continue;
		}
		may_hide = step->is_unmodelled && may_hide_flow(origin);
		is_concerned = taint_set_step(tainted, step, TAINT_BACKWARDS, found_source, origin);
		step->is_unmodelled &= may_hide || is_concerned;
		query_count(query, step);
		if (!is_concerned)
			continue;
		if (origin->plan)
			plan_want_step(origin->plan, origin->epoch, step->n);
		if (step->is_instruction && step->is_selected)
			query_keep_step(query, step, &tainted->made, &tainted->used);
		if (query->kept_count > kept)
			query->kept[kept].decides = decides;
	}
	findings_visit_tainted(origin->sources, found_initial, origin);
	return result < 0 ? -1 : 0;
}

static int run_round(struct origin *origin)
{
	struct query *query = origin->query;
	int result;

	origin->spool = spool_create();
	origin->plan = query->steps->plan;
	query_follow_pointers(query, SP_TAKES_NEW_STACKS);
	result = query_reach(query, stack_step, origin);
	origin->epoch = query->steps->epoch;
	if (!result) {
		taint_value(origin);
		result = go_back(origin);
	}
	spool_destroy(origin->spool);
	free(origin->live.list);
	return result;
}

int findings_of_origin(struct findings *findings)
{
	struct query *query = findings->query;
	struct origin origin;

	for (;;) {
		origin = (struct origin){ query, .sources = findings };
		if (run_round(&origin))
			return -1;
		if (!origin.plan || !origin.plan->has_grown)
			break;
		findings_free(findings);
		*findings = (struct findings){ .query = query };
		if (query_begin_again(query))
			return -1;
	}
	query->is_backwards = true;
	/* Another thread's call on a descriptor may have come earlier than the file shows it. */
	if (origin.has_files && query->steps->thread_count > 1)
		query_look_ahead(query, true);
	return findings_choose(findings);
}
