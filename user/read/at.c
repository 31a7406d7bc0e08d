// SPDX-License-Identifier: MIT
#include "read/at.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/staged_file.h"
#include "read/disassemble.h"
#include "read/listing.h"
#include "read/loc.h"
#include "read/memory_at.h"

#define DEFAULT_BYTES 64
#define MAX_BYTES (64 << 20)
#define ROW_BYTES 16

struct stretch {
	uint64_t addr;
	size_t size;
	uint8_t *bytes, *states;
	size_t counts[BYTE_KNOWN + 1];
};

struct at {
	const struct at_options *options;
	struct replay *trace;
	const struct replay_item *item;
	struct stretch *stretches;
};

static int find_inst(struct at *at)
{
	struct selection selection = at->options->selection;
	const struct replay *trace = at->trace;

	if (selection_begin(&selection, trace))
		return -1;
	while ((at->item = selection_next(&selection, at->trace)))
		if (at->item->record && at->item->record->kind == QBDT_INST)
			return 0;
	if (replay_error(trace)->code && replay_report_problem(trace))
		return -1;
	if (selection.from < replay_tell(trace)) {
		report_error("no instruction from %" PRIu64 " on is of that thread and module",
			     selection.from);
		return report_hint("'tiptoe info' lists the threads and modules");
	}
	report_error("there is no instruction %" PRIu64 ": %s has %" PRIu64, selection.from,
		     trace->path, replay_tell(trace));
	return report_hint("they are numbered from 0");
}

static int parse_places(struct at *at)
{
	uint64_t total = 0;

	for (size_t i = 0; i < at->options->place_count; i++) {
		struct loc loc;

		if (loc_parse_at(at->trace, at->item->record, at->options->places[i], MAX_BYTES,
				 &loc))
			return -1;
		at->stretches[i].addr = loc.addr;
		total += at->stretches[i].size = loc.size ? loc.size : DEFAULT_BYTES;
	}
	if (total <= MAX_BYTES)
		return 0;
	report_error("--mem asks for more than %d MiB in all", MAX_BYTES >> 20);
	return report_hint("take it in several runs");
}

/* Comes back to the same instruction. */
static int read_memory(struct at *at)
{
	const size_t count = at->options->place_count;
	struct memory_window *windows = xcalloc(count, sizeof(*windows));
	const uint64_t n = at->item->record->n;
	bool is_read;

	for (size_t i = 0; i < count; i++)
		windows[i] = (struct memory_window){
			.addr = at->stretches[i].addr & at->trace->arch->address_mask,
			.size = at->stretches[i].size,
		};
	is_read = memory_at(at->trace, at->item, windows, count);
	for (size_t i = 0; i < count; i++) {
		struct stretch *stretch = &at->stretches[i];

		stretch->bytes = windows[i].bytes;
		stretch->states = windows[i].states;
		for (size_t j = 0; j < stretch->size; j++)
			stretch->counts[stretch->states[j]]++;
	}
	free(windows);
	if (is_read && replay_skip_to(at->trace, n))
		while ((at->item = replay_next(at->trace)))
			if (at->item->record && at->item->record->kind == QBDT_INST)
				return 0;
	replay_report_problem(at->trace);
	return -1;
}

static int save_raw(const struct at *at)
{
	struct staged_file *file = staged_file_open(at->options->raw_path, at->trace->path);
	size_t unknown = 0, stale = 0;

	if (!file)
		return -1;
	for (size_t i = 0; i < at->options->place_count; i++) {
		fwrite(at->stretches[i].bytes, 1, at->stretches[i].size, file->stream);
		unknown += at->stretches[i].counts[BYTE_UNKNOWN];
		stale += at->stretches[i].counts[BYTE_STALE];
	}
	if (staged_files_commit())
		return -1;
	if (unknown)
		report_warning("%zu bytes are unknown, and were saved as zeros", unknown);
	if (stale)
		report_warning("%zu bytes were saved as last seen, but may have changed since",
			       stale);
	return 0;
}

/* In hex, with ?? for each byte that is in a worse state than @least. */
static json_t *bytes_json(const struct stretch *stretch, size_t first, size_t count,
			  enum byte_state least)
{
	json_t *hex = json_hex_bytes(stretch->bytes + first, count);
	char *text = xstrdup(json_string_value(hex));

	for (size_t i = 0; i < count; i++)
		if (stretch->states[first + i] < least)
			text[2 * i] = text[2 * i + 1] = '?';
	json_string_set_nocheck(hex, text);
	free(text);
	return hex;
}

