// SPDX-License-Identifier: MIT
/* The lines of `tiptoe handlers`. */
#include <inttypes.h>

#include "analysis/loops/dispatchers.h"
#include "print/commands.h"
#include "print/listing.h"

#define USUAL_DISPATCHERS 5
#define OPCODE_COLUMN 28
#define HANDLER_COLUMN 50

static void print_dispatcher(const struct dispatcher *dispatcher, size_t number, bool is_chosen,
			     bool json)
{
	json_t *object = json_pack("{ss so sb}", "type", "dispatcher", "number", json_count(number),
				   "chosen", is_chosen);

	listing_put_pc(object, dispatcher->module, dispatcher->pc);
	json_put(object, "n", json_count(dispatcher->first_n));
	json_put(object, "branches", json_count(dispatcher->branches));
	json_put(object, "handlers", json_count(dispatcher->handlers));
	json_put(object, "dispatches", json_count(dispatcher->dispatches));
	if (dispatcher->table.has)
		json_put(object, "table", json_hex(dispatcher->table.value));
	if (json) {
		print_json(object);
		return;
	}
	print(is_chosen ? BOLD : DIM, "%c %zu: %" PRIu64 " dispatches to %zu handlers, from ",
	      is_chosen ? '*' : ' ', number, dispatcher->dispatches, dispatcher->handlers);
	if (dispatcher->branches > 1)
		print(is_chosen ? BOLD : DIM, "%zu branches such as ", dispatcher->branches);
	print_location_of(object, "", BLUE, YELLOW);
	print_newline();
	json_decref(object);
}

static bool print_dispatch(void *json, const struct dispatch *dispatch)
{
	json_t *object = listing_object("handler", dispatch->n, dispatch->tid);

	listing_put_pc(object, dispatch->module, dispatch->pc);
	if (dispatch->opcode.has)
		json_put(object, "opcode", json_count(dispatch->opcode.value));
	if (dispatch->addr.has) {
		json_put(object, "addr", json_hex(dispatch->addr.value));
		json_put(object, "value", json_hex_bytes(&dispatch->value, dispatch->size));
	}
	if (*(bool *)json) {
		print_json(object);
		return !output_failed();
	}
	print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, dispatch->n);
	print(PLAIN, "  %s", json_get_text(object, "addr"));
	print_tab(OPCODE_COLUMN, 2);
	if (dispatch->opcode.has)
		print(BOLD, "op %-3" PRIu64, dispatch->opcode.value);
	if (dispatch->size > dispatch->opcode.has)
		print(DIM, "  %s", json_get_text(object, "value"));
	print_tab(HANDLER_COLUMN, 2);
	print_location_of(object, "", BLUE, YELLOW);
	print_newline();
	json_decref(object);
	return !output_failed();
}

int64_t print_handlers(const struct trace *trace, const struct handlers_options *options)
{
	struct dispatchers all;
	bool json = options->json;
	int64_t count;

	if (dispatchers_find(&all, trace, &options->selection))
		return -1;
	count = (int64_t)all.count;
	if (all.count && options->number > all.count) {
		report_error("there is no dispatcher %zu: %s has %zu", options->number, trace->path,
			     all.count);
		count = report_hint("--list shows them");
	}
	for (size_t i = 1; count > 0 && i <= all.count; i++)
		if (i <= USUAL_DISPATCHERS || i == options->number || !options->number)
			print_dispatcher(&all.list[i - 1], i, i == options->number, json);
	if (count > 0 && options->number)
		dispatchers_replay(&all, &all.list[options->number - 1], print_dispatch, &json);
	dispatchers_free(&all);
	return count;
}
