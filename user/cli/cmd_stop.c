// SPDX-License-Identifier: MIT
#include <argp.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "cli/option_values.h"
#include "cli/verbs.h"
#include "record/daemon/registry.h"
#include "util/alloc.h"
#include "util/json.h"

static error_t parse_argument(int key, char *value, struct argp_state *state)
{
	char **id = state->input;

	if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "give the ID that 'tiptoe status' shows");
	if (key != ARGP_KEY_ARG || *id)
		return ARGP_ERR_UNKNOWN;
	*id = xasprintf("%" PRIu64, value_count("ID", value, 1, INT32_MAX));
	return 0;
}

/* The lock is looked at again once we hold the process, in case its pid has just been reused. */
static int signal_recorder(const char *id)
{
	pid_t pid, again;
	int fd = registry_open(id, &pid), process;

	if (fd < 0)
		return -1;
	close(fd);
	process = pidfd_open(pid, 0);
	fd = registry_open(id, &again);
	if (fd >= 0 &&
	    (process < 0 || again != pid || pidfd_send_signal(process, SIGTERM, NULL, 0))) {
		close(fd);
		fd = -1;
	}
	if (process >= 0)
		close(process);
	return fd;
}

static int report_result(const char *id, const json_t *state)
{
	if (json_get_flag(state, "succeeded")) {
		report_note("recording %s is finished: %" PRIu64 " instructions and %" PRIu64
			    " system calls in %s",
			    id, json_get_number(state, "instructions"),
			    json_get_number(state, "syscalls"), json_get_text(state, "output"));
		return 0;
	}
	report_error("recording %s has ended, but it failed or caught nothing", id);
	report_hint("its messages are in %s", json_has(state, "log") ? json_get_text(state, "log") :
								       "the terminal where it ran");
	return EXIT_OUR_FAILURE;
}

static int cmd_stop(int argc, char **argv)
{
	static const struct argp argp = {
		.parser = parse_argument,
		.args_doc = "ID",
		.doc = "Finishes a recording, and returns when its files are whole. Its targets run on.",
	};
	int status = EXIT_OUR_FAILURE, fd;
	char *id = NULL;

	argp_parse(&argp, argc, argv, 0, NULL, &id);
	fd = signal_recorder(id);
	if (fd >= 0) {
		json_t *state;

		registry_wait(fd);
		state = registry_read(fd);
		status = report_result(id, state);
		json_decref(state);
		close(fd);
	} else if (errno == ENOENT) {
		report_error("there is no recording %s", id);
		report_hint("'tiptoe status' lists them");
	} else {
		report_error("cannot stop recording %s: %m", id);
		report_hint("run it with sudo, in the recorder's pid namespace");
	}
	free(id);
	return status;
}

DEFINE_VERB(stop, EXIT_OUR_FAILURE, "finish a recording that runs elsewhere");
