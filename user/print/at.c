// SPDX-License-Identifier: MIT
#include "print/commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/disassemble.h"
#include "print/call_stack.h"
#include "print/heap_block.h"
#include "print/listing.h"
#include "state/memory_at.h"
#include "trace/loc_resolver.h"
#include "util/alloc.h"
#include "util/staged_file.h"

#define DEFAULT_BYTES 64
#define MAX_BYTES (64 << 20)
#define ROW_BYTES 16

struct at {
	const struct at_options *options;
	struct cursor *cursor;
	const struct cursor_item *item;
	struct timeline *timeline; /* NULL if only the registers are wanted */
	struct memory_window *ranges;
	json_t *stack, *heap; /* or NULL */
};

static int find_inst(struct at *at)
{
	struct selection selection = at->options->selection;
	const struct cursor *cursor = at->cursor;

	if (selection_begin(&selection, cursor))
		return -1;
	while ((at->item = selection_next(&selection, at->cursor)))
		if (cursor_item_inst(at->item))
			return 0;
	if (cursor_error(cursor)->code && cursor_report_problem(cursor))
		return -1;
	if (selection.from < cursor_tell(cursor)) {
		report_error("no instruction from %" PRIu64 " on is of that thread and module",
			     selection.from);
		return report_hint("'tiptoe info' lists the threads and modules");
	}
	report_error("there is no instruction %" PRIu64 ": %s has %" PRIu64, selection.from,
		     cursor->trace->path, cursor_tell(cursor));
	return report_hint("they are numbered from 0");
}

static int parse_memory(struct at *at)
{
	uint64_t total = 0;

	for (size_t i = 0; i < at->options->memory_count; i++) {
		struct locspec loc;

		if (locspec_resolve_at(at->cursor, at->item->record, at->options->memory[i],
				       MAX_BYTES, &loc))
			return -1;
		at->ranges[i].addr = loc.addr;
		total += at->ranges[i].size = loc.size ? loc.size : DEFAULT_BYTES;
	}
	if (total <= MAX_BYTES)
		return 0;
	report_error("--mem asks for more than %d MiB in all", MAX_BYTES >> 20);
	return report_hint("take it in several runs");
}

static int read_state(struct at *at)
{
	const struct qbdt_record *record = at->item->record;
	struct locspec loc;

	if (parse_memory(at))
		return -1;
	for (struct memory_window *range = at->ranges;
	     range < at->ranges + at->options->memory_count; range++) {
		range->bytes = xcalloc(range->size, 1);
		range->states = xcalloc(range->size, 1);
	}
	if (at->options->heap &&
	    (locspec_resolve_at(at->cursor, record, at->options->heap, MAX_BYTES, &loc) ||
	     !(at->heap = heap_block_json(at->timeline, record->n, loc.addr))))
		return -1;
	if (at->options->stack)
		at->stack = call_stack_json(at->timeline, record->n, record->pc);
	return memory_at(at->timeline, record->n, at->ranges, at->options->memory_count);
}

