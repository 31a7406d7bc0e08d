// SPDX-License-Identifier: MIT
#include <argp.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/option_values.h"
#include "cli/verbs.h"
#include "record/daemon/registry.h"
#include "util/clock.h"
#include "util/json.h"
#include "util/report.h"

static void print_row(const json_t *state, bool is_first)
{
	if (is_first)
		printf("%-8s %8s %14s %10s %7s %10s  %s\n", "ID", "SECONDS", "INSTRUCTIONS",
		       "SYSCALLS", "FILES", "kB", "TARGET -> OUTPUT");
	printf("%-8" PRIu64 " %8" PRIu64 " %14" PRIu64 " %10" PRIu64 " %7" PRIu64 " %10" PRIu64
	       "  %s -> %s\n",
	       json_get_number(state, "id"), json_get_number(state, "time_ns") / NS_PER_SECOND,
	       json_get_number(state, "instructions"), json_get_number(state, "syscalls"),
	       json_get_number(state, "files"), json_get_number(state, "bytes") / 1000,
	       json_get_text(state, "target"), json_get_text(state, "output"));
}

static bool show(const char *id, bool json, bool is_first)
{
	pid_t pid;
	int fd = registry_open(id, &pid);
	json_t *state = fd < 0 ? NULL : registry_read(fd);
	bool found = state;

	if (found && json)
		json_write_line(stdout, json_incref(state));
	else if (found)
		print_row(state, is_first);
	json_decref(state);
	if (fd >= 0)
		close(fd);
	return found;
}

static int cmd_status(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_FLAG, NULL, 0, "Print JSON, one object a line", 0 },
		{},
	};
	static const struct argp argp = {
		.options = options,
		.parser = option_parse_flag,
		.doc = "Lists the recordings on this machine, with counters that are at most a second old.",
	};
	struct dirent **entries = NULL;
	bool json = false, any = false;
	int count;

	argp_parse(&argp, argc, argv, 0, NULL, &json);
	count = scandir(registry_directory(), &entries, NULL, versionsort);
	if (count < 0 && errno != ENOENT) {
		report_error("cannot read %s: %m", registry_directory());
		report_hint("run it with sudo");
		return EXIT_OUR_FAILURE;
	}
	for (int i = 0; i < count; i++) {
		any |= show(entries[i]->d_name, json, !any);
		free(entries[i]);
	}
	free(entries);
	if (!any && !json)
		report_note("nothing is being recorded");
	return 0;
}

DEFINE_VERB(status, EXIT_OUR_FAILURE, "list the recordings on this machine");
