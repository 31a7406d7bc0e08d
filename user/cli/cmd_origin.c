// SPDX-License-Identifier: MIT
#include "cli/query_options.h"
#include "cli/verbs.h"

static const char doc[] =
	"Follow a value backwards, byte by byte, to where it came from.\v"
	"Lists the instructions that made the value, and then its sources: system calls and the "
	"files that they read, the program's own contents, and constants.\n\n" QUERY_DOC;

static int cmd_origin(int argc, char **argv)
{
	return query_command(argc, argv, doc, TAINT_BACKWARDS);
}

DEFINE_VERB(origin, EXIT_TROUBLE, "follow a value back to where it came from");
