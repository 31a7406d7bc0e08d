// SPDX-License-Identifier: MIT
/* The C library's names serve, as every architecture that we read has Linux's generic numbers. */
#include "read/names.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/output.h"

#define MAX_ERRNO 4095

/* What a call returns inside the kernel when a signal interrupts it. No program sees these. */
static const struct restart {
	int number;
	const char *name, *meaning;
} restarts[] = {
	{ 512, "ERESTARTSYS", "interrupted; restarted unless a handler without SA_RESTART runs" },
	{ 513, "ERESTARTNOINTR", "interrupted; restarted" },
	{ 514, "ERESTARTNOHAND", "interrupted; restarted unless a handler runs" },
	{ 516, "ERESTART_RESTARTBLOCK", "interrupted; continued unless a handler runs" },
};

const char *signal_name(uint64_t number)
{
	static char text[32];
	const char *name = number < NSIG ? sigabbrev_np((int)number) : NULL;

	if (name)
		snprintf(text, sizeof(text), "SIG%s", name);
	else
		snprintf(text, sizeof(text), "signal %" PRIu64, number);
	return text;
}

static const struct restart *find_restart(uint64_t result)
{
	for (size_t i = 0; i < ARRAY_SIZE(restarts); i++)
		if (-result == (uint64_t)restarts[i].number)
			return &restarts[i];
	return NULL;
}

const char *error_name(uint64_t result)
{
	const struct restart *restart = find_restart(result);

	if (!result || -result > MAX_ERRNO)
		return NULL;
	return restart ? restart->name : strerrorname_np((int)-result);
}

const char *error_meaning(uint64_t result)
{
	const struct restart *restart = find_restart(result);

	return restart ? restart->meaning : strerrordesc_np((int)-result);
}

json_t *with_names(const struct replay *trace, json_t *line)
{
	struct place place = places_find(&trace->places, meta_get_number(line, "pc"));
	json_t *copy = json_copy(line);

	if (meta_has(line, "signal"))
		json_put(copy, "signal_name",
			 json_string(signal_name(meta_get_number(line, "signal"))));
	if (meta_has(line, "pc"))
		place_to_json(&place, copy);
	return copy;
}

static char *describe_death(const struct replay *trace)
{
	const json_t *end = trace->ending;
	const char *name = signal_name(meta_get_number(end, "signal"));
	char *place, *text;

	if (!meta_has(end, "pc"))
		return xasprintf("killed by %s", name);
	place = places_describe(&trace->places, meta_get_number(end, "pc"));
	text = xasprintf("killed by %s at %s in thread %" PRIu64 "%s%s", name, place,
			 meta_get_number(end, "tid"), meta_has(end, "addr") ? ", address " : "",
			 meta_get_text(end, "addr"));
	free(place);
	return text;
}

char *describe_ending(const struct replay *trace)
{
	static const char *const phrases[][2] = {
		{ "exec", "ran another program, which has its own file" },
		{ "exec-32-bit", "ran a 32-bit program, which went on untraced" },
		{ "max-insns", "reached --max-insns" },
		{ "duration", "reached --duration" },
		{ "interrupted", "the recorder was interrupted" },
		{ "stalled", "a thread waited for room longer than --max-stall" },
		{ "max-hits", "reached --max-hits" },
		{ "max-bytes", "reached --max-bytes" },
		{ "left-cgroup", "the process left the cgroup" },
		{ "uprobe", "a thread met a uprobe, and went on untraced" },
		{ "saved", "was saved on SIGUSR2, and the recording went on" },
		{ "no-debug-registers", "no debug register was free for the trigger" },
		{ "cut", "was cut here by tiptoe export" },
		{ "exclusive", "a store-exclusive could never succeed while it was recorded" },
		{ "kprobes-off", "kprobes were switched off" },
		{ "watchpoint", "the next instruction hits a watchpoint, which QEMU cannot step" },
		{ "no-memory", "the module ran out of memory" },
	};
	const char *reason = meta_get_text(trace->ending, "reason");

	if (!strcmp(reason, "exit"))
		return xasprintf("exited with status %" PRIu64,
				 meta_get_number(trace->ending, "status"));
	if (!strcmp(reason, "signal"))
		return describe_death(trace);
	if (!strcmp(reason, "recovered"))
		return xasprintf("was recovered up to here: %s",
				 meta_get_text(trace->ending, "message"));
	if (!strcmp(reason, "error"))
		return xasprintf("the recorder failed: %s",
				 meta_get_text(trace->ending, "message"));
	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (!strcmp(reason, phrases[i][0]))
			return xstrdup(phrases[i][1]);
	return xstrdup(reason);
}
