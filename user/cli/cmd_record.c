// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <zstd.h>

#include "cli/option_values.h"
#include "cli/record_in_guest.h"
#include "cli/verbs.h"
#include "cli/vm_options.h"
#include "record/record.h"
#include "util/alloc.h"

enum key {
	KEY_OUTPUT = 'o',
	KEY_LEVEL = 'z',
	KEY_PID = 'p',
	KEY_TID = 't',
	KEY_CGROUP = 'G',
	KEY_VM = 0x100,
	KEY_OUTPUT_SHOWN,
	KEY_ENGINE,
	KEY_FORMAT,
	KEY_QBDT_VERSION,
	KEY_MAX_INSNS,
	KEY_DURATION,
	KEY_BUFFER_SIZE,
	KEY_MAX_STALL,
	KEY_UID,
	KEY_PACKAGE,
	KEY_MAX_BYTES,
	KEY_LAST,
	KEY_RUN_AS,
	KEY_OUTSIDE,
	KEY_SKIP_HITS,
	KEY_MAX_HITS,
	KEY_PLACE = 0x200, /* plus an enum tiptoe_place_use */
	KEY_FLAG = 0x10000, /* plus a TIPTOE_OPTION_ flag */
};

static const struct argp_option known_options[] = {
	{ "output", KEY_OUTPUT, "PATH", 0, "Where to write the trace (default: trace.bin)", 0 },
	{ "output-shown", KEY_OUTPUT_SHOWN, "PATH", OPTION_HIDDEN, NULL, 0 },
	{ "no-wait", KEY_FLAG + TIPTOE_OPTION_NO_WAIT, NULL, 0,
	  "End with the recording, even if PROGRAM runs on", 0 },
	{ "vm", KEY_VM, NULL, 0, "Record in a throwaway guest; needs no root", 0 },
	{ "engine", KEY_ENGINE, "NAME", 0, "fast, step, or auto (default) for the fastest", 0 },
	{ "format", KEY_FORMAT, "NAME", 0,
	  "qbdt (default), or log: far quicker and smaller, but only tiptoe reads it", 0 },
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
	{ "no-children", KEY_FLAG + TIPTOE_OPTION_NO_CHILDREN, NULL, 0,
	  "Leave child processes alone", 0 },
	{ "parallel", KEY_FLAG + TIPTOE_OPTION_PARALLEL, NULL, 0,
	  "Let a process's threads run at once, and give up their exact order", 0 },
	{ "syscalls-only", KEY_FLAG + TIPTOE_OPTION_SYSCALLS_ONLY, NULL, 0,
	  "Record only system calls, with BPF and without the module", 0 },
	{ "json", KEY_FLAG + TIPTOE_OPTION_JSON, NULL, 0,
	  "Print the summary as JSON, on standard error", 0 },
	{ "daemon", KEY_FLAG + TIPTOE_OPTION_DAEMON, NULL, 0,
	  "Go to the background once recording has begun", 0 },
	{ "run-as", KEY_RUN_AS, "USER", 0,
	  "Run PROGRAM as USER (default: who ran sudo, or else root)", 0 },

	{ NULL, 0, NULL, 0, "Targets that run already:", 1 },
	{ "pid", KEY_PID, "N,...", 0, "These processes", 0 },
	{ "tid", KEY_TID, "N,...", 0, "These threads", 0 },
	{ "cgroup", KEY_CGROUP, "PATH", 0,
	  "All that is in, or comes into, this cgroup or one below it", 0 },
	{ "uid", KEY_UID, "USER", 0, "All that has, or takes, this real uid", 0 },
	{ "package", KEY_PACKAGE, "NAME", 0, "On Android, all that has or takes this app's uid",
	  0 },

	{ NULL, 0, NULL, 0,
	  "What to record; LOC is 0xADDRESS, SYMBOL, MODULE:SYMBOL, MODULE+0xOFFSET, or a "
	  "disassembler's name such as sub_38F0:",
	  2 },
	{ "module", KEY_PLACE + TIPTOE_PLACE_MODULE, "MODULE", 0,
	  "Only this file's code; [anon] is all code without a file", 0 },
	{ "range", KEY_PLACE + TIPTOE_PLACE_RANGE, "LOC..LOC", 0, "Only this code", 0 },
	{ "exclude", KEY_PLACE + TIPTOE_PLACE_EXCLUDE, "WHAT", 0, "Not this MODULE or LOC..LOC",
	  0 },
	{ "outside", KEY_OUTSIDE, "MODE", 0,
	  "follow (default) other code, keeping its callbacks and writes, or let it run natively",
	  0 },
	{ "start", KEY_PLACE + TIPTOE_PLACE_START, "LOC", 0,
	  "Each time a thread gets here, until that call returns", 0 },
	{ "start-all", KEY_PLACE + TIPTOE_PLACE_START_ALL, "LOC", 0,
	  "Every thread and child, from the first time that one gets here", 0 },
	{ "stop", KEY_PLACE + TIPTOE_PLACE_STOP, "LOC", 0, "Stop recording a thread here", 0 },
	{ "watch", KEY_PLACE + TIPTOE_PLACE_WATCH, "LOC[/BYTES]", 0,
	  "Start when this data is written", 0 },
	{ "rwatch", KEY_PLACE + TIPTOE_PLACE_RWATCH, "LOC[/BYTES]", 0, "Start when it is read", 0 },
	{ "awatch", KEY_PLACE + TIPTOE_PLACE_AWATCH, "LOC[/BYTES]", 0,
	  "Start when it is read or written", 0 },
	{ "skip-hits", KEY_SKIP_HITS, "N", 0, "Ignore the first N hits", 0 },
	{ "max-hits", KEY_MAX_HITS, "N", 0, "End after recording N hits", 0 },
	{ "snapshot", KEY_FLAG + TIPTOE_OPTION_SNAPSHOT, NULL, 0,
	  "Save memory as it was at the first instruction", 0 },
	{ "all-syscalls", KEY_FLAG + TIPTOE_OPTION_ALL_SYSCALLS, NULL, 0,
	  "Keep system calls from outside those intervals too", 0 },
	{},
};

