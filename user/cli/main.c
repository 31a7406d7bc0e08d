// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cli/verbs.h"
#include "common/alloc.h"
#include "common/version.h"

struct verb {
	const char *name;
	int (*run)(int argc, char **argv);
	int trouble_status;
	const char *summary;
};

static const struct verb verbs[] = {
	{ "record", cmd_record, EXIT_OUR_FAILURE, "run a program and record every instruction" },
	{ "vm", cmd_vm, EXIT_OUR_FAILURE, "run a command in a guest that has the module loaded" },
	{ "info", cmd_info, EXIT_TROUBLE, "summarise a trace" },
	{ "dump", cmd_dump, EXIT_TROUBLE, "list a trace with symbols, disassembly and effects" },
	{ "verify", cmd_verify, EXIT_TROUBLE, "check that a trace is whole and consistent" },
};

const char *argp_program_version = "tiptoe " TIPTOE_VERSION;

static void usage(FILE *out)
{
	fputs("Usage: tiptoe COMMAND [OPTION...]\n"
	      "Records every instruction of a Linux program, from the kernel.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		fprintf(out, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
	fputs("\n'tiptoe COMMAND --help' lists a command's options.\n", out);
}

static int run_verb(const struct verb *verb, int argc, char **argv)
{
	static char name[32];

	argp_err_exit_status = out_of_memory_status = verb->trouble_status;
	snprintf(name, sizeof(name), "tiptoe %s", verb->name);
	argv[0] = name;
	return verb->run(argc, argv);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		usage(stderr);
		return EXIT_TROUBLE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcasecmp(argv[1], "help")) {
		usage(stdout);
		return 0;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts(argp_program_version);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (!strcasecmp(argv[1], verbs[i].name))
			return run_verb(&verbs[i], argc - 1, argv + 1);
	report_error("there is no command '%s'", argv[1]);
	report_hint("'tiptoe --help' lists the commands");
	return EXIT_TROUBLE;
}
