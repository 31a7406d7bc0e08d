// SPDX-License-Identifier: MIT
/* The findings are gathered as JSON, and the text is made from that, so the two cannot differ. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print/commands.h"
#include "print/listing.h"
#include "util/text.h"

#define DETAIL_COLUMN 7

static const char *const sides[] = { "a", "b" };

static const struct {
	const char *name, *meaning;
} causes[] = {
	[CAUSE_UNKNOWN] = { "unknown", NULL },
	[CAUSE_ADDRESSES] = { "addresses", "where things are in memory" },
	[CAUSE_CHANCE] = { "chance", "random bytes, the time, an id or another thread" },
	[CAUSE_INPUT] = { "input", "data that differs" },
};

static json_t *inst_json(const struct cursor *cursor, const struct cursor_inst *inst, uint64_t tid)
{
	json_t *object = json_pack("{so}", "tid", json_count(tid));
	struct cursor_inst copy = *inst;

	if (!inst->exists)
		return object;
	copy.tid = tid;
	json_put(object, "n", json_count(inst->n));
	listing_put_inst(cursor, object, &copy);
	return object;
}

static json_t *register_name(const struct arch *arch, const struct difference *data)
{
	if (data->kind == DIFFERENCE_VECTOR)
		return json_sprintf("%s%u", arch->vector_prefix, data->number);
	return json_string(data->kind == DIFFERENCE_FLAGS ? "nzcv" : arch->reg_names[data->number]);
}

static json_t *new_finding(const char *type, const struct cursor_inst *inst, enum cause cause)
{
	return json_pack("{ss so* ss}", "type", type, "n",
			 inst->exists ? json_count(inst->n) : NULL, "cause", causes[cause].name);
}

static json_t *data_json(const struct diff_result *result, const struct pair_result *pair)
{
	const struct difference *data = &pair->data;
	const bool in_memory = data->kind == DIFFERENCE_READ || data->kind == DIFFERENCE_WRITE;
	json_t *object = new_finding("data", &data->insts[0], data->cause);

	if (in_memory)
		json_put(object, "op",
			 json_string(data->kind == DIFFERENCE_READ ? "read" : "write"));
	else
		json_put(object, "reg", register_name(result->cursors[0]->arch, data));
	for (int side = 0; side < 2; side++) {
		const struct value *value = &data->values[side];
		json_t *inst =
			inst_json(result->cursors[side], &data->insts[side], pair->tids[side]);
		struct qbdt_vector number;

		memcpy(&number, value->bytes, sizeof(number));
		if (in_memory)
			json_put(inst, "addr", json_hex(value->addr));
		json_put(inst, "value",
			 in_memory ? json_hex_bytes(value->bytes, value->size) :
				     json_wide_hex(number.high, number.low));
		json_put(object, sides[side], inst);
	}
	return object;
}

static json_t *flow_json(const struct diff_result *result, const struct pair_result *pair)
{
	const struct divergence *flow = &pair->flow;
	json_t *object = new_finding("flow", &flow->last[0], flow->cause);

	for (int side = 0; side < 2; side++) {
		const struct cursor *cursor = result->cursors[side];
		json_t *inst = inst_json(cursor, &flow->last[side], pair->tids[side]);
		json_t *next = flow->next[side].exists ?
				       inst_json(cursor, &flow->next[side], pair->tids[side]) :
				       json_null();

		if (flow->disconts[side] & DISCONT_SIGNAL)
			json_put(next, "in_signal_handler", json_true());
		json_put(inst, "next", next);
		json_put(object, sides[side], inst);
	}
	return object;
}

static void print_inst(const json_t *inst)
{
	print(BOLD, "%" PRIu64, json_get_number(inst, "n"));
	print_location_of(inst, "  ", CYAN, CYAN);
	print(PLAIN, "  %s", json_get_text(inst, "text"));
	if (json_has(inst, "syscall"))
		print(YELLOW, "  (%s)", json_get_text(inst, "syscall"));
	if (json_has(inst, "in_signal_handler"))
		print(YELLOW, "  (a signal's handler)");
	print_newline();
}

static void print_side(int side, const json_t *inst)
{
	print(BOLD, "  %c", 'A' + side);
	print_tab(DETAIL_COLUMN, 1);
	if (json_has(inst, "n"))
		print_inst(inst);
}

static void print_heading(const char *heading, enum cause cause, bool says_input)
{
	print(BOLD, "%s", heading);
	if (causes[cause].meaning && (says_input || cause != CAUSE_INPUT))
		print(PLAIN, ", because of %s", causes[cause].meaning);
	print_line(PLAIN, ":");
}

static void print_data(const json_t *object, const struct difference *data)
{
	print_heading("The data first differs", data->cause, false);
	for (int side = 0; side < 2; side++) {
		const json_t *inst = json_object_get(object, sides[side]);
		char *text = text_escape((const char *)data->values[side].bytes,
					 data->values[side].size);

		print_side(side, inst);
		print_tab(DETAIL_COLUMN, 0);
		if (json_has(object, "reg"))
			print(PLAIN, "%s=", json_get_text(object, "reg"));
		else
			print(PLAIN, "%s %s: ", data->kind == DIFFERENCE_READ ? "reads" : "writes",
			      json_get_text(inst, "addr"));
		print(side ? GREEN : RED, "%s", json_get_text(inst, "value"));
		/* As text too, unless most of it is escapes. */
		if (!json_has(object, "reg") && strlen(text) <= 2 * data->values[side].size)
			print(PLAIN, "  \"%s\"", text);
		print_newline();
		free(text);
	}
}

