// SPDX-License-Identifier: MIT
#include "libtiptoe/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zstd.h>

#include "util/alloc.h"

#define DEFAULT_MAX_STALL_MS 30000
#define SNAPSHOT_VERSION 9
#define KNOWN_FLAGS (2 * TIPTOE_OPTION_NO_WAIT - 1)

static char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static char **copy_of_command(char *const *command)
{
	size_t count = 0;
	char **copy;

	if (!command || !*command)
		return NULL;
	while (command[count])
		count++;
	copy = xcalloc(count + 1, sizeof(*copy));
	while (count--)
		copy[count] = xstrdup(command[count]);
	return copy;
}

static void add_tasks(struct record_options *options, enum tiptoe_target_kind kind,
		      const pid_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		options->tasks[options->task_count++] =
			(struct tiptoe_target){ .kind = kind, .id = ids[i] };
}

static int add_location(struct locations *locations, const struct tiptoe_place *place)
{
	const char *text = place->text ?: "";

	switch (place->use) {
	case TIPTOE_PLACE_MODULE:
		return locations_add_module(locations, false, "--module", text);
	case TIPTOE_PLACE_RANGE:
		return locations_add_range(locations, false, "--range", text);
	case TIPTOE_PLACE_EXCLUDE:
		return (location_range_dots(text) ? locations_add_range : locations_add_module)(
			locations, true, "--exclude", text);
	case TIPTOE_PLACE_START:
		return locations_add_point(locations, LOCATION_START, "--start", text);
	case TIPTOE_PLACE_START_ALL:
		return locations_add_point(locations, LOCATION_START, "--start-all", text);
	case TIPTOE_PLACE_STOP:
		return locations_add_point(locations, LOCATION_STOP, "--stop", text);
	case TIPTOE_PLACE_WATCH:
		return locations_add_point(locations, LOCATION_WRITE, "--watch", text);
	case TIPTOE_PLACE_RWATCH:
		return locations_add_point(locations, LOCATION_READ, "--rwatch", text);
	case TIPTOE_PLACE_AWATCH:
		return locations_add_point(locations, LOCATION_ACCESS, "--awatch", text);
	default:
		return report_error("'%s' has a use that this release does not know", text);
	}
}

static int check_limits(const struct tiptoe_options *given)
{
	const struct {
		const char *name;
		uint64_t value, min, max;
	} limits[] = {
		{ "engine", given->engine, 0, TIPTOE_ENGINE_FAST },
		{ "flags", given->flags, 0, KNOWN_FLAGS },
		{ "level", given->level, 1, ZSTD_maxCLevel() },
		{ "max_insns", given->max_insns, 1, INT64_MAX },
		{ "max_bytes", given->max_bytes, RECORD_MIN_BYTES, INT64_MAX },
		{ "last", given->last, 1, RECORD_MAX_LAST },
		{ "buffer_size", given->buffer_size, TIPTOE_MIN_RING, TIPTOE_MAX_RING },
		{ "skip_hits", given->skip_hits, 0, INT64_MAX },
		{ "max_hits", given->max_hits, 1, INT64_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].value &&
		    (limits[i].value < limits[i].min || limits[i].value > limits[i].max))
			return report_error("%s must be from %" PRIu64 " to %" PRIu64,
					    limits[i].name, limits[i].min, limits[i].max);
	if (given->qbdt_version && (given->qbdt_version < 4 || given->qbdt_version == 6 ||
				    given->qbdt_version > SNAPSHOT_VERSION))
		return report_error("--qbdt-version takes 4, 5, 7, 8 or 9");
	return 0;
}

int options_count_targets(const struct record_options *options)
{
	return !!options->command + !!options->task_count + !!options->cgroup + !!options->uid +
	       !!options->package;
}

static const char *conflict_in_target(const struct record_options *options)
{
	if (options_count_targets(options) > 1)
		return "give one kind of target: a program, --pid and --tid, --cgroup, --uid or --package";
	if (options->run_as && !options->command)
		return "--run-as needs a program to run; --uid records what a user runs";
	if (!options->follow_children && record_has_rule(options))
		return "children are members of the cgroup or the uid too: leave out --no-children";
	return NULL;
}

