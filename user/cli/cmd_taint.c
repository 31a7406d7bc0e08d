// SPDX-License-Identifier: MIT
#include "cli/query_options.h"
#include "cli/verbs.h"

static const char doc[] =
	"Follow a value forwards, byte by byte, to where it went.\v"
	"Lists the instructions that used the value, and then the system calls and branches that "
	"it reached, and where it is at the end.\n\n" QUERY_DOC;

static int cmd_taint(int argc, char **argv)
{
	return query_command(argc, argv, doc, TAINT_FORWARDS);
}

DEFINE_VERB(taint, EXIT_TROUBLE, "follow a value on to where it went");
