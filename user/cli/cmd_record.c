// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <zstd.h>

#include "arch/arch.h"
#include "cli/values.h"
#include "cli/verbs.h"
#include "common/alloc.h"
#include "record/budget.h"

#define DEFAULT_MAX_STALL_MS 30000
#define SNAPSHOT_VERSION 9
#define MAX_LAST 1000000000

enum key {
	KEY_OUTPUT = 'o',
	KEY_LEVEL = 'z',
	KEY_PID = 'p',
	KEY_TID = 't',
	KEY_CGROUP = 'G',
	KEY_VM = 0x100,
	KEY_OUTPUT_SHOWN,
	KEY_ENGINE,
	KEY_QBDT_VERSION,
	KEY_MAX_INSNS,
	KEY_DURATION,
	KEY_BUFFER_SIZE,
	KEY_MAX_STALL,
	KEY_NO_CHILDREN,
	KEY_SYSCALLS_ONLY,
	KEY_JSON,
	KEY_UID,
	KEY_MAX_BYTES,
	KEY_LAST,
	KEY_DAEMON,
	KEY_RUN_AS,
	KEY_MODULE,
	KEY_RANGE,
	KEY_EXCLUDE,
	KEY_OUTSIDE,
	KEY_START,
	KEY_STOP,
	KEY_WATCH,
	KEY_RWATCH,
	KEY_AWATCH,
	KEY_SKIP_HITS,
	KEY_MAX_HITS,
	KEY_SNAPSHOT,
	KEY_ALL_SYSCALLS,
};

static const struct argp_option known_options[] = {
	{ "output", KEY_OUTPUT, "PATH", 0, "Where to write the trace (default: trace.bin)", 0 },
	{ "output-shown", KEY_OUTPUT_SHOWN, "PATH", OPTION_HIDDEN, NULL, 0 },
	{ "vm", KEY_VM, NULL, 0, "Record in a throwaway guest; needs no root", 0 },
	{ "engine", KEY_ENGINE, "NAME", 0,
	  "fast (arm64 only), step, or auto (default) for the fastest", 0 },
	{ "qbdt-version", KEY_QBDT_VERSION, "N", 0,
	  "4, 5, 7 (default; adds vector registers), 8 (adds results of calls) or 9", 0 },
	{ "level", KEY_LEVEL, "LEVEL", 0, "The zstd level (default: 1)", 0 },
	{ "max-insns", KEY_MAX_INSNS, "N", 0, "End after exactly N instructions, such as 500k", 0 },
	{ "duration", KEY_DURATION, "TIME", 0, "End after TIME, such as 30s", 0 },
	{ "max-bytes", KEY_MAX_BYTES, "SIZE", 0, "End before all files together pass SIZE", 0 },
	{ "last", KEY_LAST, "N", 0,
	  "Keep only each process's last N instructions; SIGUSR2 saves them and goes on", 0 },
	{ "buffer-size", KEY_BUFFER_SIZE, "SIZE", 0, "Each CPU's ring, from 64k to 1G", 0 },
	{ "max-stall", KEY_MAX_STALL, "TIME", 0,
	  "Let the program go if it waits this long for room (default: 30s)", 0 },
	{ "no-children", KEY_NO_CHILDREN, NULL, 0, "Leave child processes alone", 0 },
	{ "syscalls-only", KEY_SYSCALLS_ONLY, NULL, 0,
	  "Record only system calls, with BPF and without the module", 0 },
	{ "json", KEY_JSON, NULL, 0, "Print the summary as JSON, on standard error", 0 },
	{ "daemon", KEY_DAEMON, NULL, 0, "Go to the background once recording has begun", 0 },
	{ "run-as", KEY_RUN_AS, "USER", 0, "Run PROGRAM as USER", 0 },

	{ NULL, 0, NULL, 0, "Targets that run already:", 1 },
	{ "pid", KEY_PID, "N,...", 0, "These processes", 0 },
	{ "tid", KEY_TID, "N,...", 0, "These threads", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0,
	  "All that is in, or comes into, this cgroup or one below it", 0 },
	{ "uid", KEY_UID, "USER", 0, "All that has, or takes, this real uid", 0 },

	{ NULL, 0, NULL, 0,
	  "What to record; LOC is 0xADDRESS, SYMBOL, MODULE:SYMBOL or MODULE+0xOFFSET:", 2 },
	{ "module", KEY_MODULE, "MODULE", 0,
	  "Only this file's code; [anon] is all code without a file", 0 },
	{ "range", KEY_RANGE, "LOC..LOC", 0, "Only this code", 0 },
	{ "exclude", KEY_EXCLUDE, "WHAT", 0, "Not this MODULE or LOC..LOC", 0 },
	{ "outside", KEY_OUTSIDE, "MODE", 0,
	  "follow (default) other code, keeping its callbacks and writes, or let it run natively",
	  0 },
	{ "start", KEY_START, "LOC", 0, "Each time a thread gets here, until that call returns",
	  0 },
	{ "stop", KEY_STOP, "LOC", 0, "Or until it gets here", 0 },
	{ "watch", KEY_WATCH, "LOC[/BYTES]", 0, "Start when this data is written", 0 },
	{ "rwatch", KEY_RWATCH, "LOC[/BYTES]", 0, "Start when it is read", 0 },
	{ "awatch", KEY_AWATCH, "LOC[/BYTES]", 0, "Start when it is read or written", 0 },
	{ "skip-hits", KEY_SKIP_HITS, "N", 0, "Ignore the first N hits", 0 },
	{ "max-hits", KEY_MAX_HITS, "N", 0, "End after recording N hits", 0 },
	{ "snapshot", KEY_SNAPSHOT, NULL, 0, "Save memory as it was at the first instruction", 0 },
	{ "all-syscalls", KEY_ALL_SYSCALLS, NULL, 0,
	  "Keep system calls from outside those stretches too", 0 },
	{},
};

