// SPDX-License-Identifier: MIT
#include "data/findings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"

#define MAX_FINDINGS (1 << 19)
#define MIN_LISTED 40

static bool begins_register(uint64_t cell)
{
	return cell >= CELL_THREADS &&
	       cell % (cell % CELL_MEMORY < CELL_VECTORS ? 8 : MAX_VECTOR_BYTES) == 0;
}

static bool is_uniform(const struct finding *finding)
{
	return finding->first_label == finding->last_label;
}

static bool steps_by_byte(const struct finding *finding)
{
	return finding->run.size == 1 || !is_uniform(finding);
}

/* Adds @next to @last if it goes on from there: as the same parts of the value, or one to one. */
static bool extend(const struct findings *findings, struct finding *last,
		   const struct finding *next)
{
	bool is_same = next->first_label == last->last_label;
	bool is_next = next->first_label == last->last_label << 1 &&
		       __builtin_popcount(label_parts(next->first_label)) == 1;

	if (last->kind != next->kind || last->n != next->n || !last->run.size ||
	    last->run.cell + last->run.size != next->run.cell || begins_register(next->run.cell) ||
	    last->source.file != next->source.file ||
	    (last->source.file && last->source.offset + last->run.size != next->source.offset))
		return false;
	if (!findings->has_wide_parts) {
		is_same &= is_uniform(last) && is_uniform(next);
		is_next &= steps_by_byte(last) && steps_by_byte(next);
	}
	if (!is_same && !is_next)
		return false;
	last->run.size += next->run.size;
	last->run.label |= next->run.label;
	last->last_label = next->last_label;
	return true;
}

/* An instruction in a loop gives the same constant, or takes the same branch, again and again. */
static struct finding *earlier_finding(struct findings *findings, enum finding_kind kind,
				       uint64_t pc)
{
	const uint64_t key = pc << 4 | kind;
	const uintptr_t number = (uintptr_t)map_get(&findings->by_pc, key);

	if (number)
		return &findings->list[number - 1];
	if (findings->count < MAX_FINDINGS)
		*map_slot(&findings->by_pc, key) = (void *)(findings->count + 1);
	return NULL;
}

void findings_add(struct findings *findings, enum finding_kind kind, const struct step *step,
		  const struct run *run, struct file_position source)
{
	uint64_t n = step ? step->n : NO_INSTRUCTION;
	bool repeats = kind == TO_BRANCH || kind == FROM_CONSTANT || kind == FROM_PADDING ||
		       kind == FROM_CPU || kind == FROM_UNMODELLED;
	struct finding *earlier =
		repeats && step ? earlier_finding(findings, kind, step->pc) : NULL;
	const struct finding finding = {
		.kind = kind,
		.run = { run->cell, repeats ? 0 : run->size, run->label },
		.first_label = run->label,
		.last_label = run->label,
		.source = source,
		.n = n,
		.last_n = n,
		.times = 1,
	};

	if (earlier) {
		earlier->times += earlier->last_n != n;
		earlier->last_n = n;
		earlier->n = MIN(earlier->n, n);
		earlier->run.label |= run->label;
		return;
	}
	if (findings->count && extend(findings, &findings->list[findings->count - 1], &finding))
		return;
	if (findings->count == MAX_FINDINGS) {
		findings->unlisted++;
		return;
	}
	findings->list =
		xgrow(findings->list, &findings->capacity, findings->count + 1, sizeof(finding));
	findings->list[findings->count++] = finding;
}

struct leftovers {
	struct findings *findings;
	enum finding_kind kind;
};

static void add_leftover(void *context, const struct run *run)
{
	const struct leftovers *leftovers = context;
	struct run piece = *run;

	/* One register at a time. */
	for (uint64_t end = run->cell + run->size; piece.cell < end; piece.cell += piece.size) {
		piece.size = piece.cell < CELL_THREADS ? MIN(end, CELL_THREADS) - piece.cell : 1;
		while (piece.cell + piece.size < end && !begins_register(piece.cell + piece.size))
			piece.size++;
		findings_add(leftovers->findings, leftovers->kind, NULL, &piece,
			     (struct file_position){});
	}
}

void findings_add_marks(struct findings *findings, struct inquiry *inquiry, enum finding_kind kind)
{
	marks_visit(&inquiry->marks, 0, UINT64_MAX / 2, add_leftover,
		    &(struct leftovers){ findings, kind });
}

static int compare(uint64_t a, uint64_t b)
{
	return a < b ? -1 : a > b;
}

static int by_n(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->n != b->n ? compare(a->n, b->n) : compare(a->run.cell, b->run.cell);
}

static int by_kind(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->kind != b->kind ? compare(a->kind, b->kind) : by_n(a, b);
}

static int by_part(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = compare(__builtin_ctz(label_parts(a->run.label)),
			    __builtin_ctz(label_parts(b->run.label)));

	return a->kind == b->kind && a->n == b->n && order ? order : by_kind(a, b);
}

static void sort(struct findings *findings, int (*order)(const void *, const void *))
{
	if (findings->count)
		qsort(findings->list, findings->count, sizeof(*findings->list), order);
}

void findings_choose(struct findings *findings, uint64_t limit)
{
	size_t kept = 0;
	uint64_t of_kind = 0;

	sort(findings, by_kind);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *next = &findings->list[i];
		struct finding *last = kept ? &findings->list[kept - 1] : NULL;

		of_kind = last && last->kind == next->kind ? of_kind : 0;
		/* A long read comes in pieces, and going backwards the later ones come first. */
		if (last && extend(findings, last, next))
			continue;
		if (of_kind++ < MAX(limit, MIN_LISTED))
			findings->list[kept++] = *next;
		else
			findings->unlisted++;
	}
	findings->count = kept;
	sort(findings, by_n);
}

uint64_t findings_wanted(const struct findings *findings)
{
	return findings->described < findings->count ? findings->list[findings->described].n :
						       NO_INSTRUCTION;
}

void findings_describe(struct findings *findings, const struct inquiry *inquiry,
		       const struct qbdt_record *record)
{
	while (findings_wanted(findings) == record->n) {
		struct finding *finding = &findings->list[findings->described++];

		finding->json = json_object();
		put_instruction(&inquiry->listing, finding->json, record);
	}
}

void findings_sort_for_reading(struct findings *findings)
{
	sort(findings, by_part);
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		json_decref(findings->list[i].json);
	free(findings->list);
	map_free(&findings->by_pc, NULL);
}
