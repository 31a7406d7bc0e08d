// SPDX-License-Identifier: MIT
/*
 * A trace can be read only forwards, so this takes three passes: one that stacks up the steps
 * before the value, one that takes them off again, and one that fetches what is to be listed.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "data/findings.h"
#include "data/spool.h"
#include "read/progress.h"

#define PROGRESS_EVERY 16384

struct kept_step {
	uint64_t n;
	char *cells; /* for JSON: "from" and "to", as text, which is far smaller */
};

struct origin {
	struct inquiry inquiry;
	struct findings sources;
	struct spool *spool;
	bool has_failed;
	struct step step; /* the one being taken back */
	struct kept_step *kept; /* the latest first */
	size_t kept_count, kept_capacity;
};

static bool stack_step(void *context, const struct step *step, const struct replay_item *item)
{
	struct origin *origin = context;

	if (inquiry_reaches(&origin->inquiry, step, item))
		return false;
	origin->has_failed = spool_push(origin->spool, step);
	return !origin->has_failed;
}

static void found_source(void *context, const struct flow *flow, const struct run *run)
{
	static const enum finding_kind kinds[] = {
		[FLOW_CONSTANT] = FROM_CONSTANT,
		[FLOW_PADDING] = FROM_PADDING,
		[FLOW_CPU] = FROM_CPU,
		[FLOW_SYSCALL] = FROM_SYSCALL,
		[FLOW_MAPPING] = FROM_MAPPING,
		[FLOW_SIGNAL] = FROM_SIGNAL,
		[FLOW_UNRECORDED] = FROM_UNRECORDED,
		[FLOW_UNMODELLED] = FROM_UNMODELLED,
	};
	struct origin *origin = context;
	uint64_t within = run->cell - absolute_cell(origin->step.thread, flow->to);
	struct run told = *run;

	/* Padding is worth a word only where it is still a part of the value. */
	if (flow->kind == FLOW_PADDING)
		told.label = (uint32_t)told.label;
	if (told.label)
		findings_add(&origin->sources, kinds[flow->kind], &origin->step, &told,
			     (struct file_position){ flow->from_size, flow->from + within });
}

static void keep_step(struct origin *origin)
{
	struct inquiry *inquiry = &origin->inquiry;
	struct kept_step kept = { .n = origin->step.n };

	if (inquiry->question->json) {
		json_t *cells = json_pack("[oo]", inquiry_runs_json(inquiry, &inquiry->marks.made),
					  inquiry_runs_json(inquiry, &inquiry->marks.used));

		if (!(kept.cells = json_dumps(cells, JSON_COMPACT)))
			out_of_memory();
		json_decref(cells);
	}
	origin->kept =
		xgrow(origin->kept, &origin->kept_capacity, origin->kept_count + 1, sizeof(kept));
	origin->kept[origin->kept_count++] = kept;
}

static int go_back(struct origin *origin)
{
	struct inquiry *inquiry = &origin->inquiry;
	struct marks *marks = &inquiry->marks;
	struct step *step = &origin->step;
	uint64_t n = inquiry->question->n;
	int result = 0;

	while (marks->count && !marks->is_full && (result = spool_pop(origin->spool, step)) > 0) {
		if (step->n % PROGRESS_EVERY == 0)
			progress_show("going back", n - MIN(step->n, n), n);
		inquiry_count(inquiry, step);
		if (!marks_step_backwards(marks, step, found_source, origin) ||
		    !step->is_instruction || !step->is_selected)
			continue;
		if (inquiry->step_count++ < inquiry->question->limit)
			keep_step(origin);
	}
	findings_add_marks(&origin->sources, inquiry, FROM_START);
	return result < 0 ? -1 : 0;
}

static void print_kept(struct origin *origin, const struct replay_item *item)
{
	char *text = origin->kept[--origin->kept_count].cells;
	json_t *cells = text ? json_loads(text, 0, NULL) : NULL;

	inquiry_print_step(&origin->inquiry, item, json_incref(json_array_get(cells, 0)),
			   json_incref(json_array_get(cells, 1)));
	json_decref(cells);
	free(text);
}

static int print_answer(struct origin *origin)
{
	struct inquiry *inquiry = &origin->inquiry;

	inquiry_print_value(inquiry);
	findings_choose(&origin->sources, inquiry->question->limit);
	while (!output_failed()) {
		uint64_t step = origin->kept_count ? origin->kept[origin->kept_count - 1].n :
						     NO_INSTRUCTION;
		uint64_t n = MIN(step, findings_wanted(&origin->sources));
		const struct replay_item *item =
			n == NO_INSTRUCTION ? NULL : inquiry_revisit(inquiry, n);

		if (!item)
			break;
		findings_describe(&origin->sources, inquiry, item->record);
		if (n == step)
			print_kept(origin, item);
	}
	inquiry_revisit(inquiry, inquiry->question->n); /* for the modules as they were then */
	findings_print(&origin->sources, inquiry, "It comes from:");
	return inquiry_print_summary(inquiry, origin->sources.unlisted);
}

int origin_answer(const struct question *question)
{
	struct origin origin = {};
	int result = -1;

	if (inquiry_begin(&origin.inquiry, question))
		return -1;
	origin.sources.has_wide_parts = origin.inquiry.part_size > 1;
	origin.spool = spool_create();
	if (steps_walk(origin.inquiry.steps, stack_step, &origin))
		origin.has_failed = inquiry_reaches_end(&origin.inquiry);
	if (!origin.has_failed && !go_back(&origin))
		result = print_answer(&origin);
	while (origin.kept_count)
		free(origin.kept[--origin.kept_count].cells);
	free(origin.kept);
	spool_destroy(origin.spool);
	findings_free(&origin.sources);
	inquiry_end(&origin.inquiry);
	return result;
}
