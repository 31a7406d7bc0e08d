// SPDX-License-Identifier: MIT
/* The findings are gathered as JSON, and the text is made from that, so the two cannot differ. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "diff/diff.h"
#include "read/disassemble.h"
#include "read/output.h"

#define DETAIL_COLUMN 7

#define LINE(...)                          \
	do {                               \
		print(PLAIN, __VA_ARGS__); \
		print_newline();           \
	} while (0)

static const char *const sides[] = { "a", "b" };

static const struct {
	const char *name, *meaning;
} causes[] = {
	[CAUSE_UNKNOWN] = { "unknown", NULL },
	[CAUSE_ADDRESSES] = { "addresses", "where things are in memory" },
	[CAUSE_CHANCE] = { "chance", "random bytes, the time, an id or another thread" },
	[CAUSE_INPUT] = { "input", "data that differs" },
};

static json_t *site_json(const struct replay *trace, const struct site *site, uint64_t tid)
{
	const struct place place = place_in(site->module, site->pc);
	const struct arch_syscall *call =
		site->is_syscall ? replay_known_syscall(trace, site->syscall) : NULL;
	json_t *object = json_pack("{so}", "tid", json_count(tid));

	if (!site->exists)
		return object;
	json_put(object, "n", json_count(site->n));
	json_put(object, "pc", json_hex(site->pc));
	place_to_json(&place, object);
	json_put(
		object, "text",
		json_string(disassemble(trace->arch, site->pc, site->code, site->code_size)->text));
	if (call)
		json_put(object, "syscall", json_string(call->name));
	return object;
}

static json_t *register_name(const struct arch *arch, const struct difference *data)
{
	if (data->kind == DIFFERENCE_VECTOR)
		return json_sprintf("%s%u", arch->vector_prefix, data->number);
	return json_string(data->kind == DIFFERENCE_FLAGS ? "nzcv" : arch->reg_names[data->number]);
}

static json_t *new_finding(const char *type, const struct site *site, enum cause cause)
{
	return json_pack("{ss so* ss}", "type", type, "n",
			 site->exists ? json_count(site->n) : NULL, "cause", causes[cause].name);
}

static json_t *data_json(const struct diff_result *result, const struct findings *pair)
{
	const struct difference *data = &pair->data;
	const bool in_memory = data->kind == DIFFERENCE_READ || data->kind == DIFFERENCE_WRITE;
	json_t *object = new_finding("data", &data->sites[0], data->cause);

	if (in_memory)
		json_put(object, "op",
			 json_string(data->kind == DIFFERENCE_READ ? "read" : "write"));
	else
		json_put(object, "reg", register_name(result->traces[0]->arch, data));
	for (int side = 0; side < 2; side++) {
		const struct value *value = &data->values[side];
		json_t *site =
			site_json(result->traces[side], &data->sites[side], pair->tids[side]);
		struct qbdt_vector number;

		memcpy(&number, value->bytes, sizeof(number));
		if (in_memory)
			json_put(site, "addr", json_hex(value->addr));
		json_put(site, "value",
			 in_memory ? json_hex_bytes(value->bytes, value->size) :
				     json_wide_hex(number.high, number.low));
		json_put(object, sides[side], site);
	}
	return object;
}

static json_t *flow_json(const struct diff_result *result, const struct findings *pair)
{
	const struct parting *flow = &pair->flow;
	json_t *object = new_finding("flow", &flow->last[0], flow->cause);

	for (int side = 0; side < 2; side++) {
		const struct replay *trace = result->traces[side];
		json_t *site = site_json(trace, &flow->last[side], pair->tids[side]);
		json_t *next = flow->next[side].exists ?
				       site_json(trace, &flow->next[side], pair->tids[side]) :
				       json_null();

		if (flow->arrivals[side] & ARRIVED_IN_HANDLER)
			json_put(next, "in_signal_handler", json_true());
		json_put(site, "next", next);
		json_put(object, sides[side], site);
	}
	return object;
}

static void print_site(const json_t *site)
{
	print(BOLD, "%" PRIu64, meta_get_number(site, "n"));
	print(CYAN, "  %s", meta_get_text(site, meta_has(site, "loc") ? "loc" : "pc"));
	if (meta_has(site, "symbol"))
		print(CYAN, " <%s>", meta_get_text(site, "symbol"));
	print(PLAIN, "  %s", meta_get_text(site, "text"));
	if (meta_has(site, "syscall"))
		print(YELLOW, "  (%s)", meta_get_text(site, "syscall"));
	if (meta_has(site, "in_signal_handler"))
		print(YELLOW, "  (a signal's handler)");
	print_newline();
}

static void print_side(int side, const json_t *site)
{
	print(BOLD, "  %c", 'A' + side);
	print_tab(DETAIL_COLUMN, 1);
	if (meta_has(site, "n"))
		print_site(site);
}

static void print_heading(const char *heading, enum cause cause, bool says_input)
{
	print(BOLD, "%s", heading);
	if (causes[cause].meaning && (says_input || cause != CAUSE_INPUT))
		print(PLAIN, ", because of %s", causes[cause].meaning);
	print(PLAIN, ":");
	print_newline();
}

static void print_data(const json_t *object, const struct difference *data)
{
	print_heading("The data first differs", data->cause, false);
	for (int side = 0; side < 2; side++) {
		const json_t *site = json_object_get(object, sides[side]);
		char *text = text_escape((const char *)data->values[side].bytes,
					 data->values[side].size);

		print_side(side, site);
		print_tab(DETAIL_COLUMN, 0);
		if (meta_has(object, "reg"))
			print(PLAIN, "%s=", meta_get_text(object, "reg"));
		else
			print(PLAIN, "%s %s: ", data->kind == DIFFERENCE_READ ? "reads" : "writes",
			      meta_get_text(site, "addr"));
		print(side ? GREEN : RED, "%s", meta_get_text(site, "value"));
		/* As text too, unless most of it is escapes. */
		if (!meta_has(object, "reg") && strlen(text) <= 2 * data->values[side].size)
			print(PLAIN, "  \"%s\"", text);
		print_newline();
		free(text);
	}
}

