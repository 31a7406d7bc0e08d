// SPDX-License-Identifier: MIT
/* A finding is made into JSON, and its text from that. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "print/commands.h"
#include "print/graph_output.h"
#include "print/taint_graph.h"
#include "print/taint_steps.h"
#include "state/memory_at.h"
#include "util/alloc.h"
#include "util/staged_file.h"
#include "util/text.h"

#define PARTS_COLUMN 2
#define TEXT_COLUMN 16
#define SMALL_TRACE (4 << 20)
#define SHOWN_CONTENTS 32

static const struct {
	const char *name, *words;
} kinds[] = {
	[FROM_SYSCALL] = { "syscall", "what the kernel gave" },
	[FROM_MAPPING] = { "mapping", "newly mapped memory" },
	[FROM_IMAGE] = { "image", "the contents of the program or its loader" },
	[FROM_START] = { "initial", "what was there before anything recorded wrote it" },
	[FROM_UNMODELLED] = { "unmodelled", "an instruction that is not modelled" },
	[FROM_UNRECORDED] = { "unrecorded", "something that is not recorded" },
	[FROM_SIGNAL] = { "signal", "what the kernel set for a signal" },
	[FROM_CPU] = { "cpu", "the processor's own state" },
	[FROM_ALLOCATOR] = { "allocator", "an address from the allocator" },
	[FROM_CONSTANT] = { "constant", "a constant" },
	[FROM_PADDING] = { "zero", "zeros that fill out a result" },
	[TO_SYSCALL] = { "syscall", "a system call" },
	[TO_UNRECORDED] = { "unrecorded", "here" },
	[TO_STACK] = { "stack", "the stack pointer" },
	[TO_BRANCH] = { "branch", "a branch" },
	[TO_END] = { "end", "what is left at the end" },
};

static const struct {
	const char *name, *words;
} causes[] = {
	[DETAIL_RACE] = { "race", "a race between threads" },
	[DETAIL_CHANGED] = { "changed", "memory that changed unrecorded" },
	[DETAIL_GAP] = { "gap", "memory that may have changed unrecorded" },
	[DETAIL_STALE] = { "stale", "memory that may have changed unrecorded" },
	[DETAIL_SYSCALL] = { "syscall", "memory that a system call may have written" },
};

static bool has_cause(const struct finding *finding)
{
	return (finding->kind == FROM_UNRECORDED || finding->kind == TO_UNRECORDED) &&
	       finding->source.detail;
}

static bool is_gap(const struct finding *finding)
{
	return finding->kind == FROM_UNRECORDED && finding->source.detail == DETAIL_GAP;
}

/* A module's "end" takes in its data, and the holes where the kernel may put other mappings. */
static bool holds(const struct steps *steps, const struct module *module, uint64_t addr)
{
	const struct data_mapping *mapping = mappings_at(&steps->mappings, addr, NULL);
	const uint64_t base = module->base;

	return addr >= base && addr < module->image_end &&
	       (!mapping || mapping->is_fixed || mapping->start <= base);
}

/* The file whose loaded image holds @addr. */
static const struct module *image_at(const struct steps *steps, uint64_t addr)
{
	const struct ranges *mapped = &steps->cursor->map.ranges;
	const struct module *module = ranges_get(mapped, addr);

	for (size_t i = 0; !module && i < mapped->count; i++)
		if (holds(steps, mapped->list[i].value, addr))
			module = mapped->list[i].value;
	return module && module->name[0] != '[' ? module : NULL;
}

static void put_file(const struct query *query, struct file_position source, json_t *object)
{
	const struct descriptors *all = query->steps->descriptors;

	json_put(object, "file", json_string(descriptors_path(all, source.file)));
	json_put(object, "fd", json_count(descriptors_number(all, source.file)));
	/* A stale source has a file only if it is a mapping. */
	if (descriptors_has_offset(all, source) || source.detail == DETAIL_STALE)
		json_put(object, "offset", json_count(source.offset));
	else if (source.detail == DETAIL_INDEX)
		json_put(object, "index", json_count(source.offset));
}