struct id_list {
	pid_t *ids;
	size_t count, capacity;
};

struct arguments {
	struct tiptoe_options options;
	struct id_list pids, tids;
	struct tiptoe_place *places;
	bool in_guest;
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

static void add_ids(struct id_list *list, const char *option, const char *text,
		    struct argp_state *state)
{
	char *copy = xstrdup(text), *rest;
	size_t before = list->count;

	/* pgrep and pidof separate them with new lines and spaces. */
	for (char *id = strtok_r(copy, ", \t\r\n", &rest); id;
	     id = strtok_r(NULL, ", \t\r\n", &rest)) {
		ARRAY_ADD(list->ids, list->count, list->capacity) =
			(pid_t)value_count(option, id, 1, INT32_MAX);
	}
	free(copy);
	if (list->count == before)
		argp_error(state, "%s is empty: give one number or more", option);
}

static void set_rule(struct tiptoe_options *options, const char **rule, const char *value,
		     struct argp_state *state)
{
	if (options->cgroup || options->uid || options->package)
		argp_error(
			state,
			"a recording takes one --cgroup, --uid or --package: start another for the next");
	*rule = value;
}

/* These two return whether they know @key. */
static bool parse_filter_option(int key, const char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct tiptoe_options *options = &arguments->options;

	switch (key) {
	case KEY_PID:
		add_ids(&arguments->pids, "--pid", value, state);
		break;
	case KEY_TID:
		add_ids(&arguments->tids, "--tid", value, state);
		break;
	case KEY_CGROUP:
		set_rule(options, &options->cgroup, value, state);
		break;
	case KEY_UID:
		set_rule(options, &options->uid, value, state);
		break;
	case KEY_PACKAGE:
		set_rule(options, &options->package, value, state);
		break;
	case KEY_PLACE ... KEY_PLACE + TIPTOE_PLACE_START_ALL:
		arguments->places[options->place_count++] =
			(struct tiptoe_place){ key - KEY_PLACE, value };
		break;
	case KEY_OUTSIDE:
		options->flags &= ~TIPTOE_OPTION_OUTSIDE_RUN;
		if (!strcasecmp(value, "run"))
			options->flags |= TIPTOE_OPTION_OUTSIDE_RUN;
		else if (strcasecmp(value, "follow") != 0)
			argp_error(state, "--outside takes follow or run");
		break;
	case KEY_SKIP_HITS:
		options->skip_hits = value_count("--skip-hits", value, 0, INT64_MAX);
		break;
	case KEY_MAX_HITS:
		options->max_hits = value_count("--max-hits", value, 1, INT64_MAX);
		break;
	default:
		return false;
	}
	return true;
}

static enum tiptoe_engine engine_called(const char *name, struct argp_state *state)
{
	if (!strcasecmp(name, "step"))
		return TIPTOE_ENGINE_STEP;
	if (!strcasecmp(name, "fast"))
		return TIPTOE_ENGINE_FAST;
	if (strcasecmp(name, "auto") != 0)
		argp_error(state, "--engine takes auto, step or fast");
	return TIPTOE_ENGINE_AUTO;
}

static bool parse_recording_option(int key, const char *value, struct argp_state *state)
{
	struct tiptoe_options *options = &((struct arguments *)state->input)->options;

	switch (key) {
	case KEY_ENGINE:
		options->engine = engine_called(value, state);
		break;
	case KEY_FORMAT:
		if (strcasecmp(value, "log") != 0 && strcasecmp(value, "qbdt") != 0)
			argp_error(state, "--format takes qbdt or log, not '%s'", value);
		options->flags &= ~(uint64_t)TIPTOE_OPTION_FORMAT_LOG;
		options->flags |= strcasecmp(value, "log") != 0 ? 0 : TIPTOE_OPTION_FORMAT_LOG;
		break;
	case KEY_QBDT_VERSION:
		/* To the library, 0 would mean the default. */
		options->qbdt_version =
			value_count("--qbdt-version", value, 0, UINT64_MAX) ?: UINT64_MAX;
		break;
	case KEY_LEVEL:
		options->level = value_count("-z", value, 1, ZSTD_maxCLevel());
		break;
	case KEY_MAX_INSNS:
		options->max_insns = value_count("--max-insns", value, 1, INT64_MAX);
		break;
	case KEY_DURATION:
		options->duration_ms = value_time_ms("--duration", value);
		break;
	case KEY_BUFFER_SIZE:
		options->buffer_size =
			value_size("--buffer-size", value, TIPTOE_MIN_RING, TIPTOE_MAX_RING);
		break;
	case KEY_MAX_STALL:
		options->max_stall_ms = value_time_ms("--max-stall", value);
		break;
	case KEY_MAX_BYTES:
		options->max_bytes = value_size("--max-bytes", value, RECORD_MIN_BYTES, INT64_MAX);
		break;
	case KEY_LAST:
		options->last = value_count("--last", value, 1, RECORD_MAX_LAST);
		break;
	case KEY_RUN_AS:
		options->run_as = value;
		break;
	case KEY_FLAG ... 2 * KEY_FLAG - 1:
		options->flags |= key - KEY_FLAG;
		break;
	default:
		return false;
	}
	return true;
}

/* The library checks the rest. */
static void check_target(const struct arguments *arguments, struct argp_state *state)
{
	const struct tiptoe_options *options = &arguments->options;

	if (!options->command && !arguments->pids.count && !arguments->tids.count &&
	    !options->cgroup && !options->uid && !options->package)
		argp_error(state,
			   "give a program to record, as in: tiptoe record -- sha256sum FILE");
	if (arguments->guest.given && !arguments->in_guest)
		argp_error(state, "the options of a guest need --vm");
	if (arguments->in_guest && (!options->command || options->flags & TIPTOE_OPTION_DAEMON))
		argp_error(
			state,
			"a guest lasts only as long as its program: use 'tiptoe vm -- sh -c ...' to attach or to use --daemon there");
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
		check_target(arguments, state);
		return 0;
	default:
		if (!parse_recording_option(key, value, state) &&
		    !parse_filter_option(key, value, state))
			return ARGP_ERR_UNKNOWN;
		pass_on(arguments, key, value);
		return 0;
	}
}