struct arguments {
	struct record_options options;
	bool in_guest, insists_on_fast;
	struct vm_options guest;
	char **passed_on; /* to the guest's recorder */
	size_t passed_on_count;
};

static void pass_on(struct arguments *arguments, int key, const char *value)
{
	const struct argp_option *option = known_options;

	while (option->key != key)
		option++;
	arguments->passed_on[arguments->passed_on_count++] =
		xasprintf("--%s%s%s", option->name, value ? "=" : "", value ? value : "");
}

static void add_tasks(struct record_options *options, enum tiptoe_target_kind kind,
		      const char *list, struct argp_state *state)
{
	const char *option = kind == TIPTOE_TARGET_THREAD ? "--tid" : "--pid";
	char *copy = xstrdup(list), *rest;
	size_t before = options->task_count;

	/* pgrep and pidof part them with new lines and spaces. */
	for (char *id = strtok_r(copy, ", \t\r\n", &rest); id;
	     id = strtok_r(NULL, ", \t\r\n", &rest)) {
		options->tasks = xgrow(options->tasks, &options->task_capacity,
				       options->task_count + 1, sizeof(*options->tasks));
		options->tasks[options->task_count++] =
			(struct tiptoe_target){ .kind = kind,
						.id = value_count(option, id, 1, INT32_MAX) };
	}
	free(copy);
	if (options->task_count == before)
		argp_error(state, "%s is empty: give one number or more", option);
}

static int add_location(struct locations *locations, int key, const char *value)
{
	switch (key) {
	case KEY_MODULE:
		return locations_add_module(locations, false, "--module", value);
	case KEY_RANGE:
		return locations_add_range(locations, false, "--range", value);
	case KEY_EXCLUDE:
		return (location_range_dots(value) ? locations_add_range : locations_add_module)(
			locations, true, "--exclude", value);
	case KEY_START:
		return locations_add_point(locations, LOCATION_START, "--start", value);
	case KEY_STOP:
		return locations_add_point(locations, LOCATION_STOP, "--stop", value);
	case KEY_WATCH:
		return locations_add_point(locations, LOCATION_WRITE, "--watch", value);
	case KEY_RWATCH:
		return locations_add_point(locations, LOCATION_READ, "--rwatch", value);
	default:
		return locations_add_point(locations, LOCATION_ACCESS, "--awatch", value);
	}
}