static void put_module(const struct query *query, const struct finding *finding, json_t *object)
{
	const uint64_t addr = finding->run.loc - TAINT_MEMORY;
	const struct module *module = image_at(query->steps, addr);

	if (!module)
		return;
	if (finding->kind == FROM_IMAGE)
		json_put(object, "file", json_string(*module->path ? module->path : module->name));
	if (finding->is_zeros)
		json_put(object, "zeros", json_true());
	/* Where there is an instruction, "loc" is that one's. */
	json_put(object, json_has(object, "pc") ? "data_loc" : "loc",
		 json_sprintf("%s+0x%" PRIx64, module->name, location_in(module, addr).offset));
}

/* An index is not worth building for this alone, unless the trace is small. */
static void put_contents(const struct query *query, const struct finding *finding, json_t *object,
			 struct timeline **timeline)
{
	const struct trace *trace = query->steps->cursor->trace;
	uint8_t bytes[MAX_SHOWN_VALUE], states[MAX_SHOWN_VALUE];
	struct memory_window window = { finding->run.loc - TAINT_MEMORY,
					MIN(finding->run.size, sizeof(bytes)), bytes,
					.states = states };

	if (finding->kind > FROM_START || !window.size || finding->run.loc >= TAINT_THREADS ||
	    (!trace_find_index(trace) && lseek(trace->fd, 0, SEEK_END) > SMALL_TRACE))
		return;
	*timeline = *timeline ?: timeline_open(trace);
	if (*timeline &&
	    !memory_at(*timeline, finding->n == NO_INSTRUCTION ? 0 : finding->n + 1, &window, 1) &&
	    window.counts[BYTE_KNOWN] == window.size)
		json_put(object, "value", json_hex_bytes(bytes, window.size));
}

/* Runs of the value's bytes, each as its first and last. */
static json_t *bytes_json(const struct query *query, const struct taint_run *run)
{
	struct label_span spans[LABEL_MAX_SPANS];
	size_t count =
		labels_spans(&query->tainted.labels, label_of_all(run->label, run->size), spans);
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_pack("[oo]", json_count(spans[i].first),
						       json_count(spans[i].last)));
	return array;
}

/* @inst describes its instruction, or is NULL. */
static json_t *finding_json(const struct query *query, const struct finding *finding, json_t *inst)
{
	const struct taint_run *run = &finding->run;
	json_t *object =
		json_pack("{ss ss}", "type", finding->kind < TO_SYSCALL ? "source" : "sink", "kind",
			  kinds[finding->kind].name);

	json_put(object, "bytes", bytes_json(query, run));
	json_put(object, "copied", json_boolean(label_is_copy(run->label)));
	json_put(object, "one_to_one",
		 json_boolean(run->label & LABEL_ASCENDS ||
			      (run->size == 1 && label_is_one_byte(run->label))));
	json_put(object, "inexact", json_boolean(run->label & LABEL_INEXACT));
	json_put(object, "uncertain", json_boolean(run->label & LABEL_UNCERTAIN));
	if (has_cause(finding))
		json_put(object, "cause", json_string(causes[finding->source.detail].name));
	if (finding->n != NO_INSTRUCTION) {
		json_put(object, "n", json_count(finding->n));
		json_put(object, "times", json_count(finding->times));
	}
	if (run->size)
		taint_put_locs(query, object, run->loc, run->size);
	/* A gap is no instruction, unless it is a system call. */
	if (inst && !is_gap(finding))
		json_object_update(object, inst);
	else if (json_has(inst, "syscall"))
		json_object_set(object, "syscall", json_object_get(inst, "syscall"));
	/* Of what a call gave, only the data is its descriptor's. */
	if (finding->kind != TO_SYSCALL && !finding->source.file) {
		json_object_del(object, "fd");
		json_object_del(object, "path");
	}
	if (finding->part) {
		json_put(object, "name", json_string(finding->part->name));
		json_put(object, "index",
			 json_count(run->loc - TAINT_MEMORY - finding->part->addr));
	} else if (finding->source.file)
		put_file(query, finding->source, object);
	else if (run->size && run->loc < TAINT_THREADS &&
		 (finding->kind == FROM_IMAGE || finding->kind == FROM_START ||
		  finding->kind == FROM_UNRECORDED))
		put_module(query, finding, object);
	return object;
}

static void print_span(uint64_t first, uint64_t size)
{
	if (size == 1)
		print(PLAIN, "byte %" PRIu64, first);
	else
		print(PLAIN, "bytes %" PRIu64 "-%" PRIu64, first, first + size - 1);
}

