// SPDX-License-Identifier: MIT
/* A directory of traces, or a trace and its children, for a command that takes them in turn. */
#include <stdlib.h>
#include <string.h>

#include "cli/read_options.h"
#include "print/output.h"
#include "trace/paths.h"
#include "util/alloc.h"
#include "util/text.h"

struct reading {
	const struct read_options *common;
	trace_reader *read;
	void *context;
	int64_t total;
	size_t taken;
	bool has_failed;
};

/* Keeps those of the names that @trace has. */
static size_t keep_modules(const struct trace *trace, struct selection *selection)
{
	const char **names = xcalloc(selection->module_count, sizeof(*names));
	size_t count = 0;

	for (size_t i = 0; i < selection->module_count; i++)
		if (module_table_match(&trace->modules, selection->modules[i], NULL))
			names[count++] = selection->modules[i];
	selection->modules = names;
	return selection->module_count = count;
}

/* Takes over @path. */
static void read_one(struct reading *reading, char *path)
{
	struct read_options own = *reading->common;
	const struct trace *trace =
		output_failed() ? NULL : trace_open(own.path = path, &own.trace);
	char *name = text_escape(path, strlen(path));
	int64_t result = trace || output_failed() ? 0 : -1;

	output_set_file(name);
	if (trace &&
	    (keep_modules(trace, &own.selection) || !reading->common->selection.module_count)) {
		result = reading->read(trace, &own, reading->context);
		reading->taken++;
	}
	output_set_file(NULL);
	reading->has_failed |= result < 0;
	reading->total += result;
	if (trace)
		free(own.selection.modules);
	trace_close(trace);
	free(name);
	free(path);
}

static void read_directory(struct reading *reading, const char *path)
{
	struct dirent **entries;
	const int count = paths_list_directory(path, &entries);

	reading->has_failed = count < 0;
	for (int i = 0; i < count; i++) {
		read_one(reading,
			 xasprintf("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
				   entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

static void read_family(struct reading *reading, const struct trace *first)
{
	read_one(reading, xstrdup(first->path));
	for (size_t i = 0; i < first->file_count; i++) {
		char *name = text_unescape(xstrdup(first->files[i].file.name), NULL);

		read_one(reading, xasprintf("%.*s%s", (int)(basename(first->path) - first->path),
					    first->path, basename(name)));
		free(name);
	}
}

int64_t read_many(const struct read_options *common, trace_reader *read, void *context)
{
	const struct selection *selection = &common->selection;
	struct reading reading = { common, read, .context = context };

	if (common->has_from || selection->count != UINT64_MAX || selection->tid_count) {
		report_error("--from, --count and --tid are about one trace");
		return report_hint("name that file, without --children");
	}
	if (common->is_directory)
		read_directory(&reading, common->path);
	else
		read_family(&reading, read_trace());
	if (!reading.taken && !reading.has_failed) {
		report_error("none of the traces has a module called '%s'", *selection->modules);
		return report_hint("'tiptoe info FILE' lists a trace's modules");
	}
	return reading.has_failed ? -1 : reading.total;
}