static json_t *stretch_json(const struct stretch *stretch)
{
	json_t *object = json_object();

	json_put(object, "addr", json_hex(stretch->addr));
	json_put(object, "size", json_count(stretch->size));
	json_put(object, "known", json_count(stretch->counts[BYTE_KNOWN]));
	return object;
}

static void show_json(const struct at *at)
{
	const struct qbdt_record *record = at->item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct place place = places_find(&at->trace->places, inst->pc);
	json_t *object = listed_object("state", record->n, record->tid), *list = json_array();

	json_put(object, "pc", json_hex(inst->pc));
	place_to_json(&place, object);
	json_put(
		object, "text",
		json_string(
			disassemble(at->trace->arch, inst->pc, inst->code, inst->code_size)->text));
	json_object_update_new(object, state_json(at->trace, record->before));
	for (size_t i = 0; i < at->options->place_count; i++) {
		const struct stretch *stretch = &at->stretches[i];
		json_t *entry = stretch_json(stretch);

		if (!at->options->raw_path)
			json_put(entry, "value", bytes_json(stretch, 0, stretch->size, BYTE_KNOWN));
		if (!at->options->raw_path && stretch->counts[BYTE_STALE])
			json_put(entry, "last_seen",
				 bytes_json(stretch, 0, stretch->size, BYTE_STALE));
		json_array_append_new(list, entry);
	}
	json_put(object, "mem", list);
	print_json(object);
}

static void print_row(const struct stretch *stretch, size_t first, size_t count,
		      enum byte_state least)
{
	const uint8_t *bytes = stretch->bytes + first, *states = stretch->states + first;

	for (size_t i = 0; i < count; i++) {
		print_tab(20 + 3 * i + i / 8, 1);
		if (states[i] >= least)
			print(least == BYTE_KNOWN ? PLAIN : DIM, "%02x", bytes[i]);
		else
			print(YELLOW, "??");
	}
	print_tab(22 + 3 * ROW_BYTES, 2);
	for (size_t i = 0; i < count; i++)
		print(DIM, "%c",
		      states[i] < least			 ? '?' :
		      bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] :
							   '.');
	print_newline();
}

static void print_stretch(const struct stretch *stretch)
{
	print_newline();
	for (size_t first = 0; first < stretch->size && !output_failed(); first += ROW_BYTES) {
		size_t count =
			stretch->size - first < ROW_BYTES ? stretch->size - first : ROW_BYTES;

		print(BLUE, "0x%" PRIx64, stretch->addr + first);
		print_row(stretch, first, count, BYTE_KNOWN);
		if (memchr(stretch->states + first, BYTE_STALE, count)) {
			print(DIM, "  last seen as");
			print_row(stretch, first, count, BYTE_STALE);
		}
	}
}

static void show_text(const struct at *at)
{
	const struct qbdt_record *record = at->item->record;
	const struct qbdt_inst *inst = &record->inst;
	char *place = places_describe(&at->trace->places, inst->pc);

	print(BOLD, "Before instruction %" PRIu64 ", in thread %" PRIu64, record->n, record->tid);
	print_newline();
	print_tab(PLACE_COLUMN, 0);
	print(BLUE, "%s", place);
	print(PLAIN, "  %s",
	      disassemble(at->trace->arch, inst->pc, inst->code, inst->code_size)->text);
	print_newline();
	print_tab(PLACE_COLUMN, 0);
	print(DIM, "pc=0x%" PRIx64, inst->pc);
	print_newline();
	print_state(at->trace, record->before);
	for (size_t i = 0; !at->options->raw_path && i < at->options->place_count; i++)
		print_stretch(&at->stretches[i]);
	free(place);
}

static int show(struct at *at)
{
	const struct at_options *options = at->options;

	if (find_inst(at) || (options->place_count && (parse_places(at) || read_memory(at))))
		return -1;
	if (!(at->trace->header->flags & QBDT_REG_DIFF))
		report_warning("%s has no register changes: these are from the last anchor",
			       at->trace->path);
	if (options->raw_path && save_raw(at))
		return -1;
	if (options->raw_path && !strcmp(options->raw_path, "-"))
		return 0;
	if (options->json)
		show_json(at);
	else
		show_text(at);
	return 0;
}

int at_show(const char *path, const struct at_options *options)
{
	struct at at = { .options = options, .trace = replay_open(path, 0) };
	int result;

	if (!at.trace)
		return -1;
	at.stretches = xcalloc(options->place_count, sizeof(*at.stretches));
	result = show(&at);
	for (size_t i = 0; i < options->place_count; i++) {
		free(at.stretches[i].bytes);
		free(at.stretches[i].states);
	}
	free(at.stretches);
	replay_close(at.trace);
	return result;
}
