// SPDX-License-Identifier: MIT
#include "analysis/taint/findings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "util/alloc.h"

#define MAX_FINDINGS (1 << 19)
#define MAX_LINES 20 /* where they are summed up */

static bool begins_register(uint64_t loc)
{
	return loc >= TAINT_THREADS &&
	       loc % (loc % TAINT_MEMORY < TAINT_VECTORS ? 8 : MAX_VECTOR_BYTES) == 0;
}

static uint64_t whole_label(const struct finding *finding)
{
	return label_of_all(finding->run.label, finding->run.size);
}

/* Adds @next to @last if it goes on from there: as the same bytes, one to one, or else @loosely. */
static bool extend(struct findings *findings, struct finding *last, const struct finding *next,
		   bool loosely)
{
	if (last->kind != next->kind || last->n != next->n || !last->run.size ||
	    last->run.loc + last->run.size != next->run.loc || begins_register(next->run.loc) ||
	    last->is_zeros != next->is_zeros || last->part != next->part ||
	    last->source.file != next->source.file || last->source.detail != next->source.detail ||
	    (last->source.file && last->source.offset + last->run.size != next->source.offset))
		return false;
	if (label_continues(&last->run.label, last->run.size, next->run.label, next->run.size)) {
		last->run.size += next->run.size;
		return true;
	}
	return loosely && !((last->run.label ^ next->run.label) & LABEL_HOW) &&
	       taint_set_join(&findings->query->tainted, &last->run, &next->run);
}

/* An instruction in a loop gives the same constant, or takes the same branch, again and again. */
static bool repeats(enum finding_kind kind)
{
	return kind == FROM_UNMODELLED || (kind >= FROM_CPU && kind <= FROM_PADDING) ||
	       (kind >= TO_UNRECORDED && kind <= TO_BRANCH);
}

static struct finding *earlier_finding(struct findings *findings, const struct finding *finding)
{
	const uint64_t key = finding->pc << 4 | finding->kind;
	const uintptr_t number = (uintptr_t)map_get(&findings->by_pc, key);

	if (number)
		return &findings->list[number - 1];
	if (findings->count < MAX_FINDINGS)
		*map_slot(&findings->by_pc, key) = (void *)(findings->count + 1);
	return NULL;
}

void findings_add(struct findings *findings, const struct finding *finding)
{
	struct finding *earlier =
		repeats(finding->kind) ? earlier_finding(findings, finding) : NULL;
	struct finding *added;

	if (earlier) {
		earlier->times += earlier->last_n != finding->n;
		earlier->last_n = finding->n;
		earlier->n = MIN(earlier->n, finding->n);
		earlier->run.label = labels_union(&findings->query->tainted.labels,
						  earlier->run.label, whole_label(finding));
		return;
	}
	if (findings->count && extend(findings, &findings->list[findings->count - 1], finding,
				      findings->count > MAX_FINDINGS / 2))
		return;
	if (findings->count == MAX_FINDINGS) {
		findings->unlisted++;
		return;
	}
	added = &ARRAY_ADD(findings->list, findings->count, findings->capacity);
	*added = *finding;
	added->last_n = added->n;
	added->times = 1;
	if (repeats(finding->kind))
		added->run = (struct taint_run){ finding->run.loc, 0, whole_label(finding) };
}

struct leftovers {
	run_visitor *visit;
	void *context;
};

static void split_leftover(void *context, const struct taint_run *run)
{
	const struct leftovers *leftovers = context;
	struct taint_run piece = *run;

	for (uint64_t end = run->loc + run->size; piece.loc < end; piece.loc += piece.size) {
		piece.label = label_from(run->label, piece.loc - run->loc);
		piece.size = piece.loc < TAINT_THREADS ? end - piece.loc : 1;
		while (piece.loc + piece.size < end && !begins_register(piece.loc + piece.size))
			piece.size++;
		leftovers->visit(leftovers->context, &piece);
	}
}

void findings_visit_tainted(struct findings *findings, run_visitor *visit, void *context)
{
	struct leftovers leftovers = { visit, context };
	struct taint_set *tainted = &findings->query->tainted;

	taint_set_visit(tainted, 0, TAINT_OFFSETS, split_leftover, &leftovers);
	taint_set_visit(tainted, TAINT_THREADS, UINT64_MAX / 2, split_leftover, &leftovers);
}

static int by_location(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->n, b->n) ?: COMPARE(a->run.loc, b->run.loc);
}

static bool is_address(const struct finding *finding)
{
	return finding->kind == FROM_ALLOCATOR || finding->source.detail == DETAIL_NEW_ADDRESS;
}

/* What a program takes in comes first, and what it has in itself comes last. */
static unsigned int rank_of(const struct finding *finding)
{
	const unsigned int kinds = TO_END + 1, computed = !label_is_copy(finding->run.label);
	const bool is_input = (finding->kind == FROM_SYSCALL && finding->source.detail) ||
			      (finding->part && finding->part->is_text);

	if (finding->kind >= TO_SYSCALL)
		return finding->kind;
	if (is_address(finding))
		return 2 * (kinds + 1) + computed;
	if (finding->kind >= FROM_CONSTANT)
		return 2 * (kinds + 2) + 2 * finding->kind + computed;
	return computed * (kinds + 1) + (is_input ? 0 : 1 + finding->kind);
}

