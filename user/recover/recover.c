// SPDX-License-Identifier: MIT
#include "recover/recover.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "print/output.h"
#include "record/writing/output_files.h"
#include "recover/salvage.h"
#include "trace/paths.h"
#include "util/alloc.h"
#include "util/text.h"

struct member {
	char *input, *output;
	const struct meta_event *line; /* that names it in the first trace's .meta, or NULL */
};

struct recovery {
	struct member *members;
	size_t count, capacity;
	struct meta_event *files; /* the lines of those that are done */
	size_t file_count;
	bool json;
};

/* Takes over the names. */
static void add_member(struct recovery *recovery, struct member member)
{
	ARRAY_ADD(recovery->members, recovery->count, recovery->capacity) = member;
}

static int list_directory(struct recovery *recovery, const char *path, const char *output)
{
	struct dirent **entries;
	const int count = paths_list_directory(path, &entries);

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		add_member(recovery, (struct member){ .input = xasprintf("%s/%s", path, name),
						      .output = xasprintf("%s/%s", output, name) });
		free(entries[i]);
	}
	free(entries);
	return 0;
}

static void list_others(struct recovery *recovery, const struct trace *first, const char *output)
{
	const int directory_length = (int)(basename(first->path) - first->path);

	recovery->files = xcalloc(first->file_count, sizeof(*first->files));
	for (const struct meta_event *line = first->files; line < first->files + first->file_count;
	     line++) {
		char *listed = text_unescape(xstrdup(line->file.name), NULL);
		const char *name = basename(listed);
		const uint32_t pid = line->file.pid;

		add_member(recovery,
			   (struct member){
				   xasprintf("%.*s%s", directory_length, first->path, name),
				   paths_of_child(output, pid, paths_ordinal(name, pid)), line });
		free(listed);
	}
}

/* NULL if there is no such file. */
static char *identity_of(const char *path, const char *suffix)
{
	char *name = xasprintf("%s%s", path, suffix);
	struct stat status;
	bool exists = !stat(name, &status);

	free(name);
	return exists ? xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino) :
			NULL;
}

/* One trace's output could be another's input, so all are checked before any is written. */
static int check_outputs(const struct recovery *recovery)
{
	static const char *const suffixes[] = { "", META_SUFFIX, PENDING_SUFFIX };
	json_t *inputs = json_object();
	int result = 0;

	for (size_t i = 0; i < 3 * recovery->count; i++) {
		char *identity = identity_of(recovery->members[i / 3].input, suffixes[i % 3]);

		if (identity)
			json_put(inputs, identity, json_true());
		free(identity);
	}
	for (size_t i = 0; !result && i < 2 * recovery->count; i++) {
		const char *output = recovery->members[i / 2].output;
		char *identity = identity_of(output, suffixes[i % 2]);

		if (identity && json_has(inputs, identity)) {
			report_error("cannot write %s%s: it is a file of the recording being read",
				     output, suffixes[i % 2]);
			result = report_hint("give -o another name; the input is never changed");
		}
		free(identity);
	}
	json_decref(inputs);
	return result;
}

static void tell(const json_t *summary)
{
	const char *input = json_get_text(summary, "input");
	const bool alone =
		!json_get_number(summary, "instructions") && json_get_number(summary, "syscalls");
	const char *things = alone ? "system calls" : "instructions";
	const uint64_t left_out =
		json_get_number(summary, alone ? "syscalls_left_out" : "instructions_left_out");

	if (json_get_flag(summary, "was_whole")) {
		report_note("%s is already whole; copied it to %s", input,
			    json_get_text(summary, "output"));
		return;
	}
	report_note("recovered %" PRIu64 " %s of %s in %s%s: %s",
		    json_get_number(summary, alone ? "syscalls" : "instructions"), things, input,
		    json_get_text(summary, "output"),
		    json_get_flag(summary, "has_meta") ? "" : ", without a .meta",
		    json_get_text(summary, "message"));
	if (!left_out)
		return;
	report_note("left out %" PRIu64 " later %s, which the .meta does not reach", left_out,
		    things);
	report_hint("to keep them, recover a copy of the trace that has no .meta beside it");
}

static int write_trace(const struct recovery *recovery, const struct trace *trace,
		       const char *output, size_t file_count)
{
	json_t *summary = salvage_write(trace, output, recovery->files, file_count);

	if (!summary)
		return -1;
	if (recovery->json)
		print_json(json_incref(summary));
	else
		tell(summary);
	json_decref(summary);
	return 0;
}

static int recover_member(struct recovery *recovery, const struct member *member)
{
	const struct trace *trace;
	struct stat status;
	int result;

	/* It was not copied with the rest, or the recorder ended just as it made the file. */
	if (stat(member->input, &status) ? errno == ENOENT : !status.st_size) {
		report_warning("leaving out %s, which is missing or empty", member->input);
		return 0;
	}
	trace = salvage_open(member->input);
	if (!trace)
		return -1;
	result = write_trace(recovery, trace, member->output, 0);
	trace_close(trace);
	if (result || !member->line)
		return result;
	recovery->files[recovery->file_count] = *member->line;
	recovery->files[recovery->file_count++].file.name = basename(member->output);
	return 0;
}

static int recover_members(struct recovery *recovery, size_t from)
{
	int result = 0;

	for (size_t i = from; i < recovery->count; i++)
		result |= recover_member(recovery, &recovery->members[i]);
	return result;
}

static int recover_directory(struct recovery *recovery, const char *path, const char *output)
{
	struct stat status;

	if (list_directory(recovery, path, output) || check_outputs(recovery))
		return -1;
	if (!mkdir(output, 0700) ||
	    (errno == EEXIST && !stat(output, &status) && S_ISDIR(status.st_mode)))
		return recover_members(recovery, 0);
	report_error("cannot make the directory %s: %m", output);
	return report_hint("a directory is recovered into a directory; give -o another name");
}

/* The first trace comes last, as it lists the others. */
static int recover_file(struct recovery *recovery, const char *path, const char *output)
{
	const struct trace *first = salvage_open(path);
	int result;

	if (!first)
		return -1;
	add_member(recovery, (struct member){ .input = xstrdup(path), .output = xstrdup(output) });
	list_others(recovery, first, output);
	result = check_outputs(recovery) ?: output_check(output);
	if (!result) {
		result = recover_members(recovery, 1);
		result |= write_trace(recovery, first, output, recovery->file_count);
	}
	trace_close(first);
	return result;
}

int recover(const char *path, const char *output, bool json)
{
	struct recovery recovery = { .json = json };
	struct stat status;
	const bool is_directory = !stat(path, &status) && S_ISDIR(status.st_mode);
	int result = (is_directory ? recover_directory : recover_file)(&recovery, path, output);

	for (size_t i = 0; i < recovery.count; i++) {
		free(recovery.members[i].input);
		free(recovery.members[i].output);
	}
	free(recovery.members);
	free(recovery.files);
	return result;
}