static error_t parse_aiming_option(int key, const char *value, struct argp_state *state)
{
	struct record_options *options = &((struct arguments *)state->input)->options;

	switch (key) {
	case KEY_PID:
	case KEY_TID:
		add_tasks(options, key == KEY_TID ? TIPTOE_TARGET_THREAD : TIPTOE_TARGET_PROCESS,
			  value, state);
		break;
	case KEY_CGROUP:
	case KEY_UID:
		if (options->cgroup || options->uid)
			argp_error(
				state,
				"a recording takes one --cgroup or one --uid: start another for the next");
		*(key == KEY_UID ? &options->uid : &options->cgroup) = value;
		break;
	case KEY_MODULE:
	case KEY_RANGE:
	case KEY_EXCLUDE:
	case KEY_START:
	case KEY_STOP:
	case KEY_WATCH:
	case KEY_RWATCH:
	case KEY_AWATCH:
		if (add_location(&options->locations, key, value))
			exit(EXIT_OUR_FAILURE);
		break;
	case KEY_OUTSIDE:
		options->run_outside = !strcasecmp(value, "run");
		if (!options->run_outside && strcasecmp(value, "follow") != 0)
			argp_error(state, "--outside takes follow or run");
		break;
	case KEY_SKIP_HITS:
		options->skip_hits = value_count("--skip-hits", value, 0, INT64_MAX);
		break;
	case KEY_MAX_HITS:
		options->max_hits = value_count("--max-hits", value, 1, INT64_MAX);
		break;
	case KEY_SNAPSHOT:
		options->snapshot = true;
		break;
	case KEY_ALL_SYSCALLS:
		options->all_syscalls = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	pass_on(state->input, key, value);
	return 0;
}

static error_t parse_recording_option(int key, const char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct record_options *options = &arguments->options;
	uint64_t number;

	switch (key) {
	case KEY_ENGINE:
		options->run_ahead = strcasecmp(value, "step") != 0;
		arguments->insists_on_fast = !strcasecmp(value, "fast");
		if (options->run_ahead && !arguments->insists_on_fast &&
		    strcasecmp(value, "auto") != 0)
			argp_error(state, "--engine takes auto, step or fast");
		break;
	case KEY_QBDT_VERSION:
		number = value_count("--qbdt-version", value, 0, UINT64_MAX);
		if (number < 4 || number == 6 || number > SNAPSHOT_VERSION)
			argp_error(state, "--qbdt-version takes 4, 5, 7, 8 or 9");
		options->qbdt_version = number;
		break;
	case KEY_LEVEL:
		options->zstd_level = (int)value_count("-z", value, 1, ZSTD_maxCLevel());
		break;
	case KEY_MAX_INSNS:
		options->max_instructions = value_count("--max-insns", value, 1, INT64_MAX);
		break;
	case KEY_DURATION:
		options->duration_ms = value_time_ms("--duration", value);
		break;
	case KEY_BUFFER_SIZE:
		options->buffer_size =
			value_size("--buffer-size", value, TIPTOE_MIN_RING, TIPTOE_MAX_RING);
		break;
	case KEY_MAX_STALL:
		number = value_time_ms("--max-stall", value);
		options->max_stall_ms = number < INT32_MAX ? number : INT32_MAX;
		break;
	case KEY_NO_CHILDREN:
		options->follow_children = false;
		break;
	case KEY_SYSCALLS_ONLY:
		options->syscalls_only = true;
		break;
	case KEY_JSON:
		options->json = true;
		break;
	case KEY_MAX_BYTES:
		options->max_bytes = value_size("--max-bytes", value, MIN_BUDGET, INT64_MAX);
		break;
	case KEY_LAST:
		options->last = value_count("--last", value, 1, MAX_LAST);
		break;
	case KEY_DAEMON:
		options->in_background = true;
		break;
	case KEY_RUN_AS:
		options->run_as = value;
		break;
	default:
		return parse_aiming_option(key, value, state);
	}
	pass_on(state->input, key, value);
	return 0;
}

static const char *conflict_in_target(const struct arguments *arguments)
{
	const struct record_options *options = &arguments->options;
	int targets =
		!!options->command + !!options->task_count + (options->cgroup || options->uid);

	if (!targets)
		return "give a program to record, as in: tiptoe record -- sha256sum FILE";
	if (targets > 1)
		return "give one kind of target: a program, --pid and --tid, --cgroup or --uid";
	if (arguments->guest.given && !arguments->in_guest)
		return "the options of a guest need --vm";
	if (arguments->in_guest && (!options->command || options->in_background))
		return "a guest lasts only as long as its program: use 'tiptoe vm -- sh -c ...' to attach or to use --daemon there";
	if (options->run_as && !options->command)
		return "--run-as needs a program to run; --uid records what a user runs";
	if (!options->follow_children && (options->cgroup || options->uid))
		return "children are members of the cgroup or the uid too: leave out --no-children";
	return NULL;
}

static const char *conflict_in_aim(const struct record_options *options)
{
	bool has_trigger = locations_have_trigger(&options->locations);

	if (options->syscalls_only && (options->max_instructions || options->last))
		return "--syscalls-only records no instructions to count: use --duration instead of --max-insns or --last";
	if (options->syscalls_only && record_is_aimed(options))
		return "--syscalls-only has no scope, trigger or snapshot: --all-syscalls goes with those";
	if ((options->skip_hits || options->max_hits) && !has_trigger)
		return "hits are those of a trigger: add --start or a watch";
	if (options->run_outside && (!has_trigger || !locations_have_scope(&options->locations)))
		return "--outside run needs a trigger and a scope, such as --start and --module";
	if (options->last && (options->snapshot || options->max_bytes))
		return "--last keeps the end of a run, and --snapshot and --max-bytes its start: choose one";
	if (options->snapshot && options->qbdt_version && options->qbdt_version != SNAPSHOT_VERSION)
		return "only version 9 can hold a --snapshot: leave out --qbdt-version";
	return NULL;
}

/* A guest's recorder chooses for itself. */
static void choose_engine(struct arguments *arguments, struct argp_state *state)
{
	const struct arch *arch = arch_native();

	if (arguments->in_guest || !arch || arch->has_fast_engine)
		return;
	if (arguments->insists_on_fast)
		argp_error(
			state,
			"there is no fast engine for %s: use --engine step, or leave the option out",
			arch->name);
	arguments->options.run_ahead = false;
}

static void check_combination(struct arguments *arguments, struct argp_state *state)
{
	const char *conflict =
		conflict_in_target(arguments) ?: conflict_in_aim(&arguments->options);

	if (conflict)
		argp_error(state, "%s", conflict);
	if (arguments->options.snapshot)
		arguments->options.qbdt_version = SNAPSHOT_VERSION;
}

static error_t parse_argument(int key, char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->guest;
		return 0;
	case KEY_OUTPUT:
		arguments->options.output = arguments->options.output_shown = value;
		return 0;
	case KEY_OUTPUT_SHOWN:
		arguments->options.output_shown = value;
		return 0;
	case KEY_VM:
		arguments->in_guest = true;
		return 0;
	case ARGP_KEY_ARGS:
		arguments->options.command = state->argv + state->next;
		return 0;
	case ARGP_KEY_SUCCESS:
		check_combination(arguments, state);
		choose_engine(arguments, state);
		return 0;
	default:
		return parse_recording_option(key, value, state);
	}
}