static int save_raw(const struct at *at)
{
	struct staged_file *file = staged_file_open(at->options->raw_path, at->cursor->trace->path);
	size_t unknown = 0, stale = 0;

	if (!file)
		return -1;
	for (size_t i = 0; i < at->options->memory_count; i++) {
		fwrite(at->ranges[i].bytes, 1, at->ranges[i].size, file->stream);
		unknown += at->ranges[i].counts[BYTE_UNKNOWN];
		stale += at->ranges[i].counts[BYTE_STALE];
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
static json_t *bytes_json(const struct memory_window *range, size_t first, size_t count,
			  enum byte_state least)
{
	json_t *hex = json_hex_bytes(range->bytes + first, count);
	char *text = xstrdup(json_string_value(hex));

	for (size_t i = 0; i < count; i++)
		if (range->states[first + i] < least)
			text[2 * i] = text[2 * i + 1] = '?';
	json_string_set_nocheck(hex, text);
	free(text);
	return hex;
}

static void show_json(const struct at *at)
{
	const struct qbdt_record *record = at->item->record;
	const struct cursor_inst inst = cursor_copy_inst(at->cursor, record);
	json_t *object = listing_object("state", record->n, record->tid), *list = json_array();

	listing_put_inst(at->cursor, object, &inst);
	json_object_del(object, "syscall");
	json_object_update_new(object, listing_state_json(at->cursor, record->before));
	for (size_t i = 0; i < at->options->memory_count; i++) {
		const struct memory_window *range = &at->ranges[i];
		json_t *entry = json_object();

		json_put(entry, "addr", json_hex(range->addr));
		json_put(entry, "size", json_count(range->size));
		json_put(entry, "known", json_count(range->counts[BYTE_KNOWN]));
		if (!at->options->raw_path)
			json_put(entry, "value", bytes_json(range, 0, range->size, BYTE_KNOWN));
		if (!at->options->raw_path && range->counts[BYTE_STALE])
			json_put(entry, "last_seen", bytes_json(range, 0, range->size, BYTE_STALE));
		json_array_append_new(list, entry);
	}
	json_put(object, "mem", list);
	json_put(object, "stack", json_incref(at->stack));
	json_put(object, "heap", json_incref(at->heap));
	print_json(object);
}

static void print_row(const struct memory_window *range, size_t first, size_t count,
		      enum byte_state least)
{
	const uint8_t *bytes = range->bytes + first, *states = range->states + first;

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

static void print_range(const struct memory_window *range)
{
	print_newline();
	for (size_t first = 0; first < range->size && !output_failed(); first += ROW_BYTES) {
		size_t count = range->size - first < ROW_BYTES ? range->size - first : ROW_BYTES;

		print(BLUE, "0x%" PRIx64, range->addr + first);
		print_row(range, first, count, BYTE_KNOWN);
		if (memchr(range->states + first, BYTE_STALE, count)) {
			print(DIM, "  last seen as");
			print_row(range, first, count, BYTE_STALE);
		}
	}
}

static void show_text(const struct at *at)
{
	const struct qbdt_record *record = at->item->record;
	const struct qbdt_inst *inst = &record->inst;
	char *location = cursor_describe(at->cursor, inst->pc);

	print_line(BOLD, "Before instruction %" PRIu64 ", in thread %" PRIu64, record->n,
		   record->tid);
	print_tab(LOCATION_COLUMN, 0);
	print(BLUE, "%s", location);
	print_line(
		PLAIN, "  %s",
		disassemble(at->cursor->disassembler, inst->pc, inst->code, inst->code_size)->text);
	print_tab(LOCATION_COLUMN, 0);
	print_line(DIM, "pc=0x%" PRIx64, inst->pc);
	print_state(at->cursor, record->before);
	call_stack_print(at->stack);
	heap_block_print(at->heap);
	for (size_t i = 0; !at->options->raw_path && i < at->options->memory_count; i++)
		print_range(&at->ranges[i]);
	free(location);
}

static int show(struct at *at)
{
	const struct at_options *options = at->options;

	if ((options->memory_count || options->stack || options->heap) &&
	    !(at->timeline = timeline_open(at->cursor->trace)))
		return -1;
	if (find_inst(at))
		return -1;
	/* A log can be entered past its damage, where the index does not reach. */
	if (at->timeline && at->item->record->n >= at->timeline->count)
		return timeline_report_problem(at->timeline) ?:
							       report_error("the index ends early");
	if (at->timeline && read_state(at))
		return -1;
	if (!(at->cursor->trace->header.flags & QBDT_REG_DIFF))
		report_warning("%s has no register changes: these are from the last anchor",
			       at->cursor->trace->path);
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

int print_at(const struct trace *trace, const struct at_options *options)
{
	struct at at = { .options = options, .cursor = cursor_open(trace, 0) };
	int result;

	if (!at.cursor)
		return -1;
	at.ranges = xcalloc(options->memory_count, sizeof(*at.ranges));
	result = show(&at);
	for (size_t i = 0; i < options->memory_count; i++) {
		free(at.ranges[i].bytes);
		free(at.ranges[i].states);
	}
	free(at.ranges);
	json_decref(at.stack);
	json_decref(at.heap);
	timeline_close(at.timeline);
	cursor_close(at.cursor);
	return result;
}
