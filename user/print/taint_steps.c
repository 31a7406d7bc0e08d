// SPDX-License-Identifier: MIT
#include "print/taint_steps.h"

#include <inttypes.h>

#include "arch/register_names.h"

#define SCREEN_LINES 36
#define OTHER_LINES 6 /* headings, and the notes that are nearly always there */

void taint_put_locs(const struct query *query, json_t *object, uint64_t loc, uint64_t size)
{
	uint64_t own = (loc - TAINT_THREADS) % TAINT_MEMORY;
	struct named_register reg;

	if (loc < TAINT_THREADS) {
		json_put(object, "addr", json_hex(loc - TAINT_MEMORY));
	} else if (register_holding(query->steps->cursor->arch, own, &reg)) {
		json_put(object, "reg", json_string(reg.name));
		json_put(object, "byte", json_count(own - reg.loc));
		json_put(object, "tid",
			 json_count(query->steps->tids[(loc - TAINT_THREADS) / TAINT_PER_THREAD]));
	}
	json_put(object, "size", json_count(size));
}

static json_t *runs_json(const struct query *query, const struct taint_run *runs, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++) {
		json_array_append_new(array, json_object());
		taint_put_locs(query, json_array_get(array, i), runs[i].loc, runs[i].size);
	}
	return array;
}

json_t *taint_value_json(const struct query *query)
{
	const struct query_options *options = query->options;
	json_t *object = listing_object("value", options->n, query->steps->tids[query->thread]);

	if (named_source_is_calls(&options->source)) {
		json_put(object, "calls", json_count(query->source_calls));
		json_put(object, "size", json_count(query->source_bytes));
	} else {
		taint_put_locs(query, object, absolute_loc(query->thread, query->loc), query->size);
	}
	json_put(object, "after", json_boolean(options->after));
	json_put(object, "value",
		 json_hex_bytes(query->size && query_has_contents(query) ? query->contents : NULL,
				query->size));
	return object;
}

void print_query_title(const struct query *query)
{
	static const char *const leads[] = { "", "", "", "descriptor ", "argument ", "variable " };
	const struct query_options *options = query->options;
	json_t *object = taint_value_json(query),
	       *name = json_from_string(options->source.text ?: "");
	const uint64_t size = json_get_number(object, "size");

	if (options->source.kind)
		print(BOLD, "%s%s", leads[options->source.kind], json_string_value(name));
	else
		print(BOLD, "%s", json_get_text(object, json_has(object, "reg") ? "reg" : "addr"));
	print(PLAIN, ", %" PRIu64 " byte%s, ", size, size == 1 ? "" : "s");
	if (json_has(object, "calls"))
		print(PLAIN, "by %" PRIu64 " call%s from instruction %" PRIu64 " on",
		      query->source_calls, query->source_calls == 1 ? "" : "s", options->n);
	else
		print(PLAIN, "%s instruction %" PRIu64, options->after ? "after" : "before",
		      options->n);
	for (size_t i = 0; *json_get_text(object, "value") && i < query->size; i++)
		print(PLAIN, "%s %02x", i ? "" : ":", query->contents[i]);
	json_decref(object);
	json_decref(name);
}

void print_query_value(const struct listing *listing, const struct query *query)
{
	if (listing->json) {
		print_json(taint_value_json(query));
		return;
	}
	print_query_title(query);
	print_newline();
	if (query->is_overwritten && !query->options->after)
		print_line(YELLOW, "That instruction writes it. --after asks about what it wrote.");
}

void taint_choose_steps(const struct findings *findings)
{
	struct query *query = findings->query;
	const struct query_options *options = query->options;
	const bool fits_screen = options->is_brief && !options->has_limit && !options->lists_all;
	struct kept_step *kept = query->kept;
	size_t lines = OTHER_LINES + findings->count + !!query->unmodelled + !!query->gaps +
		       query->tainted.is_blurred;

	if (!query->is_backwards)
		return;
	for (size_t i = 0; fits_screen && i < query->kept_count; i++) {
		lines += 1 + kept[i].is_syscall + (i && kept[i].thread != kept[i - 1].thread);
		if (lines > SCREEN_LINES)
			query->kept_count = i;
	}
	for (size_t i = 0; i < query->kept_count / 2; i++) {
		const struct kept_step later = kept[i];

		kept[i] = kept[query->kept_count - 1 - i];
		kept[query->kept_count - 1 - i] = later;
	}
}

json_t *taint_step_json(const struct query *query, const struct cursor_item *item,
			const struct kept_step *step)
{
	const struct cursor_inst inst = cursor_copy_inst(query->steps->cursor, item->record);
	json_t *object = listing_object("step", inst.n, inst.tid);

	listing_put_inst(query->steps->cursor, object, &inst);
	json_put(object, "from", runs_json(query, step->runs, step->from_count));
	json_put(object, "to", runs_json(query, step->runs + step->from_count, step->to_count));
	if (step->decides.has)
		json_put(object, "decides", json_count(step->decides.value));
	return object;
}

void print_query_step(const struct listing *listing, const struct query *query,
		      const struct cursor_item *item, const struct kept_step *step)
{
	if (listing->json) {
		print_json(taint_step_json(query, item, step));
		return;
	}
	if (step > query->kept && step->thread != step[-1].thread)
		listing_thread_switch(listing, item->record->n, item->record->tid);
	listing_inst(listing, item, true);
}

void print_query_summary(const struct listing *listing, const struct query *query, uint64_t listed,
			 uint64_t unlisted_findings)
{
	uint64_t unlisted = query->step_count - listed;

	if (listing->json) {
		json_t *object = json_pack("{ss}", "type", "summary");

		json_put(object, "steps", json_count(query->step_count));
		json_put(object, "unlisted", json_count(unlisted + unlisted_findings));
		json_put(object, "unmodelled", json_count(query->unmodelled));
		if (query->unmodelled)
			json_put(object, "first_unmodelled", json_count(query->first_unmodelled));
		json_put(object, "gaps", json_count(query->gaps));
		json_put(object, "blurred", json_boolean(query->tainted.is_blurred));
		print_json(object);
		return;
	}
	if (unlisted_findings)
		print_line(YELLOW, "  and %" PRIu64 " more, which --all lists", unlisted_findings);
	if (unlisted)
		print_line(YELLOW, "Steps listed: %" PRIu64 " of %" PRIu64 ". --limit lists more.",
			   listed, query->step_count);
	if (query->unmodelled)
		print_line(YELLOW,
			   "Instructions on the way that are not modelled: %" PRIu64
			   ", the first at %" PRIu64 ". What they moved is not followed.",
			   query->unmodelled, query->first_unmodelled);
	if (query->gaps)
		print_line(YELLOW,
			   "Intervals on the way that are not recorded: %" PRIu64
			   ". What they moved is not followed.",
			   query->gaps);
	if (query->tainted.is_blurred)
		print_line(
			YELLOW,
			"To save memory, some bytes are tied to more of the value than they need be.");
}
