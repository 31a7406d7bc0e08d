// SPDX-License-Identifier: MIT
/* The lines of `tiptoe strings`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print/commands.h"
#include "print/listing.h"

#define TEXT_COLUMN 36

struct printing {
	const struct trace *trace;
	bool json;
};

static json_t *row_json(const struct trace *trace, const struct string_row *row)
{
	const struct string_site *site = row->site;
	const struct arch_syscall *call =
		site->syscall.has ? trace_known_syscall(trace, site->syscall.value) : NULL;
	json_t *object = listing_object("string", row->n, site->tid);
	char *function;

	json_put(object, "text", json_from_string(row->text));
	json_put(object, "addr", json_hex(row->addr));
	json_put(object, "size", json_count(row->size));
	json_put(object, "encoding", json_string(row->is_wide ? "utf-16le" : "utf-8"));
	json_put(object, "op", json_string(row->is_written ? "write" : "read"));
	json_put(object, "made", json_boolean(row->is_made));
	json_put(object, "times", json_count(row->times));
	if (!site->pc)
		return object;
	listing_put_pc(object, site->module, site->pc);
	function = frame_name(&(struct frame){
		.pc = site->frame.pc, .module = site->frame.module, .stub = site->frame.stub });
	json_put(object, "function", json_string(function));
	free(function);
	if (call)
		json_put(object, "syscall", json_string(call->name));
	if (site->frame.call_pc)
		json_put(object, "from",
			 listing_put_pc(json_object(), site->frame.call_module,
					site->frame.call_pc));
	return object;
}

static bool print_row(void *context, const struct string_row *row)
{
	const struct printing *printing = context;
	json_t *object = row_json(printing->trace, row);

	if (printing->json) {
		print_json(object);
		return !output_failed();
	}
	print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, row->n);
	print(row->is_made ? RED : PLAIN, "  %-7s",
	      row->is_made	     ? "made" :
	      !row->is_written	     ? "read" :
	      row->site->syscall.has ? "input" :
				       "copied");
	print(BLUE, "0x%" PRIx64, row->addr);
	print_tab(TEXT_COLUMN - row->is_wide, 2);
	print(PLAIN, "%s", row->is_wide ? "u" : "");
	print_quoted(json_get_text(object, "text"), false);
	if (json_has(object, "syscall"))
		print(MAGENTA, "  by %s", json_get_text(object, "syscall"));
	else if (json_has(object, "function"))
		print(YELLOW, "  in %s", json_get_text(object, "function"));
	if (json_has(object, "from"))
		print_location_of(json_object_get(object, "from"), ", from ", DIM, DIM);
	print_newline();
	json_decref(object);
	return !output_failed();
}

int print_strings(const struct trace *trace, struct string_options options, bool json)
{
	return string_list_visit(trace, &options, print_row, &(struct printing){ trace, json });
}
