// SPDX-License-Identifier: MIT
/* What `tiptoe find` has found. */
#include <inttypes.h>
#include <string.h>

#include "print/commands.h"
#include "print/listing.h"

#define EVIDENCE_COLUMN 26

static json_t *match_json(const struct cursor *cursor, const struct find_match *match)
{
	const struct cursor_inst *inst = &match->inst;
	json_t *object, *evidence;

	if (match->kind == MATCH_SWITCH) {
		object = listing_object("thread", inst->n, inst->tid);
		json_put(object, "from_tid", json_count(match->from_tid));
	} else if (match->kind == MATCH_BYTES) {
		object = listing_object("match", inst->n, inst->tid);
		json_put(object, "addr", json_hex(match->bytes.addr));
		json_put(object, "size", json_count(match->bytes.size));
		json_put(object, "op", json_string(match->bytes.operation));
		json_put(object, "stale", json_boolean(match->bytes.is_stale));
		json_put(object, "encoding", json_string(match->bytes.encoding));
	} else {
		evidence = json_array();
		for (size_t i = 0; i < match->crypto.count; i++)
			json_array_append_new(evidence, json_string(match->crypto.evidence[i]));
		object = json_pack("{ss ss so so}", "type", "crypto", "algorithm",
				   match->crypto.algorithm, "evidence", evidence, "n",
				   json_count(inst->n));
	}
	if (inst->exists)
		listing_put_inst(cursor, object, inst);
	if (match->kind == MATCH_CRYPTO) {
		json_put(object, "first", json_count(match->crypto.first));
		json_put(object, "last", json_count(match->crypto.last));
	}
	return object;
}

static void print_bytes(const struct find_match *match, const json_t *object)
{
	print(BOLD, "  0x%" PRIx64 "/%zu", match->bytes.addr, match->bytes.size);
	if (!strcmp(match->bytes.encoding ?: "", "utf-16le"))
		print(PLAIN, " in UTF-16");
	if (json_has(object, "syscall"))
		print(PLAIN, "  %s by the system call %s",
		      strcmp(match->bytes.operation, "write") ? "read" : "written",
		      json_get_text(object, "syscall"));
	else if (match->inst.exists)
		print(PLAIN, "  completed by the %s of %s", match->bytes.operation,
		      json_get_text(object, "text"));
	else if (!strcmp(match->bytes.operation, "read"))
		print(PLAIN, "  read by a system call");
	else if (match->item->event)
		print(PLAIN, "  written by the kernel, a long copy or code out of scope");
	else
		print(PLAIN, "  in the snapshot");
}

static void print_text(const struct find_match *match, const json_t *object)
{
	print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, match->inst.n);
	if (match->kind == MATCH_SWITCH) {
		print(PLAIN, "  thread %" PRIu64 " to %" PRIu64, match->from_tid, match->inst.tid);
	} else if (match->kind == MATCH_BYTES) {
		print_bytes(match, object);
	} else {
		print(BOLD, "  %s", match->crypto.algorithm);
		print_tab(EVIDENCE_COLUMN, 2);
		for (size_t i = 0; i < match->crypto.count; i++)
			print(PLAIN, "%s%s", i ? ", " : "by its ", match->crypto.evidence[i]);
		print(PLAIN, ", from %" PRIu64 " to %" PRIu64, match->crypto.first,
		      match->crypto.last);
	}
	if (match->inst.exists)
		print_location_of(object, "  ", DIM, DIM);
	if (match->kind == MATCH_BYTES && match->bytes.is_stale)
		print(YELLOW, "  (a part may have changed unrecorded)");
	print_newline();
}

struct matches {
	struct listing listing;
	bool shows_threads;
	const struct cursor_thread *thread;
};

static bool print_match(void *context, const struct find_match *match)
{
	struct matches *matches = context;
	const struct listing *listing = &matches->listing;

	if (matches->shows_threads && match->item->thread != matches->thread) {
		matches->thread = match->item->thread;
		listing_thread_switch(listing, cursor_item_n(match->item), matches->thread->tid);
	}
	if (match->kind == MATCH_ITEM && match->item->record) {
		listing_inst(listing, match->item, !listing->json);
	} else if (match->kind == MATCH_ITEM) {
		listing_event(listing, match->item);
	} else if (match->kind == MATCH_MORE_CRYPTO) {
		print_tab(LOCATION_COLUMN, 0);
		print_line(YELLOW, "and %s in %zu more locations, which a large --limit lists",
			   match->crypto.algorithm, match->crypto.count);
	} else if (listing->json) {
		print_json(match_json(listing->cursor, match));
	} else {
		json_t *object = match_json(listing->cursor, match);

		print_text(match, object);
		json_decref(object);
	}
	return !output_failed();
}

int64_t print_matches(const struct trace *trace, struct search *search, bool json)
{
	struct cursor *cursor = cursor_open(trace, 0);
	struct matches matches = { .shows_threads = !json && search->finder == &find_by_addr };
	int64_t found;

	if (!cursor)
		return -1;
	listing_init(&matches.listing, cursor, json, false);
	search->is_brief = !json && search->limit == UINT64_MAX;
	found = find_all(cursor, search, print_match, &matches);
	cursor_close(cursor);
	return found;
}
