// SPDX-License-Identifier: MIT
#include "data/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"

#define MAX_FINDINGS (1 << 19)
#define MIN_LISTED 40
#define NO_INSTRUCTION UINT64_MAX
#define WORTH_A_SEEK 50000
#define PARTS_COLUMN 2
#define TEXT_COLUMN 16

static const struct {
	const char *name, *words;
} kinds[] = {
	[FROM_SYSCALL] = { "syscall", "what the kernel gave" },
	[FROM_MAPPING] = { "mapping", "newly mapped memory" },
	[FROM_START] = { "initial", "what was there before anything recorded wrote it" },
	[FROM_UNMODELLED] = { "unmodelled", "an instruction that is not modelled" },
	[FROM_UNRECORDED] = { "unrecorded", "something that is not recorded" },
	[FROM_SIGNAL] = { "signal", "what the kernel set for a signal" },
	[FROM_CPU] = { "cpu", "the processor's own state" },
	[FROM_CONSTANT] = { "constant", "a constant" },
	[FROM_PADDING] = { "zero", "zeros that fill out a result" },
	[TO_SYSCALL] = { "syscall", "a system call" },
	[TO_BRANCH] = { "branch", "a branch" },
	[TO_END] = { "end", "what is left at the end" },
};

struct repeat {
	struct table_key key;
	size_t index;
};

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
	struct repeat *repeat;

	if (!findings->by_pc.items && qbdt_table_init(&findings->by_pc, sizeof(*repeat)))
		out_of_memory();
	pc = pc << 4 | kind;
	repeat = table_find(&findings->by_pc, pc);
	if (repeat)
		return &findings->list[repeat->index];
	if (findings->count < MAX_FINDINGS) {
		if (!(repeat = qbdt_table_insert(&findings->by_pc, pc)))
			out_of_memory();
		repeat->index = findings->count;
	}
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

const struct replay_item *revisit(struct replay *trace, uint64_t n)
{
	const struct replay_item *item;

	if (n - replay_tell(trace) > WORTH_A_SEEK && !replay_skip_to(trace, n))
		return NULL;
	while ((item = replay_next(trace)))
		if (item->record && item->record->kind == QBDT_INST && item->record->n == n)
			break;
	return item;
}

/* The file whose loaded image holds @addr. A module's "end" takes in its data. */
static struct module *image_at(const struct places *places, uint64_t addr)
{
	struct module *module = places_find(places, addr).module, *other;

	STAILQ_FOREACH(other, &places->modules, link)
	if (!module && addr >= meta_get_number(other->json, "base") &&
	    addr < meta_get_number(other->json, "end"))
		module = other;
	return module && module->name[0] != '[' ? module : NULL;
}

static void put_file(const struct inquiry *inquiry, const struct finding *finding, json_t *object)
{
	uint64_t addr = finding->run.cell - CELL_MEMORY;
	struct module *module = NULL;

	if (finding->source.file) {
		const struct opened_file *file =
			&inquiry->steps->descriptors.files[finding->source.file - 1];

		if (file->path)
			json_put(object, "file", json_string(file->path));
		json_put(object, "fd", json_count(file->fd));
		json_put(object, "offset", json_count(finding->source.offset));
	}
	if (finding->kind == FROM_START && finding->run.cell < CELL_THREADS)
		module = image_at(&inquiry->steps->trace->places, addr);
	if (module) {
		const char *path = meta_get_text(module->json, "path");

		json_put(object, "kind", json_string("image"));
		json_put(object, "file", json_string(*path ? path : module->name));
		json_put(
			object, "loc",
			json_sprintf("%s+0x%" PRIx64, module->name, place_in(module, addr).offset));
	}
}

/* Runs of the value's bytes, each as its first and last. */
static json_t *bytes_json(const struct inquiry *inquiry, uint64_t parts)
{
	json_t *array = json_array();

	while (parts) {
		uint64_t rest = parts & (parts + (parts & -parts)), first = __builtin_ctzll(parts);
		uint64_t end = (first + __builtin_popcountll(parts ^ rest)) * inquiry->part_size;

		json_array_append_new(array,
				      json_pack("[oo]", json_count(first * inquiry->part_size),
						json_count(MIN(end, inquiry->size) - 1)));
		parts = rest;
	}
	return array;
}

/* Whether its first byte goes with the first of those of the value alone, and so on. */
static bool is_one_to_one(const struct inquiry *inquiry, const struct finding *finding)
{
	return inquiry->part_size == 1 &&
	       __builtin_popcount(label_parts(finding->last_label)) == 1 &&
	       (uint64_t)__builtin_popcount(label_parts(finding->run.label)) == finding->run.size;
}

