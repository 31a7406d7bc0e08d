// SPDX-License-Identifier: MIT
#include <argp.h>

#include "cli/verbs.h"
#include "cli/vm_options.h"

struct arguments {
	struct vm_options options;
	char **command;
};

static error_t parse_argument(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	(void)arg;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->options;
		return 0;
	case ARGP_KEY_ARGS:
		arguments->command = state->argv + state->next;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "give a command to run, as in: tiptoe vm -- uname -a");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int cmd_vm(int argc, char **argv)
{
	static const struct argp_child children[] = { { .argp = &vm_argp }, {} };
	static const struct argp argp = {
		.parser = parse_argument,
		.children = children,
		.args_doc = "-- COMMAND [ARG...]",
		.doc = "Runs COMMAND as root, in the current directory, in a throwaway guest that has the module loaded and no network."
		       "\vThe exit status is COMMAND's, or 123 if the guest's kernel panicked or warned, 124 if time ran out, 125 if tiptoe failed, 126 if COMMAND cannot run and 127 if it was not found.",
	};
	struct arguments arguments = {};

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
	return vm_run(&arguments.options, arguments.command, &(bool){ false });
}

DEFINE_VERB(vm, EXIT_OUR_FAILURE, "run a command in a guest that has the module loaded");
