// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "data/findings.h"

/* Instructions before the value, which may show the vector length or a signal's delivery. */
#define RUN_UP 20000

struct taint {
	struct inquiry inquiry;
	struct findings sinks;
	const struct step *step;
};

static void found_branch(void *context, const struct run *run)
{
	struct taint *taint = context;

	findings_add(&taint->sinks, TO_BRANCH, taint->step, run, (struct file_position){});
}

static void note_sinks(struct taint *taint, const struct step *step, const struct qbdt_inst *inst)
{
	struct marks *marks = &taint->inquiry.marks;
	uint64_t branch = absolute_cell(step->thread, CELL_BRANCH);

	taint->step = step;
	if (step->is_selected)
		marks_visit(marks, branch, 1, found_branch, taint);
	/* mremap moves marks, and is not given them. */
	if (step->is_selected && inst->svc && marks->made.count &&
	    marks->made.list[0].cell == absolute_cell(step->thread, CELL_KERNEL))
		for (size_t i = 0; i < marks->used.count; i++)
			findings_add(&taint->sinks, TO_SYSCALL, step, &marks->used.list[i],
				     (struct file_position){});
	marks_remove(marks, branch, CELL_KERNEL + 1 - CELL_BRANCH);
}

static bool take_step(void *context, const struct step *step, const struct replay_item *item)
{
	struct taint *taint = context;
	struct inquiry *inquiry = &taint->inquiry;
	struct marks *marks = &inquiry->marks;
	bool json = inquiry->question->json;

	if (!inquiry->is_marked) {
		if (!inquiry_reaches(inquiry, step, item))
			return true;
		inquiry_print_value(inquiry);
	}
	inquiry_count(inquiry, step);
	if (marks_step_forwards(marks, step) && step->is_instruction) {
		note_sinks(taint, step, &item->record->inst);
		if (step->is_selected && inquiry->step_count++ < inquiry->question->limit)
			inquiry_print_step(inquiry, item,
					   json ? inquiry_runs_json(inquiry, &marks->used) : NULL,
					   json ? inquiry_runs_json(inquiry, &marks->made) : NULL);
	}
	return marks->count && !marks->is_full && !output_failed() &&
	       !(step->is_instruction && selection_is_full(&inquiry->steps->selection));
}

static int follow(struct taint *taint)
{
	struct inquiry *inquiry = &taint->inquiry;
	struct steps *steps = inquiry->steps;
	uint64_t n = inquiry->question->n;
	const struct replay_item *item;

	steps->selection.from = MAX(steps->selection.from, n + inquiry->question->after);
	if ((n > RUN_UP && !replay_skip_to(steps->trace, n - RUN_UP)) ||
	    steps_walk(steps, take_step, taint)) {
		bool was_marked = inquiry->is_marked;

		if (was_marked ? replay_report_problem(steps->trace) : inquiry_reaches_end(inquiry))
			return -1;
		if (!was_marked)
			inquiry_print_value(inquiry);
	}
	findings_add_marks(&taint->sinks, inquiry, TO_END);
	findings_choose(&taint->sinks, inquiry->question->limit);
	while ((n = findings_wanted(&taint->sinks)) != NO_INSTRUCTION &&
	       (item = inquiry_revisit(inquiry, n)))
		findings_describe(&taint->sinks, inquiry, item->record);
	findings_print(&taint->sinks, inquiry, "It goes to:");
	return inquiry_print_summary(inquiry, taint->sinks.unlisted);
}

int taint_answer(const struct question *question)
{
	struct taint taint = {};
	int result;

	if (inquiry_begin(&taint.inquiry, question))
		return -1;
	taint.sinks.has_wide_parts = taint.inquiry.part_size > 1;
	result = follow(&taint);
	findings_free(&taint.sinks);
	inquiry_end(&taint.inquiry);
	return result;
}