static void print_bytes(const json_t *object)
{
	const json_t *spans = json_object_get(object, "bytes"), *span;
	size_t i;

	if (json_get_flag(object, "inexact"))
		print(YELLOW, "some of ");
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

static void print_file(const json_t *object)
{
	if (json_has(object, "file"))
		print_quoted(json_get_text(object, "file"), false);
	else
		print(PLAIN,
		      json_has(object, "path") ? "descriptor %" PRIu64 "<%s>" :
						 "descriptor %" PRIu64,
		      json_get_number(object, "fd"), json_get_text(object, "path"));
}

static void print_sum(const struct finding *finding, const json_t *object)
{
	print(PLAIN, "%" PRIu64 " ", finding->others + 1);
	if (finding->kind == FROM_ALLOCATOR || finding->source.detail == DETAIL_NEW_ADDRESS) {
		print(PLAIN, "parts of addresses from the allocator or the kernel");
	} else if (finding->kind == FROM_CONSTANT) {
		print(PLAIN, "constants");
	} else if (finding->kind == FROM_UNMODELLED) {
		print(PLAIN, "instructions that are not modelled");
	} else if (finding->part && finding->part->is_text) {
		print(PLAIN, "parts of %s", finding->part->name);
	} else if (finding->source.file) {
		print(PLAIN, "parts of ");
		print_file(object);
	} else {
		print(PLAIN, "parts of %s", kinds[finding->kind].words);
	}
	if (json_has(object, "pc"))
		print(PLAIN, ", the nearest");
}

static void print_what(const struct finding *finding, const json_t *object)
{
	const char *loc = json_get_text(object, json_has(object, "pc") ? "data_loc" : "loc");
	const uint64_t size = json_get_number(object, "size");

	if (finding->part) {
		print_span(json_get_number(object, "index"), size);
		print(PLAIN, " of %s", finding->part->name);
		return;
	}
	if (json_has(object, "offset") || json_has(object, "index")) {
		print_span(finding->source.offset, size);
		print(PLAIN, json_has(object, "offset") ? " of " : " of what one call got from ");
		print_file(object);
		if (has_cause(finding))
			print(PLAIN, ", in %s", causes[finding->source.detail].words);
		return;
	}
	if (finding->kind == FROM_IMAGE || finding->is_zeros) {
		print(PLAIN, "%s at %s/%" PRIu64,
		      finding->is_zeros ? "the zeros that it was loaded with" :
					  "the file's contents",
		      loc, size);
		return;
	}
	if (json_has(object, "addr")) {
		print(PLAIN, "%s/%" PRIu64 ", ", *loc ? loc : json_get_text(object, "addr"), size);
	} else if (json_has(object, "reg")) {
		print_span(json_get_number(object, "byte"), size);
		print(PLAIN, " of %s, ", json_get_text(object, "reg"));
	}
	if (json_has(object, "fd") && finding->kind != TO_SYSCALL) {
		print(PLAIN, "data from ");
		print_file(object);
	} else {
		print(PLAIN, "%s",
		      has_cause(finding) ? causes[finding->source.detail].words :
					   kinds[finding->kind].words);
	}
}

static void print_instruction(const struct finding *finding, const json_t *object)
{
	const bool is_before =
		finding->kind == FROM_SIGNAL ||
		(finding->kind == FROM_UNRECORDED && finding->source.detail != DETAIL_SYSCALL);

	if (is_gap(finding) && finding->n != NO_INSTRUCTION) {
		print(PLAIN, "; the last gap is ");
		print(MAGENTA, "%s", json_get_text(object, "syscall"));
		print(PLAIN, "%s %" PRIu64, json_has(object, "syscall") ? " at" : "before",
		      finding->n);
	} else if (json_has(object, "syscall") && !is_before) {
		print(PLAIN, ": ");
		print(MAGENTA, "%s", json_get_text(object, "syscall"));
		print(PLAIN, " at %" PRIu64, finding->n);
		if (finding->kind == TO_SYSCALL && json_has(object, "fd")) {
			print(PLAIN, ", on ");
			print_file(object);
		}
	} else if (json_has(object, "pc")) {
		print(PLAIN, "%s at %" PRIu64, is_before && !finding->others ? ", seen" : "",
		      finding->n);
		if (finding->times > 1)
			print(PLAIN, " (%" PRIu64 " times)", finding->times);
		print(PLAIN, ": %s", json_get_text(object, "text"));
		print_location_of(object, "  ", DIM, DIM);
	}
}

/* As text, if it is that. */
static void print_contents(const json_t *object)
{
	const char *hex = json_get_text(object, "value");
	const size_t size = MIN(strlen(hex) / 2, SHOWN_CONTENTS);
	const bool is_cut = size < json_get_number(object, "size");
	char bytes[SHOWN_CONTENTS], *text;
	bool is_text = true;

	for (size_t i = 0; i < size; i++) {
		bytes[i] = (char)text_hex_byte(hex + 2 * i);
		is_text &= (bytes[i] >= ' ' && bytes[i] <= '~') ||
			   (bytes[i] && strchr("\t\r\n", bytes[i])) ||
			   (!bytes[i] && i && i + 1 == size);
	}
	text = text_escape(bytes, size);
	print(PLAIN, "%s", size ? "  = " : "");
	if (size && is_text)
		print_quoted(text, is_cut);
	else if (size)
		print(PLAIN, "%.*s%s", 2 * (int)size, hex, is_cut ? "..." : "");
	free(text);
}

static void print_finding(const struct finding *finding, const json_t *object)
{
	bool copied = json_get_flag(object, "copied"), is_source = finding->kind < TO_SYSCALL;

	print_tab(PARTS_COLUMN, 0);
	print_bytes(object);
	print_tab(TEXT_COLUMN, 2);
	if (finding->kind == TO_BRANCH)
		print(GREEN, "deciding ");
	else if (finding->kind == TO_UNRECORDED)
		print(YELLOW, "perhaps lost in ");
	else if (!copied && finding->run.size > 1 && json_get_flag(object, "one_to_one"))
		print(GREEN, "computed one to one %s ", is_source ? "from" : "into");
	else
		print(GREEN, "%s %s ", copied ? "copied" : "computed", is_source ? "from" : "into");
	if (finding->others)
		print_sum(finding, object);
	else
		print_what(finding, object);
	print_instruction(finding, object);
	print_contents(object);
	if (json_get_flag(object, "uncertain") && !(has_cause(finding) && finding->source.file))
		print(YELLOW, "  (unless rewritten unrecorded)");
	print_newline();
}

static int by_n(const void *left, const void *right)
{
	const struct finding *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->n, b->n);
}

