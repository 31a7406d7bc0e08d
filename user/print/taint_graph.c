// SPDX-License-Identifier: MIT
/* An edge joins a location's reader with the last step that is listed to have written it. */
#include "print/taint_graph.h"

#include <inttypes.h>
#include <string.h>

#include "print/graph_output.h"

#define NO_STEP SIZE_MAX

static bool overlap(const json_t *a, const json_t *b)
{
	const char *key = json_has(a, "addr") ? "addr" : "byte";
	const uint64_t first = json_get_number(a, key), second = json_get_number(b, key);

	return json_has(a, key) && json_has(b, key) &&
	       !strcmp(json_get_text(a, "reg"), json_get_text(b, "reg")) &&
	       (!json_has(a, "reg") || json_get_number(a, "tid") == json_get_number(b, "tid")) &&
	       first < second + json_get_number(b, "size") &&
	       second < first + json_get_number(a, "size");
}

static bool has_location(const json_t *step, const char *side, const json_t *location)
{
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(step, side), i, each)
		if (overlap(each, location))
			return true;
	return false;
}

static size_t last_writer(const json_t *steps, size_t before, const json_t *location)
{
	while (before-- && !has_location(json_array_get(steps, before), "to", location))
		;
	return before;
}

static void write_node(FILE *stream, char kind, size_t index, const char *colour, const char *first,
		       const char *second)
{
	fprintf(stream, "  %c%zu [fillcolor=\"%s\" label=<", kind, index, colour);
	graph_write_text(stream, first);
	fputs(*second ? "<br/>" : "", stream);
	graph_write_text(stream, second);
	fputs(">]\n", stream);
}

/* The steps in between are not listed. */
static void write_elided(FILE *stream, char kind, size_t index, bool is_to_it)
{
	fputs("  more [shape=plaintext style=\"\" label=\"more steps\"]\n", stream);
	fprintf(stream,
		is_to_it ? "  more -> %c%zu [style=dotted]\n" : "  %c%zu -> more [style=dotted]\n",
		kind, index);
}

static bool names_source(const json_t *end)
{
	return !strcmp(json_get_text(end, "type"), "source");
}

/* Returns whether a source that is no listed step has given @location to step @index. */
static bool write_sources(FILE *stream, const json_t *ends, size_t index, const json_t *location,
			  json_t *joined)
{
	const json_t *end;
	bool is_any = false;
	size_t i;

	json_array_foreach(ends, i, end) {
		if (!names_source(end) || !overlap(end, location))
			continue;
		fprintf(stream, "  e%zu -> s%zu\n", i, index);
		json_array_set_new(joined, i, json_true());
		is_any = true;
	}
	return is_any;
}

static void write_step(FILE *stream, const json_t *value, const json_t *steps, const json_t *ends,
		       size_t index, json_t *joined)
{
	const json_t *step = json_array_get(steps, index), *each;
	json_t *title = json_sprintf("%" PRIu64 "  %s", json_get_number(step, "n"),
				     json_get_text(step, "text"));
	const bool is_backwards = json_get_flag(value, "backwards");
	size_t i;

	write_node(stream, 's', index, "white", json_string_value(title),
		   json_get_text(step, json_has(step, "symbol") ? "symbol" : "loc"));
	json_decref(title);
	json_array_foreach(ends, i, each) {
		if (!json_has(each, "n") ||
		    json_get_number(each, "n") != json_get_number(step, "n"))
			continue;
		fprintf(stream,
			names_source(each) ? "  e%1$zu -> s%2$zu\n" : "  s%2$zu -> e%1$zu\n", i,
			index);
		json_array_set_new(joined, i, json_true());
	}
	json_array_foreach(json_object_get(step, "from"), i, each) {
		const size_t writer = last_writer(steps, index, each);

		if (writer != NO_STEP)
			fprintf(stream, "  s%zu -> s%zu [label=\" %s\"]\n", writer, index,
				json_get_text(each, json_has(each, "reg") ? "reg" : "addr"));
		else if (!is_backwards)
			fprintf(stream, "  v0 -> s%zu\n", index);
		else if (!json_has(step, "syscall") &&
			 !write_sources(stream, ends, index, each, joined))
			write_elided(stream, 's', index, true);
	}
	json_array_foreach(steps, i, each)
		if (json_has(step, "decides") &&
		    json_get_number(each, "n") == json_get_number(step, "decides"))
			fprintf(stream, "  s%zu -> s%zu [style=dashed label=\" decides\"]\n", index,
				i);
}

void taint_graph_write(const json_t *value, const json_t *steps, const json_t *ends, FILE *stream)
{
	const size_t count = json_array_size(steps);
	json_t *joined = json_array();
	const json_t *each;
	size_t i;

	fputs("strict digraph flow {\n  node [shape=box style=filled fontname=monospace fontsize=10]\n"
	      "  edge [fontname=monospace fontsize=9]\n",
	      stream);
	write_node(stream, 'v', 0, "gold", json_get_text(value, "title"), "");
	json_array_foreach(ends, i, each) {
		write_node(stream, 'e', i, "lightblue", json_get_text(each, "title"),
			   json_get_text(each, "detail"));
		json_array_append_new(joined, json_false());
	}
	for (i = 0; i < count; i++)
		write_step(stream, value, steps, ends, i, joined);
	json_array_foreach(steps, i, each)
		if (json_get_flag(value, "backwards") && has_location(each, "to", value))
			fprintf(stream, "  s%zu -> v0\n", i);
	json_array_foreach(ends, i, each) {
		const size_t writer =
			names_source(each) ? NO_STEP : last_writer(steps, count, each);

		if (json_is_true(json_array_get(joined, i)))
			continue;
		if (!count || overlap(each, value))
			fprintf(stream, names_source(each) ? "  e%zu -> v0\n" : "  v0 -> e%zu\n",
				i);
		else if (writer != NO_STEP)
			fprintf(stream, "  s%zu -> e%zu\n", writer, i);
		else
			write_elided(stream, 'e', i, !names_source(each));
	}
	fputs("}\n", stream);
	json_decref(joined);
}
