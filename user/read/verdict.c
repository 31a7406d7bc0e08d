// SPDX-License-Identifier: MIT
/* How the result of `tiptoe verify` is shown. */
#include <inttypes.h>

#include "read/output.h"
#include "read/problem.h"
#include "read/verify.h"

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

bool verdict_is_good(const struct verdict *verdict)
{
	for (int i = 0; i < RULES; i++)
		if (verdict->rules[i].violations)
			return false;
	return true;
}

static void print_as_json(const struct verdict *verdict)
{
	json_t *object = json_object(), *all = json_object();
	json_t *problem = replay_problem_json(verdict->trace);

	json_put(object, "ok", json_boolean(verdict_is_good(verdict)));
	json_put(object, "instructions", json_count(replay_tell(verdict->trace)));
	json_put(object, "meta", json_string(replay_meta_status(verdict->trace)));
	if (problem)
		json_put(object, "problem", problem);
	for (int i = 0; i < RULES; i++) {
		const struct rule_result *result = &verdict->rules[i];
		const char *status = result->violations ? "failed" :
				     result->skipped	? "skipped" :
							  "ok";

		json_put(all, rules[i].name,
			 json_pack("{ss ss* so so so sO}", "status", status, "reason",
				   result->skipped, "checked", json_count(result->checked),
				   "excused", json_count(result->excused), "violations",
				   json_count(result->violations), "first", result->named));
	}
	json_put(object, "rules", all);
	print_json(object);
}

static void print_violation(const json_t *violation)
{
	print_tab(4, 0);
	if (meta_has(violation, "n")) {
		print(BOLD, "instruction %" PRIu64, meta_get_number(violation, "n"));
		print(PLAIN, ", thread %" PRIu64 ", %s", meta_get_number(violation, "tid"),
		      meta_get_text(violation, meta_has(violation, "loc") ? "loc" : "pc"));
		if (meta_has(violation, "symbol"))
			print(PLAIN, " <%s>", meta_get_text(violation, "symbol"));
		print(PLAIN, ": ");
	}
	print(PLAIN, "%s", meta_get_text(violation, "message"));
	print_newline();
}

static void print_rule(enum rule rule, const struct rule_result *result)
{
	const json_t *violation;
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
	if (result->excused)
		print(PLAIN, "; %" PRIu64 " explained", result->excused);
	if (result->violations && rule != RULE_COUNT)
		print(RED, "; %" PRIu64 " wrong", result->violations);
	print_newline();
	json_array_foreach(result->named, i, violation)
		print_violation(violation);
}

static void give_hints(const struct verdict *verdict)
{
	const struct qbdt_error *error = replay_error(verdict->trace);
	bool inconsistent = verdict->rules[RULE_FLOW].violations ||
			    verdict->rules[RULE_MEMORY].violations ||
			    verdict->rules[RULE_ANCHORS].violations;

	output_flush();
	if (error->code)
		report_hint("%s", problem_way_out(error));
	if (inconsistent && verdict->trace->meta_status != META_IS_WHOLE)
		report_hint(
			"signals and shared memory are explained in the .meta, which is %s here",
			replay_meta_status(verdict->trace));
	else if (inconsistent)
		report_hint("'tiptoe dump --from N' shows the trace from instruction N");
}

void verdict_print(const struct verdict *verdict, bool json)
{
	if (json) {
		print_as_json(verdict);
		return;
	}
	for (int i = 0; i < RULES; i++)
		print_rule(i, &verdict->rules[i]);
	if (verdict_is_good(verdict))
		print(GREEN, "OK: %" PRIu64 " instructions", replay_tell(verdict->trace));
	else
		print(RED, "FAILED");
	print_newline();
	give_hints(verdict);
}
