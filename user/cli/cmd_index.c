// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <unistd.h>

#include "cli/read_options.h"
#include "cli/verbs.h"
#include "print/output.h"
#include "state/timeline.h"
#include "state/index_builder.h"

static const char doc[] =
	"Build a trace's index now.\v"
	"Other commands build it when they need it. It is kept under $XDG_CACHE_HOME/tiptoe, and "
	"can be deleted at any time.\n\n"
	"Exits 0, or 2 if FILE cannot be read or the index cannot be kept.";

static void print_index(const struct index_file *index, bool json)
{
	const uint64_t size = lseek(index->fd, 0, SEEK_END), count = index->summary.instructions;
	json_t *object =
		json_pack("{ss so so so so}", "type", "index", "path",
			  json_from_string(index->path), "size", json_count(size), "instructions",
			  json_count(count), "epochs", json_count(index_epoch_count(index)));

	if (!json)
		print_line(PLAIN,
			   "%" PRIu64 " instructions are indexed in %" PRIu64 " bytes, at %s",
			   count, size, json_get_text(object, "path"));
	if (json)
		print_json(object);
	else
		json_decref(object);
}

static int cmd_index(int argc, char **argv)
{
	static const struct read_syntax syntax = { .doc = doc };
	const struct read_options *common = read_syntax_parse(argc, argv, &syntax, NULL);
	const struct index_file *index = index_obtain(read_trace(), true);
	struct timeline *timeline = index ? timeline_open(read_trace()) : NULL;
	int result = timeline ? timeline_report_problem(timeline) : -1;

	if (!result && !index->path) {
		report_error("cannot keep the index of %s: it is still changing, or the cache "
			     "directory is not yours or is full",
			     common->path);
		result = report_hint("let the recording end, or set XDG_CACHE_HOME to a directory "
				     "with room");
	}
	if (!result)
		print_index(index, common->json);
	timeline_close(timeline);
	return output_end(result ? EXIT_TROUBLE : 0);
}

DEFINE_VERB(index, EXIT_TROUBLE, "build the index that makes any moment quick to reach");