static void print_flow(const json_t *object, const struct parting *flow)
{
	print_heading("Control flow first parts", flow->cause, true);
	for (int side = 0; side < 2; side++) {
		const json_t *site = json_object_get(object, sides[side]);

		print_side(side, site);
		print_tab(DETAIL_COLUMN, 0);
		if (flow->next[side].exists) {
			print(side ? GREEN : RED, flow->last[side].exists ? "then " : "starts at ");
			print_site(json_object_get(site, "next"));
		} else {
			print(side ? GREEN : RED,
			      flow->last[side].exists ? "then it ends" : "is empty");
			print_newline();
		}
	}
}

static void print_pair(const struct diff_result *result, const struct findings *pair, bool json)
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
	if (result->pair_count > 1) {
		print(MAGENTA, "Thread %" PRIu64 " of A, and %" PRIu64 " of B", pair->tids[0],
		      pair->tids[1]);
		print_newline();
	}
	if (data)
		print_data(data, &pair->data);
	if (flow)
		print_flow(flow, &pair->flow);
	else
		LINE("Control flow is the same.");
	json_decref(data);
	json_decref(flow);
}

static void print_totals(const struct diff_result *result, const struct findings *totals)
{
	const size_t *counts = result->thread_counts;

	print_newline();
	if (counts[0] != counts[1])
		LINE("The number of threads differs: %zu in A, %zu in B.", counts[0], counts[1]);
	LINE("%s %" PRIu64 " instructions.", diff_is_same(result) ? "No difference in" : "Compared",
	     totals->compared);
	if (counts[0] > MAX_PAIRS && counts[1] > MAX_PAIRS)
		LINE("Only the first %d threads were compared; --tid picks another.", MAX_PAIRS);
	if (totals->met_chance)
		LINE("Set aside: values that follow from %s.", causes[CAUSE_CHANCE].meaning);
	if (totals->detours)
		LINE("Set aside: %" PRIu64 " detour%s that addresses alone caused.",
		     totals->detours, totals->detours == 1 ? "" : "s");
}

void diff_print(const struct diff_result *result, bool json)
{
	struct findings totals = {};

	for (int side = 0; side < 2 && !json; side++) {
		const char *path = result->traces[side]->path;
		char *text = text_printable(path, strlen(path));

		LINE("%c: %s", 'A' + side, text);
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
