// SPDX-License-Identifier: MIT
#include "cli/question_options.h"
#include "cli/verbs.h"

static const char doc[] =
	"Follow a value forwards, byte by byte, to where it went.\v"
	"Lists the instructions that used the value, and then the system calls and branches that "
	"it reached, and where it is at the end.\n\n" QUESTION_DOC;

static int cmd_taint(int argc, char **argv)
{
	return question_ask(argc, argv, doc, taint_answer);
}

DEFINE_VERB(taint, EXIT_TROUBLE, "follow a value on to where it went");
