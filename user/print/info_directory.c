// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print/commands.h"
#include "print/event_names.h"
#include "print/listing.h"
#include "trace/paths.h"
#include "util/alloc.h"

#define ENDING_COLUMN 76

/* A finished trace is not read: its .meta has the count. */
static uint64_t count_instructions(struct cursor *cursor)
{
	if (cursor->ending && cursor_progress(cursor).has_index)
		return cursor->ending->n;
	while (cursor_next(cursor))
		;
	return cursor_tell(cursor);
}

/* With a scope, the header may name a library. */
static const char *program_of(const struct trace *trace)
{
	const struct module *module, *named = trace_header_module(trace);

	STAILQ_FOREACH(module, &trace->modules.list, link)
		if (module->is_main && named && !named->is_main)
			return module->path;
	return trace->header.module.name;
}

static json_t *summarise(struct cursor *cursor, const char *name)
{
	const struct meta_head *head = &cursor->trace->recording.head;
	const char *program = program_of(cursor->trace);
	json_t *line = json_pack("{ss so ss so so so}", "type", "file", "name",
				 json_from_bytes(name, strlen(name)), "arch", cursor->arch->name,
				 "program", json_from_bytes(program, strlen(program)),
				 "instructions", json_count(count_instructions(cursor)),
				 "file_size", json_count(cursor_progress(cursor).file_size));

	if (head->pid.has)
		json_put(line, "pid", json_count(head->pid.value));
	if (head->parent_pid.has)
		json_put(line, "parent_pid", json_count(head->parent_pid.value));
	if (cursor->ending) {
		json_put(line, "end", listing_event_json(cursor, cursor->ending));
		json_object_del(json_object_get(line, "end"), "type");
	}
	return line;
}

static void print_pid(const json_t *line, const char *key)
{
	if (json_get_number(line, key))
		print(PLAIN, "%8" PRIu64 "  ", json_get_number(line, key));
	else
		print(PLAIN, "%8s  ", "-");
}

static void print_summary(const struct cursor *cursor, const json_t *line, bool is_first)
{
	char *ending = cursor->ending ? names_describe_ending(cursor) : xstrdup("unknown");

	if (is_first) {
		print(BOLD, "%-16s%8s  %8s  %12s  Program", "File", "Process", "Parent",
		      "Instructions");
		print_tab(ENDING_COLUMN, 2);
		print_line(BOLD, "Ended");
	}
	print(PLAIN, "%s", json_get_text(line, "name"));
	print_tab(16, 0);
	print_pid(line, "pid");
	print_pid(line, "parent_pid");
	print(PLAIN, "%12" PRIu64 "  %s", json_get_number(line, "instructions"),
	      json_get_text(line, "program"));
	print_tab(ENDING_COLUMN, 2);
	print_line(PLAIN, "%s", ending);
	free(ending);
}

static int show_file(const char *directory, const char *name, const struct trace_options *options,
		     bool json, size_t *shown)
{
	char *path = xasprintf("%s/%s", directory, name);
	const struct trace *trace = trace_open(path, options);
	struct cursor *cursor = trace ? cursor_open(trace, 0) : NULL;
	int result = -1;

	if (cursor) {
		json_t *line = summarise(cursor, name);

		if (json)
			print_json(json_incref(line));
		else
			print_summary(cursor, line, !(*shown)++);
		json_decref(line);
		result = cursor_report_problem(cursor);
		cursor_close(cursor);
	}
	trace_close(trace);
	free(path);
	return result;
}

int print_directory(const char *path, const struct trace_options *options, bool json)
{
	struct dirent **entries;
	const int count = paths_list_directory(path, &entries);
	size_t shown = 0;
	int result = 0;

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		if (!output_failed())
			result |= show_file(path, entries[i]->d_name, options, json, &shown);
		free(entries[i]);
	}
	free(entries);
	return result;
}
