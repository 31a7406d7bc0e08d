// SPDX-License-Identifier: MIT
/* A finding is made into JSON, and its text from that. */
#include <inttypes.h>
#include <sys/param.h>

#include "data/findings.h"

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
	findings_sort_for_reading(findings);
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
