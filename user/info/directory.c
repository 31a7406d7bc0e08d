// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "info/info.h"
#include "read/names.h"
#include "read/output.h"
#include "read/trace_directory.h"

#define ENDING_COLUMN 76

/* A finished trace is not read: its .meta has the count. */
static uint64_t count_instructions(struct replay *trace)
{
	if (trace->ending && replay_progress(trace).has_index)
		return meta_get_number(trace->ending, "n");
	while (replay_next(trace))
		;
	return replay_tell(trace);
}

static json_t *summarise(struct replay *trace, const char *name)
{
	const char *program = trace->header->module.name;
	json_t *line = json_pack("{ss so ss so so so}", "type", "file", "name",
				 json_from_bytes(name, strlen(name)), "arch", trace->arch->name,
				 "program", json_from_bytes(program, strlen(program)),
				 "instructions", json_count(count_instructions(trace)), "file_size",
				 json_count(replay_progress(trace).file_size));

	if (meta_has(trace->recording, "pid"))
		json_object_set(line, "pid", json_object_get(trace->recording, "pid"));
	if (meta_has(trace->recording, "parent_pid"))
		json_object_set(line, "parent_pid",
				json_object_get(trace->recording, "parent_pid"));
	if (trace->ending) {
		json_put(line, "end", with_names(trace, trace->ending));
		json_object_del(json_object_get(line, "end"), "type");
	}
	return line;
}

static void print_pid(const json_t *line, const char *key)
{
	if (meta_get_number(line, key))
		print(PLAIN, "%8" PRIu64 "  ", meta_get_number(line, key));
	else
		print(PLAIN, "%8s  ", "-");
}

static void print_line(const struct replay *trace, const json_t *line, bool is_first)
{
	char *ending = trace->ending ? describe_ending(trace) : xstrdup("unknown");

	if (is_first) {
		print(BOLD, "%-16s%8s  %8s  %12s  Program", "File", "Process", "Parent",
		      "Instructions");
		print_tab(ENDING_COLUMN, 2);
		print(BOLD, "Ended");
		print_newline();
	}
	print(PLAIN, "%s", meta_get_text(line, "name"));
	print_tab(16, 0);
	print_pid(line, "pid");
	print_pid(line, "parent_pid");
	print(PLAIN, "%12" PRIu64 "  %s", meta_get_number(line, "instructions"),
	      meta_get_text(line, "program"));
	print_tab(ENDING_COLUMN, 2);
	print(PLAIN, "%s", ending);
	print_newline();
	free(ending);
}

static int show_file(const char *directory, const char *name, bool json, size_t *shown)
{
	char *path = xasprintf("%s/%s", directory, name);
	struct replay *trace;
	int result = -1;

	output_flush();
	trace = replay_open(path, 0);
	if (trace) {
		json_t *line = summarise(trace, name);

		if (json)
			print_json(json_incref(line));
		else
			print_line(trace, line, !(*shown)++);
		json_decref(line);
		result = replay_report_problem(trace);
		replay_close(trace);
	}
	free(path);
	return result;
}

int info_show_directory(const char *path, bool json)
{
	struct dirent **entries;
	const int count = trace_directory_list(path, &entries);
	size_t shown = 0;
	int result = 0;

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		if (!output_failed())
			result |= show_file(path, entries[i]->d_name, json, &shown);
		free(entries[i]);
	}
	free(entries);
	return result;
}