static const char *conflict_in_filter(const struct record_options *options)
{
	/* The caller's own code starts at a trigger of ours. */
	bool is_own = !options_count_targets(options);
	bool has_trigger = locations_have_trigger(&options->locations);

	if (is_own &&
	    (has_trigger || options->skip_hits || options->max_hits || options->syscalls_only))
		return "triggers, hits and --syscalls-only need a target";
	if (options->syscalls_only && (options->max_instructions || options->last))
		return "--syscalls-only records no instructions to count: use --duration instead of --max-insns or --last";
	if (options->syscalls_only && record_has_filter(options))
		return "--syscalls-only has no scope, trigger or snapshot: --all-syscalls goes with those";
	if ((options->skip_hits || options->max_hits) && !has_trigger)
		return "hits are those of a trigger: add --start or a watch";
	if (options->starts_all && (options->max_hits || options->run_outside))
		return "--start-all records to the end, by following: leave out --max-hits and --outside run";
	if (options->run_outside &&
	    (!(has_trigger || is_own) || !locations_have_scope(&options->locations)))
		return "--outside run needs a trigger and a scope, such as --start and --module";
	if (options->last && (options->snapshot || options->max_bytes))
		return "--last keeps the end of a run, and --snapshot and --max-bytes its start: choose one";
	if (options->snapshot && options->qbdt_version != SNAPSHOT_VERSION)
		return "only version 9 can hold a --snapshot: leave out --qbdt-version";
	return NULL;
}

int options_init(struct record_options *options, const struct tiptoe_options *given)
{
	const char *output = given->output ?: "trace.bin", *conflict;
	bool snapshot = given->flags & TIPTOE_OPTION_SNAPSHOT, starts_some = false;

	*options = (struct record_options){
		.command = copy_of_command(given->command),
		.tasks = xcalloc(given->pid_count + given->tid_count, sizeof(*options->tasks)),
		.cgroup = copy_of(given->cgroup),
		.uid = copy_of(given->uid),
		.package = copy_of(given->package),
		.run_as = copy_of(given->run_as),
		.output = xstrdup(output),
		.output_shown = xstrdup(given->output_shown ?: output),
		.qbdt_version = given->qbdt_version ?: (snapshot ? SNAPSHOT_VERSION : 0),
		.zstd_level = (int)given->level,
		.max_instructions = given->max_insns,
		.duration_ms = given->duration_ms,
		.max_bytes = given->max_bytes,
		.last = given->last,
		.buffer_size = given->buffer_size,
		.max_stall_ms = given->max_stall_ms ? MIN(given->max_stall_ms, INT32_MAX) :
						      DEFAULT_MAX_STALL_MS,
		.run_ahead = given->engine != TIPTOE_ENGINE_STEP,
		.keeps_log = given->flags & TIPTOE_OPTION_FORMAT_LOG,
		.follow_children = !(given->flags & TIPTOE_OPTION_NO_CHILDREN),
		.parallel = given->flags & TIPTOE_OPTION_PARALLEL,
		.syscalls_only = given->flags & TIPTOE_OPTION_SYSCALLS_ONLY,
		.in_background = given->flags & TIPTOE_OPTION_DAEMON,
		.json = given->flags & TIPTOE_OPTION_JSON,
		.skip_hits = given->skip_hits,
		.max_hits = given->max_hits,
		.run_outside = given->flags & TIPTOE_OPTION_OUTSIDE_RUN,
		.leaves_program = given->flags & TIPTOE_OPTION_NO_WAIT,
		.snapshot = snapshot,
		.all_syscalls = given->flags & TIPTOE_OPTION_ALL_SYSCALLS,
	};
	add_tasks(options, TIPTOE_TARGET_PROCESS, given->pids, given->pid_count);
	add_tasks(options, TIPTOE_TARGET_THREAD, given->tids, given->tid_count);
	for (size_t i = 0; i < given->place_count; i++) {
		const enum tiptoe_place_use use = given->places[i].use;

		if (add_location(&options->locations, &given->places[i]))
			return -1;
		options->starts_all |= use == TIPTOE_PLACE_START_ALL;
		starts_some |= use == TIPTOE_PLACE_START ||
			       (use >= TIPTOE_PLACE_WATCH && use <= TIPTOE_PLACE_AWATCH);
	}
	if (options->starts_all && starts_some)
		return report_error(
			"--start-all records everything from its hit on: leave out --start and the watches");
	if (check_limits(given))
		return -1;
	conflict = conflict_in_target(options) ?: conflict_in_filter(options);
	return conflict ? report_error("%s", conflict) : 0;
}

void options_destroy(struct record_options *options)
{
	for (char **word = options->command; word && *word; word++)
		free(*word);
	free(options->command);
	free(options->tasks);
	free(options->cgroup);
	free(options->uid);
	free(options->package);
	free(options->run_as);
	free(options->output);
	free(options->output_shown);
	locations_destroy(&options->locations);
}