static json_t *finding_json(const struct inquiry *inquiry, const struct finding *finding)
{
	json_t *object =
		json_pack("{ss ss}", "type", finding->kind < TO_SYSCALL ? "source" : "sink", "kind",
			  kinds[finding->kind].name);

	json_put(object, "bytes", bytes_json(inquiry, label_parts(finding->run.label)));
	json_put(object, "copied", json_boolean(label_is_copy(finding->run.label)));
	json_put(object, "one_to_one", json_boolean(is_one_to_one(inquiry, finding)));
	if (finding->n != NO_INSTRUCTION) {
		json_put(object, "n", json_count(finding->n));
		json_put(object, "times", json_count(finding->times));
	}
	if (finding->run.size)
		inquiry_put_cells(inquiry, object, finding->run.cell, finding->run.size);
	if (finding->json)
		json_object_update(object, finding->json);
	put_file(inquiry, finding, object);
	return object;
}

static void print_span(uint64_t first, uint64_t size)
{
	if (size == 1)
		print(PLAIN, "byte %" PRIu64, first);
	else
		print(PLAIN, "bytes %" PRIu64 "-%" PRIu64, first, first + size - 1);
}

static void print_bytes(const json_t *spans)
{
	const json_t *span;
	size_t i;

	json_array_foreach(spans, i, span) {
		uint64_t first = json_integer_value(json_array_get(span, 0));
		uint64_t last = json_integer_value(json_array_get(span, 1));

		if (!i)
			print(PLAIN,
			      json_array_size(spans) == 1 && first == last ? "byte " : "bytes ");
		print(PLAIN, "%s%" PRIu64, i ? "," : "", first);
		if (last > first)
			print(PLAIN, "-%" PRIu64, last);
	}
}

static void print_what(const struct finding *finding, const json_t *object)
{
	uint64_t size = meta_get_number(object, "size");

	if (meta_has(object, "offset")) {
		print_span(meta_get_number(object, "offset"), size);
		print(PLAIN, " of ");
		if (meta_has(object, "file"))
			print_quoted(meta_get_text(object, "file"), false);
		else
			print(PLAIN, "descriptor %" PRIu64, meta_get_number(object, "fd"));
		return;
	}
	if (meta_has(object, "file")) {
		print(PLAIN, "the file's contents at %s/%" PRIu64, meta_get_text(object, "loc"),
		      size);
		return;
	}
	if (meta_has(object, "addr")) {
		print(PLAIN, "%s/%" PRIu64 ", ", meta_get_text(object, "addr"), size);
	} else if (meta_has(object, "reg")) {
		print_span(meta_get_number(object, "byte"), size);
		print(PLAIN, " of %s, ", meta_get_text(object, "reg"));
	}
	print(PLAIN, "%s", kinds[finding->kind].words);
}

static void print_finding(const struct finding *finding, const json_t *object)
{
	bool copied = meta_get_flag(object, "copied"), is_source = finding->kind < TO_SYSCALL;
	bool is_before = finding->kind == FROM_UNRECORDED || finding->kind == FROM_SIGNAL;

	print_tab(PARTS_COLUMN, 0);
	print_bytes(json_object_get(object, "bytes"));
	print_tab(TEXT_COLUMN, 2);
	if (finding->kind == TO_BRANCH)
		print(GREEN, "deciding ");
	else if (!copied && finding->run.size > 1 && meta_get_flag(object, "one_to_one"))
		print(GREEN, "computed one to one %s ", is_source ? "from" : "into");
	else
		print(GREEN, "%s %s ", copied ? "copied" : "computed", is_source ? "from" : "into");
	print_what(finding, object);
	if (meta_has(object, "syscall") && !is_before) {
		print(PLAIN, ": ");
		print(MAGENTA, "%s", meta_get_text(object, "syscall"));
		print(PLAIN, " at %" PRIu64, finding->n);
	} else if (meta_has(object, "pc")) {
		print(PLAIN, is_before ? ", seen at %" PRIu64 : " at %" PRIu64, finding->n);
		if (finding->times > 1)
			print(PLAIN, " (%" PRIu64 " times)", finding->times);
		print(PLAIN, ": %s", meta_get_text(object, "text"));
		print_place_of(object);
	}
	print_newline();
}

void findings_print(struct findings *findings, const struct inquiry *inquiry, const char *title)
{
	if (!inquiry->question->json) {
		print_newline();
		print(BOLD, "%s%s", title, findings->count || findings->unlisted ? "" : " nothing");
		print_newline();
	}
	sort(findings, by_part);
	for (size_t i = 0; i < findings->count; i++) {
		json_t *object = finding_json(inquiry, &findings->list[i]);

		if (inquiry->question->json) {
			print_json(object);
		} else {
			print_finding(&findings->list[i], object);
			json_decref(object);
		}
	}
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		json_decref(findings->list[i].json);
	free(findings->list);
	if (findings->by_pc.items)
		qbdt_table_free(&findings->by_pc);
}
