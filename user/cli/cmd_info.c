// SPDX-License-Identifier: MIT
#include "cli/read_options.h"
#include "cli/verbs.h"
#include "read/info.h"
#include "read/output.h"

static const char doc[] =
	"Summarise a trace: its header, totals, threads and modules, the other files of its "
	"recording, and how it ended.\v"
	"Exits 0, or 2 if FILE cannot be read to its end. A truncated trace gives a warning.";

static int cmd_info(int argc, char **argv)
{
	struct read_options options = read_options_parse(argc, argv, doc, NULL, NULL);

	return output_end(info_show(options.path, options.json) ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(info, EXIT_TROUBLE, "summarise a trace");