static int cmd_record(int argc, char **argv)
{
	static const struct argp_child children[] = { { &vm_argp, 0, "With --vm:", 3 }, {} };
	static const struct argp argp = {
		.options = known_options,
		.parser = parse_argument,
		.children = children,
		.args_doc = "-- PROGRAM [ARG...]\n--pid N | --tid N | --cgroup PATH | --uid USER",
		.doc = "Records every instruction of PROGRAM, or of what runs already, with its registers and memory accesses. When the recording ends, the target runs on."
		       "\vThe exit status is PROGRAM's or else 0, or 125 if tiptoe failed or caught nothing, 126 if PROGRAM cannot run and 127 if it was not found.",
	};
	struct arguments arguments = {
		.options = {
			.output = "trace.bin",
			.output_shown = "trace.bin",
			.max_stall_ms = DEFAULT_MAX_STALL_MS,
			.run_ahead = true,
			.follow_children = true,
		},
		.passed_on = xcalloc(argc, sizeof(char *)),
	};
	int status;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	if (arguments.in_guest)
		status = record_in_guest(&arguments.options, &arguments.guest, arguments.passed_on);
	else
		status = record_run(&arguments.options);
	while (arguments.passed_on_count)
		free(arguments.passed_on[--arguments.passed_on_count]);
	free(arguments.passed_on);
	free(arguments.options.tasks);
	locations_destroy(&arguments.options.locations);
	return status;
}

DEFINE_VERB(record, EXIT_OUR_FAILURE, "record every instruction of a program");
