// SPDX-License-Identifier: MIT
/*
 * A trace can be read only forwards, so this takes three passes: one that stacks up the steps
 * before the value, one that takes them off again, and one that fetches what is to be listed.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "data/findings.h"
#include "data/spool.h"
#include "read/progress.h"

#define PROGRESS_EVERY 16384
#define SCREEN_LINES 36
#define HEADING_LINES 4

struct origin {
	struct inquiry inquiry;
	struct findings sources;
	struct spool *spool;
	struct step step; /* the one being taken back */
	bool has_files; /* among the sources */
};

static bool stack_step(void *context, const struct step *step, const struct replay_item *item)
{
	(void)item;
	return !spool_push(((struct origin *)context)->spool, step);
}

static bool pass_step(void *inquiry, const struct step *step, const struct replay_item *item)
{
	(void)item;
	inquiry_pass(inquiry, step);
	return true;
}

static void add_unrecorded(struct origin *origin, const struct run *run, enum flow_detail cause)
{
	findings_add(&origin->sources, &(struct finding){ .kind = FROM_UNRECORDED,
							  .run = *run,
							  .source.detail = cause,
							  .n = NO_INSTRUCTION });
}

static void mark_value(struct origin *origin)
{
	static const uint8_t causes[] = { [VERDICT_CHANGED] = DETAIL_CHANGED,
					  [VERDICT_STALE] = DETAIL_STALE,
					  [VERDICT_RACED] = DETAIL_RACE };
	struct inquiry *inquiry = &origin->inquiry;

	if (steps_peek(inquiry->steps))
		steps_take(inquiry->steps, pass_step, inquiry);
	inquiry_look_ahead(inquiry, false);
	for (uint64_t at = 0, size = inquiry->size; at < inquiry->size; at += size) {
		const enum byte_verdict verdict =
			inquiry->cell < CELL_MEMORY ?
				VERDICT_SOUND :
				lookahead_verdict(&inquiry->steps->ahead, at, &size);
		struct run run = inquiry_run(inquiry, at, size);

		run.label |= verdict == VERDICT_UNCERTAIN ? LABEL_UNCERTAIN : 0;
		if (causes[verdict])
			add_unrecorded(origin, &run, causes[verdict]);
		else
			marks_add(&inquiry->marks, &run);
	}
}

static void found_source(void *context, const struct flow *flow, const struct run *run)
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
	const uint64_t within = run->cell - absolute_cell(origin->step.thread, flow->to);
	struct finding finding = {
		.kind = kinds[flow->kind],
		.run = *run,
		.source = { flow->from_size, flow->detail, flow->from + within },
		.n = flow->detail == DETAIL_GAP ? flow->from : origin->step.n,
		.pc = origin->step.pc,
	};

	origin->has_files |= finding.source.file;
	if (flow->detail == DETAIL_STALE ||
	    (flow->kind == FLOW_MAPPING && run->label & LABEL_UNCERTAIN)) {
		finding.kind = FROM_UNRECORDED;
		finding.source.detail = DETAIL_STALE;
		finding.n = NO_INSTRUCTION;
	}
	/* Padding is worth a word only where it is still a part of the value. */
	if (flow->kind != FLOW_PADDING || run->label & LABEL_COPIED)
		findings_add(&origin->sources, &finding);
}

static void found_initial(void *context, const struct run *run)
{
	struct origin *origin = context;
	const struct inquiry *inquiry = &origin->inquiry;
	struct finding finding = { .run.cell = run->cell, .n = NO_INSTRUCTION };
	struct run *part = &finding.run;

	for (const uint64_t end = run->cell + run->size; part->cell < end;
	     part->cell += part->size) {
		enum initial_memory kind = INITIAL_UNKNOWN;
		bool was_read;

		part->size = end - part->cell;
		part->label = label_from(run->label, part->cell - run->cell);
		if (part->cell < CELL_THREADS && !(run->label & LABEL_UNCERTAIN))
			kind = program_image_at(&inquiry->steps->image, part->cell - CELL_MEMORY,
						&part->size);
		was_read = part->cell >= inquiry->cell + inquiry->size ||
			   inquiry->cell >= part->cell + part->size ||
			   inquiry_has_contents(inquiry);
		finding.kind = kind == INITIAL_CONTENTS ? FROM_IMAGE : FROM_START;
		finding.is_zeros = kind == INITIAL_ZEROS && was_read;
		findings_add(&origin->sources, &finding);
	}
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
		if (marks_step_backwards(marks, step, found_source, origin) &&
		    step->is_instruction && step->is_selected)
			inquiry_keep_step(inquiry, step, &marks->made, &marks->used);
	}
	findings_visit_marks(&origin->sources, found_initial, origin);
	return result < 0 ? -1 : 0;
}

/* They were kept nearest first. */
static void choose_steps(struct origin *origin)
{
	struct inquiry *inquiry = &origin->inquiry;
	struct kept_step *kept = inquiry->kept;
	size_t lines = HEADING_LINES + origin->sources.count + inquiry_summary_lines(inquiry);

	for (size_t i = 0; inquiry->question->fits_screen && i < inquiry->kept_count; i++) {
		lines += 1 + kept[i].is_syscall + (i && kept[i].thread != kept[i - 1].thread);
		if (lines > SCREEN_LINES)
			inquiry->kept_count = i;
	}
	for (size_t i = 0; i < inquiry->kept_count / 2; i++) {
		const struct kept_step later = kept[i];

		kept[i] = kept[inquiry->kept_count - 1 - i];
		kept[inquiry->kept_count - 1 - i] = later;
	}
}

static int follow(struct origin *origin)
{
	struct inquiry *inquiry = &origin->inquiry;

	inquiry_follow_pointers(inquiry, SP_TAKES_NEW_STACKS);
	if (inquiry_reach(inquiry, stack_step, origin))
		return -1;
	mark_value(origin);
	if (go_back(origin))
		return -1;
	/* Another thread's call on a descriptor may have come earlier than the file shows it. */
	if (origin->has_files && inquiry->steps->thread_count > 1)
		inquiry_look_ahead(inquiry, true);
	findings_choose(&origin->sources);
	choose_steps(origin);
	return findings_print(&origin->sources, "It comes from:");
}

int origin_answer(const struct question *question)
{
	struct origin origin = { .sources.inquiry = &origin.inquiry };
	int result;

	if (inquiry_begin(&origin.inquiry, question))
		return -1;
	origin.spool = spool_create();
	result = follow(&origin);
	spool_destroy(origin.spool);
	findings_free(&origin.sources);
	inquiry_end(&origin.inquiry);
	return result;
}
