/* SPDX-License-Identifier: MIT */
/* Another command of this program, run in a child so that it can be cancelled. */
#ifndef TIPTOE_JOB_H
#define TIPTOE_JOB_H

#include <sys/types.h>

#include "util/bytes.h"

/* In a job's environment, it makes output.c mark colours and progress.c report. */
#define JOB_FOR_VIEWER "TIPTOE_FOR_VIEWER"

struct job {
	pid_t pid; /* 0 unless it runs */
	int status; /* once it has ended: as a shell gives it */
	struct job_stream {
		int fd;
		struct bytes text;
		size_t taken, searched;
	} streams[2];
};

enum job_event {
	JOB_LINE,
	JOB_MESSAGE,
	JOB_PROGRESS,
	JOB_IDLE,
	JOB_ENDED,
};

/* @words end in NULL, and begin with the verb. Returns -1 after reporting why not. */
int job_start(struct job *job, char *const *words, bool is_for_viewer);

/* Waits up to @ms, or until @other_fd can be read. *@line lasts until the next call. */
enum job_event job_read(struct job *job, int ms, int other_fd, char **line);

/* Also if it has ended, or was never started. */
void job_stop(struct job *job);

#endif
