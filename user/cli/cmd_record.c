// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdlib.h>
#include <strings.h>
#include <zstd.h>

#include "cli/values.h"
#include "cli/verbs.h"
#include "common/alloc.h"
#include "record/record.h"
#include "uapi.h"

#define DEFAULT_MAX_STALL_MS 30000

enum key {
	KEY_OUTPUT = 'o',
	KEY_LEVEL = 'z',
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
};

static const struct argp_option known_options[] = {
	{ "output", KEY_OUTPUT, "PATH", 0, "Where to write the trace (default: trace.bin)", 0 },
	{ "output-shown", KEY_OUTPUT_SHOWN, "PATH", OPTION_HIDDEN, NULL, 0 },
	{ "vm", KEY_VM, NULL, 0, "Record in a throwaway guest; needs no root", 0 },
	{ "engine", KEY_ENGINE, "NAME", 0, "fast, step, or auto (default) for the fastest", 0 },
	{ "qbdt-version", KEY_QBDT_VERSION, "N", 0,
	  "4, 5 or 7 (default; the only one with vector registers)", 0 },
	{ "level", KEY_LEVEL, "LEVEL", 0, "The zstd level (default: 1)", 0 },
	{ "max-insns", KEY_MAX_INSNS, "N", 0, "End after exactly N instructions, such as 500k", 0 },
	{ "duration", KEY_DURATION, "TIME", 0, "End after TIME, such as 30s", 0 },
	{ "buffer-size", KEY_BUFFER_SIZE, "SIZE", 0, "Each CPU's ring, from 64k to 1G", 0 },
	{ "max-stall", KEY_MAX_STALL, "TIME", 0,
	  "Let the program go if it waits this long for room (default: 30s)", 0 },
	{ "no-children", KEY_NO_CHILDREN, NULL, 0, "Leave child processes alone", 0 },
	{ "syscalls-only", KEY_SYSCALLS_ONLY, NULL, 0,
	  "Record only system calls, with BPF and without the module", 0 },
	{ "json", KEY_JSON, NULL, 0, "Print the summary as JSON, on standard error", 0 },
	{},
};

struct arguments {
	struct record_options options;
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

static error_t parse_recording_option(int key, const char *value, struct argp_state *state)
{
	struct record_options *options = &((struct arguments *)state->input)->options;
	uint64_t number;

	switch (key) {
	case KEY_ENGINE:
		options->run_ahead = strcasecmp(value, "step") != 0;
		if (options->run_ahead && strcasecmp(value, "auto") != 0 &&
		    strcasecmp(value, "fast") != 0)
			argp_error(state, "--engine takes auto, step or fast");
		break;
	case KEY_QBDT_VERSION:
		number = value_count("--qbdt-version", value, 0, UINT64_MAX);
		if (number != 4 && number != 5 && number != 7)
			argp_error(state, "--qbdt-version takes 4, 5 or 7");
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
	default:
		return ARGP_ERR_UNKNOWN;
	}
	pass_on(state->input, key, value);
	return 0;
}

static void check_combination(struct arguments *arguments, struct argp_state *state)
{
	if (arguments->guest.given && !arguments->in_guest)
		argp_error(state, "the options of a guest need --vm");
	if (arguments->options.syscalls_only && arguments->options.max_instructions)
		argp_error(
			state,
			"--syscalls-only records no instructions to count: use --duration instead of --max-insns");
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
	case ARGP_KEY_NO_ARGS:
		argp_error(state,
			   "give a program to record, as in: tiptoe record -- sha256sum FILE");
		return 0;
	case ARGP_KEY_SUCCESS:
		check_combination(arguments, state);
		return 0;
	default:
		return parse_recording_option(key, value, state);
	}
}

static int cmd_record(int argc, char **argv)
{
	static const struct argp_child children[] = { { &vm_argp, 0, "With --vm:", 1 }, {} };
	static const struct argp argp = {
		.options = known_options,
		.parser = parse_argument,
		.children = children,
		.args_doc = "-- PROGRAM [ARG...]",
		.doc = "Runs PROGRAM and records every instruction, with its registers and memory accesses. When a limit ends the recording, PROGRAM runs on."
		       "\vThe exit status is PROGRAM's, or 125 if tiptoe failed, 126 if PROGRAM cannot run and 127 if it was not found.",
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
	return status;
}

DEFINE_VERB(record, EXIT_OUR_FAILURE, "record every instruction of a program");
