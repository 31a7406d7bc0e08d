// SPDX-License-Identifier: MIT
#include <argp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/verbs.h"
#include "util/alloc.h"
#include "util/version.h"

extern const struct verb *__start_verbs[], *__stop_verbs[]; /* NOLINT: the linker's names */

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares @verb */
#define for_each_verb(verb) \
	for (const struct verb **verb = __start_verbs; verb < __stop_verbs; verb++)
/* NOLINTEND(bugprone-macro-parentheses) */

const char *argp_program_version = "tiptoe " TIPTOE_VERSION;

static int compare_verbs(const void *left, const void *right)
{
	const struct verb *a = *(const struct verb **)left, *b = *(const struct verb **)right;

	return a->trouble_status != b->trouble_status ? b->trouble_status - a->trouble_status :
							strcmp(a->name, b->name);
}

/* The commands that record come before those that read. */
static void usage(FILE *out)
{
	qsort(__start_verbs, __stop_verbs - __start_verbs, sizeof(void *), compare_verbs);
	fputs("Usage: tiptoe COMMAND [OPTION...]\n"
	      "Records every instruction of a Linux program, from the kernel.\n\n",
	      out);
	for_each_verb(verb)
		fprintf(out, "  %-8s %s\n", (*verb)->name, (*verb)->summary);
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
	for_each_verb(verb)
		if (!strcasecmp(argv[1], (*verb)->name))
			return run_verb(*verb, argc - 1, argv + 1);
	report_error("there is no command '%s'", argv[1]);
	report_hint("'tiptoe --help' lists the commands");
	return EXIT_TROUBLE;
}