/* One pass fetches the instructions of both. Returns how many steps it printed, or put in @steps. */
static size_t print_steps_and_describe(const struct listing *listing, struct findings *findings,
				       json_t **insts, json_t *steps)
{
	struct finding **waiting = xcalloc(findings->count + 1, sizeof(void *)), **next = waiting;
	struct query *query = findings->query;
	size_t listed = 0;

	for (size_t i = 0; i < findings->count; i++)
		waiting[i] = &findings->list[i];
	qsort(waiting, findings->count, sizeof(void *), by_n);
	while (!output_failed()) {
		const uint64_t step =
			listed < query->kept_count ? query->kept[listed].n : NO_INSTRUCTION;
		const uint64_t n = *next ? MIN(step, (*next)->n) : step;
		const struct cursor_item *item =
			n == NO_INSTRUCTION ? NULL : cursor_go_to(query->steps->cursor, n);

		if (!item)
			break;
		for (; *next && (*next)->n == n; next++) {
			const struct cursor_inst inst =
				cursor_copy_inst(listing->cursor, item->record);

			insts[*next - findings->list] = json_object();
			listing_put_inst(listing->cursor, insts[*next - findings->list], &inst);
			listing_put_descriptor(listing->cursor, insts[*next - findings->list],
					       item);
		}
		if (n == step && steps)
			json_array_append_new(steps,
					      taint_step_json(query, item, &query->kept[listed++]));
		else if (n == step)
			print_query_step(listing, query, item, &query->kept[listed++]);
	}
	free(waiting);
	return listed;
}

/* As the output of a decompressor does, which counts its way to each byte of its tables. */
static bool seems_constant(const struct findings *findings)
{
	bool is_computed = false;

	for (const struct finding *at = findings->list; at < findings->list + findings->count;
	     at++) {
		if (at->kind != FROM_CONSTANT && at->kind != FROM_PADDING)
			return false;
		is_computed |= !label_is_copy(at->run.label);
	}
	return is_computed && !findings->query->options->follows_addresses;
}