static int record(struct arguments *arguments)
{
	struct tiptoe_options *options = &arguments->options;
	struct tiptoe_recorder *recorder;
	int status;

	options->pids = arguments->pids.ids;
	options->pid_count = arguments->pids.count;
	options->tids = arguments->tids.ids;
	options->tid_count = arguments->tids.count;
	options->places = arguments->places;
	recorder = tiptoe_open(options);
	if (!recorder)
		return EXIT_OUR_FAILURE;
	status = arguments->in_guest ?
			 record_in_guest(options, &arguments->guest, arguments->passed_on) :
			 tiptoe_run(recorder);
	tiptoe_close(recorder);
	return status;
}

static int cmd_record(int argc, char **argv)
{
	static const struct argp_child children[] = { { &vm_argp, 0, "With --vm:", 3 }, {} };
	static const struct argp argp = {
		.options = known_options,
		.parser = parse_argument,
		.children = children,
		.args_doc =
			"-- PROGRAM [ARG...]\n--pid N | --tid N | --cgroup PATH | --uid USER | --package NAME",
		.doc = "Records every instruction of PROGRAM, or of what runs already, with its registers and memory accesses. When the recording ends, the target runs on."
		       "\vThe exit status is PROGRAM's or else 0, or 125 if tiptoe failed or caught nothing, 126 if PROGRAM cannot run and 127 if it was not found.",
	};
	struct arguments arguments = {
		.options = { .size = sizeof(arguments.options),
			     .output = "trace.bin",
			     .output_shown = "trace.bin" },
		.places = xcalloc(argc, sizeof(*arguments.places)),
		.passed_on = xcalloc(argc, sizeof(char *)),
	};
	int status;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	status = record(&arguments);
	while (arguments.passed_on_count)
		free(arguments.passed_on[--arguments.passed_on_count]);
	free(arguments.passed_on);
	free(arguments.places);
	free(arguments.pids.ids);
	free(arguments.tids.ids);
	return status;
}

DEFINE_VERB(record, EXIT_OUR_FAILURE, "record every instruction of a program");