static uint64_t first_byte(const struct findings *findings, const struct finding *finding)
{
	struct label_span spans[LABEL_MAX_SPANS];

	labels_spans(&findings->query->tainted.labels, finding->run.label, spans);
	return spans[0].first;
}

static int by_rank(const void *left, const void *right, void *findings)
{
	const struct finding *a = left, *b = right;
	const int nearness =
		a->kind < TO_SYSCALL ? COMPARE(b->n + 1, a->n + 1) : COMPARE(a->n, b->n);

	return COMPARE(rank_of(a), rank_of(b))					 ?:
		       nearness							 ?:
		       COMPARE(first_byte(findings, a), first_byte(findings, b)) ?:
										   by_location(a, b);
}

static int by_group(const void *left, const void *right, void *findings)
{
	const struct finding *a = left, *b = right;

	return COMPARE(a->group, b->group) ?: by_rank(a, b, findings);
}

/* A long read comes in pieces, and going backwards the later ones come first. */
static void join_neighbours(struct findings *findings, uint64_t limit)
{
	size_t kept = 0;

	for (size_t start = 0, end = 0; start < findings->count; start = end) {
		const size_t first = kept;

		while (end < findings->count &&
		       findings->list[end].kind == findings->list[start].kind)
			end++;
		for (size_t i = start; i < end; i++)
			if (kept == first || !extend(findings, &findings->list[kept - 1],
						     &findings->list[i], end - start > limit))
				findings->list[kept++] = findings->list[i];
	}
	findings->count = kept;
}

static uint64_t group_of(const struct finding *finding)
{
	uint64_t within = finding->kind == FROM_SYSCALL && !is_address(finding) ? finding->n : 0;

	if (finding->part && finding->part->is_text)
		within = finding->part->addr;
	if (finding->source.file)
		within = finding->source.file | UINT64_C(1) << 48;
	return within << 8 | rank_of(finding) << 1 | !!(finding->run.label & LABEL_UNCERTAIN);
}

/* Each group is the findings from one location, or of one kind. */
static void sum_up(struct findings *findings)
{
	struct finding *list = findings->list;
	size_t kept = 0, largest = MAX_LINES, lines;

	for (size_t i = 0; i < findings->count; i++)
		list[i].group = group_of(&list[i]);
	qsort_r(list, findings->count, sizeof(*list), by_group, findings);
	for (size_t start = 0, end = 0; start < findings->count; start = end) {
		const bool is_minor =
			!label_is_copy(list[start].run.label) &&
			(is_address(&list[start]) || list[start].kind >= FROM_CONSTANT);

		while (end < findings->count && list[end].group == list[start].group)
			end++;
		list[start].others = end - start - 1;
		list[start].group = is_minor ? UINT64_MAX : end - start;
	}
	/* The largest groups are summed up first, until the rest fit. */
	do {
		lines = 0;
		for (size_t i = 0; i < findings->count; i += list[i].others + 1)
			lines += list[i].group > largest ? 1 : list[i].others + 1;
	} while (lines > MAX_LINES && --largest);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *sum = &list[kept++];

		*sum = list[i];
		if (sum->group <= largest)
			sum->others = 0;
		if (sum->others)
			sum->run = (struct taint_run){ sum->run.loc, 0, whole_label(sum) };
		for (size_t j = 0; j < sum->others; j++)
			sum->run.label = labels_union(&findings->query->tainted.labels,
						      sum->run.label, whole_label(&list[++i]));
		findings->has_sums |= sum->others;
	}
	findings->count = kept;
}

static int check_query(const struct query *query)
{
	const struct epoch_plan *plan = query->steps->plan;

	query->steps->cursor->choose_epoch = NULL;
	if (values_have_failed(query->steps->values) ||
	    (plan && timeline_has_failed(plan->timeline)))
		return -1;
	if (!query->tainted.is_full)
		return 0;
	report_error("the value is spread over more memory than can be followed");
	return report_hint("ask about fewer bytes%s",
			   query->options->follows_addresses ?
				   ", or leave out --addresses" :
				   ", or nearer to the instruction of interest");
}

int findings_choose(struct findings *findings)
{
	const struct query_options *options = findings->query->options;
	const uint64_t limit = options->lists_all ? UINT64_MAX : MAX(options->limit, DEFAULT_LIMIT);
	uint64_t of_kind[TO_END + 1] = {};
	size_t kept = 0;
	bool sums_up;

	if (check_query(findings->query))
		return -1;
	if (!findings->count)
		return 0;
	sums_up = options->is_brief && limit == DEFAULT_LIMIT && findings->list->kind < TO_SYSCALL;
	qsort(findings->list, findings->count, sizeof(*findings->list), by_location);
	join_neighbours(findings, UINT64_MAX);
	join_neighbours(findings, sums_up ? MAX_LINES : limit);
	if (sums_up)
		sum_up(findings);
	qsort_r(findings->list, findings->count, sizeof(*findings->list), by_rank, findings);
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->list[i];

		if (sums_up ? kept < MAX_LINES : of_kind[finding->kind]++ < limit)
			findings->list[kept++] = *finding;
		else
			findings->unlisted += 1 + finding->others;
	}
	findings->count = kept;
	return 0;
}

void findings_free(struct findings *findings)
{
	free(findings->list);
	map_free(&findings->by_pc, NULL);
}