static void print_flow(const json_t *object, const struct divergence *flow)
{
	print_heading("Control flow first diverges", flow->cause, true);
	for (int side = 0; side < 2; side++) {
		const json_t *inst = json_object_get(object, sides[side]);

		print_side(side, inst);
		print_tab(DETAIL_COLUMN, 0);
		if (flow->next[side].exists) {
			print(side ? GREEN : RED, flow->last[side].exists ? "then " : "starts at ");
			print_inst(json_object_get(inst, "next"));
		} else {
			print_line(side ? GREEN : RED,
				   flow->last[side].exists ? "then it ends" : "is empty");
		}
	}
}

static void print_pair(const struct diff_result *result, const struct pair_result *pair, bool json)
{
	json_t *data = pair->data.kind ? data_json(result, pair) : NULL;
	json_t *flow = pair->flow.happened ? flow_json(result, pair) : NULL;

	if (json) {
		if (data)
			print_json(data);
		if (flow)
			print_json(flow);
		return;
	}
	if (!data && !flow)
		return;
	print_newline();
	if (result->pair_count > 1)
		print_line(MAGENTA, "Thread %" PRIu64 " of A, and %" PRIu64 " of B", pair->tids[0],
			   pair->tids[1]);
	if (data)
		print_data(data, &pair->data);
	if (flow)
		print_flow(flow, &pair->flow);
	else
		print_line(PLAIN, "Control flow is the same.");
	json_decref(data);
	json_decref(flow);
}

static void print_totals(const struct diff_result *result, const struct pair_result *totals)
{
	const size_t *counts = result->thread_counts;

	print_newline();
	if (counts[0] != counts[1])
		print_line(PLAIN, "The number of threads differs: %zu in A, %zu in B.", counts[0],
			   counts[1]);
	print_line(PLAIN, "%s %" PRIu64 " instructions.",
		   diff_is_same(result) ? "No difference in" : "Compared", totals->compared);
	if (counts[0] > MAX_PAIRS && counts[1] > MAX_PAIRS)
		print_line(PLAIN, "Only the first %d threads were compared; --tid picks another.",
			   MAX_PAIRS);
	if (totals->met_chance)
		print_line(PLAIN, "Set aside: values that follow from %s.",
			   causes[CAUSE_CHANCE].meaning);
	if (totals->detours)
		print_line(PLAIN, "Set aside: %" PRIu64 " detour%s that addresses alone caused.",
			   totals->detours, totals->detours == 1 ? "" : "s");
}

void print_differences(const struct diff_result *result, bool json)
{
	struct pair_result totals = {};

	for (int side = 0; side < 2 && !json; side++) {
		const char *path = result->cursors[side]->trace->path;
		char *text = text_printable(path, strlen(path));

		print_line(PLAIN, "%c: %s", 'A' + side, text);
		free(text);
	}
	for (size_t i = 0; i < result->pair_count; i++) {
		print_pair(result, &result->pairs[i], json);
		totals.compared += result->pairs[i].compared;
		totals.detours += result->pairs[i].detours;
		totals.met_chance |= result->pairs[i].met_chance;
	}
	if (!json) {
		print_totals(result, &totals);
		return;
	}
	print_json(json_pack("{ss sb so so sb so so*}", "type", "summary", "same",
			     diff_is_same(result), "compared", json_count(totals.compared),
			     "detours", json_count(totals.detours), "chance_set_aside",
			     totals.met_chance, "threads_compared", json_count(result->pair_count),
			     "threads",
			     result->thread_counts[0] ?
				     json_pack("{so so}", "a", json_count(result->thread_counts[0]),
					       "b", json_count(result->thread_counts[1])) :
				     NULL));
}
