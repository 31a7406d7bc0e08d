// SPDX-License-Identifier: MIT
/* How the result of `tiptoe verify` is shown. */
#include <inttypes.h>

#include "print/commands.h"
#include "print/listing.h"
#include "print/output.h"
#include "trace/problem.h"

#define STATUS_COLUMN 14
#define DETAIL_COLUMN 27

static const struct {
	const char *name;
	const char *things;
} rules[RULES] = {
	[RULE_STRUCTURE] = { "structure", "records" },
	[RULE_FLOW] = { "flow", "steps from one pc to the next" },
	[RULE_MEMORY] = { "memory", "reads of bytes with a known last write" },
	[RULE_ANCHORS] = { "anchors", "anchors against the replayed registers" },
	[RULE_COUNT] = { "count", "instructions against the module's count" },
};

static json_t *violations_json(const struct rule_result *result)
{
	json_t *list = json_array();

	for (size_t i = 0; i < result->violations && i < MAX_NAMED_VIOLATIONS; i++) {
		const struct cursor_inst *inst = &result->first[i].inst;
		json_t *object = json_object();

		if (inst->exists) {
			json_put(object, "n", json_count(inst->n));
			json_put(object, "tid", json_count(inst->tid));
			listing_put_pc(object, inst->module, inst->pc);
		}
		json_put(object, "message", json_string(result->first[i].message));
		json_array_append_new(list, object);
	}
	return list;
}

static void print_as_json(const struct verdict *verdict)
{
	json_t *object = json_object(), *all = json_object();

	json_put(object, "ok", json_boolean(verdict_is_good(verdict)));
	json_put(object, "instructions", json_count(cursor_tell(verdict->cursor)));
	json_put(object, "meta", json_string(cursor_meta_status(verdict->cursor)));
	json_put(object, "problem", listing_problem_json(verdict->cursor));
	for (int i = 0; i < RULES; i++) {
		const struct rule_result *result = &verdict->rules[i];
		const char *status = result->violations ? "failed" :
				     result->skipped	? "skipped" :
							  "ok";

		json_put(all, rules[i].name,
			 json_pack("{ss ss* so so so so}", "status", status, "reason",
				   result->skipped, "checked", json_count(result->checked),
				   "excused", json_count(result->explained), "violations",
				   json_count(result->violations), "first",
				   violations_json(result)));
	}
	json_put(object, "rules", all);
	print_json(object);
}

static void print_violation(const json_t *violation)
{
	print_tab(4, 0);
	if (json_has(violation, "n")) {
		print(BOLD, "instruction %" PRIu64, json_get_number(violation, "n"));
		print(PLAIN, ", thread %" PRIu64, json_get_number(violation, "tid"));
		print_location_of(violation, ", ", PLAIN, PLAIN);
		print(PLAIN, ": ");
	}
	print_line(PLAIN, "%s", json_get_text(violation, "message"));
}

static void print_rule(enum rule rule, const struct rule_result *result)
{
	json_t *violations = violations_json(result), *violation;
	size_t i;

	if (rule != RULE_STRUCTURE)
		print(PLAIN, "%d", rule);
	print_tab(2, 0);
	print(PLAIN, "%s", rules[rule].name);
	print_tab(STATUS_COLUMN, 1);
	if (result->violations)
		print(RED, "FAILED");
	else
		print(result->skipped ? YELLOW : GREEN, result->skipped ? "not checked" : "ok");
	print_tab(DETAIL_COLUMN, 2);
	if (result->skipped)
		print(PLAIN, "%s", result->skipped);
	else
		print(PLAIN, "%" PRIu64 " %s", result->checked, rules[rule].things);
	if (result->explained)
		print(PLAIN, "; %" PRIu64 " explained", result->explained);
	if (result->violations && rule != RULE_COUNT)
		print(RED, "; %" PRIu64 " wrong", result->violations);
	print_newline();
	json_array_foreach(violations, i, violation)
		print_violation(violation);
	json_decref(violations);
}

static void give_hints(const struct verdict *verdict)
{
	const struct qbdt_error *error = cursor_error(verdict->cursor);
	bool inconsistent = verdict->rules[RULE_FLOW].violations ||
			    verdict->rules[RULE_MEMORY].violations ||
			    verdict->rules[RULE_ANCHORS].violations;

	if (error->code)
		report_hint("%s", problem_way_out(error));
	if (inconsistent && verdict->cursor->meta_status != META_IS_WHOLE)
		report_hint(
			"signals and shared memory are explained in the .meta, which is %s here",
			cursor_meta_status(verdict->cursor));
	else if (inconsistent)
		report_hint("'tiptoe dump --from N' shows the trace from instruction N");
}

void print_verdict(const struct verdict *verdict, bool json)
{
	if (json) {
		print_as_json(verdict);
		return;
	}
	for (int i = 0; i < RULES; i++)
		print_rule(i, &verdict->rules[i]);
	if (verdict_is_good(verdict))
		print(GREEN, "OK: %" PRIu64 " instructions", cursor_tell(verdict->cursor));
	else
		print(RED, "FAILED");
	print_newline();
	give_hints(verdict);
}
