// SPDX-License-Identifier: MIT
#include "analysis/diff/diff.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/alloc.h"

/* The first thread to run, then the others by id, which is the order of their creation. */
struct thread_list {
	uint64_t *tids;
	size_t count;
};

struct diff {
	const struct diff_options *options;
	struct diff_result *result;
	struct slides slides;
	struct diff_run runs[2];
	struct thread_list threads[2];
};

static int compare_tids(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return COMPARE(a, b);
}

/* Reads on to the end. */
static int list_threads(struct diff *diff, int side)
{
	struct cursor *cursor = diff->result->cursors[side];
	struct thread_list *list = &diff->threads[side];
	const struct cursor_thread *thread;

	while (cursor_next(cursor))
		;
	list->tids = xcalloc(cursor->thread_count, sizeof(*list->tids));
	STAILQ_FOREACH(thread, &cursor->threads, link)
		list->tids[list->count++] = thread->tid;
	if (list->count)
		qsort(list->tids + 1, list->count - 1, sizeof(*list->tids), compare_tids);
	return cursor_report_problem(cursor);
}

/* A NULL @tids stands for the first threads to run. */
static int compare_pair(struct diff *diff, const uint64_t *tids)
{
	struct diff_result *result = diff->result;
	struct comparison comparison = { .runs = diff->runs,
					 .arch = result->cursors[0]->arch,
					 .is_strict = diff->options->strict,
					 .slides = &diff->slides,
					 .findings = &result->pairs[result->pair_count++] };
	bool failed = false;

	for (int side = 0; side < 2; side++) {
		struct diff_run *run = &diff->runs[side];

		if (tids)
			cursor_rewind(result->cursors[side]);
		failed |=
			diff_run_begin(run, result->cursors[side], &diff->options->selection) != 0;
		run->has_tid = tids;
		run->tid = tids ? tids[side] : 0;
	}
	if (!failed)
		compare_threads(&comparison);
	for (int side = 0; side < 2; side++) {
		if (!failed && !tids && !diff->runs[side].has_tid)
			failed = selection_end(&diff->runs[side].selection, result->cursors[side]);
		diff_run_free(&diff->runs[side]);
	}
	return failed ? -1 : 0;
}

static int find_rank(const struct diff *diff, int side, uint64_t tid, size_t *rank)
{
	const struct thread_list *list = &diff->threads[side];

	for (*rank = 0; *rank < list->count; ++*rank)
		if (list->tids[*rank] == tid)
			return 0;
	report_error("%s has no thread %" PRIu64, diff->options->traces[side]->path, tid);
	return report_hint("give --tid a thread of the first trace, and a second --tid one of the "
			   "other; 'tiptoe info' lists them");
}

static int compare_chosen_threads(struct diff *diff)
{
	const struct selection *selection = &diff->options->selection;
	size_t rank;

	if (list_threads(diff, 0) || list_threads(diff, 1) ||
	    find_rank(diff, 0, selection->tids[0], &rank) ||
	    (selection->tid_count == 2 && find_rank(diff, 1, selection->tids[1], &rank)))
		return -1;
	if (rank >= diff->threads[1].count) {
		report_error("thread %" PRIu64 " has no counterpart in %s", selection->tids[0],
			     diff->options->traces[1]->path);
		return report_hint("name one with a second --tid");
	}
	return compare_pair(diff, (uint64_t[]){ selection->tids[0], diff->threads[1].tids[rank] });
}

static int compare_all_threads(struct diff *diff)
{
	const struct selection *selection = &diff->options->selection;
	const struct thread_list *threads = diff->threads;

	if (compare_pair(diff, NULL))
		return -1;
	/* A part of one trace may hold other threads than that of the other. */
	if (selection->from || selection->count != UINT64_MAX)
		return cursor_report_problem(diff->result->cursors[0]) ||
		       cursor_report_problem(diff->result->cursors[1]);
	if (list_threads(diff, 0) || list_threads(diff, 1))
		return -1;
	for (int side = 0; side < 2; side++)
		diff->result->thread_counts[side] = threads[side].count;
	for (size_t i = 1; i < MAX_PAIRS && i < threads[0].count && i < threads[1].count; i++)
		if (compare_pair(diff, (uint64_t[]){ threads[0].tids[i], threads[1].tids[i] }))
			return -1;
	return 0;
}

static int check_comparable(const struct diff_options *options, struct cursor *const cursors[2])
{
	if (options->selection.tid_count > 2) {
		report_error("--tid is given more than twice");
		return report_hint("name one thread of each trace");
	}
	if (cursors[0]->arch->elf_machine != cursors[1]->arch->elf_machine) {
		report_error("%s is of %s, and %s of %s", cursors[0]->trace->path,
			     cursors[0]->arch->name, cursors[1]->trace->path,
			     cursors[1]->arch->name);
		return report_hint("compare two runs of one program");
	}
	for (int side = 0; side < 2; side++) {
		if (trace_has_instructions(cursors[side]->trace))
			continue;
		report_error("%s has no instructions that can be read", cursors[side]->trace->path);
		return report_hint("'tiptoe info' says what it holds");
	}
	return 0;
}

bool diff_is_same(const struct diff_result *result)
{
	for (size_t i = 0; i < result->pair_count; i++)
		if (result->pairs[i].data.kind || result->pairs[i].flow.happened)
			return false;
	return result->thread_counts[0] == result->thread_counts[1];
}

static int check_not_empty(const struct diff_result *result)
{
	for (size_t i = 0; i < result->pair_count; i++)
		if (result->pairs[i].compared || result->pairs[i].flow.happened)
			return 0;
	report_error("the options choose no instruction to compare");
	return report_hint("'tiptoe info' lists a trace's threads and modules");
}

int diff_traces(const struct diff_options *options, struct diff_result *result)
{
	struct diff *diff;
	bool failed;

	*result = (struct diff_result){};
	for (int side = 0; side < 2; side++)
		result->cursors[side] = cursor_open(options->traces[side], 0);
	if (!result->cursors[0] || !result->cursors[1] ||
	    check_comparable(options, result->cursors))
		return -1;
	diff = xcalloc(1, sizeof(*diff));
	diff->options = options;
	diff->result = result;
	slides_init(&diff->slides, result->cursors[0], result->cursors[1]);
	failed = options->selection.tid_count ? compare_chosen_threads(diff) :
						compare_all_threads(diff);
	slides_free(&diff->slides);
	for (int side = 0; side < 2; side++)
		free(diff->threads[side].tids);
	free(diff);
	return failed ? -1 : check_not_empty(result);
}

void diff_free(struct diff_result *result)
{
	for (int side = 0; side < 2; side++)
		cursor_close(result->cursors[side]);
}