/* Takes over @insts. */
static json_t *findings_json(const struct findings *findings, json_t **insts)
{
	const struct query *query = findings->query;
	struct timeline *timeline = NULL;
	json_t *list = json_array();

	/* For the modules as they were then. */
	cursor_go_to(query->steps->cursor, query->options->n);
	for (size_t i = 0; i < findings->count; i++) {
		json_array_append_new(list, finding_json(query, &findings->list[i], insts[i]));
		put_contents(query, &findings->list[i], json_array_get(list, i), &timeline);
		json_decref(insts[i]);
	}
	timeline_close(timeline);
	free(insts);
	return list;
}

struct drawing {
	json_t *value, *steps, *ends;
};

static void write_drawing(const void *context, FILE *stream)
{
	const struct drawing *drawing = context;

	taint_graph_write(drawing->value, drawing->steps, drawing->ends, stream);
}

/* The nodes have the words of the text. */
static void add_titles(const struct findings *findings, const struct drawing *drawing)
{
	char *text, *rest;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		out_of_memory();
	output_divert(stream);
	print_query_title(findings->query);
	for (size_t i = 0; i < findings->count; i++) {
		print_newline();
		print_what(&findings->list[i], json_array_get(drawing->ends, i));
		print_newline();
		print_bytes(json_array_get(drawing->ends, i));
		print_contents(json_array_get(drawing->ends, i));
	}
	print_newline();
	output_divert(NULL);
	if (fclose(stream))
		out_of_memory();
	rest = text;
	json_put(drawing->value, "title", json_string(strsep(&rest, "\n")));
	for (size_t i = 0; i < findings->count; i++) {
		json_put(json_array_get(drawing->ends, i), "title",
			 json_string(strsep(&rest, "\n")));
		json_put(json_array_get(drawing->ends, i), "detail",
			 json_string(strsep(&rest, "\n")));
	}
	free(text);
}

int print_findings_graph(struct findings *findings, const char *path, const char *format)
{
	struct query *query = findings->query;
	struct staged_file *file = staged_file_open(path, query->steps->cursor->trace->path);
	struct drawing drawing;
	struct listing listing;
	json_t **insts;
	int result = 0;

	if (!file)
		return -1;
	drawing = (struct drawing){ taint_value_json(query), json_array(), NULL };
	insts = xcalloc(findings->count, sizeof(void *));
	listing_init(&listing, query->steps->cursor, true, false);
	taint_choose_steps(findings);
	print_steps_and_describe(&listing, findings, insts, drawing.steps);
	drawing.ends = findings_json(findings, insts);
	json_put(drawing.value, "backwards", json_boolean(query->is_backwards));
	add_titles(findings, &drawing);
	if (strcmp(format, "dot") != 0)
		result = graph_draw(write_drawing, &drawing, format, file->stream);
	else
		write_drawing(&drawing, file->stream);
	if (result)
		staged_files_discard();
	json_decref(drawing.value);
	json_decref(drawing.steps);
	json_decref(drawing.ends);
	return result ?: staged_files_commit();
}

void print_findings(struct findings *findings, bool json)
{
	json_t **insts = xcalloc(findings->count, sizeof(void *)), *list;
	struct query *query = findings->query;
	const char *title = query->is_backwards ? "It comes from:" : "It goes to:";
	struct listing listing;
	size_t listed;

	listing_init(&listing, query->steps->cursor, json, false);
	taint_choose_steps(findings);
	print_query_value(&listing, query);
	listed = print_steps_and_describe(&listing, findings, insts, NULL);
	list = findings_json(findings, insts);
	if (!json) {
		print_newline();
		print_line(BOLD, "%s%s", title,
			   findings->count || findings->unlisted ? "" : " nothing");
	}
	for (size_t i = 0; i < findings->count; i++) {
		if (json)
			print_json(json_incref(json_array_get(list, i)));
		else
			print_finding(&findings->list[i], json_array_get(list, i));
	}
	if (findings->has_sums && !findings->unlisted)
		print_line(DIM, "  --all lists each of them");
	if (!json && seems_constant(findings))
		print_line(
			DIM,
			"  A table look-up or a branch may have chosen it. --addresses and --branches follow those.");
	if (!json && !query->is_backwards && query->options->source.kind &&
	    !query->options->follows_addresses)
		print_line(DIM, "  With --addresses it is also followed through table look-ups.");
	print_query_summary(&listing, query, listed, findings->unlisted);
	json_decref(list);
}
