// SPDX-License-Identifier: MIT
#include "record/daemon/background.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"
#include "util/json.h"
#include "record/writing/output_files.h"

int background_begin(void)
{
	int pipe_fds[2];
	pid_t pid = -1;
	char byte;

	if (pipe2(pipe_fds, O_CLOEXEC) || (pid = fork()) < 0)
		return report_error("cannot go to the background: %m");
	close(pipe_fds[pid ? 1 : 0]);
	if (!pid) {
		setsid();
		return pipe_fds[1];
	}
	_exit(read(pipe_fds[0], &byte, 1) == 1 ? byte : EXIT_OUR_FAILURE);
}

char *background_log_path(const struct record_options *options)
{
	return xasprintf("%s.log", options->output);
}

int background_detach(int fd, const struct record_options *options)
{
	char *path = background_log_path(options);
	int log = output_replace_file(path);

	if (log >= 0 && options->json)
		json_write_line(stderr, json_pack("{ss si so}", "type", "started", "id", getpid(),
						  "log", json_from_string(path)));
	else if (log >= 0)
		report_note(
			"recording %d runs in the background, with its messages in %s; 'tiptoe stop %d' ends it",
			getpid(), path, getpid());
	free(path);
	if (log < 0)
		return -1;
	dup2(log, STDERR_FILENO);
	close(log);
	background_release(fd, 0);
	return 0;
}

void background_release(int fd, int status)
{
	char byte = (char)status;

	if (write(fd, &byte, 1) < 0)
		report_warning("the command that started this recording has gone");
	close(fd);
}
