// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "data/findings.h"

struct taint {
	struct inquiry inquiry;
	struct findings sinks;
	const struct step *step;
	enum finding_kind kind; /* of the sink that is being looked at */
	bool has_begun;
};

/* Nothing shows what the kernel reads, or what is left at the end. */
static bool may_have_changed(struct taint *taint, const struct run *run)
{
	return run->cell < CELL_OFFSETS &&
	       !values_are_fresh(taint->inquiry.steps->values, run->cell - CELL_MEMORY, run->size);
}

static void found_sink(void *context, const struct run *run)
{
	struct taint *taint = context;
	struct finding finding = { .kind = taint->kind,
				   .run = *run,
				   .n = taint->step ? taint->step->n : NO_INSTRUCTION,
				   .pc = taint->step ? taint->step->pc : 0 };

	if (may_have_changed(taint, run))
		finding.run.label |= LABEL_UNCERTAIN;
	findings_add(&taint->sinks, &finding);
}

static void found_loss(void *context, const struct flow *flow, const struct run *run)
{
	struct taint *taint = context;

	findings_add(&taint->sinks, &(struct finding){ .kind = TO_UNRECORDED,
						       .run = *run,
						       .source.detail = flow->detail,
						       .n = taint->step->n,
						       .pc = taint->step->pc });
}

static void note_sinks(struct taint *taint, const struct step *step, const struct qbdt_inst *inst)
{
	struct marks *marks = &taint->inquiry.marks;
	uint64_t branch = absolute_cell(step->thread, CELL_BRANCH);

	if (step->is_selected) {
		taint->kind = TO_BRANCH;
		marks_visit(marks, branch, 1, found_sink, taint);
		taint->kind = TO_STACK;
		marks_visit(marks, absolute_cell(step->thread, CELL_STACK), 1, found_sink, taint);
	}
	taint->kind = TO_SYSCALL;
	/* mremap moves marks, and is not given them. */
	if (step->is_selected && inst->svc && marks->made.count &&
	    marks->made.list[0].cell == absolute_cell(step->thread, CELL_KERNEL))
		for (size_t i = 0; i < marks->used.count; i++)
			found_sink(taint, &marks->used.list[i]);
	marks_remove(marks, branch, CELL_STACK + 1 - CELL_BRANCH);
}

static bool take_step(void *context, const struct step *step, const struct replay_item *item)
{
	struct taint *taint = context;
	struct inquiry *inquiry = &taint->inquiry;
	struct marks *marks = &inquiry->marks;

	/* What the first instruction reads is the value, however it got there. */
	taint->has_begun |= step->is_instruction;
	if (!taint->has_begun)
		return true;
	taint->step = step;
	inquiry_pass(inquiry, step);
	inquiry_count(inquiry, step);
	if (marks_step_forwards(marks, step, found_loss, taint) && step->is_instruction) {
		note_sinks(taint, step, &item->record->inst);
		if (step->is_selected)
			inquiry_keep_step(inquiry, step, &marks->used, &marks->made);
	}
	taint->step = NULL;
	return marks->count && !marks->is_full &&
	       !(step->is_instruction && selection_is_full(&inquiry->steps->selection));
}

/* Another thread may have read the value already, earlier in the file. */
static void note_earlier_reads(struct taint *taint)
{
	const struct inquiry *inquiry = &taint->inquiry;

	taint->step = &(struct step){ .n = inquiry->question->n };
	for (uint64_t at = 0; at < inquiry->size; at++) {
		const uint64_t addr = inquiry->cell - CELL_MEMORY + at;
		const struct value_block *block = values_peek(inquiry->steps->values, addr);
		const struct run run = inquiry_run(inquiry, at, 1);

		if (block->raced >> addr % RADIX_PAGE_BYTES & 1 && inquiry->since <= block->raced_n)
			found_loss(taint, &(struct flow){ .detail = DETAIL_RACE }, &run);
	}
	taint->step = NULL;
}

static int follow(struct taint *taint)
{
	struct inquiry *inquiry = &taint->inquiry;
	const struct question *question = inquiry->question;
	struct steps *steps = inquiry->steps;
	bool goes_on;
	struct run value;

	steps->selection.from = MAX(steps->selection.from, question->n + question->after);
	if (inquiry_reach(inquiry, NULL, NULL))
		return -1;
	value = inquiry_run(inquiry, 0, inquiry->size);
	marks_add(&inquiry->marks, &value);
	if (inquiry->cell >= CELL_MEMORY && inquiry->since != NOT_CONCURRENT)
		note_earlier_reads(taint);
	/* Only from here on, as the value is new even if it is a copy of another pointer. */
	inquiry_follow_pointers(inquiry, SP_TAKES_NOTHING);
	taint->has_begun = question->after;
	goes_on = steps_peek(steps);
	while (goes_on && steps_take(steps, take_step, taint))
		if (!(goes_on = steps_peek(steps)) && replay_report_problem(steps->trace))
			return -1;
	taint->kind = TO_END;
	findings_visit_marks(&taint->sinks, found_sink, taint);
	if (inquiry->size <= MAX_SHOWN_VALUE)
		inquiry_look_ahead(inquiry, false);
	findings_choose(&taint->sinks);
	return findings_print(&taint->sinks, "It goes to:");
}

int taint_answer(const struct question *question)
{
	struct taint taint = { .sinks.inquiry = &taint.inquiry };
	struct ranges wanted = {};
	int result;

	if (inquiry_begin(&taint.inquiry, question))
		return -1;
	/* Elsewhere, what the kernel writes is not the value, so its bytes need no unpacking. */
	if (taint.inquiry.cell >= CELL_MEMORY)
		ranges_set(&wanted, taint.inquiry.cell - CELL_MEMORY,
			   taint.inquiry.cell - CELL_MEMORY + taint.inquiry.size, &taint);
	taint.inquiry.steps->trace->wanted_values = &wanted;
	result = follow(&taint);
	findings_free(&taint.sinks);
	inquiry_end(&taint.inquiry);
	ranges_free(&wanted);
	return result;
}
