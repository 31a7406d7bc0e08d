// SPDX-License-Identifier: MIT
#include "record/writing/omissions.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/alloc.h"
#include "util/json.h"
#include "util/report.h"

static const struct {
	const char *cause, *key; /* in JSON */
	const char *one, *many, *rest;
} kinds[OMISSIONS] = {
	[GAP_UNDESCRIBED] = { "undescribed", "syscalls", "system call", "system calls",
			      "may have written memory that is not recorded" },
	[GAP_UNDECODED] = { "undecoded", "tids", "instruction", "instructions",
			    "may have made accesses that are not recorded" },
	[GAP_UNSTEPPED] = { "unstepped", "tids", "time", "times",
			    "a thread ran on without a trap, and instructions are missing" },
	[GAP_DEBUGGER] = { "debugger", "tids", "time", "times",
			   "a debugger stopped or stepped a thread, and may have changed memory" },
	[GAP_UNRECORDED_THREADS] = { "unrecorded-threads", "pids", "time", "times",
				     "threads that are not recorded ran, and memory is unknown there" },
	[GAP_ALL_VOLATILE] = { "asynchronous", "pids", "process", "processes",
			       "can be written anywhere by asynchronous I/O or another process, so memory is unknown" },
	[LEFT_OUT_CHILD] = { "no-children", "pids", "child", "children", "ran untraced" },
	[LEFT_OUT_SIBLING] = { "not-named", "tids", "other thread", "other threads",
			       "ran untraced" },
	[LEFT_OUT_THREAD] = { "not-reached", "tids", "thread", "threads",
			      "never reached the trigger or the scope" },
	[LEFT_OUT_PROCESS] = { "not-reached", "pids", "process", "processes",
			       "never reached the trigger or the scope" },
	[LEFT_OUT_32_BIT] = { "32-bit", "pids", "32-bit program", "32-bit programs",
			      "ran untraced: tiptoe records 64-bit programs only" },
	[LEFT_OUT_UPROBE] = { "uprobe", "tids", "thread", "threads",
			      "met a uprobe, and went on untraced" },
	[LEFT_OUT_CGROUP] = { "left-cgroup", "tids", "thread", "threads",
			      "left the cgroup, and went on untraced" },
};

void omitted_add(struct omitted *omitted, uint32_t name)
{
	omitted->count++;
	for (unsigned int i = 0; i < omitted->name_count; i++)
		if (omitted->names[i] == name)
			return;
	if (omitted->name_count < MAX_NAMED_OMISSIONS)
		omitted->names[omitted->name_count++] = name;
	else
		omitted->has_more = true;
}

void omissions_add(struct omissions *omissions, enum omission kind, uint32_t name)
{
	omitted_add(&omissions->all[kind], name);
}

void omissions_add_all(struct omissions *omissions, enum omission kind, const struct omitted *more)
{
	for (unsigned int i = 0; i < more->name_count; i++)
		omissions_add(omissions, kind, more->names[i]);
	omissions->all[kind].count += more->count - more->name_count;
	omissions->all[kind].has_more |= more->has_more;
}

static json_t *names_of(const struct omitted *omitted, enum omission kind, const struct arch *arch)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < omitted->name_count; i++) {
		const struct arch_syscall *call =
			kind == GAP_UNDESCRIBED ? arch_syscall(arch, omitted->names[i]) : NULL;

		json_array_append_new(names, call ? json_string(call->name) :
						    json_count(omitted->names[i]));
	}
	return names;
}

static void report_one(const struct omitted *omitted, enum omission kind, const struct arch *arch)
{
	json_t *names = names_of(omitted, kind, arch), *name;
	char *list = xstrdup(kind == GAP_UNDESCRIBED ? "" :
			     *kinds[kind].key == 'p' ? "pid " :
						       "tid ");
	size_t i;

	json_array_foreach(names, i, name) {
		char *start = list;

		list = json_is_string(name) ?
			       xasprintf("%s%s%s", start, i ? ", " : "", json_string_value(name)) :
			       xasprintf("%s%s%u", start, i ? ", " : "", omitted->names[i]);
		free(start);
	}
	(kind == LEFT_OUT_32_BIT || kind == LEFT_OUT_UPROBE ? report_warning : report_note)(
		"%" PRIu64 " %s %s (%s%s)", omitted->count,
		omitted->count == 1 ? kinds[kind].one : kinds[kind].many, kinds[kind].rest, list,
		omitted->has_more ? " and others" : "");
	free(list);
	json_decref(names);
}

void omissions_report(const struct omissions *omissions, const struct arch *arch)
{
	for (int kind = 0; kind < OMISSIONS; kind++)
		if (omissions->all[kind].count)
			report_one(&omissions->all[kind], kind, arch);
	if (omissions->all[LEFT_OUT_UPROBE].count)
		report_hint("remove the uprobes from the target's code, and start it again");
}

json_t *omissions_json(const struct omissions *omissions, const struct arch *arch)
{
	json_t *lists = json_pack("{s[] s[]}", "gaps", "left_out");

	for (int kind = 0; kind < OMISSIONS; kind++) {
		const struct omitted *omitted = &omissions->all[kind];

		if (omitted->count)
			json_array_append_new(
				json_object_get(lists, kind < LEFT_OUT_CHILD ? "gaps" : "left_out"),
				json_pack("{ss so so}", "cause", kinds[kind].cause, "count",
					  json_count(omitted->count), kinds[kind].key,
					  names_of(omitted, kind, arch)));
	}
	return lists;
}
